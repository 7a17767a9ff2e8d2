package dev.ferrule.spark;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.JoinedRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;

/** Streams a partition of rows through the model. It holds one batch, and keeps the order. */
final class RowScorer implements Iterator<InternalRow> {
  private final Batch batch;
  private final Iterator<InternalRow> source;
  private final UnsafeProjection arguments;
  private final List<InternalRow> rows = new ArrayList<>();
  private final JoinedRow joined = new JoinedRow();
  private int next;

  RowScorer(Batch batch, Iterator<InternalRow> source, UnsafeProjection arguments) {
    this.batch = batch;
    this.source = source;
    this.arguments = arguments;
  }

  @Override
  public boolean hasNext() {
    return next < rows.size() || source.hasNext();
  }

  @Override
  public InternalRow next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    if (next == rows.size()) {
      scoreBatch();
    }
    InternalRow row = rows.get(next);
    return joined.apply(row, batch.results(next++, row));
  }

  private void scoreBatch() {
    batch.start();
    rows.clear();
    next = 0;
    do {
      InternalRow row = source.next().copy();
      rows.add(row);
      batch.add(arguments.apply(row), row instanceof UnsafeRow bytes ? bytes.getSizeInBytes() : 0);
    } while (batch.hasRoom() && source.hasNext());
    batch.run();
  }
}
