package dev.ferrule;

import java.lang.ref.Reference;
import java.lang.reflect.Array;
import java.util.Objects;

/** Copies between tensors and arrays of primitives. */
final class FlatArrays {
  private FlatArrays() {}

  /**
   * A tensor of {@code dtype} with the bytes of {@code length} elements, which {@code array} has.
   */
  static Blob copy(DType dtype, Primitive type, Object array, int from, int length, long[] shape) {
    long size = (long) length * type.width;
    long[] own = shape.clone();
    long count = smallCount(own);
    if (size <= Contents.SMALL && dtype.bits() >= 8 && count * dtype.bits() == size * 8) {
      Layout layout = new Layout(Kind.TENSOR, dtype, own, count, size, 0, false);
      return new Blob(layout, 0, new Contents(type.toBytes(array, from, length), 0));
    }
    NativeLibrary.load();
    return Reply.blob(Native.blobCopy(dtype.code(), own, array, (long) from * type.width, size));
  }

  /** The elements of a plainly valid small shape, else -1. The core judges all the others. */
  private static long smallCount(long[] shape) {
    long count = 1;
    for (long size : shape) {
      count *= size;
      if (size < 1 || size > Contents.SMALL || count > Contents.SMALL) {
        return -1;
      }
    }
    return shape.length <= Contents.SMALL_RANK ? count : -1;
  }

  static void read(Blob blob, long first, Primitive type, Object array, int to, int count) {
    Objects.checkFromIndexSize(to, count, Array.getLength(array));
    checkFirst(first);
    byte[] bytes = blob.contents.onHeap();
    if (bytes != null && blob.dtype() == type.dtype && first <= blob.count() - count) {
      type.fromBytes(bytes, blob.contents.offset + (int) first * type.width, array, to, count);
      return;
    }
    Handle handle = blob.handle();
    long width = type.width;
    Native.blobRead(handle.id(), first, count, type.dtype.code(), array, to * width, count * width);
    Reference.reachabilityFence(handle);
  }

  static void write(Blob blob, long first, Primitive type, Object array, int from, int count) {
    Objects.checkFromIndexSize(from, count, Array.getLength(array));
    checkFirst(first);
    Handle handle = blob.handle();
    long width = type.width;
    Native.blobWrite(
        handle.id(), first, count, type.dtype.code(), array, from * width, count * width);
    Reference.reachabilityFence(handle);
  }

  static byte[] rawBytes(Blob blob) {
    byte[] raw = new byte[blob.layout.arrayLength(blob.byteSize())];
    byte[] bytes = blob.contents.onHeap();
    if (bytes != null) {
      System.arraycopy(bytes, blob.contents.offset, raw, 0, raw.length);
    } else {
      // Without a dtype, any will do to hear from the core what the blob is instead.
      int dtype = Objects.requireNonNullElse(blob.dtype(), DType.UINT8).code();
      blob.handle().use(id -> Native.blobRead(id, 0, blob.count(), dtype, raw, 0, raw.length));
    }
    return raw;
  }

  private static void checkFirst(long first) {
    if (first < 0) {
      throw new ArgumentException("the position of the first element is " + first);
    }
  }
}
