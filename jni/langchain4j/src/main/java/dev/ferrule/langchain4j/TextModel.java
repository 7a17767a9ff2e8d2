package dev.ferrule.langchain4j;

import dev.ferrule.Blob;
import dev.ferrule.Dimension;
import dev.ferrule.Outputs;
import dev.ferrule.RunOptions;
import dev.ferrule.Session;
import dev.ferrule.TensorSpec;
import dev.langchain4j.data.segment.TextSegment;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A session from texts to one output, which has a row of floats for each text. */
record TextModel(
    Session session, String output, @Nullable RunOptions options, @Nullable Duration timeout) {
  TextModel {
    if (!hasName(session.inputs(), "text") || !hasName(session.outputs(), output)) {
      throw new IllegalArgumentException(
          "expected a session on a Hugging Face folder, from \"text\" to \"%s\", but got %s"
              .formatted(output, session));
    }
  }

  private static boolean hasName(List<TensorSpec> specs, String name) {
    return specs.stream().anyMatch(spec -> spec.name().equals(name));
  }

  static Blob texts(List<TextSegment> segments) {
    return Blob.of(segments.stream().map(TextSegment::text).toArray(String[]::new));
  }

  float[][] run(Map<String, Blob> inputs) {
    try (Outputs outputs = session.run(inputs, List.of(output), options, timeout)) {
      return outputs.get(0).toArray(float[][].class);
    }
  }

  /** Returns the length of a row. If the model does not declare it, this takes a run. */
  int width() {
    for (TensorSpec spec : session.outputs()) {
      List<Dimension> dims = spec.dims().orElse(List.of());
      if (spec.name().equals(output) && dims.size() == 2 && dims.get(1).isFixed()) {
        return Math.toIntExact(dims.get(1).size());
      }
    }
    try (Blob text = Blob.of(new String[] {"a"})) {
      return run(Map.of("text", text))[0].length;
    }
  }
}
