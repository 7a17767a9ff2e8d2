package dev.ferrule.spark.plan;

import java.io.Serializable;
import java.util.Iterator;
import java.util.Map;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.StructType;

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
   * Returns a copy that knows the schema of its input rows, after Spark has pruned unused columns.
   */
  Scoring withInputSchema(StructType columns);
}
