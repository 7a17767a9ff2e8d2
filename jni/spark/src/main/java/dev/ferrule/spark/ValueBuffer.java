package dev.ferrule.spark;

import dev.ferrule.Blob;
import dev.ferrule.DType;
import java.util.Arrays;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.BooleanType;
import org.apache.spark.sql.types.ByteType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.sql.types.IntegerType;
import org.apache.spark.sql.types.LongType;
import org.apache.spark.sql.types.ShortType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.vectorized.ColumnVector;

/**
 * The values of one input for a batch of rows, concatenated in an array that is reused for each
 * batch.
 */
abstract class ValueBuffer {
  /**
   * The number of values. A caller may lower it to drop the last ones, or move it within the room
   * that it reserved.
   */
  int size;

  static ValueBuffer of(DType dtype) {
    if (dtype == DType.STRING) {
      return new Strings();
    }
    return dtype == DType.FLOAT32
        ? new Floats()
        : Input.isFloating(dtype) ? new Doubles() : new Longs();
  }

  /** Appends a value that is not null. */
  abstract void add(SpecializedGetters values, int index, DataType type);

  /** Makes a tensor from the rows that begin at {@code starts}, each of {@code length} values. */
  abstract Blob gather(DType dtype, long[] shape, int[] starts, int length);

  abstract long bytes();

  /** Makes room for this many values in all. */
  abstract void reserve(int count);

  /**
   * Copies the rows {@code from} up to {@code to} of a column, to {@code at} and every {@code
   * stride}-th place after it. It stops at the first value that needs more than a cast, such as a
   * null, and returns that row.
   */
  int copy(ColumnVector column, int from, int to, int at, int stride, boolean keepsNaN) {
    return from;
  }

  void clear() {
    size = 0;
  }

  final void addAll(ArrayData values, DataType type) {
    for (int i = 0, count = values.numElements(); i < count; i++) {
      if (values.isNullAt(i)) {
        throw new BadRow("element " + i + " is null");
      }
      add(values, i, type);
    }
  }

  private static long asLong(SpecializedGetters values, int index, DataType type) {
    if (type instanceof IntegerType) {
      return values.getInt(index);
    } else if (type instanceof ShortType) {
      return values.getShort(index);
    } else if (type instanceof ByteType) {
      return values.getByte(index);
    } else if (type instanceof BooleanType) {
      return values.getBoolean(index) ? 1 : 0;
    }
    return values.getLong(index);
  }

  static double asDouble(SpecializedGetters values, int index, DataType type) {
    if (type instanceof FloatType) {
      return values.getFloat(index);
    } else if (type instanceof DoubleType) {
      return values.getDouble(index);
    } else if (type instanceof DecimalType decimal) {
      return values.getDecimal(index, decimal.precision(), decimal.scale()).toDouble();
    }
    return asLong(values, index, type);
  }

  private static int grown(int needed) {
    return (int) Math.min(needed * 3L / 2 + 64, Integer.MAX_VALUE - 8);
  }

  /** The core converts these to the input's dtype, and refuses those that it cannot hold. */
  private abstract static class Numbers extends ValueBuffer {
    abstract Object array();

    @Override
    final Blob gather(DType dtype, long[] shape, int[] starts, int length) {
      Blob blob = Blob.zeros(dtype, shape);
      try {
        // Copy adjacent rows, which is nearly all of them, in one native call.
        for (int from = 0, to = 1; from < starts.length; from = to++) {
          while (to < starts.length && starts[to] == starts[to - 1] + length) {
            to++;
          }
          blob.write((long) from * length, array(), starts[from], (to - from) * length);
        }
        return blob;
      } catch (RuntimeException e) {
        blob.close();
        throw e;
      }
    }
  }

  private abstract static class Reals extends Numbers {
    abstract void set(int index, double value);

    @Override
    final int copy(ColumnVector column, int from, int to, int at, int stride, boolean keepsNaN) {
      boolean isFloat = column.dataType() instanceof FloatType;
      boolean isDouble = column.dataType() instanceof DoubleType;
      boolean isInt = column.dataType() instanceof IntegerType;
      if (!isFloat && !isDouble && !isInt && !(column.dataType() instanceof LongType)) {
        return from;
      }
      int row = from;
      for (; row < to && !column.isNullAt(row); row++, at += stride) {
        double value =
            isFloat
                ? column.getFloat(row)
                : isDouble
                    ? column.getDouble(row)
                    : isInt ? column.getInt(row) : (double) column.getLong(row);
        // Any comparison with NaN is false.
        if (keepsNaN ? Math.abs(value) > Float.MAX_VALUE : !(Math.abs(value) <= Float.MAX_VALUE)) {
          break;
        }
        set(at, value);
      }
      return row;
    }
  }

  static final class Floats extends Reals {
    private float[] array = {};

    @Override
    void set(int index, double value) {
      array[index] = (float) value;
    }

    /** Appends part of a tensor. */
    void add(Blob tensor, long first, int count) {
      reserve(Math.addExact(size, count));
      tensor.read(first, array, size, count);
      size += count;
    }

    @Override
    void add(SpecializedGetters values, int index, DataType type) {
      double wide = asDouble(values, index, type);
      float narrow = (float) wide;
      if (Float.isInfinite(narrow) && Double.isFinite(wide)) {
        throw new BadRow(wide + " is too large for float32");
      }
      reserve(size + 1);
      array[size++] = narrow;
    }

    @Override
    Object array() {
      return array;
    }

    @Override
    void reserve(int count) {
      if (array.length < count) {
        array = Arrays.copyOf(array, grown(count));
      }
    }

    @Override
    long bytes() {
      return (long) size * Float.BYTES;
    }
  }

  private static final class Doubles extends Reals {
    private double[] array = {};

    @Override
    void set(int index, double value) {
      array[index] = value;
    }

    @Override
    void add(SpecializedGetters values, int index, DataType type) {
      reserve(size + 1);
      array[size++] = asDouble(values, index, type);
    }

    @Override
    Object array() {
      return array;
    }

    @Override
    void reserve(int count) {
      if (array.length < count) {
        array = Arrays.copyOf(array, grown(count));
      }
    }

    @Override
    long bytes() {
      return (long) size * Double.BYTES;
    }
  }

  private static final class Longs extends Numbers {
    private long[] array = {};

    @Override
    void add(SpecializedGetters values, int index, DataType type) {
      reserve(size + 1);
      array[size++] = asLong(values, index, type);
    }

    @Override
    Object array() {
      return array;
    }

    @Override
    void reserve(int count) {
      if (array.length < count) {
        array = Arrays.copyOf(array, grown(count));
      }
    }

    @Override
    long bytes() {
      return (long) size * Long.BYTES;
    }
  }

  private static final class Strings extends ValueBuffer {
    private byte[][] array = {};
    private long bytes;

    @Override
    void add(SpecializedGetters values, int index, DataType type) {
      reserve(size + 1);
      // Copy the string, because Spark reuses the row's memory for the next row.
      array[size] =
          type instanceof StringType
              ? values.getUTF8String(index).copy().getBytes()
              : values.getBinary(index);
      bytes += array[size++].length;
    }

    @Override
    Blob gather(DType dtype, long[] shape, int[] starts, int length) {
      byte[][] strings = new byte[Math.multiplyExact(starts.length, length)][];
      for (int row = 0; row < starts.length; row++) {
        System.arraycopy(array, starts[row], strings, row * length, length);
      }
      return Blob.ofRawStrings(strings, shape);
    }

    @Override
    void reserve(int count) {
      if (array.length < count) {
        array = Arrays.copyOf(array, grown(count));
      }
    }

    @Override
    long bytes() {
      return bytes;
    }

    @Override
    void clear() {
      super.clear();
      Arrays.fill(array, null);
      bytes = 0;
    }
  }
}
