package dev.ferrule.spark;

import dev.ferrule.ImageOptions;
import dev.ferrule.ImageTransform;
import dev.ferrule.Session;
import dev.ferrule.SessionOptions;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.fs.FileUtil;
import org.apache.spark.SparkFiles;

/**
 * A model's files in a folder of this JVM's own, which Spark deletes at exit if nothing else does.
 */
final class LocalCopy implements AutoCloseable {
  private final Path folder;

  LocalCopy(ModelFiles files) {
    try {
      Path scratch = Path.of(SparkFiles.getRootDirectory()).toAbsolutePath();
      folder = Files.createTempDirectory(scratch, "ferrule-model-");
    } catch (IOException e) {
      throw new UncheckedIOException("cannot make a folder for the model: " + e, e);
    }
    boolean isWritten = false;
    try {
      files.write(
          place -> {
            Path file = folder.resolve(place);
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
    ModelSource local = source.in(folder.toString());
    SessionOptions options = new SessionOptions();
    local.options().forEach(options::set);
    return Session.open(Path.of(local.model()), options);
  }

  /** Makes the transform of the source's image options over these defaults, or else the model's. */
  ImageTransform transform(ModelSource source, Map<String, String> defaults, Session session) {
    if (source.imageOptions().isEmpty()) {
      return session
          .transform()
          .orElseThrow(
              () ->
                  new IllegalArgumentException(
                      "the model has no image transform, so set imageOptions; for a Caffe data"
                          + " layer's transform, name its mean file in sideFiles"));
    }
    Map<String, String> settings = new TreeMap<>(defaults);
    settings.putAll(source.in(folder.toString()).imageOptions());
    ImageOptions options = new ImageOptions();
    settings.forEach(options::set);
    return new ImageTransform(options);
  }

  @Override
  public void close() {
    FileUtil.fullyDelete(folder.toFile());
  }
}
