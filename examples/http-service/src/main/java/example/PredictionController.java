package example;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ferrule.Blob;
import dev.ferrule.Outputs;
import dev.ferrule.Session;
import dev.ferrule.Table;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Array;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.springframework.http.HttpStatus;
import org.springframework.http.MediaType;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;
import tools.jackson.core.JacksonException;
import tools.jackson.core.type.TypeReference;
import tools.jackson.databind.json.JsonMapper;

/** Runs the model on rows or on a text. The session joins concurrent requests into batches. */
@RestController
class PredictionController {
  /** Each output has an entry for each row, all from the same generation of the model. */
  record Prediction(long generation, Map<String, Object> outputs) {}

  /** With this header a caller shortens the deadline to what is left of its own. */
  private static final String TIMEOUT = "X-Timeout-Ms";

  private static final TypeReference<List<Map<String, Object>>> ROWS = new TypeReference<>() {};

  private final Session session;
  private final ModelProperties model;
  private final JsonMapper json;

  PredictionController(Session session, ModelProperties model, JsonMapper json) {
    this.session = session;
    this.model = model;
    this.json = json;
  }

  @PostMapping(path = "/predict", consumes = MediaType.APPLICATION_JSON_VALUE)
  Prediction rows(InputStream body, @RequestHeader(TIMEOUT) Optional<Long> millis)
      throws IOException {
    List<Map<String, Object>> rows;
    try {
      rows = json.readValue(read(body), ROWS);
    } catch (JacksonException e) {
      throw notRows(e.getOriginalMessage());
    }
    if (rows == null || rows.isEmpty() || rows.stream().anyMatch(Objects::isNull)) {
      throw notRows("a row is missing");
    }
    return predict(Table.ofRows(rows), millis);
  }

  @PostMapping(path = "/predict", consumes = MediaType.TEXT_PLAIN_VALUE)
  Prediction text(InputStream body, @RequestHeader(TIMEOUT) Optional<Long> millis)
      throws IOException {
    return predict(Table.ofRow(Map.of("text", new String(read(body), UTF_8))), millis);
  }

  private Prediction predict(Table table, Optional<Long> millis) {
    Duration timeout =
        Duration.ofMillis(Math.min(millis.orElse(Long.MAX_VALUE), model.timeout().toMillis()));
    try (Outputs outputs = session.run(table, null, null, timeout)) {
      Map<String, Object> arrays = new LinkedHashMap<>();
      outputs.asMap().forEach((name, tensor) -> arrays.put(name, toNestedArray(tensor)));
      return new Prediction(outputs.generation(), arrays);
    }
  }

  private static Object toNestedArray(Blob tensor) {
    Class<?> element =
        switch (Objects.requireNonNull(tensor.dtype(), "an output is not a tensor")) {
          case STRING -> String.class;
          case BOOL -> boolean.class;
          case FLOAT64 -> double.class;
          case FLOAT32, FLOAT16, BFLOAT16 -> float.class;
          default -> long.class;
        };
    int rank = tensor.shape().length;
    return tensor.toArray(Array.newInstance(element, new int[rank]).getClass());
  }

  /** Spring itself sets no limit on a body. */
  private byte[] read(InputStream body) throws IOException {
    int limit = Math.toIntExact(model.maxBody().toBytes());
    byte[] bytes = body.readNBytes(limit + 1);
    if (bytes.length > limit) {
      throw new ResponseStatusException(
          HttpStatus.CONTENT_TOO_LARGE, "the body may have at most " + limit + " bytes");
    }
    return bytes;
  }

  private static ResponseStatusException notRows(String cause) {
    return new ResponseStatusException(
        HttpStatus.BAD_REQUEST, "expected a JSON array with an object for each row: " + cause);
  }
}
