package dev.ferrule.spark;

import dev.ferrule.spark.plan.Scoring;
import java.io.Serializable;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.function.IntPredicate;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;

/**
 * All that an executor needs to score rows.
 *
 * @param keepsBadRows whether a column of errors follows the outputs
 * @param id the column that names a bad row, or null
 * @param columns the schema of the input rows, or null until the query is planned
 */
record Job(
    ModelSource source,
    ModelFiles files,
    List<Input> inputs,
    List<Output> outputs,
    Batching batching,
    boolean keepsBadRows,
    String id,
    long idleMillis,
    StructType columns)
    implements Scoring {

  /**
   * How rows are grouped into runs.
   *
   * @param hasAxis whether axis 0 of the inputs counts rows
   * @param rows the most rows to read ahead
   * @param rowsPerRun the most rows in one run, not counting padding
   * @param fixedSize the size to pad each run to, or -1
   * @param needsProbe whether rows run alone until a probe has shown that they are independent
   */
  record Batching(boolean hasAxis, int rows, int rowsPerRun, int fixedSize, boolean needsProbe)
      implements Serializable {}

  @Override
  public Iterator<InternalRow> score(
      Iterator<InternalRow> rows, UnsafeProjection arguments, Map<Metric, SQLMetric> metrics) {
    return new RowScorer(new Batch(this, arguments, metrics), rows, arguments);
  }

  @Override
  public boolean takesColumns(IntPredicate isColumn) {
    return inputs.stream()
        .flatMap(input -> input.columns().stream())
        .allMatch(column -> isColumn.test(column.ordinal()));
  }

  @Override
  public Iterator<ColumnarBatch> scoreColumns(
      Iterator<ColumnarBatch> batches,
      int[] ordinals,
      UnsafeProjection arguments,
      StructType added,
      Map<Metric, SQLMetric> metrics) {
    return new ColumnScorer(new Batch(this, arguments, metrics), batches, ordinals, added);
  }

  @Override
  public Job withInputSchema(StructType planned) {
    return new Job(source, files, inputs, outputs, batching, keepsBadRows, id, idleMillis, planned);
  }

  /** What {@code explain} shows. The options are left out, because paths can hold secrets. */
  @Override
  public String toString() {
    return source.name();
  }
}
