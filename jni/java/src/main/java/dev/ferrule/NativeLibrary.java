package dev.ferrule;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Locale;

/** Loads the JNI library at first use. After a failure, each use tries again. */
final class NativeLibrary {
  static final String FILE = System.mapLibraryName("ferrule_jni");
  static final String TMPDIR = "ferrule.tmpdir";
  private static final String LIBRARY_PATH = "ferrule.library.path";
  private static final Duration LOCK_TIMEOUT = Duration.ofSeconds(60);

  private static volatile boolean loaded;

  private NativeLibrary() {}

  static void load() {
    if (!loaded) {
      loadOnce();
    }
  }

  /** The name of the jar's folder for this machine, such as {@code linux-x86_64}. */
  static String platform() {
    String os = System.getProperty("os.name").toLowerCase(Locale.ROOT).replace(" ", "");
    String processor = System.getProperty("os.arch").replace("amd64", "x86_64");
    return os.replaceAll("(windows|macos).*", "$1") + "-" + processor;
  }

  @SuppressWarnings("restricted")
  private static synchronized void loadOnce() {
    if (loaded) {
      return;
    }
    String installed = System.getProperty(LIBRARY_PATH);
    Path folder = installed == null ? extract() : Path.of(installed);
    try {
      System.load(folder.resolve(FILE).toAbsolutePath().toString());
    } catch (UnsatisfiedLinkError e) {
      String hint =
          installed == null
              ? "if its file system is mounted noexec, choose another with -D"
                  + TMPDIR
                  + "=<folder>"
              : "check -D" + LIBRARY_PATH;
      throw new UnsupportedException(
              "cannot load Ferrule's library: " + e.getMessage() + "; " + hint)
          .causedBy(e);
    }
    int version = Native.start();
    if (version < Native.ABI_VERSION) {
      throw new UnsupportedException(
          "the library in %s has ABI version %d, but this jar needs %d"
              .formatted(folder, version, Native.ABI_VERSION));
    }
    loaded = true;
  }

  private static Path extract() {
    Path root = Path.of(System.getProperty(TMPDIR, System.getProperty("java.io.tmpdir")));
    // An interrupt would close the channels that hold the locks.
    boolean interrupted = Thread.interrupted();
    try {
      return Extraction.into(root.toAbsolutePath(), LOCK_TIMEOUT);
    } catch (IOException e) {
      throw new IoException(
              "cannot extract Ferrule's libraries under %s: %s; choose another place with -D%s=<folder>"
                  .formatted(root, e, TMPDIR))
          .causedBy(e);
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }
}
