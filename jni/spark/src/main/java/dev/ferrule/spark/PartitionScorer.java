package dev.ferrule.spark;

import dev.ferrule.spark.plan.Scoring.Metric;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.StringJoiner;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.JoinedRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.unsafe.types.UTF8String;

/** Streams a partition through the model. It holds one batch at a time, and keeps the order. */
final class PartitionScorer implements Iterator<InternalRow> {
  /**
   * A batch ends early when its rows and their input values reach this size, as images quickly do.
   */
  private static final long BATCH_BYTES = 16 << 20;

  private static final int SHOWN_COLUMNS = 4;
  private static final int SHOWN_CHARACTERS = 200;

  private final Job job;
  private final Iterator<InternalRow> rows;
  private final UnsafeProjection arguments;
  private final Map<Metric, SQLMetric> metrics;
  private final TaskContext task = TaskContext.get();
  private final List<RowSlot> slots = new ArrayList<>();
  private final JoinedRow joined = new JoinedRow();

  /** Made for the first row, so that an empty partition loads no model. */
  private Runner runner;

  private long rowsBefore;
  private int size;
  private int next;

  PartitionScorer(
      Job job,
      Iterator<InternalRow> rows,
      UnsafeProjection arguments,
      Map<Metric, SQLMetric> metrics) {
    this.job = job;
    this.rows = rows;
    this.arguments = arguments;
    this.metrics = metrics;
  }

  @Override
  public boolean hasNext() {
    return next < size || rows.hasNext();
  }

  @Override
  public InternalRow next() {
    if (next == size) {
      if (!rows.hasNext()) {
        throw new NoSuchElementException();
      }
      read();
      runner.run(slots.subList(0, size));
      metrics.get(Metric.ROWS).add(size);
    }
    RowSlot slot = slots.get(next);
    if (slot.error != null) {
      reject(slot);
    }
    next++;
    return joined.apply(slot.row, slot.results);
  }

  private void read() {
    if (runner == null) {
      runner = new Runner(job, task, metrics);
    }
    runner.feeds.forEach(feed -> feed.buffer.clear());
    // Slots that a shorter batch leaves unused must not keep large rows alive.
    for (RowSlot slot : slots.subList(0, size)) {
      slot.row = null;
      slot.error = null;
      Arrays.fill(slot.results.values(), null);
    }
    rowsBefore += size;
    size = 0;
    next = 0;
    int step = Math.max(1, job.batching().fixedSize());
    long rowBytes = 0;
    long bytes;
    do {
      if (size == slots.size()) {
        int columns = job.outputs().size() + (job.keepsBadRows() ? 1 : 0);
        slots.add(new RowSlot(job.inputs().size(), columns));
      }
      RowSlot slot = slots.get(size++);
      slot.row = rows.next().copy();
      rowBytes += slot.row instanceof UnsafeRow row ? row.getSizeInBytes() : 0;
      bytes = rowBytes;
      InternalRow values = arguments.apply(slot.row);
      for (Feed feed : runner.feeds) {
        if (slot.error == null) {
          feed.add(slot, values);
        }
        bytes += feed.buffer.bytes();
      }
    } while ((size < job.batching().rows() && bytes < BATCH_BYTES || size % step != 0)
        && rows.hasNext());
    runner.feeds.forEach(Feed::finish);
  }

  private void reject(RowSlot slot) {
    if (!job.keepsBadRows()) {
      throw new IllegalArgumentException(
          "cannot score row %d of partition %d%s: %s. Set errorCol to keep such rows"
              .formatted(rowsBefore + next, task.partitionId(), identify(slot.row), slot.error));
    }
    Arrays.fill(slot.results.values(), null);
    slot.results.update(job.outputs().size(), UTF8String.fromString(slot.error));
    metrics.get(Metric.BAD_ROWS).add(1);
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
