package dev.ferrule;

import java.util.Arrays;

/** The immutable description of a blob. {@code size} is in bytes. */
record BlobInfo(
    Kind kind, DType dtype, long[] shape, long count, long size, long parts, boolean readOnly) {
  /** The longest array that every JVM can make. */
  private static final int MAX_ARRAY = Integer.MAX_VALUE - 8;

  /** Returns the size of the tensor on the heap, where each string has a terminator. */
  int heapSize() {
    return (int) (dtype == DType.STRING ? size + count : size);
  }

  /** Returns {@code length} as an int, or throws if no Java array can be that long. */
  int arrayLength(long length) {
    if (length > MAX_ARRAY) {
      throw new LimitException(this + " is too large for one Java array; read it in parts");
    }
    return (int) length;
  }

  @Override
  public String toString() {
    return switch (kind) {
      case TENSOR -> dtype + Arrays.toString(shape);
      case SPARSE -> "sparse " + dtype + Arrays.toString(shape);
      case SEQUENCE -> "sequence of " + count;
      case MAP -> "map of " + count;
      case OPTIONAL -> "absent optional";
    };
  }
}
