package dev.ferrule.spark;

import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.DefaultParamsWriter;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;

/** A saved transformer is Spark's usual metadata, and a copy of the model's files beside it. */
final class Persistence {
  private static final String DATA = "data";

  private Persistence() {}

  static final class Writer extends MLWriter {
    private final FerruleTransformer transformer;

    Writer(FerruleTransformer transformer) {
      this.transformer = transformer;
    }

    @Override
    public void saveImpl(String path) {
      ModelFiles files = transformer.inspect(sparkSession()).files();
      Path data = new Path(path, DATA);
      try {
        FileSystem system = data.getFileSystem(sparkSession().sessionState().newHadoopConf());
        files.write(place -> system.create(new Path(data, new Path(null, null, place))));
      } catch (IOException e) {
        throw new UncheckedIOException("cannot copy the model to \"" + data + "\": " + e, e);
      }
      DefaultParamsWriter.saveMetadata(transformer, path, sparkSession());
    }
  }

  static final class Reader extends MLReader<FerruleTransformer> {
    @Override
    public FerruleTransformer load(String path) {
      DefaultParamsReader<FerruleTransformer> params = new DefaultParamsReader<>();
      FerruleTransformer transformer = params.session(sparkSession()).load(path);
      ModelSource copy = transformer.source().in(new Path(path, DATA).toString());
      transformer
          .setModel(copy.model())
          .setSideFiles(copy.sideFiles().toArray(String[]::new))
          .setOptions(ModelSource.format(copy.options()))
          .setImageOptions(ModelSource.format(copy.imageOptions()));
      // Read now, because saving over this path deletes the files before it asks for them.
      transformer.inspect(sparkSession());
      return transformer;
    }
  }
}
