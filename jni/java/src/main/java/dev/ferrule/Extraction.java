package dev.ferrule;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.io.InputStream;
import java.net.JarURLConnection;
import java.net.URL;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.DirectoryStream;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.zip.CRC32;

/**
 * Copies the jar's native files to {@code <root>/ferrule-<user>/<build>-<slot>}.
 *
 * <p>JVMs share that folder and reuse it at the next start. Each holds a shared lock on it until it
 * exits, because ONNX Runtime and the worker program are loaded from it later. The folder of
 * another build is deleted when no JVM has it locked. A JVM loads a library file into one class
 * loader only, so each class loader takes a slot of its own.
 */
final class Extraction {
  private static final List<String> FILES =
      List.of(
          NativeLibrary.FILE,
          System.mapLibraryName("onnxruntime_ferrule"),
          System.mapLibraryName("onnxruntime_providers_shared"),
          "ferrule-worker",
          "ferrule-worker.exe");
  private static final List<String> PLATFORMS =
      List.of("linux-x86_64", "linux-aarch64", "windows-x86_64", "macos-aarch64");

  /**
   * File locks exclude only other processes, so threads synchronise on this. A string literal is
   * interned, which makes it the same object in every class loader.
   */
  private static final Object JVM_WIDE_LOCK = "dev.ferrule.Extraction";

  /** Closing any channel to a file would drop every lock that this process has on that file. */
  private static final List<FileChannel> KEPT_OPEN = new ArrayList<>();

  private static final long LOCK_RETRY_NANOS = 5_000_000;

  private record Resource(String name, URL url, long crc) {}

  private enum LockResult {
    ACQUIRED,
    HELD_IN_THIS_JVM,
    HELD_ELSEWHERE
  }

  private Extraction() {}

  /** Returns the folder. It waits up to {@code timeout} for another JVM that is extracting. */
  static Path into(Path root, Duration timeout) throws IOException {
    List<Resource> files = new ArrayList<>();
    StringBuilder build = new StringBuilder();
    for (String name : FILES) {
      URL url = resource(NativeLibrary.platform(), name);
      // Only the JNI library is required here. If a jar lacks another file, the core reports that
      // when it needs the file.
      if (url != null) {
        long crc = checksum(url);
        files.add(new Resource(name, url, crc));
        build.append("%08x".formatted(crc));
      } else if (name.equals(NativeLibrary.FILE)) {
        throw noLibraryFor(NativeLibrary.platform());
      }
    }
    Path home = PrivateFolder.under(root);
    synchronized (JVM_WIDE_LOCK) {
      Path lockFile = home.resolve("lock");
      try (FileChannel channel = FileChannel.open(lockFile, CREATE, WRITE)) {
        long start = System.nanoTime();
        while (channel.tryLock() == null) {
          if (System.nanoTime() - start > timeout.toNanos()) {
            throw new IOException(
                "another process has kept "
                    + lockFile
                    + " locked for "
                    + timeout.toSeconds()
                    + " s");
          }
          LockSupport.parkNanos(LOCK_RETRY_NANOS);
        }
        deleteOtherBuilds(home, build + "-");
        for (int slot = 0; ; slot++) {
          Path folder = Files.createDirectories(home.resolve(build + "-" + slot));
          if (tryLock(folder, true) == LockResult.ACQUIRED) {
            for (Resource file : files) {
              extract(file, folder);
            }
            return folder;
          }
        }
      }
    }
  }

  private static URL resource(String platform, String name) {
    return Extraction.class.getResource("native/" + platform + "/" + name);
  }

  private static UnsupportedException noLibraryFor(String platform) {
    String remedy =
        PLATFORMS.contains(platform)
            ? "use the jar for all platforms, or the one with the classifier " + platform
            : "Ferrule supports " + String.join(", ", PLATFORMS);
    return new UnsupportedException("this jar has no library for " + platform + "; " + remedy);
  }

  /** Takes the checksum from the jar's directory if it can, to avoid decompressing the file. */
  private static long checksum(URL url) throws IOException {
    long crc =
        url.openConnection() instanceof JarURLConnection jar ? jar.getJarEntry().getCrc() : -1;
    return crc >= 0 ? crc : checksum(url.openStream());
  }

  private static LockResult tryLock(Path folder, boolean shared) throws IOException {
    FileChannel channel = FileChannel.open(folder.resolve("in-use"), CREATE, READ, WRITE);
    LockResult result;
    try {
      result =
          channel.tryLock(0, 1, shared) == null ? LockResult.HELD_ELSEWHERE : LockResult.ACQUIRED;
    } catch (OverlappingFileLockException e) {
      result = LockResult.HELD_IN_THIS_JVM;
    }
    if (shared || result == LockResult.HELD_IN_THIS_JVM) {
      KEPT_OPEN.add(channel);
    } else {
      channel.close();
    }
    return result;
  }

  /** Deletes the folders of other builds that no JVM uses. */
  private static void deleteOtherBuilds(Path home, String ownPrefix) throws IOException {
    try (DirectoryStream<Path> folders = Files.newDirectoryStream(home, "*-[0-9]*")) {
      for (Path folder : folders) {
        if (Files.isDirectory(folder, NOFOLLOW_LINKS)
            && !folder.getFileName().toString().startsWith(ownPrefix)
            && tryLock(folder, false) == LockResult.ACQUIRED) {
          delete(folder);
        }
      }
    }
  }

  private static void delete(Path folder) throws IOException {
    try (DirectoryStream<Path> files = Files.newDirectoryStream(folder)) {
      for (Path file : files) {
        Files.delete(file);
      }
    } catch (FileSystemException e) {
      // Windows keeps a file that a worker or a virus scanner still has open. A later start tries
      // again.
      return;
    }
    Files.delete(folder);
  }

  private static void extract(Resource file, Path folder) throws IOException {
    Path target = folder.resolve(file.name);
    if (Files.isRegularFile(target) && checksum(Files.newInputStream(target)) == file.crc) {
      return;
    }
    Path part = folder.resolve(file.name + ".part");
    try (InputStream in = file.url.openStream()) {
      Files.copy(in, part, REPLACE_EXISTING);
    }
    part.toFile().setExecutable(true);
    Files.move(part, target, ATOMIC_MOVE);
  }

  private static long checksum(InputStream source) throws IOException {
    try (InputStream in = source) {
      CRC32 crc = new CRC32();
      byte[] chunk = new byte[1 << 16];
      for (int read; (read = in.read(chunk)) >= 0; ) {
        crc.update(chunk, 0, read);
      }
      return crc.getValue();
    }
  }
}
