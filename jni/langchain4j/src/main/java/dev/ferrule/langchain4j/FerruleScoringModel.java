package dev.ferrule.langchain4j;

import dev.ferrule.Blob;
import dev.ferrule.FerruleException;
import dev.ferrule.RunOptions;
import dev.ferrule.Session;
import dev.langchain4j.data.segment.TextSegment;
import dev.langchain4j.model.output.Response;
import dev.langchain4j.model.scoring.ScoringModel;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Reranks passages with a cross-encoder. A score is the model's logit, so it may be negative, and a
 * higher one is more relevant. Any number of threads may use it at once.
 */
public final class FerruleScoringModel implements ScoringModel {
  private final TextModel model;

  /**
   * Makes a model with no run options or timeout.
   *
   * @param session a session on a folder of a cross-encoder, which stays yours to close
   * @throws IllegalArgumentException if the session does not give one logit for a pair of texts
   */
  public FerruleScoringModel(Session session) {
    this(session, null, null);
  }

  /**
   * Makes a model.
   *
   * @param session a session on a folder of a cross-encoder, which stays yours to close
   * @param options the options of every run, or null; they stay yours to close
   * @param timeout the timeout of each call, or null for none
   * @throws IllegalArgumentException if the session does not give one logit for a pair of texts
   */
  public FerruleScoringModel(
      Session session, @Nullable RunOptions options, @Nullable Duration timeout) {
    int logits = new TextModel(session, "logits", null, null).width();
    if (logits != 1) {
      throw new IllegalArgumentException(
          "a reranker gives one logit for each pair, but this model gives " + logits);
    }
    model = new TextModel(session, "logits", options, timeout);
  }

  /**
   * Scores the passages in one run. Of a pair beyond the limit of tokens, the longer text is cut.
   *
   * @param segments the passages
   * @param query what they should answer
   * @return their scores, in the same order
   * @throws FerruleException if the run fails, as in {@link Session#run(Map)}
   */
  @Override
  public Response<List<Double>> scoreAll(List<TextSegment> segments, String query) {
    if (segments.isEmpty()) {
      return Response.from(List.of());
    }
    try (Blob queries =
            Blob.of(Collections.nCopies(segments.size(), query).toArray(String[]::new));
        Blob passages = TextModel.texts(segments)) {
      float[][] logits = model.run(Map.of("text", queries, "text_pair", passages));
      return Response.from(Arrays.stream(logits).map(row -> (double) row[0]).toList());
    }
  }
}
