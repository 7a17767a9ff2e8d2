package dev.ferrule.spark.plan;

import java.io.Serializable;
import java.util.Iterator;
import java.util.Map;
import java.util.function.IntPredicate;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;

/** The work that the operator does on each partition. */
public interface Scoring extends Serializable {
  /** What the operator counts, for Spark's SQL page. */
  enum Metric {
    ROWS("number of output rows"),
    BAD_ROWS("number of bad rows"),
    RUNS("number of model runs"),
    LOADS("number of model loads");

    final String label;

    Metric(String label) {
      this.label = label;
    }
  }

  /**
   * Returns each row, in order, with the new columns after its own.
   *
   * @param arguments computes the operator's arguments from a row
   */
  Iterator<InternalRow> score(
      Iterator<InternalRow> rows, UnsafeProjection arguments, Map<Metric, SQLMetric> metrics);

  /**
   * Returns whether {@link #scoreColumns} can do the work.
   *
   * @param isColumn tells whether the argument at an index is a plain column of the input
   */
  boolean takesColumns(IntPredicate isColumn);

  /**
   * Returns the rows of the batches, in order, with the columns {@code added} after their own.
   *
   * @param ordinals for each argument, the input column that it is, or -1 if it is computed
   */
  Iterator<ColumnarBatch> scoreColumns(
      Iterator<ColumnarBatch> batches,
      int[] ordinals,
      UnsafeProjection arguments,
      StructType added,
      Map<Metric, SQLMetric> metrics);

  /**
   * Returns a copy that knows the schema of its input rows, after Spark has pruned unused columns.
   */
  Scoring withInputSchema(StructType columns);
}
