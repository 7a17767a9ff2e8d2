package example;

import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ferrule.Outputs;
import dev.ferrule.Session;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.boot.SpringApplication;
import org.springframework.context.ConfigurableApplicationContext;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

@Timeout(300)
class ServiceTest {
  private static final Path MODELS =
      Path.of(Objects.requireNonNullElse(System.getenv("FERRULE_MODELS"), "../../build/models"));
  private static final JsonMapper JSON = new JsonMapper();

  private record Answer(int status, String text) {
    JsonNode expect(int expected) {
      assertEquals(expected, status, text);
      return JSON.readTree(text);
    }
  }

  private final HttpClient client =
      HttpClient.newBuilder().proxy(HttpClient.Builder.NO_PROXY).build();
  private ConfigurableApplicationContext service;

  private Session start(Path model, String... settings) {
    Stream<String> common =
        Stream.of(
            "--model.path=" + model,
            "--model.timeout=2m",
            "--spring.lifecycle.timeout-per-shutdown-phase=2m",
            "--server.port=0",
            "--management.server.port=0",
            "--spring.main.banner-mode=off",
            "--logging.level.root=error");
    service =
        SpringApplication.run(
            Application.class, Stream.concat(common, Stream.of(settings)).toArray(String[]::new));
    return service.getBean(Session.class);
  }

  @AfterEach
  void stop() {
    if (service != null) {
      service.close();
    }
  }

  private HttpRequest.Builder to(String path) {
    String key = path.startsWith("/actuator") ? "local.management.port" : "local.server.port";
    String port = service.getEnvironment().getProperty(key);
    return HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + path));
  }

  private HttpRequest.Builder post(String path, String type, String body) {
    return to(path).header("Content-Type", type).POST(HttpRequest.BodyPublishers.ofString(body));
  }

  private HttpRequest.Builder rows(String json) {
    return post("/predict", "application/json", json.replace('\'', '"'));
  }

  private CompletableFuture<Answer> begin(HttpRequest.Builder request) {
    return client
        .sendAsync(request.build(), HttpResponse.BodyHandlers.ofString())
        .thenApply(response -> new Answer(response.statusCode(), response.body()));
  }

  private Answer send(HttpRequest.Builder request) {
    return begin(request).join();
  }

  /** The model's label is 1 for the plan "pro", and for an age that is above 40 or missing. */
  @Test
  void rowsAreScoredAcrossReloadsAndFailuresAreReported(@TempDir Path folder) throws Exception {
    Path model = Files.copy(MODELS.resolve("churn.ubj"), folder.resolve("model.ubj"));
    Session session = start(model, "--model.max-body=1KB");
    HttpRequest.Builder customers =
        rows("[{'age': 25, 'plan': 'pro'}, {'plan': 'free', 'age': 31}, {'plan': 'team'}]");
    assertEquals("[1,0,1]", send(customers).expect(200).at("/outputs/label").toString());

    JsonNode problem =
        send(rows("[{'age': 1, 'plan': 'pro'}, {'age': 'old', 'plan': 'pro'}]")).expect(400);
    assertEquals("1 age", problem.get("row") + " " + problem.get("column").asString());
    assertEquals("plan", send(rows("[{'age': 1}]")).expect(400).get("column").asString());
    for (String notRows : List.of("", "[", "{}", "[]", "null", "[null]", "[1]")) {
      assertTrue(send(rows(notRows)).expect(400).toString().contains("JSON array"), notRows);
    }
    send(rows(" ".repeat(1025))).expect(413);
    send(customers.copy().header("X-Timeout-Ms", "0")).expect(504);

    HttpRequest.Builder reload = post("/actuator/reload", "application/json", "");
    Files.writeString(model, "<html>");
    assertEquals(1, send(reload).expect(422).get("generation").asInt());
    assertEquals(1, send(customers).expect(200).get("generation").asInt());
    Files.copy(MODELS.resolve("churn.ubj"), model, REPLACE_EXISTING);
    send(reload).expect(200);
    assertEquals(2, send(customers).expect(200).get("generation").asInt());

    assertTrue(session.stats().get("batches") > 0, "batching is on");
    List<String> metrics = send(to("/actuator/prometheus")).text().lines().toList();
    for (String sample :
        List.of(
            "ferrule_reloads_total{model='default',outcome='failure'} 1.0",
            "ferrule_errors_total{model='default',status='deadline'} 1.0",
            "ferrule_generation{model='default'} 2.0")) {
      assertTrue(metrics.contains(sample.replace('\'', '"')), sample);
    }

    JsonNode health = send(to("/actuator/health")).expect(200);
    assertEquals(2, health.at("/components/model/details/generation").asInt());
    send(to("/actuator/health/readiness")).expect(200);
    session.close();
    send(to("/actuator/health/readiness")).expect(503);
    send(to("/actuator/health/liveness")).expect(200);
    send(customers).expect(503);
  }

  @Test
  void aStopLetsTheTextsThatAreWaitingFinish() throws Exception {
    Path miniLm = MODELS.resolve("all-MiniLM-L6-v2");
    Session session = start(miniLm, "--model.options[concurrency]=1");
    List<String> texts = List.of("A cat sits on the mat.", "Rates rose again.", "Déjà vu 😀", "");
    float[][] expected;
    try (Session alone = Session.open(miniLm);
        Outputs outputs = alone.runRows(texts.stream().map(t -> Map.of("text", t)).toList())) {
      expected = outputs.get("embedding").toArray(float[][].class);
    }
    // The first requests are slow to get through a cold server.
    send(post("/predict", "text/plain", "warm")).expect(200);

    String longTexts =
        JSON.writeValueAsString(Collections.nCopies(12, Map.of("text", "word ".repeat(250))));
    CompletableFuture<Answer> slow = begin(rows(longTexts));
    awaitRuns(session, 2);
    List<CompletableFuture<Answer>> answers =
        IntStream.range(0, 24)
            .mapToObj(i -> begin(post("/predict", "text/plain", texts.get(i % 4))))
            .toList();
    awaitRuns(session, 26);
    service.close();

    assertEquals(12, slow.join().expect(200).at("/outputs/embedding").size());
    for (int i = 0; i < answers.size(); i++) {
      JsonNode vector = answers.get(i).join().expect(200).at("/outputs/embedding/0");
      assertArrayEquals(expected[i % 4], JSON.treeToValue(vector, float[].class), 1e-5f);
    }
  }

  private static void awaitRuns(Session session, int count) throws InterruptedException {
    while (session.stats().get("runs") < count) {
      Thread.sleep(2);
    }
  }
}
