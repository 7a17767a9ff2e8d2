package example;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ai.djl.huggingface.tokenizers.Encoding;
import ai.djl.huggingface.tokenizers.HuggingFaceTokenizer;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtSession;
import com.google.gson.Gson;
import com.google.gson.JsonParser;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ServiceTest {
  private static final Path MINILM =
      Path.of(
              Objects.requireNonNullElse(System.getenv("FERRULE_MODELS"), "../../build/models"),
              "all-MiniLM-L6-v2")
          .toAbsolutePath();
  private static final List<String> TEXTS =
      List.of(
          "A cat sits on the mat.", "Interest rates rose again this quarter.", "Déjà vu 😀", "");

  private final HttpClient client =
      HttpClient.newBuilder().proxy(HttpClient.Builder.NO_PROXY).build();

  private CompletableFuture<HttpResponse<String>> send(
      Service service, String method, String path, String body) {
    URI uri = URI.create("http://localhost:" + service.port() + path);
    HttpRequest request =
        HttpRequest.newBuilder(uri)
            .method(method, HttpRequest.BodyPublishers.ofString(body))
            .build();
    return client.sendAsync(request, HttpResponse.BodyHandlers.ofString());
  }

  private Embedder.Embedding parse(HttpResponse<String> response) {
    assertEquals(200, response.statusCode(), response.body());
    return new Gson().fromJson(response.body(), Embedder.Embedding.class);
  }

  /** From ONNX Runtime's own binding, alone and without padding. */
  private static double[] reference(OrtSession session, Encoding tokens) throws Exception {
    OrtEnvironment ort = OrtEnvironment.getEnvironment();
    try (OnnxTensor ids = OnnxTensor.createTensor(ort, new long[][] {tokens.getIds()});
        OnnxTensor mask = OnnxTensor.createTensor(ort, new long[][] {tokens.getAttentionMask()});
        OnnxTensor types = OnnxTensor.createTensor(ort, new long[][] {tokens.getTypeIds()});
        OrtSession.Result result =
            session.run(
                Map.of("input_ids", ids, "attention_mask", mask, "token_type_ids", types))) {
      float[][] states = ((float[][][]) result.get(0).getValue())[0];
      double[] mean =
          IntStream.range(0, 384)
              .mapToDouble(
                  i -> Arrays.stream(states).mapToDouble(state -> state[i]).average().orElseThrow())
              .toArray();
      double length = Arrays.stream(mean).reduce(0, Math::hypot);
      return Arrays.stream(mean).map(value -> value / length).toArray();
    }
  }

  @Test
  void sentencesOfDifferentLengthsAreBatchedAndKeepTheirVectors() throws Exception {
    // Otherwise the reference tokenizer's library reports its use over the network.
    System.setProperty("ai.djl.offline", "true");
    System.setProperty("OPT_OUT_TRACKING", "true");
    try (Service service = new Service(MINILM, 0, Duration.ofMinutes(1));
        HuggingFaceTokenizer tokenizer =
            HuggingFaceTokenizer.newInstance(
                MINILM.resolve("tokenizer.json"), Map.of("padding", "false"));
        OrtSession session =
            OrtEnvironment.getEnvironment()
                .createSession(MINILM.resolve("onnx/model.onnx").toString())) {
      List<CompletableFuture<HttpResponse<String>>> answers =
          IntStream.range(0, 40)
              .mapToObj(i -> send(service, "POST", "/embed", TEXTS.get(i % 4)))
              .toList();
      for (int i = 0; i < answers.size(); i++) {
        double[] expected = reference(session, tokenizer.encode(TEXTS.get(i % 4)));
        assertArrayEquals(expected, parse(answers.get(i).get()).vector(), 1e-5);
      }
      String stats = send(service, "GET", "/stats", "").get().body();
      assertTrue(
          JsonParser.parseString(stats).getAsJsonObject().get("batch_size.max").getAsDouble() > 1,
          stats);
      assertEquals(
          384, parse(send(service, "POST", "/embed", "word ".repeat(1000)).get()).vector().length);
      assertEquals(413, send(service, "POST", "/embed", "x".repeat(65_537)).get().statusCode());
    }
  }

  @Test
  void aReloadSwapsInAGoodModelAndRefusesABrokenOne(@TempDir Path folder) throws Exception {
    Files.createDirectory(folder.resolve("1_Pooling"));
    for (String name : List.of("tokenizer.json", "1_Pooling/config.json")) {
      Files.copy(MINILM.resolve(name), folder.resolve(name));
    }
    Path model = Files.copy(MINILM.resolve("onnx/model.onnx"), folder.resolve("model.onnx"));
    try (Service service = new Service(folder, 0, Duration.ofMinutes(1))) {
      assertEquals(200, send(service, "POST", "/reload", "").get().statusCode());
      Files.writeString(model, "<html>");
      assertEquals(422, send(service, "POST", "/reload", "").get().statusCode());
      assertEquals(2, parse(send(service, "POST", "/embed", TEXTS.get(0)).get()).generation());
    }
  }

  @Test
  void aMissedDeadlineIsAGatewayTimeout() throws Exception {
    try (Service service = new Service(MINILM, 0, Duration.ZERO)) {
      assertEquals(504, send(service, "POST", "/embed", "word ".repeat(200)).get().statusCode());
    }
  }
}
