package dev.ferrule;

import java.lang.reflect.Array;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.util.Objects;

/** Tensors from the remaining elements of buffers, and buffers over tensors. */
final class Buffers {
  /**
   * A buffer with its element type and byte order. It is a duplicate, so that no other thread can
   * change its position or limit.
   */
  private record Source(Buffer buffer, Primitive type, ByteOrder order) {
    static Source of(Buffer given) {
      Buffer own = given.duplicate();
      if (given instanceof ByteBuffer bytes) {
        return new Source(own, Primitive.BYTE, bytes.order());
      } else if (given instanceof FloatBuffer floats) {
        return new Source(own, Primitive.FLOAT, floats.order());
      } else if (given instanceof LongBuffer longs) {
        return new Source(own, Primitive.LONG, longs.order());
      } else if (given instanceof IntBuffer ints) {
        return new Source(own, Primitive.INT, ints.order());
      } else if (given instanceof DoubleBuffer doubles) {
        return new Source(own, Primitive.DOUBLE, doubles.order());
      } else if (given instanceof ShortBuffer shorts) {
        return new Source(own, Primitive.SHORT, shorts.order());
      }
      throw new ArgumentException("a CharBuffer has no dtype; pass a String or a ShortBuffer");
    }

    long offset() {
      return (long) buffer.position() * type.width;
    }

    long size() {
      return (long) buffer.remaining() * type.width;
    }

    boolean hasNativeOrderFor(DType dtype) {
      return order == ByteOrder.nativeOrder() || dtype.bits() <= 8;
    }

    Object toArray() {
      Object array = Array.newInstance(type.type, buffer.remaining());
      switch (type) {
        case FLOAT -> ((FloatBuffer) buffer).get((float[]) array);
        case LONG -> ((LongBuffer) buffer).get((long[]) array);
        case INT -> ((IntBuffer) buffer).get((int[]) array);
        case DOUBLE -> ((DoubleBuffer) buffer).get((double[]) array);
        case SHORT -> ((ShortBuffer) buffer).get((short[]) array);
        default -> ((ByteBuffer) buffer).get((byte[]) array);
      }
      return array;
    }
  }

  private Buffers() {}

  static DType dtype(Buffer buffer) {
    return Source.of(buffer).type.dtype;
  }

  static Blob copy(DType dtype, Buffer given, long[] shape) {
    Source source = Source.of(given);
    Buffer buffer = source.buffer;
    int length = buffer.remaining();
    if (source.hasNativeOrderFor(dtype) && buffer.hasArray()) {
      int from = buffer.arrayOffset() + buffer.position();
      return FlatArrays.copy(dtype, source.type, buffer.array(), from, length, shape);
    }
    if (source.hasNativeOrderFor(dtype)
        && buffer.isDirect()
        && source.size() > BlobStorage.MAX_HEAP_BYTES) {
      NativeLibrary.load();
      return Reply.blob(
          Native.blobCopyDirect(
              dtype.code(), shape.clone(), buffer, source.offset(), source.size()));
    }
    Object array = source.toArray();
    if (array instanceof byte[] bytes && !source.hasNativeOrderFor(dtype)) {
      boolean isComplex = dtype == DType.COMPLEX64 || dtype == DType.COMPLEX128;
      swapByteOrder(bytes, dtype.bits() / (isComplex ? 16 : 8));
    }
    return FlatArrays.copy(dtype, source.type, array, 0, length, shape);
  }

  static Blob wrap(DType dtype, Buffer given, long[] shape) {
    Source source = Source.of(given);
    if (!given.isDirect()) {
      throw new ArgumentException("only a direct buffer can be wrapped; Blob.of copies any buffer");
    }
    if (!source.hasNativeOrderFor(dtype)) {
      throw new ArgumentException(
          "the buffer is %s; call order(ByteOrder.nativeOrder()) on its ByteBuffer, or copy it"
              .formatted(source.order));
    }
    NativeLibrary.load();
    return Reply.blob(
        Native.blobWrap(
            dtype.code(),
            shape.clone(),
            source.buffer,
            source.offset(),
            source.size(),
            given.isReadOnly()));
  }

  static ByteBuffer view(Blob blob, long offset, int size) {
    if (blob.kind() != Kind.TENSOR || blob.dtype() == DType.STRING) {
      throw new ArgumentException("only a tensor of numbers has a buffer, not " + blob);
    }
    Objects.checkFromIndexSize(offset, size, blob.byteSize());
    Blob retained = blob.retain();
    ByteBuffer root = retained.handle().get(id -> Native.blobBuffer(id, offset, size));
    // Every slice, duplicate and typed view of a direct buffer keeps that buffer reachable.
    MemoryPressure.whenUnreachable(root, retained::close);
    return (retained.isReadOnly() ? root.asReadOnlyBuffer() : root).order(ByteOrder.nativeOrder());
  }

  private static void swapByteOrder(byte[] bytes, int width) {
    for (int start = 0; start <= bytes.length - width; start += width) {
      for (int low = start, high = start + width - 1; low < high; low++, high--) {
        byte kept = bytes[low];
        bytes[low] = bytes[high];
        bytes[high] = kept;
      }
    }
  }
}
