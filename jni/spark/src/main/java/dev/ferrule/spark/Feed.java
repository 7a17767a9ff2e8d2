package dev.ferrule.spark;

import dev.ferrule.ArgumentException;
import dev.ferrule.Blob;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;

/** Collects one input's values from the rows of a batch, and makes tensors of them. */
abstract class Feed {
  final Input input;
  final ValueBuffer buffer;

  /** The input's index in the arrays of a {@link RowSlot}. */
  final int position;

  Feed(Input input, int position, ValueBuffer buffer) {
    this.input = input;
    this.position = position;
    this.buffer = buffer;
  }

  /**
   * Appends a row's values to the buffer, or sets the slot's error. The work may be put off until
   * {@link #finish}.
   */
  abstract void add(RowSlot slot, InternalRow arguments);

  void finish() {}

  /** Makes one tensor of these rows, which all have the same shape. */
  final Blob gather(List<RowSlot> slots, boolean isBatched) {
    long[] row = slots.get(0).shapes[position];
    long[] shape = new long[row.length + (isBatched ? 1 : 0)];
    long length = 1;
    for (int axis = 0; axis < row.length; axis++) {
      shape[shape.length - row.length + axis] = row[axis];
      length *= row[axis];
    }
    if (isBatched) {
      shape[0] = slots.size();
    }
    int[] starts = new int[slots.size()];
    for (int i = 0; i < starts.length; i++) {
      starts[i] = slots.get(i).starts[position];
    }
    try {
      return buffer.gather(input.dtype(), shape, starts, Math.toIntExact(length));
    } catch (ArgumentException e) {
      throw input.badRow(e.getMessage());
    }
  }
}
