package dev.ferrule.spark;

import dev.ferrule.ArgumentException;
import dev.ferrule.Blob;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;

/** Collects one input's values from the rows of a batch, and makes tensors of them. */
abstract class Feed {
  final Input input;
  final Elements elements;

  /** The input's position in a slot. */
  final int position;

  Feed(Input input, int position, Elements elements) {
    this.input = input;
    this.position = position;
    this.elements = elements;
  }

  /** Takes a row's values, now or by {@link #finish}, or else gives the slot an error. */
  abstract void add(Slot slot, InternalRow arguments);

  void finish() {}

  /** Makes the tensor of these rows, which have one shape. */
  final Blob gather(List<Slot> slots, boolean isBatched) {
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
      return elements.gather(input.dtype(), shape, starts, Math.toIntExact(length));
    } catch (ArgumentException e) {
      throw input.bad(e.getMessage());
    }
  }
}
