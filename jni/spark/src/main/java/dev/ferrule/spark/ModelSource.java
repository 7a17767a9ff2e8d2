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
 * A model's paths and options. Each path has a place in one folder, whose layout is the same on an
 * executor and in a saved pipeline, so that layout must never change.
 */
record ModelSource(
    String model,
    List<String> sideFiles,
    SortedMap<String, String> options,
    SortedMap<String, String> imageOptions)
    implements Serializable {
  /** The place of the model and of the files that it looks for beside itself. */
  static final String BESIDE_MODEL = "model/";

  /** Options come as {@code key=value}. Of two with one key, the last stands. */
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

  /** Returns the path of each file or folder, by its place. */
  Map<String, Path> places() {
    Map<String, Path> places = new LinkedHashMap<>();
    withPaths(
        (place, path) -> {
          Path other = places.put(place, new Path(path));
          if (other != null && !other.equals(new Path(path))) {
            throw new IllegalArgumentException(
                "\"%s\" and \"%s\" cannot both lie beside the model, as they have one name"
                    .formatted(other, path));
          }
          return path;
        });
    return places;
  }

  /** Returns the source whose paths are the places in this folder. */
  ModelSource in(String folder) {
    return withPaths((place, path) -> folder + "/" + place);
  }

  ModelSource withOptions(Map<String, String> replacement) {
    return new ModelSource(model, sideFiles, new TreeMap<>(replacement), imageOptions);
  }

  String name() {
    return new Path(model).getName();
  }

  private ModelSource withPaths(BinaryOperator<String> change) {
    String changedModel = change.apply(BESIDE_MODEL + name(), model);
    List<String> beside = new ArrayList<>();
    for (String path : sideFiles) {
      beside.add(change.apply(BESIDE_MODEL + new Path(path).getName(), path));
    }
    return new ModelSource(
        changedModel, beside, withPaths(options, change), withPaths(imageOptions, change));
  }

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
