package dev.ferrule.spark;

import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;

/** Holds where one row of a batch has its inputs, and its results. Later batches reuse it. */
final class RowSlot {
  /** For each input, the row's shape and where its values start. */
  final long[][] shapes;

  final int[] starts;

  /** The new columns. */
  final GenericInternalRow results;

  /** Why the row has no results, or null. */
  String error;

  RowSlot(int inputs, int columns) {
    shapes = new long[inputs][];
    starts = new int[inputs];
    results = new GenericInternalRow(columns);
  }
}
