package dev.ferrule.spark;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.BinaryOperator;
import org.apache.hadoop.fs.Path;

/**
 * A model's paths and options. Each file that is shipped to executors gets a relative path within
 * one folder. Saved pipelines use the same relative paths, so they must never change.
 */
record ModelSource(
    String model,
    List<String> sideFiles,
    SortedMap<String, String> options,
    SortedMap<String, String> imageOptions)
    implements Serializable {
  /**
   * The relative path of the folder with the model and the files that it looks for beside itself.
   */
  static final String MODEL_FOLDER = "model/";

  /** Options come as {@code key=value}. If a key is repeated, the last value is used. */
  static ModelSource of(String model, String[] sideFiles, String[] options, String[] imageOptions) {
    Path path = new Path(model);
    // That file stands for its folder, which holds the weights.
    String whole = path.getName().equals("saved_model.pb") ? path.getParent().toString() : model;
    return new ModelSource(whole, List.of(sideFiles), parse(options), parse(imageOptions));
  }

  static String[] format(Map<String, String> options) {
    return options.entrySet().stream()
        .map(option -> option.getKey() + "=" + option.getValue())
        .toArray(String[]::new);
  }

  /** Returns the Hadoop path of each file or folder to ship, keyed by its relative path. */
  Map<String, Path> paths() {
    Map<String, Path> paths = new LinkedHashMap<>();
    withPaths(
        (relativePath, path) -> {
          Path other = paths.put(relativePath, new Path(path));
          if (other != null && !other.equals(new Path(path))) {
            throw new IllegalArgumentException(
                "\"%s\" and \"%s\" cannot both lie beside the model, as they have one name"
                    .formatted(other, path));
          }
          return path;
        });
    return paths;
  }

  /** Returns this source with its paths pointing to the copies in {@code folder}. */
  ModelSource in(String folder) {
    return withPaths((relativePath, path) -> folder + "/" + relativePath);
  }

  ModelSource withOptions(Map<String, String> replacement) {
    return new ModelSource(model, sideFiles, new TreeMap<>(replacement), imageOptions);
  }

  /** Adds side files, except those whose name is already taken beside the model. */
  ModelSource withMoreSideFiles(List<String> more) {
    List<String> all = new ArrayList<>(sideFiles);
    more.stream()
        .filter(path -> !paths().containsKey(MODEL_FOLDER + new Path(path).getName()))
        .forEach(all::add);
    return new ModelSource(model, all, options, imageOptions);
  }

  /** Returns the option that chooses among the ONNX files of a folder, or else empty text. */
  String modelFile() {
    return options.getOrDefault("model_file", "");
  }

  String name() {
    return new Path(model).getName();
  }

  /** Replaces each path with what {@code change} makes of its relative path and the path itself. */
  private ModelSource withPaths(BinaryOperator<String> change) {
    String changedModel = change.apply(MODEL_FOLDER + name(), model);
    List<String> beside = new ArrayList<>();
    for (String path : sideFiles) {
      beside.add(change.apply(MODEL_FOLDER + new Path(path).getName(), path));
    }
    return new ModelSource(
        changedModel, beside, withPaths(options, change), withPaths(imageOptions, change));
  }

  /**
   * The shipped options are those that the core's table lets take a path or bytes. A test compares
   * them.
   */
  private static SortedMap<String, String> withPaths(
      SortedMap<String, String> options, BinaryOperator<String> change) {
    SortedMap<String, String> changed = new TreeMap<>(options);
    int external = 0;
    for (Map.Entry<String, String> option : changed.entrySet()) {
      String key = option.getKey();
      String folder =
          key.startsWith("external_data.")
              ? "external_data-" + external++
              : key.equals("weights") || key.equals("mean_file") ? key : null;
      if (folder != null) {
        String path = option.getValue();
        option.setValue(change.apply(folder + "/" + new Path(path).getName(), path));
      }
    }
    return changed;
  }

  private static SortedMap<String, String> parse(String[] options) {
    SortedMap<String, String> parsed = new TreeMap<>();
    for (String option : options) {
      String[] parts = option.split("=", 2);
      if (parts.length != 2) {
        throw new IllegalArgumentException("write the option \"" + option + "\" as key=value");
      }
      parsed.put(parts[0], parts[1]);
    }
    return parsed;
  }
}
