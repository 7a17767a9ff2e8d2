package dev.ferrule;

import java.lang.ref.Reference;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Process-wide settings and information, and the tools that work on model files. */
public final class Ferrule {
  private Ferrule() {}

  /** {@return Ferrule's own version, such as {@code 0.1.0}} */
  public static String version() {
    NativeLibrary.load();
    return Text.decode(Native.version());
  }

  /**
   * Loads ONNX Runtime, if need be, and returns its version.
   *
   * @return the version, such as {@code 1.32.0}
   * @throws FerruleException if the runtime cannot be loaded
   */
  public static String runtimeVersion() {
    NativeLibrary.load();
    return Text.decode(Native.runtimeVersion());
  }

  /**
   * Sets a process key of the option table, such as {@code log_level}, {@code shared_pool_threads},
   * {@code arena_limit} or {@code plugins}. A collection or an array is a list.
   *
   * @param key the option's key
   * @param value its new value
   * @throws ArgumentException if the key is unknown, or the value is not valid for it
   */
  public static void configure(String key, Object value) {
    NativeLibrary.load();
    Native.configure(Text.encode(key), Text.encode(Settings.text(key, value)));
    Logs.optionWasSet(key);
  }

  /**
   * {@return the names that {@link SessionOptions#provider} takes here, plugins included}
   *
   * @throws FerruleException if the runtime cannot be loaded
   */
  public static List<String> providers() {
    NativeLibrary.load();
    return Strings.fromReply(Native.providers());
  }

  /**
   * Tunes a model, with the default options, for about three seconds.
   *
   * @param model the model's file or folder
   * @param sample the inputs to time it on
   * @return the candidates, and the options of the fastest
   * @throws SpecException if the sample does not fit the model
   * @throws FerruleException if the model does not open, as in {@link Session#open(Path,
   *     SessionOptions)}
   */
  public static Tuning tune(Path model, Map<String, Blob> sample) {
    return tune(model, sample, new SessionOptions(), null);
  }

  /**
   * Times a model on these inputs with each available provider and several thread counts. Those
   * whose outputs disagree with the CPU provider's are dropped.
   *
   * @param model the model's file or folder
   * @param sample the inputs to time it on
   * @param options the options to start from
   * @param budget about how long to take in all, or null or zero for three seconds
   * @return the candidates, and the options of the fastest
   * @throws SpecException if the sample does not fit the model
   * @throws FerruleException if the model does not open, as in {@link Session#open(Path,
   *     SessionOptions)}
   */
  public static Tuning tune(
      Path model, Map<String, Blob> sample, SessionOptions options, @Nullable Duration budget) {
    byte[] path = Text.encode(Text.path(model));
    try (Handle settings = options.settings.toNative()) {
      double seconds = Duration.ZERO.equals(budget) ? 0 : Request.seconds(budget);
      long[] best = new long[1];
      byte[] report =
          Offload.get(
              () ->
                  new Request(sample)
                      .send(raw -> Native.tune(path, settings.id(), raw, seconds, best)));
      return new Tuning(
          new SessionOptions(Settings.fromNative(Settings.SESSION, best[0])),
          Strings.fromReply(report));
    }
  }

  /**
   * Writes a package with no default options or image transform.
   *
   * @param model the model's file or folder
   * @param destination where to write the package
   * @param options what to write beside the model
   * @throws ArgumentException if an option is not valid, or does not fit the model
   * @throws IoException if the package cannot be written
   * @throws FerruleException if the model does not open, or fails a test case
   */
  public static void pack(Path model, Path destination, PackageOptions options) {
    pack(model, destination, options, new SessionOptions(), null);
  }

  /**
   * Writes an ONNX, XGBoost, LightGBM, Caffe or PyTorch model as a package: a zip if {@code
   * destination} ends in {@code .zip}, and otherwise a folder.
   *
   * @param model the model's file or folder
   * @param destination where to write the package
   * @param options what to write beside the model
   * @param defaults the options to open the model with, which also become the package's default
   *     options
   * @param transform the image transform for the package to carry, or null
   * @throws ArgumentException if an option is not valid, or does not fit the model
   * @throws IoException if the package cannot be written
   * @throws FerruleException if the model does not open, or fails a test case
   */
  public static void pack(
      Path model,
      Path destination,
      PackageOptions options,
      SessionOptions defaults,
      @Nullable ImageTransform transform) {
    try (Handle packageOptions = options.settings.toNative();
        Handle sessionOptions = defaults.settings.toNative()) {
      Offload.run(
          () ->
              Native.pack(
                  Text.encode(Text.path(model)),
                  Text.encode(Text.path(destination)),
                  packageOptions.id(),
                  sessionOptions.id(),
                  transform == null ? 0 : transform.handle.id()));
    }
    Reference.reachabilityFence(transform);
  }

  /**
   * Gives the arena's idle memory back to the system, and returns how many bytes that was.
   *
   * @return the bytes that were given back
   */
  public static long trim() {
    NativeLibrary.load();
    return Native.trim();
  }

  /** {@return a snapshot of native memory use} */
  public static Counters counters() {
    NativeLibrary.load();
    return new Counters(Native.counters());
  }
}
