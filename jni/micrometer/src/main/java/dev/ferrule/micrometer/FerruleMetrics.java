package dev.ferrule.micrometer;

import dev.ferrule.ClosedException;
import dev.ferrule.Counters;
import dev.ferrule.Ferrule;
import dev.ferrule.Session;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.FunctionTimer;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tag;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.TimeGauge;
import io.micrometer.core.instrument.binder.BaseUnits;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.ToDoubleFunction;
import java.util.function.ToLongFunction;

/**
 * The meters of one session, each tagged with {@code model}. They read {@link Session#stats} when
 * the registry publishes, so they add nothing to a run.
 *
 * <pre>{@code
 * new FerruleMetrics(session, "fraud").bindTo(registry);
 * }</pre>
 *
 * <p>After the session is closed, the meters keep the values that they last read. Until this object
 * is closed, the registry keeps the session reachable.
 */
public final class FerruleMetrics implements MeterBinder, AutoCloseable {
  private static final Map<String, String> QUANTILES =
      Map.of("p50", "0.5", "p90", "0.9", "p99", "0.99", "max", "1");

  private final Session session;
  private final Tags tags;
  private final List<Runnable> removals = new ArrayList<>();
  private volatile Map<String, Double> latest;

  /**
   * Makes the meters of a session.
   *
   * @param session the session, which stays yours to close
   * @param model the value of the {@code model} tag, which tells sessions apart
   * @throws ClosedException if the session is closed
   */
  public FerruleMetrics(Session session, String model) {
    this(session, model, Tags.empty());
  }

  /**
   * Makes the meters of a session, with further tags.
   *
   * @param session the session, which stays yours to close
   * @param model the value of the {@code model} tag, which tells sessions apart
   * @param tags more tags for every meter
   * @throws ClosedException if the session is closed
   */
  public FerruleMetrics(Session session, String model, Iterable<Tag> tags) {
    this.session = session;
    this.tags = Tags.of(tags).and("model", model);
    latest = session.stats();
  }

  /** {@return the gauges of native memory, which all the sessions of the JVM share} */
  public static MeterBinder nativeMemory() {
    return registry -> {
      memory(registry, "blobs", "Native memory that blobs own or wrap", Counters::liveBytes);
      memory(registry, "arena.used", "Large blocks in use", Counters::arenaUsedBytes);
      memory(registry, "arena.idle", "Large blocks kept for reuse", Counters::arenaIdleBytes);
    };
  }

  private static void memory(
      MeterRegistry registry, String name, String description, ToLongFunction<Counters> bytes) {
    Gauge.builder("ferrule.memory." + name, () -> bytes.applyAsLong(Ferrule.counters()))
        .description(description)
        .baseUnit(BaseUnits.BYTES)
        .register(registry);
  }

  @Override
  public synchronized void bindTo(MeterRegistry registry) {
    List<Meter> meters = new ArrayList<>();
    meters.add(counter("runs", "Runs started", statistic("runs")).register(registry));
    for (String status : keysAfter("errors.")) {
      meters.add(
          counter("errors", "Runs that failed", statistic("errors." + status))
              .tag("status", status)
              .register(registry));
    }
    Map<String, ToDoubleFunction<Session>> reloads =
        Map.of("success", this::successfulReloads, "failure", statistic("reload_errors"));
    reloads.forEach(
        (outcome, count) ->
            meters.add(
                counter("reloads", "Reloads", count).tag("outcome", outcome).register(registry)));
    meters.add(counter("batches", "Batches run", statistic("batches")).register(registry));
    meters.add(
        counter("batch.rows", "Rows in batches", statistic("batch_size.sum")).register(registry));
    meters.add(gauge("queue.depth", "Runs that are waiting", "queue_depth").register(registry));
    meters.add(gauge("generation", "The model's generation", "generation").register(registry));
    addLatency(registry, meters);
    removals.add(() -> meters.forEach(registry::remove));
  }

  /** Micrometer has no histogram whose counts are kept elsewhere, so each bucket is a counter. */
  private void addLatency(MeterRegistry registry, List<Meter> meters) {
    ToDoubleFunction<Session> count = statistic("latency.count");
    meters.add(
        FunctionTimer.builder(
                "ferrule.latency",
                session,
                same -> (long) count.applyAsDouble(same),
                statistic("latency.sum"),
                TimeUnit.SECONDS)
            .description("Time of successful runs, queue time included")
            .tags(tags)
            .register(registry));
    List<String> bounds = new ArrayList<>(keysAfter("latency.le."));
    bounds.add("+Inf");
    for (String bound : bounds) {
      ToDoubleFunction<Session> bucket =
          bound.equals("+Inf") ? count : statistic("latency.le." + bound);
      meters.add(
          counter("latency.histogram", "Successful runs that took at most le seconds", bucket)
              .tag("le", bound)
              .register(registry));
    }
    QUANTILES.forEach(
        (key, quantile) ->
            meters.add(
                TimeGauge.builder(
                        "ferrule.latency.recent",
                        session,
                        TimeUnit.SECONDS,
                        statistic("latency.recent." + key))
                    .description("Quantiles of the successful runs of the last 30 to 60 seconds")
                    .tags(tags.and("quantile", quantile))
                    .register(registry)));
  }

  /** Removes the meters from every registry that they were bound to. The session stays open. */
  @Override
  public synchronized void close() {
    removals.forEach(Runnable::run);
    removals.clear();
  }

  private FunctionCounter.Builder<Session> counter(
      String name, String description, ToDoubleFunction<Session> count) {
    return FunctionCounter.builder("ferrule." + name, session, count)
        .description(description)
        .tags(tags);
  }

  private Gauge.Builder<Session> gauge(String name, String description, String key) {
    return Gauge.builder("ferrule." + name, session, statistic(key))
        .description(description)
        .tags(tags);
  }

  private List<String> keysAfter(String prefix) {
    return latest.keySet().stream()
        .filter(key -> key.startsWith(prefix))
        .map(key -> key.substring(prefix.length()))
        .toList();
  }

  private ToDoubleFunction<Session> statistic(String key) {
    return same -> read(same).get(key);
  }

  /** Subtracting the failures from the reloads could race with a failure, and go backwards. */
  private double successfulReloads(Session same) {
    return read(same).get("generation") - 1;
  }

  private Map<String, Double> read(Session same) {
    try {
      latest = same.stats();
    } catch (ClosedException duringShutdown) {
      // A registry publishes once more as it closes, which may be after the session has.
    }
    return latest;
  }
}
