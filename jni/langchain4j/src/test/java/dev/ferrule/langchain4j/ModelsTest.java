package dev.ferrule.langchain4j;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import dev.ferrule.DeadlineException;
import dev.ferrule.RunOptions;
import dev.ferrule.Session;
import dev.langchain4j.data.embedding.Embedding;
import dev.langchain4j.data.segment.TextSegment;
import dev.langchain4j.model.embedding.EmbeddingModel;
import dev.langchain4j.model.scoring.ScoringModel;
import dev.langchain4j.rag.content.Content;
import dev.langchain4j.rag.content.aggregator.ReRankingContentAggregator;
import dev.langchain4j.rag.query.Query;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Expected values come from ONNX Runtime's own binding, on tokens that are spelled out here. */
class ModelsTest {
  private static final Path TEXT =
      Path.of(
          Objects.requireNonNullElse(System.getenv("FERRULE_MODELS"), "../../build/models"),
          "text");
  private static final List<String> VOCABULARY =
      List.of("[PAD] [UNK] [CLS] [SEP] the cat sat on mat rain in query".split(" "));
  private static final List<TextSegment> SEGMENTS =
      Stream.of("the cat sat on the mat", "rain", "cat in the rain")
          .map(TextSegment::from)
          .toList();

  private static Object reference(String file, String tokens) throws OrtException {
    long[] ids = Stream.of(tokens.split(" ")).mapToLong(VOCABULARY::indexOf).toArray();
    int firstEnd = List.of(tokens.split(" ")).indexOf("[SEP]");
    long[] types = IntStream.range(0, ids.length).mapToLong(i -> i > firstEnd ? 1 : 0).toArray();
    long[] mask = Arrays.stream(ids).map(id -> 1).toArray();
    OrtEnvironment ort = OrtEnvironment.getEnvironment();
    try (OrtSession session = ort.createSession(TEXT.resolve(file).toString());
        OrtSession.Result result =
            session.run(
                Map.of(
                    "input_ids", OnnxTensor.createTensor(ort, new long[][] {ids}),
                    "attention_mask", OnnxTensor.createTensor(ort, new long[][] {mask}),
                    "token_type_ids", OnnxTensor.createTensor(ort, new long[][] {types})))) {
      return result.get(0).getValue();
    }
  }

  /** The mean of the tokens' vectors, scaled to length 1. */
  private static float[] embedding(String text) throws OrtException {
    Object states = reference("wordpiece/onnx/model.onnx", "[CLS] " + text + " [SEP]");
    float[] sum = new float[16];
    for (float[] token : ((float[][][]) states)[0]) {
      IntStream.range(0, 16).forEach(i -> sum[i] += token[i]);
    }
    Embedding embedding = Embedding.from(sum);
    embedding.normalize();
    return embedding.vector();
  }

  @Test
  void embeddingsAreThoseOfTheModel() throws OrtException {
    try (Session session = Session.open(TEXT.resolve("wordpiece"));
        RunOptions prompt = new RunOptions().prompt("query ")) {
      EmbeddingModel model = new FerruleEmbeddingModel(session);
      List<Embedding> embeddings = model.embedAll(SEGMENTS).content();
      for (int i = 0; i < SEGMENTS.size(); i++) {
        assertArrayEquals(embedding(SEGMENTS.get(i).text()), embeddings.get(i).vector(), 1e-5f);
      }
      EmbeddingModel queries = new FerruleEmbeddingModel(session, prompt, Duration.ofMinutes(1));
      assertArrayEquals(embedding("query cat"), queries.embed("cat").content().vector(), 1e-5f);
      assertEquals(16, model.dimension());
      assertEquals(List.of(), model.embedAll(List.of()).content());
    }
  }

  @Test
  void scoresAreTheLogitsOfThePairsAndRankThePassages() throws OrtException {
    try (Session session = Session.open(TEXT.resolve("reranker"))) {
      ScoringModel model = new FerruleScoringModel(session);
      List<Double> scores = model.scoreAll(SEGMENTS, "the cat").content();
      for (int i = 0; i < SEGMENTS.size(); i++) {
        String pair = "[CLS] the cat [SEP] " + SEGMENTS.get(i).text() + " [SEP]";
        assertEquals(
            ((float[][]) reference("reranker/model.onnx", pair))[0][0], scores.get(i), 1e-5);
      }
      List<Content> ranked =
          new ReRankingContentAggregator(model)
              .aggregate(
                  Map.of(
                      Query.from("the cat"),
                      List.of(SEGMENTS.stream().map(Content::from).toList())));
      assertEquals(
          scores.stream().sorted((a, b) -> Double.compare(b, a)).toList(),
          ranked.stream().map(found -> scores.get(SEGMENTS.indexOf(found.textSegment()))).toList());
      assertEquals(List.of(), model.scoreAll(List.of(), "the cat").content());
    }
  }

  @Test
  void aCallEndsAtItsTimeout() {
    try (Session session = Session.open(TEXT.resolve("wordpiece"))) {
      EmbeddingModel model = new FerruleEmbeddingModel(session, null, Duration.ZERO);
      assertThrows(DeadlineException.class, () -> model.embedAll(SEGMENTS));
    }
  }

  @Test
  void theWrongKindOfModelIsRefusedWithTheReason() {
    try (Session classifier = Session.open(TEXT.resolve("classifier"));
        Session tokens = Session.open(TEXT.resolve("reranker/model.onnx"))) {
      assertRefused("to \"embedding\"", () -> new FerruleEmbeddingModel(classifier));
      assertRefused("this model gives 3", () -> new FerruleScoringModel(classifier));
      assertRefused("input_ids", () -> new FerruleScoringModel(tokens));
    }
  }

  private static void assertRefused(String words, Runnable make) {
    String message = assertThrows(IllegalArgumentException.class, make::run).getMessage();
    assertTrue(message.contains(words), message);
  }
}
