package dev.ferrule.spark;

import static dev.ferrule.spark.RunLock.KILL_CHECK_MILLIS;

import dev.ferrule.ArgumentException;
import dev.ferrule.Blob;
import dev.ferrule.CancelledException;
import dev.ferrule.EngineException;
import dev.ferrule.ImageTransform;
import dev.ferrule.Outputs;
import dev.ferrule.RowIndependence;
import dev.ferrule.RowIndependence.Answer;
import dev.ferrule.RunOptions;
import dev.ferrule.SpecException;
import dev.ferrule.WorkerException;
import dev.ferrule.spark.plan.Scoring.Metric;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.util.TaskCompletionListener;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One task's use of the model. It holds all the task's native resources, until the task ends. */
final class Runner {
  private static final Logger LOG = LoggerFactory.getLogger(Runner.class);

  /** How many of a batch's rows may serve to show that a worker is healthy. */
  private static final int HEALTH_CHECK_ROWS = 3;

  final List<Feed> feeds = new ArrayList<>();
  private final Job job;
  private final TaskContext task;
  private final SQLMetric runs;
  private final List<String> outputNames;
  private final RunOptions options;
  private final ModelCache.Entry model;
  private final HealthCheck health;

  /** The rows that are being scored. */
  private List<RowSlot> batch;

  /** Whether the engine has failed on a row since its last good run. */
  private boolean isEngineSuspect;

  /** While this is unknown, rows run alone and each new group of rows is probed. */
  private Answer areRowsIndependent;

  private record Shapes(long[][] sizes) {
    @Override
    public boolean equals(Object other) {
      return other instanceof Shapes that && Arrays.deepEquals(sizes, that.sizes);
    }

    @Override
    public int hashCode() {
      return Arrays.deepHashCode(sizes);
    }
  }

  Runner(Job job, TaskContext task, Map<Metric, SQLMetric> metrics) {
    this.job = job;
    this.task = task;
    runs = metrics.get(Metric.RUNS);
    outputNames = job.outputs().stream().map(output -> output.spec().name()).distinct().toList();
    areRowsIndependent = job.batching().needsProbe() ? Answer.UNKNOWN : Answer.YES;
    options = new RunOptions();
    atEnd(options::close);

    @SuppressWarnings("deprecation") // Its successor is not in Spark 4.0.
    int threads = Math.max(1, task.cpus());
    model = ModelCache.acquire(job.source(), job.files(), threads);
    atEnd(() -> ModelCache.release(model, job.idleMillis()));
    metrics.get(Metric.LOADS).add(model.load(job.files()) ? 1 : 0);

    health = model.health();

    // Native code does not see the flag that kills a task, so a timer polls it.
    Future<?> watch =
        ModelCache.TIMER.scheduleWithFixedDelay(
            this::cancelIfKilled, KILL_CHECK_MILLIS, KILL_CHECK_MILLIS, TimeUnit.MILLISECONDS);
    atEnd(() -> watch.cancel(false));

    for (Input input : job.inputs()) {
      if (!input.takesImages()) {
        feeds.add(new ValueFeed(input, feeds.size()));
      } else {
        ImageTransform images =
            model.copy().transform(job.source(), model.session(), input.spec().name());
        atEnd(images::close);
        feeds.add(new ImageFeed(input, feeds.size(), images, job.batching().hasAxis(), threads));
      }
    }
  }

  /** Gives each row that has no error its results, or an error. Rows of one shape run together. */
  void run(List<RowSlot> batch) {
    this.batch = batch;
    try {
      runGroups();
      if (isEngineSuspect) {
        checkEngine();
      }
    } catch (HealthCheck.Fault e) {
      // Spark may retry the task on this executor.
      ModelCache.discard(model);
      throw e;
    } catch (CancelledException e) {
      task.killTaskIfInterrupted();
      throw e;
    }
  }

  /** Another task's row can crash a shared worker, so a failed check is repeated alone. */
  private void checkEngine() {
    isEngineSuspect = false;
    try {
      withLock(false, () -> health.repeatGoodRun(options));
    } catch (HealthCheck.Fault e) {
      withLock(true, () -> health.repeatGoodRun(options));
    }
  }

  private void runGroups() {
    Map<Shapes, List<RowSlot>> groups = new LinkedHashMap<>();
    List<RowSlot> group = null;
    for (RowSlot slot : batch) {
      if (slot.error == null) {
        if (group == null || !Arrays.deepEquals(slot.shapes, group.get(0).shapes)) {
          group = groups.computeIfAbsent(new Shapes(slot.shapes), shapes -> new ArrayList<>());
        }
        group.add(slot);
      }
    }
    int most = job.batching().rowsPerRun();
    for (List<RowSlot> alike : groups.values()) {
      for (int from = 0; from < alike.size(); from += most) {
        runIfIndependent(alike.subList(from, Math.min(alike.size(), from + most)));
      }
    }
  }

  private void runIfIndependent(List<RowSlot> slots) {
    if (areRowsIndependent == Answer.UNKNOWN && slots.size() > 1) {
      withLock(false, () -> probe(slots));
    }
    if (areRowsIndependent == Answer.YES) {
      runOrSplit(slots);
    } else {
      slots.forEach(slot -> runOrSplit(List.of(slot)));
    }
  }

  /** Has the core run a few of these rows alone and together, and compare the results. */
  private void probe(List<RowSlot> slots) {
    Map<String, Blob> sample = Map.of();
    try {
      sample = gather(padded(slots));
      RowIndependence found = model.session().rowIndependence(sample, outputNames, options, null);
      areRowsIndependent = found.answer();
      if (areRowsIndependent == Answer.NO) {
        LOG.warn(
            "Each row runs alone through {}, because its rows are not independent ({})",
            job.source().name(),
            found.reason());
      }
    } catch (BadRow | ArgumentException | SpecException | EngineException | WorkerException e) {
      // The answer stays unknown. These rows run alone next, which finds the bad one.
    } finally {
      sample.values().forEach(Blob::close);
    }
  }

  /** Runs the action when the task ends, however it ends. The last one added runs first. */
  private void atEnd(Runnable action) {
    task.addTaskCompletionListener((TaskCompletionListener) ended -> action.run());
  }

  private void cancelIfKilled() {
    if (task.isInterrupted()) {
      options.terminate();
    }
  }

  /** The engine does not say which row it failed on, so halves are run until one row is left. */
  private void runOrSplit(List<RowSlot> slots) {
    task.killTaskIfInterrupted();
    try {
      runOrRetry(slots);
    } catch (BadRow | ArgumentException | SpecException | EngineException | WorkerException e) {
      if (slots.size() == 1) {
        slots.get(0).error = e.getMessage();
        isEngineSuspect |= e instanceof EngineException;
        return;
      }
      runOrSplit(slots.subList(0, slots.size() / 2));
      runOrSplit(slots.subList(slots.size() / 2, slots.size()));
    }
  }

  /**
   * A worker's crash fails the runs of other tasks too, and a worker that cannot restart fails
   * every run. So a row is blamed only if it crashes the worker while no other task is running, and
   * the worker is healthy both before and after.
   */
  private void runOrRetry(List<RowSlot> slots) {
    try {
      withLock(false, () -> runOnce(slots));
    } catch (WorkerException crash) {
      withLock(true, () -> retry(slots, crash));
    }
  }

  private void retry(List<RowSlot> slots, WorkerException crash) {
    checkWorker(crash);
    if (slots.size() > 1) {
      throw crash;
    }
    try {
      runOnce(slots);
    } catch (WorkerException again) {
      checkWorker(again);
      throw again;
    }
  }

  /**
   * Until the model has had a good run, the batch's last rows and made-up inputs stand in for one.
   */
  private void checkWorker(WorkerException crash) {
    List<Supplier<Map<String, Blob>>> candidates = new ArrayList<>();
    for (int i = batch.size() - 1; i >= 0 && candidates.size() < HEALTH_CHECK_ROWS; i--) {
      RowSlot slot = batch.get(i);
      if (slot.error == null) {
        candidates.add(() -> gather(padded(List.of(slot))));
      }
    }
    candidates.add(model.session()::sample);
    health.checkWorker(crash, candidates, outputNames, options);
  }

  private void withLock(boolean isExclusive, Runnable work) {
    model.runLock.run(isExclusive, task::killTaskIfInterrupted, work);
  }

  /** Returns each input's tensor of these rows. The caller closes the tensors. */
  private Map<String, Blob> gather(List<RowSlot> slots) {
    Map<String, Blob> inputs = new HashMap<>();
    try {
      for (Feed feed : feeds) {
        inputs.put(feed.input.spec().name(), feed.gather(slots, job.batching().hasAxis()));
      }
      return inputs;
    } catch (RuntimeException e) {
      inputs.values().forEach(Blob::close);
      throw e;
    }
  }

  /** Pads with copies of a real row, because a model may fail on made-up values such as zeros. */
  private List<RowSlot> padded(List<RowSlot> slots) {
    List<RowSlot> padded = new ArrayList<>(slots);
    while (padded.size() < job.batching().fixedSize()) {
      padded.add(slots.get(0));
    }
    return padded;
  }

  private void keepAsGood(RowSlot slot) {
    Map<String, Blob> inputs = gather(padded(List.of(slot)));
    try {
      health.keep(inputs, outputNames);
    } finally {
      inputs.values().forEach(Blob::close);
    }
  }

  private void runOnce(List<RowSlot> slots) {
    List<RowSlot> padded = padded(slots);
    Map<String, Blob> inputs = gather(padded);
    runs.add(1);
    try (Outputs outputs = model.session().run(inputs, outputNames, options, null)) {
      if (!health.hasGoodRun()) {
        keepAsGood(slots.get(0));
      }
      isEngineSuspect = false;
      for (int column = 0; column < job.outputs().size(); column++) {
        Output output = job.outputs().get(column);
        IntFunction<Object> values = output.split(outputs.get(output.spec().name()), padded.size());
        for (int row = 0; row < slots.size(); row++) {
          slots.get(row).results.update(column, values.apply(output.isBatched() ? row : 0));
        }
      }
    } finally {
      inputs.values().forEach(Blob::close);
    }
  }
}
