package dev.ferrule.spark;

import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;

/** One row of a batch, on its way through the model. Later batches reuse it. */
final class Slot {
  /** For each input, the row's shape and where its values start. */
  final long[][] shapes;

  final int[] starts;

  /** The new columns. */
  final GenericInternalRow results;

  InternalRow row;

  /** Why the row has no results, or null. */
  String error;

  Slot(int inputs, int columns) {
    shapes = new long[inputs][];
    starts = new int[inputs];
    results = new GenericInternalRow(columns);
  }
}
