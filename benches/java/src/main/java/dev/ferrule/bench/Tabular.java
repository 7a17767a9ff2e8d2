package dev.ferrule.bench;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import dev.ferrule.Blob;
import dev.ferrule.BoundCall;
import dev.ferrule.Outputs;
import dev.ferrule.Session;
import dev.ferrule.SessionOptions;
import java.nio.FloatBuffer;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Callable;

/** One row through the models that the built-in engine runs. Each method opens one side. */
final class Tabular {
  private static final int FEATURES = 50;
  private static final int POOL = 8192;

  private Tabular() {}

  /** Rows that differ from call to call, with 5% of their values missing. */
  static Callable<Object> forest(boolean isOurs, String model) throws OrtException {
    Random random = new Random(2);
    float[][] rows = new float[POOL][FEATURES];
    for (float[] row : rows) {
      for (int at = 0; at < FEATURES; at++) {
        row[at] = random.nextFloat() < 0.05f ? Float.NaN : (float) random.nextGaussian();
      }
    }
    int[] calls = {0};
    long[] shape = {1, FEATURES};
    if (isOurs) {
      Session session = Sides.ours(model, new SessionOptions());
      return () -> {
        try (Blob x = Blob.of(rows[calls[0]++ & (POOL - 1)], shape);
            Outputs outputs = session.run(Map.of("x", x))) {
          return outputs.get(1).toFloatArray();
        }
      };
    }
    OrtSession session = Sides.theirs(model);
    OrtEnvironment environment = OrtEnvironment.getEnvironment();
    return () -> {
      FloatBuffer row = FloatBuffer.wrap(rows[calls[0]++ & (POOL - 1)]);
      try (OnnxTensor x = OnnxTensor.createTensor(environment, row, shape);
          OrtSession.Result result = session.run(Map.of("x", x))) {
        return ((OnnxTensor) result.get(1)).getFloatBuffer().array();
      }
    };
  }

  static Callable<Object> bound(boolean isOurs, String model, int inputs, String name, int outputs)
      throws OrtException {
    FloatBuffer x = Sides.direct(inputs).put(0, Sides.random(inputs, 0));
    FloatBuffer y = Sides.direct(outputs);
    if (isOurs) {
      BoundCall call =
          Sides.ours(model, new SessionOptions())
              .bind(Map.of("x", Blob.wrap(x, 1, inputs)), Map.of(name, Blob.wrap(y, 1, outputs)));
      return () -> {
        call.run();
        return y;
      };
    }
    OrtSession session = Sides.theirs(model);
    OrtEnvironment environment = OrtEnvironment.getEnvironment();
    var feeds = Map.of("x", OnnxTensor.createTensor(environment, x, new long[] {1, inputs}));
    var pinned = Map.of(name, OnnxTensor.createTensor(environment, y, new long[] {1, outputs}));
    return () -> {
      session.run(feeds, pinned).close();
      return y;
    };
  }
}
