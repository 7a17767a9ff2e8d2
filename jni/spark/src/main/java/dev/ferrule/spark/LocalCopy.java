package dev.ferrule.spark;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ferrule.ImageOptions;
import dev.ferrule.ImageTransform;
import dev.ferrule.Session;
import dev.ferrule.SessionOptions;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.spark.SparkFiles;
import org.slf4j.LoggerFactory;

/**
 * A model's files in a temporary folder on the local disk. The folder is inside Spark's own, so
 * Spark deletes it at exit if it was not closed.
 */
final class LocalCopy implements AutoCloseable {
  private final Path folder;

  LocalCopy(ModelFiles files) {
    try {
      // Without symbolic links, so that it compares equal to the paths that the core reports.
      Path scratch = Path.of(SparkFiles.getRootDirectory()).toRealPath();
      folder = Files.createTempDirectory(scratch, "ferrule-model-");
    } catch (IOException e) {
      throw new UncheckedIOException("cannot make a folder for the model: " + e, e);
    }
    boolean isWritten = false;
    try {
      files.write(
          relativePath -> {
            Path file = resolve(relativePath);
            Files.createDirectories(file.getParent());
            return Files.newOutputStream(file);
          });
      isWritten = true;
    } catch (IOException e) {
      throw new UncheckedIOException("cannot copy the model to " + folder + ": " + e, e);
    } finally {
      if (!isWritten) {
        close();
      }
    }
  }

  Session open(ModelSource source) {
    SessionOptions options = new SessionOptions();
    source.in(folder.toString()).options().forEach(options::set);
    return Session.open(resolve(ModelSource.MODEL_FOLDER + source.name()), options);
  }

  /** Makes the image transform for an input, with the source's image options. */
  ImageTransform transform(ModelSource source, Session session, String input) {
    ImageOptions options = new ImageOptions();
    source.in(folder.toString()).imageOptions().forEach(options::set);
    return session.inputTransform(input, options);
  }

  boolean contains(Path file) {
    return file.normalize().startsWith(folder);
  }

  /** Returns the path of a file relative to the folder that holds the model, if it is in there. */
  Optional<String> nameBesideModel(Path file) {
    String prefix = folder.toUri().getPath() + ModelSource.MODEL_FOLDER;
    return Optional.of(file.normalize().toUri().getPath())
        .filter(path -> path.startsWith(prefix))
        .map(path -> path.substring(prefix.length()));
  }

  /** Goes through a URI, because {@link Path#resolve} takes only ASCII in a JVM with no locale. */
  private Path resolve(String relativePath) {
    String escaped = URLEncoder.encode(relativePath, UTF_8).replace("+", "%20").replace("%2F", "/");
    return Path.of(URI.create(folder.toUri() + escaped));
  }

  @Override
  public void close() {
    try (Stream<Path> paths = Files.walk(folder)) {
      for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
        Files.delete(path);
      }
    } catch (IOException | UncheckedIOException e) {
      LoggerFactory.getLogger(LocalCopy.class).warn("Cannot delete {}", folder, e);
    }
  }
}
