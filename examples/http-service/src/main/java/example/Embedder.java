package example;

import ai.djl.huggingface.tokenizers.HuggingFaceTokenizer;
import dev.ferrule.Blob;
import dev.ferrule.Outputs;
import dev.ferrule.Session;
import dev.ferrule.SessionOptions;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Map;

/** Turns text into a vector. Any number of threads may call it, and their runs are batched. */
final class Embedder {
  record Embedding(long generation, double[] vector) {}

  static {
    // Otherwise the tokenizer's library reports its use over the network.
    System.setProperty("ai.djl.offline", "true");
    System.setProperty("OPT_OUT_TRACKING", "true");
  }

  final HuggingFaceTokenizer tokenizer;
  final Session session;

  Embedder(Path folder) throws IOException {
    Map<String, String> options =
        Map.of("padding", "false", "truncation", "true", "maxLength", "256");
    tokenizer = HuggingFaceTokenizer.newInstance(folder.resolve("tokenizer.json"), options);
    session =
        Session.open(folder.resolve("model.onnx"), new SessionOptions().maxBatch(32).maxQueue(48));
  }

  Embedding embed(String text, Duration timeout) {
    long[] ids = tokenizer.encode(text).getIds();
    // Only runs of one shape can share a batch, so lengths are rounded up to a few buckets.
    int bucket = Math.max(16, Integer.highestOneBit(2 * ids.length - 1));
    long[] mask = new long[bucket];
    Arrays.fill(mask, 0, ids.length, 1);
    try (Blob tokens = Blob.of(Arrays.copyOf(ids, bucket), 1, bucket);
        Blob attention = Blob.of(mask, 1, bucket);
        Blob types = Blob.of(new long[bucket], 1, bucket);
        Outputs outputs =
            session.run(
                Map.of("input_ids", tokens, "attention_mask", attention, "token_type_ids", types),
                timeout)) {
      float[][] states = outputs.get("last_hidden_state").toArray(float[][][].class)[0];
      return new Embedding(outputs.generation(), pool(states, ids.length));
    }
  }

  /** The mean of the real tokens' states, scaled to unit length. */
  private static double[] pool(float[][] states, int tokens) {
    double[] sum = new double[states[0].length];
    for (int token = 0; token < tokens; token++) {
      for (int i = 0; i < sum.length; i++) {
        sum[i] += states[token][i];
      }
    }
    double length = Math.sqrt(Arrays.stream(sum).map(value -> value * value).sum());
    return Arrays.stream(sum).map(value -> value / length).toArray();
  }
}
