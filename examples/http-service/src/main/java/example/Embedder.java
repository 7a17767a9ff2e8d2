package example;

import dev.ferrule.Blob;
import dev.ferrule.Outputs;
import dev.ferrule.Session;
import dev.ferrule.SessionOptions;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;

/** Turns text into a vector. Any number of threads may call it, and their runs are batched. */
final class Embedder {
  record Embedding(long generation, double[] vector) {}

  final Session session;

  Embedder(Path folder) {
    session = Session.open(folder, new SessionOptions().maxBatch(32).maxQueue(48));
  }

  Embedding embed(String text, Duration timeout) {
    try (Blob texts = Blob.of(new String[] {text});
        Outputs outputs = session.run(Map.of("text", texts), timeout)) {
      return new Embedding(outputs.generation(), outputs.get("embedding").toDoubleArray());
    }
  }
}
