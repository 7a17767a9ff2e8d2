package app;

import dev.ferrule.Blob;
import dev.ferrule.Outputs;
import dev.ferrule.Session;
import dev.ferrule.SessionOptions;
import java.util.Arrays;
import java.util.Map;

/** Runs a model from its own resources, in this process and then in a worker. */
public final class App {
  private App() {}

  public static void main(String[] arguments) {
    for (boolean isolated : new boolean[] {false, true}) {
      try (Session session =
              Session.openResource("model.onnx", new SessionOptions().isolated(isolated));
          Blob x = Blob.of(new float[] {1, 2, 3, 4}, 1, 4);
          Outputs outputs = session.run(Map.of("x", x))) {
        System.out.println(Arrays.toString(outputs.get("y").toFloatArray()));
      }
    }
  }
}
