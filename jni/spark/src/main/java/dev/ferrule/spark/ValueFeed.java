package dev.ferrule.spark;

import java.util.Arrays;
import java.util.List;
import org.apache.spark.ml.linalg.VectorUDT;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;

/** Feeds an input from numbers, strings, arrays and vectors. */
final class ValueFeed extends Feed {
  private static final VectorUDT VECTORS = new VectorUDT();

  /** Facts about a column's type, computed once rather than for each row. */
  private record Reader(
      InputColumn column, DataType element, int depth, boolean isVector, Substitutes substitutes) {}

  private final Reader[] readers;
  private final boolean isNested;

  ValueFeed(Input input, int position) {
    super(input, position, ValueBuffer.of(input.dtype()));
    isNested = input.isNested();
    readers =
        input.columns().stream()
            .map(
                column ->
                    new Reader(
                        column,
                        column.element(),
                        column.depth(),
                        column.isVector(),
                        substitutes(column)))
            .toArray(Reader[]::new);
  }

  /** Returns null for a column whose values are all taken as they are. */
  private Substitutes substitutes(InputColumn column) {
    boolean hasAny =
        column.match() != null && (column.hasCategories() || column.match().fill().isPresent());
    return hasAny ? new Substitutes(column, Input.isFloating(input.dtype())) : null;
  }

  @Override
  void add(RowSlot slot, InternalRow arguments) {
    int start = buffer.size;
    try {
      long[] nesting = null;
      if (isNested) {
        nesting = new long[readers[0].depth];
        Arrays.fill(nesting, -1);
      }
      for (Reader reader : readers) {
        read(reader, arguments, nesting);
      }
      slot.starts[position] = start;
      slot.shapes[position] =
          isNested ? input.shapeOf(nesting) : input.shapeOf(buffer.size - start);
    } catch (BadRow e) {
      buffer.size = start;
      slot.error = e.getMessage();
    }
  }

  /** Returns whether each column gives a row one value, so that {@link #addColumns} applies. */
  boolean takesScalars() {
    return Arrays.stream(readers).allMatch(reader -> reader.depth == 0);
  }

  /** Fills the empty buffer a column at a time, with a row for each slot from {@code first} on. */
  void addColumns(List<RowSlot> slots, ColumnarBatch arguments, int first) {
    int width = readers.length;
    int count = Math.multiplyExact(slots.size(), width);
    buffer.reserve(count);
    for (int i = 0; i < width; i++) {
      addColumn(i, slots, arguments, first);
    }
    buffer.size = count;
    long[] shape = isNested ? input.shapeOf(new long[0]) : input.shapeOf(width);
    for (int row = 0; row < slots.size(); row++) {
      slots.get(row).starts[position] = row * width;
      slots.get(row).shapes[position] = shape;
    }
  }

  /** Plain numbers are copied in one loop, and any other value is read as it would be in a row. */
  private void addColumn(int index, List<RowSlot> slots, ColumnarBatch arguments, int first) {
    Reader reader = readers[index];
    ColumnVector column = arguments.column(reader.column.ordinal());
    boolean hasCodes = reader.substitutes != null && reader.substitutes.hasCodes();
    boolean keepsNaN = reader.substitutes == null || reader.substitutes.keepsNaN();
    int width = readers.length;
    int end = first + slots.size();
    for (int row = first; row < end; row++) {
      if (!hasCodes) {
        row = buffer.copy(column, row, end, (row - first) * width + index, width, keepsNaN);
      }
      if (row < end && slots.get(row - first).error == null) {
        buffer.size = (row - first) * width + index;
        try {
          read(reader, arguments.getRow(row), null);
        } catch (BadRow e) {
          slots.get(row - first).error = e.getMessage();
        }
      }
    }
  }

  private void read(Reader reader, InternalRow arguments, long[] nesting) {
    int ordinal = reader.column.ordinal();
    if (arguments.isNullAt(ordinal)) {
      fillNull(reader, nesting);
      return;
    }
    try {
      if (reader.isVector) {
        InternalRow vector = arguments.getStruct(ordinal, VECTORS.sqlType().size());
        double[] values = VECTORS.deserialize(vector).toArray();
        read(reader, UnsafeArrayData.fromPrimitiveArray(values), nesting, 0);
      } else if (reader.depth > 0) {
        read(reader, arguments.getArray(ordinal), nesting, 0);
      } else if (reader.substitutes != null) {
        reader.substitutes.add(buffer, arguments, ordinal);
      } else {
        buffer.add(arguments, ordinal, reader.element);
      }
    } catch (BadRow e) {
      throw new BadRow("column \"" + reader.column.name() + "\": " + e.getMessage());
    }
  }

  /** A null array can be filled only if the schema or the spec gives its size. */
  private void fillNull(Reader reader, long[] nesting) {
    long count = reader.column.length();
    long[] dims = input.dims();
    if (count < 0
        && readers.length == 1
        && dims != null
        && Arrays.stream(dims).allMatch(size -> size >= 0)) {
      count = Arrays.stream(dims).reduce(1, Math::multiplyExact);
    }
    if (reader.substitutes == null || !reader.substitutes.hasFill() || count < 0) {
      throw new BadRow("column \"" + reader.column.name() + "\" is null");
    }
    if (nesting != null && reader.isVector) {
      nesting[0] = count;
    }
    for (long i = 0; i < count; i++) {
      reader.substitutes.addFill(buffer);
    }
  }

  private void addAll(Substitutes substitutes, ArrayData array) {
    for (int i = 0; i < array.numElements(); i++) {
      if (array.isNullAt(i)) {
        substitutes.addFill(buffer);
      } else {
        substitutes.add(buffer, array, i);
      }
    }
  }

  private void read(Reader reader, ArrayData array, long[] nesting, int axis) {
    int length = array.numElements();
    if (nesting != null) {
      if (nesting[axis] >= 0 && nesting[axis] != length) {
        throw new BadRow(
            "axis %d is ragged, with the lengths %d and %d".formatted(axis, nesting[axis], length));
      }
      nesting[axis] = length;
    }
    if (axis == reader.depth - 1) {
      if (reader.substitutes == null) {
        buffer.addAll(array, reader.element);
      } else {
        addAll(reader.substitutes, array);
      }
      return;
    }
    for (int i = 0; i < length; i++) {
      if (array.isNullAt(i)) {
        throw new BadRow("element %d of axis %d is null".formatted(i, axis));
      }
      read(reader, array.getArray(i), nesting, axis + 1);
    }
  }
}
