package dev.ferrule.spark;

import dev.ferrule.spark.plan.Scoring.Metric;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.apache.spark.unsafe.types.UTF8String;

/** The rows that a task is scoring, and their results. A task fills one batch again and again. */
final class Batch {
  /**
   * A batch ends early when its rows and their input values reach this size, as images quickly do.
   */
  private static final long MAX_BYTES = 16 << 20;

  private static final int SHOWN_COLUMNS = 4;
  private static final int SHOWN_CHARACTERS = 200;

  private final Job job;
  private final UnsafeProjection arguments;
  private final Map<Metric, SQLMetric> metrics;
  private final TaskContext task = TaskContext.get();
  private final List<RowSlot> slots = new ArrayList<>();

  /** Made for the first row, so that an empty partition loads no model. */
  private Runner runner;

  private long rowsBefore;
  private long rowBytes;
  private int size;

  Batch(Job job, UnsafeProjection arguments, Map<Metric, SQLMetric> metrics) {
    this.job = job;
    this.arguments = arguments;
    this.metrics = metrics;
  }

  int size() {
    return size;
  }

  /** Empties the batch. Call it before the first row too. */
  void start() {
    if (runner == null) {
      runner = new Runner(job, task, metrics);
    }
    runner.feeds.forEach(feed -> feed.buffer.clear());
    // Slots that a shorter batch leaves unused must not keep large results alive.
    for (RowSlot slot : slots.subList(0, size)) {
      slot.error = null;
      Arrays.fill(slot.results.values(), null);
    }
    rowsBefore += size;
    rowBytes = 0;
    size = 0;
  }

  boolean hasRoom() {
    long bytes = rowBytes;
    for (Feed feed : runner.feeds) {
      bytes += feed.buffer.bytes();
    }
    return size < job.batching().rows() && bytes < MAX_BYTES || size % step() != 0;
  }

  /**
   * Adds a row, given its arguments.
   *
   * @param bytes how much memory the caller holds for the row
   */
  void add(InternalRow values, long bytes) {
    RowSlot slot = nextSlot();
    rowBytes += bytes;
    for (Feed feed : runner.feeds) {
      if (slot.error == null) {
        feed.add(slot, values);
      }
    }
  }

  /** Fills an empty batch from the columns of the arguments, starting at the row {@code first}. */
  void fill(ColumnarBatch values, int first) {
    int available = values.numRows() - first;
    if (!runner.feeds.stream().allMatch(f -> f instanceof ValueFeed feed && feed.takesScalars())) {
      while (size < available && hasRoom()) {
        add(values.getRow(first + size), 0);
      }
      return;
    }
    while (size < available && (size < job.batching().rows() || size % step() != 0)) {
      nextSlot();
    }
    for (Feed feed : runner.feeds) {
      ((ValueFeed) feed).addColumns(slots.subList(0, size), values, first);
    }
  }

  void run() {
    runner.feeds.forEach(Feed::finish);
    runner.run(slots.subList(0, size));
    metrics.get(Metric.ROWS).add(size);
  }

  /** Returns the new columns of a row. If it is bad and may not be, {@code row} names it. */
  InternalRow results(int index, InternalRow row) {
    RowSlot slot = slots.get(index);
    if (slot.error == null) {
      return slot.results;
    }
    if (!job.keepsBadRows()) {
      throw new IllegalArgumentException(
          "cannot score row %d of partition %d%s: %s. Set errorCol to keep such rows"
              .formatted(rowsBefore + index, task.partitionId(), identify(row), slot.error));
    }
    Arrays.fill(slot.results.values(), null);
    slot.results.update(job.outputs().size(), UTF8String.fromString(slot.error));
    metrics.get(Metric.BAD_ROWS).add(1);
    return slot.results;
  }

  /** A batch holds a multiple of this many rows, if it can, so that few runs need padding. */
  private int step() {
    return Math.max(1, job.batching().fixedSize());
  }

  private RowSlot nextSlot() {
    if (size == slots.size()) {
      int columns = job.outputs().size() + (job.keepsBadRows() ? 1 : 0);
      slots.add(new RowSlot(job.inputs().size(), columns));
    }
    return slots.get(size++);
  }

  /**
   * Describes a row for an error: by its id column, or else by its first numeric and string
   * columns.
   */
  private String identify(InternalRow row) {
    StringJoiner shown = new StringJoiner(", ", " (", ")").setEmptyValue("");
    if (job.id() != null) {
      UnsafeRow values = arguments.apply(row);
      return shown.add(show(job.id(), values.getUTF8String(values.numFields() - 1))).toString();
    }
    StructField[] fields = job.columns().fields();
    for (int i = 0, count = 0; i < fields.length && count < SHOWN_COLUMNS; i++) {
      var type = fields[i].dataType();
      if (type instanceof NumericType || type instanceof StringType) {
        shown.add(show(fields[i].name(), row.isNullAt(i) ? null : row.get(i, type)));
        count++;
      }
    }
    return shown.toString();
  }

  private static String show(String column, Object value) {
    String text = String.valueOf(value);
    boolean isLong = text.length() > SHOWN_CHARACTERS;
    return column + " = " + (isLong ? text.substring(0, SHOWN_CHARACTERS) + "..." : text);
  }
}
