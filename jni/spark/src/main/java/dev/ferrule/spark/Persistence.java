package dev.ferrule.spark;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.DefaultParamsWriter;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.SparkSession;
import scala.Option;

/**
 * Saves and loads transformers. The saved folder has Spark's usual metadata, a copy of the model's
 * files in {@code data}, and the version of this layout in the file {@code format}.
 */
final class Persistence {
  private static final String DATA = "data";
  private static final String FORMAT_FILE = "format";
  private static final String FORMAT = "2";

  /** It has no format file, and its image options replace the model's own transform. */
  private static final String FIRST_FORMAT = "1";

  private Persistence() {}

  private static FileSystem fileSystem(SparkSession spark, String path) throws IOException {
    return new Path(path).getFileSystem(spark.sessionState().newHadoopConf());
  }

  static final class Writer extends MLWriter {
    private final FerruleTransformer transformer;

    Writer(FerruleTransformer transformer) {
      this.transformer = transformer;
    }

    /** Reads the model first, because its files may be in the folder that is overwritten. */
    @Override
    public void save(String path) throws IOException {
      transformer.inspect(sparkSession());
      super.save(path);
    }

    @Override
    @SuppressWarnings("deprecation") // Spark 3.5 has only the saveMetadata that takes a context.
    public void saveImpl(String path) {
      ModelInfo model = transformer.inspect(sparkSession());
      Path data = new Path(path, DATA);
      try {
        FileSystem system = fileSystem(sparkSession(), path);
        model.files().write(file -> system.create(new Path(data, new Path(null, null, file))));
        try (OutputStream out = system.create(new Path(path, FORMAT_FILE))) {
          out.write((FORMAT + "\n").getBytes(UTF_8));
        }
      } catch (IOException e) {
        throw new UncheckedIOException("cannot copy the model to \"" + path + "\": " + e, e);
      }
      // The side files include any that the driver found by itself.
      FerruleTransformer saved =
          transformer
              .copy(ParamMap.empty())
              .setSideFiles(model.source().sideFiles().toArray(String[]::new));
      DefaultParamsWriter.saveMetadata(
          saved, path, sparkSession().sparkContext(), Option.empty(), Option.empty());
    }
  }

  static final class Reader extends MLReader<FerruleTransformer> {
    @Override
    public FerruleTransformer load(String path) {
      String format = readFormat(path);
      if (!format.equals(FORMAT) && !format.equals(FIRST_FORMAT)) {
        throw new IllegalArgumentException(
            "\"%s\" was saved in format %s, but this jar reads formats up to %s; use a newer Ferrule"
                .formatted(path, format, FORMAT));
      }
      DefaultParamsReader<FerruleTransformer> params = new DefaultParamsReader<>();
      FerruleTransformer transformer = params.session(sparkSession()).load(path);
      ModelSource copy = transformer.source().in(new Path(path, DATA).toString());
      transformer
          .setModel(copy.model())
          .setSideFiles(copy.sideFiles().toArray(String[]::new))
          .setOptions(ModelSource.format(copy.options()))
          .setImageOptions(ModelSource.format(copy.imageOptions()));
      if (format.equals(FIRST_FORMAT) && !copy.imageOptions().isEmpty()) {
        transformer.addImageOption("inherit", "false");
      }
      // Read the files now: saving over this path would delete them before it asked for them.
      transformer.inspectAfresh(sparkSession());
      return transformer;
    }

    private String readFormat(String path) {
      Path file = new Path(path, FORMAT_FILE);
      try (InputStream in = fileSystem(sparkSession(), path).open(file)) {
        return new String(in.readNBytes(16), UTF_8).strip();
      } catch (FileNotFoundException e) {
        return FIRST_FORMAT;
      } catch (IOException e) {
        throw new UncheckedIOException("cannot read \"" + file + "\": " + e, e);
      }
    }
  }
}
