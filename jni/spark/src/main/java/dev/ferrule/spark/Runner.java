package dev.ferrule.spark;

import dev.ferrule.ArgumentException;
import dev.ferrule.Blob;
import dev.ferrule.CancelledException;
import dev.ferrule.EngineException;
import dev.ferrule.ImageTransform;
import dev.ferrule.Outputs;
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
import java.util.concurrent.locks.Lock;
import java.util.function.IntFunction;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskKilledException;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.util.TaskCompletionListener;

/** One task's use of the model. It holds all the task's native resources, until the task ends. */
final class Runner {
  /** Spark sets a flag to kill a task, and native code does not see it. */
  private static final long KILL_CHECK_MILLIS = 50;

  final List<Feed> feeds = new ArrayList<>();
  private final Job job;
  private final TaskContext task;
  private final SQLMetric runs;
  private final List<String> outputNames;
  private final RunOptions options;
  private final ModelCache.Entry model;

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
    options = new RunOptions();
    atEnd(options::close);

    @SuppressWarnings("deprecation") // Its successor is not in Spark 4.0.
    int threads = Math.max(1, task.cpus());
    model = ModelCache.acquire(job.source(), job.files(), threads);
    atEnd(() -> ModelCache.release(model, job.idleMillis()));
    metrics.get(Metric.LOADS).add(model.load(job.files()) ? 1 : 0);

    Future<?> watch =
        ModelCache.TIMER.scheduleWithFixedDelay(
            this::cancelIfKilled, KILL_CHECK_MILLIS, KILL_CHECK_MILLIS, TimeUnit.MILLISECONDS);
    atEnd(() -> watch.cancel(false));

    for (Input input : job.inputs()) {
      if (input.imageDefaults() == null) {
        feeds.add(new ValueFeed(input, feeds.size()));
      } else {
        ImageTransform images =
            model.copy().transform(job.source(), input.imageDefaults(), model.session());
        atEnd(images::close);
        feeds.add(new ImageFeed(input, feeds.size(), images, job.batching().hasAxis(), threads));
      }
    }
  }

  /** Gives each row that has no error its results, or an error. Rows of one shape run together. */
  void run(List<Slot> batch) {
    Map<Shapes, List<Slot>> groups = new LinkedHashMap<>();
    List<Slot> group = null;
    for (Slot slot : batch) {
      if (slot.error == null) {
        if (group == null || !Arrays.deepEquals(slot.shapes, group.get(0).shapes)) {
          group = groups.computeIfAbsent(new Shapes(slot.shapes), shapes -> new ArrayList<>());
        }
        group.add(slot);
      }
    }
    int most = job.batching().rowsPerRun();
    for (List<Slot> alike : groups.values()) {
      for (int from = 0; from < alike.size(); from += most) {
        runOrSplit(alike.subList(from, Math.min(alike.size(), from + most)));
      }
    }
  }

  /** Listeners run last to first, however the task ends. */
  private void atEnd(Runnable action) {
    task.addTaskCompletionListener((TaskCompletionListener) ended -> action.run());
  }

  private void cancelIfKilled() {
    if (task.isInterrupted()) {
      options.terminate();
    }
  }

  /** The engine does not say which row it failed on, so halves are run until one row is left. */
  private void runOrSplit(List<Slot> slots) {
    task.killTaskIfInterrupted();
    try {
      runOrRetry(slots);
    } catch (CancelledException e) {
      task.killTaskIfInterrupted();
      throw e;
    } catch (BadRow | ArgumentException | SpecException | EngineException | WorkerException e) {
      if (slots.size() == 1) {
        slots.get(0).error = e.getMessage();
        return;
      }
      runOrSplit(slots.subList(0, slots.size() / 2));
      runOrSplit(slots.subList(slots.size() / 2, slots.size()));
    }
  }

  /**
   * A worker's death fails the runs of other tasks too, so a row is blamed only if it ran alone.
   */
  private void runOrRetry(List<Slot> slots) {
    try {
      runHolding(model.turns.readLock(), slots);
    } catch (WorkerException e) {
      if (slots.size() > 1) {
        throw e;
      }
      runHolding(model.turns.writeLock(), slots);
    }
  }

  private void runHolding(Lock turn, List<Slot> slots) {
    try {
      while (!turn.tryLock(KILL_CHECK_MILLIS, TimeUnit.MILLISECONDS)) {
        task.killTaskIfInterrupted();
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new TaskKilledException("interrupted while waiting for the model");
    }
    try {
      runOnce(slots);
    } finally {
      turn.unlock();
    }
  }

  private void runOnce(List<Slot> slots) {
    // A real row is the one padding that every model accepts.
    List<Slot> padded = new ArrayList<>(slots);
    while (padded.size() < job.batching().fixedSize()) {
      padded.add(slots.get(0));
    }
    Map<String, Blob> inputs = new HashMap<>();
    try {
      for (Feed feed : feeds) {
        inputs.put(feed.input.spec().name(), feed.gather(padded, job.batching().hasAxis()));
      }
      runs.add(1);
      try (Outputs outputs = model.session().run(inputs, outputNames, options, null)) {
        for (int column = 0; column < job.outputs().size(); column++) {
          Output output = job.outputs().get(column);
          IntFunction<Object> values =
              output.split(outputs.get(output.spec().name()), padded.size());
          for (int row = 0; row < slots.size(); row++) {
            slots.get(row).results.update(column, values.apply(output.isBatched() ? row : 0));
          }
        }
      }
    } finally {
      inputs.values().forEach(Blob::close);
    }
  }
}
