package dev.ferrule.spark;

import dev.ferrule.Blob;
import dev.ferrule.FerruleException;
import dev.ferrule.ImageTransform;
import dev.ferrule.NotFoundException;
import dev.ferrule.RowIndependence;
import dev.ferrule.Session;
import dev.ferrule.TensorSpec;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.SparkSession;

/**
 * What the driver learns by opening a model.
 *
 * @param source what executors open, with the inner blobs exposed and the side files that the
 *     driver found
 * @param files all the files that executors need
 * @param images what the image transform would give each input that could take images
 * @param columnNames the model's feature names, or else its required inputs
 * @param hasFeatures whether it has feature names or categories
 * @param fillsNulls whether an option gives a value for nulls
 */
record ModelInfo(
    ModelSource source,
    ModelFiles files,
    List<TensorSpec> inputs,
    List<TensorSpec> outputs,
    Map<String, Images> images,
    RowIndependence rows,
    List<String> columnNames,
    boolean hasFeatures,
    boolean fillsNulls) {
  /**
   * The driver leaves out these options. They change no spec, and they need an executor's hardware
   * or would write files.
   */
  private static final Set<String> EXECUTOR_ONLY_OPTIONS =
      Set.of(
          "provider", "device", "plugins", "cache_dir", "profile", "save_optimized", "save_onnx");

  /**
   * Either the shape that an input's image transform gives, with 0 for a size that depends on the
   * image, or the reason why the input has no transform.
   */
  record Images(long[] shape, String error) {}

  /**
   * Opens the model. When the core misses a file that belongs beside the model, such as external
   * data, that file is fetched from beside the model's Hadoop path and the model is opened again.
   *
   * @param wanted the outputs to give; a name that is not an output is taken to be an inner blob
   */
  static ModelInfo inspect(
      SparkSession spark, ModelSource source, ModelFiles files, List<String> wanted) {
    while (true) {
      try (LocalCopy copy = new LocalCopy(files)) {
        try {
          return inspect(spark, copy, source, files, wanted);
        } catch (NotFoundException e) {
          String name = e.file().flatMap(copy::nameBesideModel).orElseThrow(() -> e);
          if (files.has(ModelSource.MODEL_FOLDER + name)) {
            throw e;
          }
          Path file = new Path(new Path(source.model()).getParent(), new Path(null, null, name));
          files = files.plus(spark, Map.of(ModelSource.MODEL_FOLDER + name, file));
        }
      } catch (FerruleException e) {
        throw new IllegalArgumentException(
            "cannot open the model \"%s\": %s".formatted(source.model(), e.getMessage()), e);
      }
    }
  }

  private static ModelInfo inspect(
      SparkSession spark,
      LocalCopy copy,
      ModelSource source,
      ModelFiles files,
      List<String> wanted) {
    Session session = copy.open(forDriver(source));
    try {
      List<String> inner = new ArrayList<>(wanted);
      inner.removeAll(session.outputs().stream().map(TensorSpec::name).toList());
      if (!inner.isEmpty()) {
        session.close();
        source = exposing(source, inner);
        session = copy.open(forDriver(source));
      }
      Map<String, Images> images = new HashMap<>();
      for (TensorSpec input : session.inputs()) {
        if (input.dims().map(dims -> dims.size() == 4).orElse(true)) {
          images.put(input.name(), images(copy, source, session, input.name()));
        }
      }
      source = source.withMoreSideFiles(foundOnDriverOnly(copy, session));
      Map<String, Path> unread = source.paths();
      unread.keySet().removeIf(files::has);
      Set<String> used =
          session.files().stream()
              .flatMap(file -> copy.nameBesideModel(file).stream())
              .map(name -> ModelSource.MODEL_FOLDER + name)
              .collect(Collectors.toSet());
      ModelFiles all =
          files
              .withoutUnused(ModelSource.MODEL_FOLDER + source.name(), used::contains)
              .plus(spark, unread);
      Set<String> options = session.options().toMap().keySet();
      Set<String> metadata = session.metadata().keySet();
      boolean hasFeatures =
          options.contains("feature_names")
              || metadata.contains("custom.feature_names")
              || metadata.contains("custom.categories");
      boolean fillsNulls = options.stream().anyMatch(key -> key.startsWith("fill_null"));
      return new ModelInfo(
          source,
          all,
          session.inputs(),
          session.outputs(),
          images,
          session.rowIndependence(),
          session.columnNames(),
          hasFeatures,
          fillsNulls);
    } finally {
      session.close();
    }
  }

  static ModelSource forDriver(ModelSource source) {
    Map<String, String> options = new TreeMap<>(source.options());
    options.keySet().removeIf(key -> EXECUTOR_ONLY_OPTIONS.contains(key.split("\\.")[0]));
    options.put("threads", "1");
    // A Python model would start this many workers.
    options.put("concurrency", "1");
    // A package may name a provider that only the executors have.
    options.put("provider", "cpu");
    return source.withOptions(options);
  }

  private static ModelSource exposing(ModelSource source, List<String> names) {
    String list =
        names.stream()
            .distinct()
            .map(name -> name.replace("\\", "\\\\").replace(",", "\\,"))
            .collect(Collectors.joining(","));
    Map<String, String> options = new TreeMap<>(source.options());
    options.merge("expose", list, (given, added) -> given + "," + added);
    return source.withOptions(options);
  }

  /**
   * Returns the files on the driver's own disk that the model names, as a Caffe data layer does its
   * mean file. Executors need a copy beside the model, which is the next place where the core
   * looks. Files that an option names, such as custom operators, stay local to each machine.
   */
  private static List<String> foundOnDriverOnly(LocalCopy copy, Session session) {
    Collection<String> options = session.options().toMap().values();
    return session.files().stream()
        .filter(file -> !copy.contains(file))
        .filter(file -> options.stream().noneMatch(value -> value.contains(file.toString())))
        .map(file -> new Path(file.toUri()).toString())
        .toList();
  }

  private static Images images(LocalCopy copy, ModelSource source, Session session, String input) {
    if (source.imageOptions().isEmpty() && !hasOwnTransform(session)) {
      return new Images(null, "the model has no image transform, so set imageOptions");
    }
    try (ImageTransform transform = copy.transform(source, session, input);
        Blob emptyBatch = transform.apply(List.of())) {
      return new Images(emptyBatch.shape(), null);
    } catch (FerruleException e) {
      boolean missesOwnFile = e.file().filter(file -> !copy.contains(file)).isPresent();
      String advice = "; name that file in sideFiles, or set the image option inherit=false";
      return new Images(null, e.getMessage() + (missesOwnFile ? advice : ""));
    }
  }

  private static boolean hasOwnTransform(Session session) {
    try (ImageTransform own = session.transform().orElse(null)) {
      return own != null;
    } catch (FerruleException hasOneThatLacksAFile) {
      return true;
    }
  }
}
