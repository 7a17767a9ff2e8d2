package dev.ferrule;

import java.lang.reflect.Array;
import java.util.Arrays;

/**
 * Copies between tensors and arrays of arrays, through one flat array so that one native call is
 * enough.
 */
final class NestedArrays {
  private final long[] shape;
  private final long[] index;
  private final Object flat;
  private int at;

  private NestedArrays(long[] shape, Object flat) {
    this.shape = shape;
    this.index = new long[shape.length];
    this.flat = flat;
  }

  static Blob toBlob(Object nested) {
    long[] shape = new long[depth(nested.getClass())];
    long count = 1;
    Object first = nested;
    for (int axis = 0; axis < shape.length; axis++) {
      shape[axis] = first == null ? 0 : Array.getLength(first);
      first = axis + 1 < shape.length && shape[axis] > 0 ? ((Object[]) first)[0] : null;
      count *= shape[axis];
      if (count > Integer.MAX_VALUE - 8) {
        throw new LimitException("a nested array holds at most 2^31 elements; use zeros and write");
      }
    }
    Object flat = nested;
    if (shape.length > 1) {
      flat = Array.newInstance(element(nested.getClass()), (int) count);
      new NestedArrays(shape, flat).flatten(nested, 0);
    }
    return ofFlat(flat, shape);
  }

  /** A tensor from an array of primitives or of strings. */
  static Blob ofFlat(Object flat, long... shape) {
    if (flat instanceof String[] strings) {
      return Blob.of(strings, shape);
    }
    Primitive type = Primitive.of(flat.getClass());
    return FlatArrays.copy(type.dtype, type, flat, 0, Array.getLength(flat), shape);
  }

  static <T> T fromBlob(Blob blob, Class<T> type) {
    long[] shape = blob.shape();
    if (!type.isArray() || blob.kind() == Kind.TENSOR && depth(type) != shape.length) {
      throw new ArgumentException("cannot read " + blob + " as " + type.getSimpleName());
    }
    Object flat;
    if (element(type) == String.class) {
      flat = blob.toStringArray();
    } else {
      flat = Array.newInstance(element(type), blob.info.arrayLength(blob.count()));
      blob.read(flat);
    }
    Arrays.stream(shape).forEach(blob.info::arrayLength);
    return type.cast(shape.length == 1 ? flat : new NestedArrays(shape, flat).nest(type, 0));
  }

  private static int depth(Class<?> type) {
    return type.isArray() ? 1 + depth(type.getComponentType()) : 0;
  }

  private static Class<?> element(Class<?> type) {
    return type.isArray() ? element(type.getComponentType()) : type;
  }

  private void flatten(Object array, int axis) {
    if (array == null) {
      throw new ArgumentException(
          "axis %d: the array at %s is null".formatted(axis, indexText(axis)));
    }
    int length = Array.getLength(array);
    if (length != shape[axis]) {
      throw new ArgumentException(
          "the array is ragged: axis %d has length %d at %s, but %d before"
              .formatted(axis, length, indexText(axis), shape[axis]));
    }
    if (axis == shape.length - 1) {
      System.arraycopy(array, 0, flat, at, length);
      at += length;
      return;
    }
    for (int i = 0; i < length; i++) {
      index[axis] = i;
      flatten(((Object[]) array)[i], axis + 1);
    }
  }

  private String indexText(int axis) {
    return Arrays.toString(Arrays.copyOf(index, axis));
  }

  private Object nest(Class<?> type, int axis) {
    int length = (int) shape[axis];
    Object array = Array.newInstance(type.getComponentType(), length);
    if (axis == shape.length - 1) {
      System.arraycopy(flat, at, array, 0, length);
      at += length;
      return array;
    }
    for (int i = 0; i < length; i++) {
      ((Object[]) array)[i] = nest(type.getComponentType(), axis + 1);
    }
    return array;
  }
}
