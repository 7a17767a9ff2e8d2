package dev.ferrule.bench;

import dev.ferrule.Blob;
import dev.ferrule.Outputs;
import dev.ferrule.Session;
import dev.ferrule.SessionOptions;
import dev.langchain4j.data.embedding.Embedding;
import dev.langchain4j.data.segment.TextSegment;
import dev.langchain4j.model.embedding.EmbeddingModel;
import dev.langchain4j.model.embedding.onnx.allminilml6v2.AllMiniLmL6V2EmbeddingModel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;

/** MiniLM from strings to vectors, on real paragraphs. Both sides may use every core. */
final class Embeddings {
  /** The peer's tokenizer cuts a text to this many tokens. */
  private static final int MAX_LENGTH = 128;

  /** Threads spin for a while after a run, and would take a core from the other side. */
  private static final long PAUSE_MILLIS = 200;

  private Embeddings() {}

  static void measure(Report report) throws Exception {
    // Otherwise the peer's tokenizer library reports its use over the network.
    System.setProperty("ai.djl.offline", "true");
    System.setProperty("OPT_OUT_TRACKING", "true");
    Path models = Sides.path("any").getParent();
    String[] texts =
        Files.readAllLines(models.resolve("minilm/paragraphs.txt")).toArray(String[]::new);
    List<TextSegment> segments = Arrays.stream(texts).map(TextSegment::from).toList();
    SessionOptions options = new SessionOptions().maxLength(MAX_LENGTH);
    try (Session session = Session.open(models.resolve("all-MiniLM-L6-v2"), options)) {
      Callable<Object> ours =
          () -> {
            try (Blob text = Blob.of(texts);
                Outputs outputs = session.run(Map.of("text", text))) {
              return outputs.get("embedding").toArray(float[][].class);
            }
          };
      // By default it embeds texts in parallel. The faster of that and one at a time counts.
      List<Callable<Object>> sides =
          List.of(
              ours,
              peer(new AllMiniLmL6V2EmbeddingModel(), segments),
              peer(new AllMiniLmL6V2EmbeddingModel(Runnable::run), segments));
      Object expected = ours.call();
      double[][] seconds = new double[sides.size()][Main.scaled(7)];
      for (Callable<Object> peer : sides.subList(1, sides.size())) {
        Work.checkEqual(expected, peer.call(), 1e-4);
      }
      for (int round = 0; round < seconds[0].length; round++) {
        for (int side = 0; side < sides.size(); side++) {
          Thread.sleep(PAUSE_MILLIS);
          long start = System.nanoTime();
          sides.get(side).call();
          seconds[side][round] = (System.nanoTime() - start) * 1e-9;
        }
      }
      double[] best = median(seconds[1]) < median(seconds[2]) ? seconds[1] : seconds[2];
      String work = "Java, MiniLM on " + texts.length + " paragraphs, strings to vectors";
      report.add(
          work, "LangChain4j", Main.paired(seconds[0], best), median(best), "s", 0.85, "lower");
    }
  }

  private static Callable<Object> peer(EmbeddingModel model, List<TextSegment> segments) {
    return () ->
        model.embedAll(segments).content().stream().map(Embedding::vector).toArray(float[][]::new);
  }

  private static double median(double[] values) {
    return Main.median(Arrays.stream(values));
  }
}
