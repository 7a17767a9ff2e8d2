package dev.ferrule;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** The element types of Java's arrays, and the dtypes that they stand for. */
enum Primitive {
  FLOAT(float.class, DType.FLOAT32),
  LONG(long.class, DType.INT64),
  INT(int.class, DType.INT32),
  DOUBLE(double.class, DType.FLOAT64),
  BYTE(byte.class, DType.INT8),
  SHORT(short.class, DType.INT16),
  BOOLEAN(boolean.class, DType.BOOL);

  private static final Primitive[] ALL = values();

  final Class<?> type;
  final DType dtype;
  final int width;

  Primitive(Class<?> type, DType dtype) {
    this.type = type;
    this.dtype = dtype;
    this.width = dtype.bits() / 8;
  }

  static Primitive of(Class<?> arrayType) {
    Class<?> element = arrayType.getComponentType();
    for (Primitive primitive : ALL) {
      if (primitive.type == element) {
        return primitive;
      }
    }
    throw new ArgumentException(
        "expected an array of float, double, long, int, short, byte or boolean, not "
            + arrayType.getSimpleName());
  }

  /** The bytes of {@code count} elements of {@code array}, in native order. */
  byte[] toBytes(Object array, int from, int count) {
    byte[] bytes = new byte[count * width];
    ByteBuffer target = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder());
    switch (this) {
      case FLOAT -> target.asFloatBuffer().put((float[]) array, from, count);
      case LONG -> target.asLongBuffer().put((long[]) array, from, count);
      case INT -> target.asIntBuffer().put((int[]) array, from, count);
      case DOUBLE -> target.asDoubleBuffer().put((double[]) array, from, count);
      case BYTE -> target.put((byte[]) array, from, count);
      case SHORT -> target.asShortBuffer().put((short[]) array, from, count);
      case BOOLEAN -> {
        for (int i = 0; i < count; i++) {
          bytes[i] = (byte) (((boolean[]) array)[from + i] ? 1 : 0);
        }
      }
    }
    return bytes;
  }

  /** The inverse of {@link #toBytes}, from byte {@code start} on. */
  void fromBytes(byte[] bytes, int start, Object array, int to, int count) {
    ByteBuffer source = ByteBuffer.wrap(bytes, start, count * width).order(ByteOrder.nativeOrder());
    switch (this) {
      case FLOAT -> source.asFloatBuffer().get((float[]) array, to, count);
      case LONG -> source.asLongBuffer().get((long[]) array, to, count);
      case INT -> source.asIntBuffer().get((int[]) array, to, count);
      case DOUBLE -> source.asDoubleBuffer().get((double[]) array, to, count);
      case BYTE -> source.get((byte[]) array, to, count);
      case SHORT -> source.asShortBuffer().get((short[]) array, to, count);
      case BOOLEAN -> {
        for (int i = 0; i < count; i++) {
          ((boolean[]) array)[to + i] = bytes[start + i] != 0;
        }
      }
    }
  }
}
