package dev.ferrule.spark;

import java.util.Arrays;
import java.util.Iterator;
import java.util.NoSuchElementException;
import org.apache.spark.sql.execution.RowToColumnConverter;
import org.apache.spark.sql.execution.vectorized.OnHeapColumnVector;
import org.apache.spark.sql.execution.vectorized.WritableColumnVector;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.UserDefinedType;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;

/**
 * Streams a partition of columnar batches through the model. The source's columns are passed on
 * without a copy, in slices of one {@link Batch} each, with the new columns beside them.
 */
final class ColumnScorer implements Iterator<ColumnarBatch> {
  private final Batch batch;
  private final Iterator<ColumnarBatch> source;
  private final int[] ordinals;
  private final RowToColumnConverter converter;
  private final WritableColumnVector[] added;

  private ColumnarBatch current = new ColumnarBatch(new ColumnVector[0], 0);
  private int nextRow;

  /** {@code ordinals} has the source's column for each argument, or -1 for a computed one. */
  ColumnScorer(Batch batch, Iterator<ColumnarBatch> source, int[] ordinals, StructType added) {
    this.batch = batch;
    this.source = source;
    this.ordinals = ordinals;
    StructType stored = new StructType();
    for (StructField field : added.fields()) {
      var type = field.dataType() instanceof UserDefinedType<?> u ? u.sqlType() : field.dataType();
      stored = stored.add(field.name(), type, field.nullable());
    }
    converter = new RowToColumnConverter(stored);
    // They grow as rows are appended.
    this.added = OnHeapColumnVector.allocateColumns(1, stored);
  }

  @Override
  public boolean hasNext() {
    // Asking the source may overwrite its last batch, so that must be used up first.
    while (nextRow == current.numRows()) {
      if (!source.hasNext()) {
        current = new ColumnarBatch(new ColumnVector[0], 0);
        nextRow = 0;
        return false;
      }
      current = source.next();
      nextRow = 0;
    }
    return true;
  }

  @Override
  public ColumnarBatch next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    ColumnVector[] arguments = new ColumnVector[ordinals.length];
    Arrays.setAll(arguments, i -> ordinals[i] < 0 ? null : current.column(ordinals[i]));
    batch.start();
    batch.fill(new ColumnarBatch(arguments, current.numRows()), nextRow);
    batch.run();

    for (WritableColumnVector column : added) {
      column.reset();
    }
    for (int row = 0; row < batch.size(); row++) {
      converter.convert(batch.results(row, current.getRow(nextRow + row)), added);
    }
    int kept = current.numCols();
    ColumnVector[] columns = new ColumnVector[kept + added.length];
    Arrays.setAll(
        columns,
        i ->
            i < kept ? new ColumnSlice(current.column(i), nextRow, batch.size()) : added[i - kept]);
    nextRow += batch.size();
    return new ColumnarBatch(columns, batch.size());
  }
}
