package dev.ferrule.bench;

import ai.onnxruntime.OnnxMap;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtLoggingLevel;
import ai.onnxruntime.OrtSession;
import dev.ferrule.Blob;
import dev.ferrule.BoundCall;
import dev.ferrule.DType;
import dev.ferrule.Outputs;
import dev.ferrule.Session;
import dev.ferrule.SessionOptions;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.LongBuffer;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;

/**
 * Each piece of work, written for Ferrule and for ONNX Runtime's binding. A method opens one side,
 * with one engine thread, and gives a call that returns its result.
 */
final class Sides {
  private Sides() {}

  static Path path(String model) {
    String folder = Objects.requireNonNullElse(System.getenv("FERRULE_MODELS"), "build/models");
    return Path.of(folder, model + ".onnx");
  }

  static Session ours(String model, SessionOptions options) {
    return Session.open(path(model), options.threads(1));
  }

  private static Session ours(String model) {
    return ours(model, sameEngine());
  }

  /** With the same engine on both sides, a row measures only the call. */
  private static SessionOptions sameEngine() {
    return new SessionOptions().engine(SessionOptions.Engine.ONNXRUNTIME);
  }

  private static OrtEnvironment ort() {
    return OrtEnvironment.getEnvironment();
  }

  static OrtSession theirs(String model) throws OrtException {
    OrtEnvironment environment = ort();
    try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
      options.setIntraOpNumThreads(1);
      options.setSessionLogLevel(OrtLoggingLevel.ORT_LOGGING_LEVEL_ERROR);
      return environment.createSession(path(model).toString(), options);
    }
  }

  static float[] random(int count, long seed) {
    Random random = new Random(seed);
    float[] values = new float[count];
    IntStream.range(0, count).forEach(i -> values[i] = random.nextFloat() - 0.5f);
    return values;
  }

  static FloatBuffer direct(int count) {
    return ByteBuffer.allocateDirect(4 * count).order(ByteOrder.nativeOrder()).asFloatBuffer();
  }

  private static float[] floats(OrtSession.Result result) {
    return ((OnnxTensor) result.get(0)).getFloatBuffer().array();
  }

  static Callable<Object> flat(Session session, int rows, int width) {
    float[] values = random(rows * width, 0);
    return () -> {
      try (Blob x = Blob.of(values, rows, width);
          Outputs outputs = session.run(Map.of("x", x))) {
        return outputs.get("y").toFloatArray();
      }
    };
  }

  static Callable<Object> flat(boolean isOurs, String model, int width) throws OrtException {
    if (isOurs) {
      return flat(ours(model), 1, width);
    }
    OrtSession session = theirs(model);
    OrtEnvironment environment = ort();
    float[] row = random(width, 0);
    long[] shape = {1, width};
    return () -> {
      try (OnnxTensor x = OnnxTensor.createTensor(environment, FloatBuffer.wrap(row), shape);
          OrtSession.Result result = session.run(Map.of("x", x))) {
        return floats(result);
      }
    };
  }

  /** The peer looks each feature up and fills an array, as its users must. */
  static Callable<Object> row(boolean isOurs) throws OrtException {
    String[] names = IntStream.range(0, 16).mapToObj(i -> "feature_" + i).toArray(String[]::new);
    Map<String, Double> row = new HashMap<>();
    float[] values = random(16, 0);
    IntStream.range(0, 16).forEach(i -> row.put(names[i], (double) values[i]));
    if (isOurs) {
      return onRow(ours("mlp", new SessionOptions().featureNames(names)), row, "y");
    }
    OrtSession session = theirs("mlp");
    OrtEnvironment environment = ort();
    long[] shape = {1, 16};
    return () -> {
      float[] features = new float[16];
      for (int i = 0; i < 16; i++) {
        features[i] = row.get(names[i]).floatValue();
      }
      try (OnnxTensor x = OnnxTensor.createTensor(environment, FloatBuffer.wrap(features), shape);
          OrtSession.Result result = session.run(Map.of("x", x))) {
        return floats(result);
      }
    };
  }

  static Callable<Object> passenger(boolean isOurs) throws OrtException {
    Map<String, Object> row =
        Map.of("age", 31f, "fare paid", 7.25f, "siblings", 1L, "port", "Cherbourg");
    if (isOurs) {
      return onRow(ours("passengers"), row, "probabilities");
    }
    OrtSession session = theirs("passengers");
    OrtEnvironment environment = ort();
    long[] shape = {1, 1};
    return () -> {
      FloatBuffer ages = FloatBuffer.wrap(new float[] {(Float) row.get("age")});
      FloatBuffer fares = FloatBuffer.wrap(new float[] {(Float) row.get("fare paid")});
      LongBuffer counts = LongBuffer.wrap(new long[] {(Long) row.get("siblings")});
      String[] ports = {(String) row.get("port")};
      try (OnnxTensor age = OnnxTensor.createTensor(environment, ages, shape);
          OnnxTensor fare = OnnxTensor.createTensor(environment, fares, shape);
          OnnxTensor siblings = OnnxTensor.createTensor(environment, counts, shape);
          OnnxTensor port = OnnxTensor.createTensor(environment, ports, shape);
          OrtSession.Result result =
              session.run(
                  Map.of("age", age, "fare_paid", fare, "siblings", siblings, "port", port))) {
        return ((OnnxTensor) result.get(1)).getFloatBuffer().array();
      }
    };
  }

  private static Callable<Object> onRow(Session session, Map<String, ?> row, String output) {
    return () -> {
      try (Outputs outputs = session.runRow(row)) {
        return outputs.get(output).toFloatArray();
      }
    };
  }

  static Callable<Object> bound(boolean isOurs, String model) throws OrtException {
    FloatBuffer x = direct(16).put(0, random(16, 0));
    FloatBuffer y = direct(16);
    if (isOurs) {
      BoundCall call =
          ours(model).bind(Map.of("x", Blob.wrap(x, 1, 16)), Map.of("y", Blob.wrap(y, 1, 16)));
      return () -> {
        call.run();
        return y;
      };
    }
    OrtSession session = theirs(model);
    Map<String, OnnxTensor> inputs =
        Map.of("x", OnnxTensor.createTensor(ort(), x, new long[] {1, 16}));
    Map<String, OnnxTensor> pinned =
        Map.of("y", OnnxTensor.createTensor(ort(), y, new long[] {1, 16}));
    return () -> {
      session.run(inputs, pinned).close();
      return y;
    };
  }

  /** A Java array of any rank in, and one of the same class out. */
  private static Callable<Object> arrays(boolean isOurs, String model, Object array)
      throws OrtException {
    if (isOurs) {
      Session session = ours(model);
      return () -> {
        try (Blob x = Blob.of(array);
            Outputs outputs = session.run(Map.of("x", x))) {
          return outputs.get("y").toArray(array.getClass());
        }
      };
    }
    OrtSession session = theirs(model);
    return () -> {
      try (OnnxTensor x =
              array instanceof String[] strings
                  ? OnnxTensor.createTensor(ort(), strings, new long[] {strings.length})
                  : OnnxTensor.createTensor(ort(), array);
          OrtSession.Result result = session.run(Map.of("x", x))) {
        return result.get(0).getValue();
      }
    };
  }

  static Callable<Object> nested(boolean isOurs) throws OrtException {
    return arrays(
        isOurs,
        "relu",
        IntStream.range(0, 1024).mapToObj(row -> random(16, row)).toArray(float[][]::new));
  }

  static Callable<Object> strings(boolean isOurs) throws OrtException {
    String[] strings =
        IntStream.range(0, 10_000)
            .mapToObj(i -> (i % 10 == 0 ? "café " : "token ") + i)
            .toArray(String[]::new);
    return arrays(isOurs, "identity_string", strings);
  }

  static Callable<Object> logistic(boolean isOurs) throws OrtException {
    float[] rows = random(1024 * 30, 0);
    if (isOurs) {
      Session session = ours("logistic", sameEngine().denseMaps(true));
      return () -> {
        try (Blob x = Blob.of(rows, 1024, 30);
            Outputs outputs = session.run(Map.of("x", x))) {
          return new Object[] {outputs.get(0).toLongArray(), outputs.get(1).toFloatArray()};
        }
      };
    }
    OrtSession session = theirs("logistic");
    return () -> {
      try (OnnxTensor x =
              OnnxTensor.createTensor(ort(), FloatBuffer.wrap(rows), new long[] {1024, 30});
          OrtSession.Result result = session.run(Map.of("x", x))) {
        float[] scores = new float[2048];
        int at = 0;
        for (Object row : (List<?>) result.get(1).getValue()) {
          try (OnnxMap map = (OnnxMap) row) {
            Map<?, ?> classes = map.getValue();
            scores[at++] = (Float) classes.get(0L);
            scores[at++] = (Float) classes.get(1L);
          }
        }
        return new Object[] {((OnnxTensor) result.get(0)).getLongBuffer().array(), scores};
      }
    };
  }

  /** One customer for the scikit-learn pipeline. Arrays hold the values, as both APIs need. */
  private record Customer(float[] age, float[] income, float[] tenure, String[] city) {
    static Customer of(int seed) {
      String[] cities = {
        "Accra", "Berlin", "Kraków", "Lima", "Melbourne", "Osaka", "San Francisco", "Tunis"
      };
      float[] numbers = random(3, 7919L * seed);
      float[] income = {seed % 7 == 3 ? Float.NaN : numbers[1]};
      return new Customer(
          new float[] {numbers[0]},
          income,
          new float[] {numbers[2]},
          new String[] {cities[seed % 8]});
    }
  }

  /** The default engine, on rows that differ from call to call. */
  static Callable<Object> pipeline(boolean isOurs) throws OrtException {
    Customer[] customers = IntStream.range(0, 64).mapToObj(Customer::of).toArray(Customer[]::new);
    int[] calls = {0};
    if (isOurs) {
      Session session = ours("churn", new SessionOptions());
      return () -> {
        Customer row = customers[calls[0]++ & 63];
        try (Blob age = Blob.of(row.age, 1, 1);
            Blob income = Blob.of(row.income, 1, 1);
            Blob tenure = Blob.of(row.tenure, 1, 1);
            Blob city = Blob.of(row.city, 1, 1);
            Outputs outputs =
                session.run(Map.of("age", age, "income", income, "tenure", tenure, "city", city))) {
          return new Object[] {outputs.get(0).toStringArray(), outputs.get(1).toFloatArray()};
        }
      };
    }
    OrtSession session = theirs("churn");
    OrtEnvironment environment = ort();
    long[] shape = {1, 1};
    return () -> {
      Customer row = customers[calls[0]++ & 63];
      try (OnnxTensor age = OnnxTensor.createTensor(environment, FloatBuffer.wrap(row.age), shape);
          OnnxTensor income =
              OnnxTensor.createTensor(environment, FloatBuffer.wrap(row.income), shape);
          OnnxTensor tenure =
              OnnxTensor.createTensor(environment, FloatBuffer.wrap(row.tenure), shape);
          OnnxTensor city = OnnxTensor.createTensor(environment, row.city, shape);
          OrtSession.Result result =
              session.run(Map.of("age", age, "income", income, "tenure", tenure, "city", city))) {
        return new Object[] {
          result.get(0).getValue(), ((OnnxTensor) result.get(1)).getFloatBuffer().array()
        };
      }
    };
  }

  static Callable<Object> miniLm(boolean isOurs) throws OrtException {
    long[] ones = new long[64];
    Arrays.fill(ones, 1);
    long[] ids = new Random(0).longs(64, 1000, 20_000).toArray();
    return named(
        isOurs,
        "minilm/model",
        Map.of("input_ids", ids, "attention_mask", ones, "token_type_ids", new long[64]),
        1,
        64);
  }

  static Callable<Object> manyInputs(boolean isOurs, int count) throws OrtException {
    Map<String, Object> inputs = new HashMap<>();
    IntStream.range(0, count).forEach(i -> inputs.put("x" + i, new float[] {i}));
    return named(isOurs, "inputs_" + count, inputs, 1);
  }

  /** Inputs of one shape, each a {@code long[]} or a {@code float[]}. */
  private static Callable<Object> named(
      boolean isOurs, String model, Map<String, Object> arrays, long... shape) throws OrtException {
    if (isOurs) {
      Session session = ours(model);
      return () -> {
        Map<String, Blob> inputs = new HashMap<>();
        arrays.forEach(
            (name, array) ->
                inputs.put(
                    name,
                    array instanceof long[] longs
                        ? Blob.of(longs, shape)
                        : Blob.of((float[]) array, shape)));
        try (Outputs outputs = session.run(inputs)) {
          return outputs.get(0).toFloatArray();
        } finally {
          inputs.values().forEach(Blob::close);
        }
      };
    }
    OrtSession session = theirs(model);
    return () -> {
      Map<String, OnnxTensor> inputs = new HashMap<>();
      for (Map.Entry<String, Object> input : arrays.entrySet()) {
        inputs.put(
            input.getKey(),
            input.getValue() instanceof long[] longs
                ? OnnxTensor.createTensor(ort(), LongBuffer.wrap(longs), shape)
                : OnnxTensor.createTensor(
                    ort(), FloatBuffer.wrap((float[]) input.getValue()), shape));
      }
      try (OrtSession.Result result = session.run(inputs)) {
        return floats(result);
      } finally {
        inputs.values().forEach(OnnxTensor::close);
      }
    };
  }

  /** The input is a direct buffer, which neither side copies. */
  static Callable<Object> large(boolean isOurs) throws OrtException {
    long[] shape = {1 << 20, 16};
    ByteBuffer bytes = ByteBuffer.allocateDirect(64 << 20).order(ByteOrder.nativeOrder());
    FloatBuffer floats = bytes.asFloatBuffer();
    float[] chunk = random(1 << 10, 0);
    IntStream.range(0, 1 << 14).forEach(i -> floats.put(i << 10, chunk));
    if (isOurs) {
      Session session = ours("relu");
      return () -> {
        try (Blob x = Blob.wrap(DType.FLOAT32, bytes, shape);
            Outputs outputs = session.run(Map.of("x", x))) {
          return outputs.get(0).toFloatArray();
        }
      };
    }
    OrtSession session = theirs("relu");
    return () -> {
      try (OnnxTensor x = OnnxTensor.createTensor(ort(), floats, shape);
          OrtSession.Result result = session.run(Map.of("x", x))) {
        return floats(result);
      }
    };
  }
}
