package dev.ferrule.langchain4j;

import dev.ferrule.Blob;
import dev.ferrule.FerruleException;
import dev.ferrule.RunOptions;
import dev.ferrule.Session;
import dev.langchain4j.data.embedding.Embedding;
import dev.langchain4j.data.segment.TextSegment;
import dev.langchain4j.model.embedding.EmbeddingModel;
import dev.langchain4j.model.output.Response;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Embeds text with a sentence-transformers model. Any number of threads may use it at once, and the
 * session's batching, reload and statistics apply.
 *
 * <pre>{@code
 * EmbeddingModel model = new FerruleEmbeddingModel(Session.open(Path.of("all-MiniLM-L6-v2")));
 * }</pre>
 */
public final class FerruleEmbeddingModel implements EmbeddingModel {
  private final TextModel model;

  /**
   * Makes a model with no run options or timeout.
   *
   * @param session a session on a folder of an embedding model, which stays yours to close
   * @throws IllegalArgumentException if the session does not turn text into embeddings
   */
  public FerruleEmbeddingModel(Session session) {
    this(session, null, null);
  }

  /**
   * Makes a model. If queries and documents need different prompts, make two on the same session.
   *
   * @param session a session on a folder of an embedding model, which stays yours to close
   * @param options the options of every run, such as a {@link RunOptions#prompt(String) prompt}, or
   *     null; they stay yours to close
   * @param timeout the timeout of each call, or null for none
   * @throws IllegalArgumentException if the session does not turn text into embeddings
   */
  public FerruleEmbeddingModel(
      Session session, @Nullable RunOptions options, @Nullable Duration timeout) {
    model = new TextModel(session, "embedding", options, timeout);
  }

  /**
   * Embeds the segments in one run. A text beyond the model's limit of tokens is cut.
   *
   * @param segments the texts
   * @return their embeddings, in the same order
   * @throws FerruleException if the run fails, as in {@link Session#run(Map)}
   */
  @Override
  public Response<List<Embedding>> embedAll(List<TextSegment> segments) {
    if (segments.isEmpty()) {
      return Response.from(List.of());
    }
    try (Blob texts = TextModel.texts(segments)) {
      return Response.from(
          Arrays.stream(model.run(Map.of("text", texts))).map(Embedding::from).toList());
    }
  }

  /** {@return the length of an embedding} */
  @Override
  public int dimension() {
    return model.width();
  }
}
