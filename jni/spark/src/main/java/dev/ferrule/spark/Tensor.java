package dev.ferrule.spark;

import dev.ferrule.Blob;
import dev.ferrule.DType;
import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.Objects;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.GenericArrayData;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.types.UTF8String;

/** A copy of a tensor's elements, in the smallest of Spark's types that holds them. */
record Tensor(Storage storage, Object array) {
  /** A Spark type, and the memory layout of a Java array of it. */
  enum Storage {
    BOOLEAN(DataTypes.BooleanType, boolean.class, Platform.BOOLEAN_ARRAY_OFFSET),
    BYTE(DataTypes.ByteType, byte.class, Platform.BYTE_ARRAY_OFFSET),
    SHORT(DataTypes.ShortType, short.class, Platform.SHORT_ARRAY_OFFSET),
    INT(DataTypes.IntegerType, int.class, Platform.INT_ARRAY_OFFSET),
    LONG(DataTypes.LongType, long.class, Platform.LONG_ARRAY_OFFSET),
    FLOAT(DataTypes.FloatType, float.class, Platform.FLOAT_ARRAY_OFFSET),
    DOUBLE(DataTypes.DoubleType, double.class, Platform.DOUBLE_ARRAY_OFFSET),
    STRING(DataTypes.StringType, String.class, 0);

    final DataType type;
    final Class<?> element;
    private final int offset;
    private final int width;

    Storage(DataType type, Class<?> element, int offset) {
      this.type = type;
      this.element = element;
      this.offset = offset;
      this.width = type.defaultSize();
    }

    static Storage of(DType dtype) {
      return switch (dtype) {
        case BOOL -> BOOLEAN;
        case INT8, INT4, UINT4, INT2, UINT2 -> BYTE;
        case INT16, UINT8 -> SHORT;
        case INT32, UINT16 -> INT;
        case INT64, UINT32, UINT64 -> LONG;
        case FLOAT64 -> DOUBLE;
        case STRING -> STRING;
        case COMPLEX64, COMPLEX128 ->
            throw new IllegalArgumentException("Spark has no type for an output of " + dtype);
        default -> FLOAT;
      };
    }
  }

  static Tensor read(Blob blob) {
    Storage storage = Storage.of(blob.dtype());
    if (storage == Storage.STRING) {
      Object[] strings = Arrays.stream(blob.toRawStrings()).map(UTF8String::fromBytes).toArray();
      return new Tensor(storage, strings);
    }
    Object array = Array.newInstance(storage.element, Math.toIntExact(blob.count()));
    blob.read(array);
    return new Tensor(storage, array);
  }

  /**
   * Returns the elements from {@code start} as nested Spark arrays, whose sizes are those of {@code
   * shape} from {@code axis} on.
   */
  Object nest(int start, long[] shape, int axis) {
    if (axis == shape.length) {
      return element(start);
    }
    int length = (int) shape[axis];
    if (axis < shape.length - 1) {
      int stride = 1;
      for (int inner = axis + 1; inner < shape.length; inner++) {
        stride *= (int) shape[inner];
      }
      Object[] parts = new Object[length];
      for (int i = 0; i < length; i++) {
        parts[i] = nest(start + i * stride, shape, axis + 1);
      }
      return new GenericArrayData(parts);
    } else if (array instanceof Object[] strings) {
      return new GenericArrayData(Arrays.copyOfRange(strings, start, start + length));
    }
    // Spark copies without checking bounds.
    Objects.checkFromIndexSize(start, length, Array.getLength(array));
    int offset = Math.toIntExact(storage.offset + (long) start * storage.width);
    return UnsafeArrayData.fromPrimitiveArray(array, offset, length, storage.width);
  }

  /** {@link Array#get} is a native call, so the common types do without it. */
  private Object element(int index) {
    return switch (storage) {
      case FLOAT -> ((float[]) array)[index];
      case DOUBLE -> ((double[]) array)[index];
      case LONG -> ((long[]) array)[index];
      default -> Array.get(array, index);
    };
  }
}
