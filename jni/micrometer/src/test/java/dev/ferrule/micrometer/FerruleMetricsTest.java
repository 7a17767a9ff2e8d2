package dev.ferrule.micrometer;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ferrule.Blob;
import dev.ferrule.DType;
import dev.ferrule.ModelException;
import dev.ferrule.Session;
import dev.ferrule.SessionOptions;
import dev.ferrule.SpecException;
import io.micrometer.core.instrument.Tags;
import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

/** Checks the text that Prometheus would scrape. */
class FerruleMetricsTest {
  private static final Path MODEL =
      Path.of(
          Objects.requireNonNullElse(System.getenv("FERRULE_MODELS"), "../../build/models"),
          "scale_2.onnx");

  private final PrometheusMeterRegistry registry =
      new PrometheusMeterRegistry(PrometheusConfig.DEFAULT);

  private Map<String, Double> scrape() {
    return registry
        .scrape()
        .lines()
        .filter(line -> !line.startsWith("#"))
        .map(line -> line.split(" "))
        .collect(Collectors.toMap(sample -> sample[0], sample -> Double.valueOf(sample[1])));
  }

  private static void run(Session session, long... shape) {
    try (Blob x = Blob.zeros(DType.FLOAT32, shape)) {
      session.run(Map.of("x", x)).close();
    }
  }

  @Test
  void runsErrorsReloadsAndLatenciesAreScraped() {
    try (Session session = Session.open(MODEL, new SessionOptions().maxBatch(8))) {
      new FerruleMetrics(session, "m").bindTo(registry);
      long start = System.nanoTime();
      run(session, 3, 4);
      double seconds = (System.nanoTime() - start) * 1e-9;
      assertThrows(SpecException.class, () -> run(session, 1, 5));
      session.reload(MODEL);
      for (int i = 0; i < 2; i++) {
        assertThrows(ModelException.class, () -> session.reload(new byte[] {1}));
      }
      System.gc();

      Map<String, Double> samples = scrape();
      Map.of(
              "ferrule_runs_total{model='m'}", 2,
              "ferrule_errors_total{model='m',status='spec_mismatch'}", 1,
              "ferrule_errors_total{model='m',status='deadline'}", 0,
              "ferrule_reloads_total{model='m',outcome='success'}", 1,
              "ferrule_reloads_total{model='m',outcome='failure'}", 2,
              "ferrule_generation{model='m'}", 2,
              "ferrule_queue_depth{model='m'}", 0,
              "ferrule_batches_total{model='m'}", 1,
              "ferrule_batch_rows_total{model='m'}", 3,
              "ferrule_latency_seconds_count{model='m'}", 1)
          .forEach(
              (name, value) ->
                  assertEquals((double) value, samples.get(name.replace('\'', '"')), name));
      double latency = samples.get("ferrule_latency_seconds_sum{model=\"m\"}");
      assertTrue(0 < latency && latency <= seconds);
      String recent = "ferrule_latency_recent_seconds{model=\"m\",quantile=\"0.99\"}";
      assertEquals(latency, samples.get(recent), 0.02 * latency);
      for (String bound : new String[] {"0.000005", "0.0001", "0.001", "0.025", "10", "+Inf"}) {
        double count =
            samples.get("ferrule_latency_histogram_total{le=\"%s\",model=\"m\"}".formatted(bound));
        double ratio = latency / Double.parseDouble(bound.replace("Inf", "Infinity"));
        assertTrue(ratio < 1.02 && count == 1 || ratio > 0.98 && count == 0, bound);
      }
    }
  }

  @Test
  void sessionsShareARegistryAndTheirMetersOutliveThemUntilClosed() {
    try (Session busy = Session.open(MODEL);
        FerruleMetrics kept = new FerruleMetrics(busy, "busy", Tags.of("team", "a"))) {
      kept.bindTo(registry);
      Map<String, Double> alone = scrape();
      Session closed = Session.open(MODEL);
      try (FerruleMetrics removed = new FerruleMetrics(closed, "closed", Tags.of("team", "b"))) {
        removed.bindTo(registry);
        run(closed, 1, 4);
        scrape();
        closed.close();
        assertEquals(1, scrape().get("ferrule_runs_total{model=\"closed\",team=\"b\"}"));
      }
      assertEquals(alone, scrape());
    }
  }

  @Test
  void nativeMemoryFollowsBlobs() {
    FerruleMetrics.nativeMemory().bindTo(registry);
    double before = scrape().get("ferrule_memory_blobs_bytes");
    try (Blob blob = Blob.zeros(DType.UINT8, 1 << 20)) {
      assertEquals(before + blob.count(), scrape().get("ferrule_memory_blobs_bytes"), 4096);
    }
  }
}
