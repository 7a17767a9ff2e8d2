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
import org.apache.spark.sql.types.ShortType;
import org.apache.spark.sql.types.StringType;

/**
 * The values of one input for a batch of rows, concatenated in an array that is reused for each
 * batch.
 */
abstract class ValueBuffer {
  /** The number of values. A caller may lower it to drop the last ones. */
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

  static final class Floats extends Numbers {
    private float[] array = {};

    /** Appends part of a tensor. */
    void add(Blob tensor, long first, int count) {
      if (array.length - size < count) {
        array = Arrays.copyOf(array, grown(Math.addExact(size, count)));
      }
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
      if (size == array.length) {
        array = Arrays.copyOf(array, grown(size));
      }
      array[size++] = narrow;
    }

    @Override
    Object array() {
      return array;
    }

    @Override
    long bytes() {
      return (long) size * Float.BYTES;
    }
  }

  private static final class Doubles extends Numbers {
    private double[] array = {};

    @Override
    void add(SpecializedGetters values, int index, DataType type) {
      if (size == array.length) {
        array = Arrays.copyOf(array, grown(size));
      }
      array[size++] = asDouble(values, index, type);
    }

    @Override
    Object array() {
      return array;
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
      if (size == array.length) {
        array = Arrays.copyOf(array, grown(size));
      }
      array[size++] = asLong(values, index, type);
    }

    @Override
    Object array() {
      return array;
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
      if (size == array.length) {
        array = Arrays.copyOf(array, grown(size));
      }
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
