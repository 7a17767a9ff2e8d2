package dev.ferrule.spark;

import dev.ferrule.Blob;
import dev.ferrule.Dimension;
import dev.ferrule.FerruleException;
import dev.ferrule.ImageTransform;
import dev.ferrule.NotFoundException;
import dev.ferrule.Session;
import dev.ferrule.TensorSpec;
import dev.ferrule.UnsupportedException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.SparkSession;

/**
 * What the driver learns by opening a model.
 *
 * @param source what executors open, with the inner blobs exposed
 * @param images how each input that could take images would get them
 * @param mixesRows whether a row's result would depend on the other rows of its batch
 */
record Model(
    ModelSource source,
    ModelFiles files,
    List<TensorSpec> inputs,
    List<TensorSpec> outputs,
    Map<String, Images> images,
    boolean mixesRows) {
  /** Options that bear on no spec, and need an executor's hardware or would write files. */
  private static final Set<String> FOR_EXECUTORS =
      Set.of("provider", "plugins", "cache_dir", "profile", "save_optimized", "save_onnx");

  /** The core names a missing file of weights by the option that would supply it. */
  private static final Pattern MISSING_FILE = Pattern.compile("option \"external_data\\.(.+)\"$");

  /**
   * The transform for one input: its defaults and the shape that it gives, with 0 for a size that
   * follows the image; or else why there is none.
   */
  record Images(Map<String, String> defaults, long[] shape, String refusal) {}

  /** Opens the model. Any of {@code wanted} that is no output is taken for an inner blob. */
  static Model inspect(
      SparkSession spark, ModelSource source, ModelFiles files, List<String> wanted) {
    while (true) {
      try (LocalCopy copy = new LocalCopy(files)) {
        return inspect(copy, source, files, wanted);
      } catch (NotFoundException e) {
        Matcher missing = MISSING_FILE.matcher(e.getMessage());
        if (!missing.find() || files.has(ModelSource.BESIDE_MODEL + missing.group(1))) {
          throw refusal(source, e);
        }
        Path file =
            new Path(new Path(source.model()).getParent(), new Path(null, null, missing.group(1)));
        files = files.plus(spark, Map.of(ModelSource.BESIDE_MODEL + missing.group(1), file));
      } catch (FerruleException e) {
        throw refusal(source, e);
      }
    }
  }

  private static IllegalArgumentException refusal(ModelSource source, FerruleException cause) {
    return new IllegalArgumentException(
        "cannot open the model \"%s\": %s".formatted(source.model(), cause.getMessage()), cause);
  }

  private static Model inspect(
      LocalCopy copy, ModelSource source, ModelFiles files, List<String> wanted) {
    Map<String, String> options = new TreeMap<>(source.options());
    options.keySet().removeIf(key -> FOR_EXECUTORS.contains(key.split("\\.")[0]));
    options.put("threads", "1");
    // A package may name a provider that only the executors have.
    options.put("provider", "cpu");
    boolean mixesRows = false;
    Session session;
    try {
      // The core checks that rows are independent when it is asked to join runs.
      Map<String, String> joining = new TreeMap<>(options);
      joining.put("max_batch", "2");
      session = copy.open(source.withOptions(joining));
    } catch (UnsupportedException e) {
      mixesRows = e.getMessage().contains("assume_independent_rows");
      session = copy.open(source.withOptions(options));
    }
    try {
      List<String> inner = new ArrayList<>(wanted);
      inner.removeAll(session.outputs().stream().map(TensorSpec::name).toList());
      if (!inner.isEmpty()) {
        session.close();
        options = exposing(options, inner);
        session = copy.open(source.withOptions(options));
        source = source.withOptions(exposing(source.options(), inner));
      }
      Map<String, Images> images = new HashMap<>();
      for (TensorSpec input : session.inputs()) {
        if (input.dims().map(dims -> dims.size() == 4).orElse(true)) {
          images.put(input.name(), images(copy, source, session, input));
        }
      }
      return new Model(source, files, session.inputs(), session.outputs(), images, mixesRows);
    } finally {
      session.close();
    }
  }

  private static Map<String, String> exposing(Map<String, String> options, List<String> names) {
    String list =
        names.stream()
            .distinct()
            .map(name -> name.replace("\\", "\\\\").replace(",", "\\,"))
            .collect(Collectors.joining(","));
    Map<String, String> more = new TreeMap<>(options);
    more.merge("expose", list, (given, added) -> given + "," + added);
    return more;
  }

  private static Images images(
      LocalCopy copy, ModelSource source, Session session, TensorSpec input) {
    Map<String, String> defaults =
        input.dims().map(dims -> imageDefaults(dims, source.imageOptions())).orElse(Map.of());
    try (ImageTransform transform = copy.transform(source, defaults, session);
        Blob none = transform.apply(List.of())) {
      return new Images(defaults, none.shape(), null);
    } catch (FerruleException | IllegalArgumentException e) {
      return new Images(defaults, null, e.getMessage());
    }
  }

  /** The layout, colours and size that the spec implies. */
  private static Map<String, String> imageDefaults(
      List<Dimension> dims, Map<String, String> given) {
    long[] sizes = dims.stream().mapToLong(Dimension::size).toArray();
    boolean looksLast = sizes[1] != 1 && sizes[1] != 3 && (sizes[3] == 1 || sizes[3] == 3);
    String layout = given.getOrDefault("layout", looksLast ? "nhwc" : "nchw");
    boolean isLast = layout.equals("nhwc");
    long height = sizes[isLast ? 1 : 2];
    long width = sizes[isLast ? 2 : 3];
    Map<String, String> defaults = new HashMap<>(Map.of("layout", layout));
    if (sizes[isLast ? 3 : 1] == 1) {
      defaults.put("color", "gray");
    }
    boolean isCropped = given.containsKey("crop_width") || given.containsKey("crop_height");
    if (height > 0 && width > 0 && !isCropped && !given.containsKey("width")) {
      String prefix = given.containsKey("shorter_side") ? "crop_" : "";
      defaults.put(prefix + "height", Long.toString(height));
      defaults.put(prefix + "width", Long.toString(width));
    }
    return defaults;
  }
}
