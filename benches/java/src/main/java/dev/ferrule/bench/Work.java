package dev.ferrule.bench;

import dev.ferrule.Blob;
import dev.ferrule.SessionOptions;
import java.lang.reflect.Array;
import java.nio.FloatBuffer;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;

/** The comparisons that JMH times. A null target means that the row is only for information. */
public enum Work {
  XGBOOST("XGBoost 500×6 as ONNX, one row", 0.2, ours -> Tabular.forest(ours, "xgboost_500x6")),
  LIGHTGBM(
      "LightGBM 500×31 as ONNX, one row", 0.2, ours -> Tabular.forest(ours, "lightgbm_500x31")),
  FOREST(
      "random forest 100×14 as ONNX, one row", 0.2, ours -> Tabular.forest(ours, "forest_100x14")),
  BUILTIN_MLP(
      "bound call on the built-in engine, small MLP",
      null,
      ours -> Tabular.bound(ours, "mlp", 16, "y", 16)),
  BUILTIN_LOGISTIC(
      "bound call on the built-in engine, logistic regression",
      null,
      ours -> Tabular.bound(ours, "logistic_dense", 30, "probabilities", 2)),
  RELU("float[] to float[], Relu 1×16", 0.5, ours -> Sides.flat(ours, "relu", 16)),
  MLP("float[] to float[], small MLP", 0.5, ours -> Sides.flat(ours, "mlp", 16)),
  BOUND_RELU("bound call, Relu 1×16", null, ours -> Sides.bound(ours, "relu")),
  BOUND_MLP("bound call, small MLP", null, ours -> Sides.bound(ours, "mlp")),
  NESTED("nested arrays, Relu 1024×16", 0.1, Sides::nested),
  STRINGS("10,000 strings", 0.5, Sides::strings),
  LOGISTIC("logistic regression, 1024 rows, dense_maps", 0.01, Sides::logistic),
  PIPELINE("scikit-learn pipeline with a string column, 1 row", 0.3, Sides::pipeline),
  ROW("a Map of 16 features, small MLP", null, Sides::row),
  ROW_PIPELINE("a Map of numbers and a string, scikit-learn pipeline", null, Sides::passenger),
  INPUTS_10("run, 10 inputs", null, ours -> Sides.manyInputs(ours, 10)),
  INPUTS_1000("run, 1,000 inputs", null, ours -> Sides.manyInputs(ours, 1000)),
  MINILM("MiniLM, 64 tokens", 1.02, Sides::miniLm),
  LARGE("64 MB through Relu", 1.02, Sides::large),
  LONE(
      "lone caller with max_batch, wide MLP",
      1.05,
      batched ->
          Sides.flat(
              Sides.ours("mlp_wide", new SessionOptions().maxBatch(batched ? 64 : 0)), 1, 256)),
  JPEG("JPEG to 224×224 blob", 0.33, Images::decode);

  interface Opener {
    Callable<Object> open(boolean isOurs) throws Exception;
  }

  final String title;
  final Double target;
  final Opener opener;

  Work(String title, Double target, Opener opener) {
    this.title = "Java " + title;
    this.target = target;
    this.opener = opener;
  }

  String against() {
    return switch (this) {
      case BOUND_RELU, BOUND_MLP, BUILTIN_MLP, BUILTIN_LOGISTIC ->
          "ONNX Runtime Java, pinned outputs";
      case LOGISTIC -> "ONNX Runtime Java with ZipMap";
      case PIPELINE -> "ONNX Runtime Java without ZipMap";
      case LONE -> "an unbatched session";
      case JPEG -> "Java ImageIO";
      default -> "ONNX Runtime Java";
    };
  }

  /**
   * The model, mode, width and output with which {@code raw-run} does the same work, or an empty
   * list.
   */
  List<String> raw() {
    return switch (this) {
      case RELU -> List.of("relu", "fresh", "16", "y");
      case MLP -> List.of("mlp", "fresh", "16", "y");
      case BOUND_RELU -> List.of("relu", "preallocated", "16", "y");
      case BUILTIN_LOGISTIC -> List.of("logistic_dense", "preallocated", "30", "probabilities");
      case BOUND_MLP, BUILTIN_MLP -> List.of("mlp", "preallocated", "16", "y");
      default -> List.of();
    };
  }

  /** The bound on the ratio to {@code raw-run}. */
  double rawTarget() {
    return switch (this) {
      case BUILTIN_MLP, BUILTIN_LOGISTIC -> 0.15;
      case RELU, MLP -> 1.6;
      default -> 1.15;
    };
  }

  /** JPEG decoders differ in rounding and in chroma upsampling. */
  double tolerance() {
    return this == JPEG ? 8 : 1e-4;
  }

  static void checkEqual(Object ours, Object theirs, double tolerance) {
    if (ours instanceof Blob blob) {
      checkEqual(blob.toFloatArray(), theirs, tolerance);
    } else if (ours instanceof FloatBuffer a && theirs instanceof FloatBuffer b) {
      float[][] copies = {new float[a.limit()], new float[b.limit()]};
      a.get(0, copies[0]);
      b.get(0, copies[1]);
      checkEqual(copies[0], copies[1], tolerance);
    } else if (ours instanceof float[] a && theirs instanceof float[] b && a.length == b.length) {
      for (int i = 0; i < a.length; i++) {
        if (!(Math.abs(a[i] - b[i]) <= tolerance)) {
          throw new AssertionError("element " + i + " is " + a[i] + " against " + b[i]);
        }
      }
    } else if (ours instanceof Object[] a && Array.getLength(theirs) == a.length) {
      for (int i = 0; i < a.length; i++) {
        checkEqual(a[i], Array.get(theirs, i), tolerance);
      }
    } else if (!Objects.deepEquals(ours, theirs)) {
      throw new AssertionError(ours + " differs from " + theirs);
    }
  }
}
