package dev.ferrule;

import java.lang.ref.Reference;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;

/** Process-wide settings and information, and the tools that work on model files. */
public final class Ferrule {
  private Ferrule() {}

  /** Returns Ferrule's own version, such as {@code 0.1.0}. */
  public static String version() {
    NativeLibrary.load();
    return Text.decode(Native.version());
  }

  /** Loads ONNX Runtime, if need be, and returns its version. */
  public static String runtimeVersion() {
    NativeLibrary.load();
    return Text.decode(Native.runtimeVersion());
  }

  /**
   * Sets a process key of the option table, such as {@code log_level}, {@code shared_pool_threads},
   * {@code arena_limit} or {@code plugins}. A collection or an array is a list.
   */
  public static void configure(String key, Object value) {
    NativeLibrary.load();
    Native.configure(Text.encode(key), Text.encode(Settings.text(key, value)));
    Logs.optionWasSet(key);
  }

  /** Returns the names that {@link SessionOptions#provider} takes here, plugins included. */
  public static List<String> providers() {
    NativeLibrary.load();
    return Strings.fromReply(Native.providers());
  }

  /** Tunes a model, with the default options, for about three seconds. */
  public static Tuning tune(Path model, Map<String, Blob> sample) {
    return tune(model, sample, new SessionOptions(), null);
  }

  /**
   * Times a model on these inputs with each available provider and several thread counts. Those
   * whose outputs disagree with the CPU provider's are dropped.
   *
   * @param budget about how long to take in all, or null or zero for three seconds
   */
  public static Tuning tune(
      Path model, Map<String, Blob> sample, SessionOptions options, Duration budget) {
    byte[] path = Text.encode(Text.path(model));
    try (Handle settings = options.settings.toNative()) {
      double seconds = Duration.ZERO.equals(budget) ? 0 : Request.seconds(budget);
      long[] best = new long[1];
      byte[] report =
          new Request(sample).send(raw -> Native.tune(path, settings.id(), raw, seconds, best));
      return new Tuning(
          new SessionOptions(Settings.fromNative(Settings.SESSION, best[0])),
          Strings.fromReply(report));
    }
  }

  /** Writes a package with no default options or image transform. */
  public static void pack(Path model, Path destination, PackageOptions options) {
    pack(model, destination, options, new SessionOptions(), null);
  }

  /**
   * Writes an ONNX, XGBoost, LightGBM or Caffe model as a package: a zip if {@code destination}
   * ends in {@code .zip}, and otherwise a folder.
   *
   * @param defaults the options to open the model with, which also become the package's default
   *     options
   * @param transform the image transform for the package to carry, or null
   */
  public static void pack(
      Path model,
      Path destination,
      PackageOptions options,
      SessionOptions defaults,
      ImageTransform transform) {
    try (Handle packageOptions = options.settings.toNative();
        Handle sessionOptions = defaults.settings.toNative()) {
      Native.pack(
          Text.encode(Text.path(model)),
          Text.encode(Text.path(destination)),
          packageOptions.id(),
          sessionOptions.id(),
          transform == null ? 0 : transform.handle.id());
    }
    Reference.reachabilityFence(transform);
  }

  /** Gives the arena's idle memory back to the system, and returns how many bytes that was. */
  public static long trim() {
    NativeLibrary.load();
    return Native.trim();
  }

  /** Returns a snapshot of native memory use. */
  public static Counters counters() {
    NativeLibrary.load();
    return new Counters(Native.counters());
  }
}
