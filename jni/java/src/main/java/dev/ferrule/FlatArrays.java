package dev.ferrule;

import java.lang.ref.Reference;
import java.lang.reflect.Array;
import java.util.Objects;

/** Copies between tensors and arrays of primitives. */
final class FlatArrays {
  private FlatArrays() {}

  /**
   * Makes a tensor of {@code dtype} from the bytes of {@code length} elements of {@code array}. The
   * caller has checked the range.
   */
  static Blob copy(DType dtype, Primitive type, Object array, int from, int length, long[] shape) {
    long size = (long) length * type.width;
    long[] own = shape.clone();
    long count = smallCount(own);
    if (size <= BlobStorage.MAX_HEAP_BYTES
        && dtype.bits() >= 8
        && count * dtype.bits() == size * 8) {
      BlobInfo info = new BlobInfo(Kind.TENSOR, dtype, own, count, size, 0, false);
      return new Blob(info, 0, new BlobStorage(type.toBytes(array, from, length), 0));
    }
    NativeLibrary.load();
    return Reply.blob(Native.blobCopy(dtype.code(), own, array, (long) from * type.width, size));
  }

  /**
   * Returns the element count of a small shape with positive sizes, or -1 for any other shape,
   * which is left for the core to check.
   */
  static long smallCount(long[] shape) {
    long count = 1;
    for (long size : shape) {
      count *= size;
      if (size < 1 || size > BlobStorage.MAX_HEAP_BYTES || count > BlobStorage.MAX_HEAP_BYTES) {
        return -1;
      }
    }
    return shape.length <= BlobStorage.MAX_HEAP_RANK ? count : -1;
  }

  static void read(Blob blob, long first, Primitive type, Object array, int to, int count) {
    Objects.checkFromIndexSize(to, count, Array.getLength(array));
    checkFirst(first);
    byte[] bytes = blob.storage.onHeap();
    if (bytes != null && blob.dtype() == type.dtype && first <= blob.count() - count) {
      type.fromBytes(bytes, blob.storage.offset + (int) first * type.width, array, to, count);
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
    byte[] raw = new byte[blob.info.arrayLength(blob.byteSize())];
    byte[] bytes = blob.storage.onHeap();
    if (bytes != null && blob.dtype() != DType.STRING) {
      System.arraycopy(bytes, blob.storage.offset, raw, 0, raw.length);
    } else {
      // A blob with no dtype is not a tensor. Pass any dtype, so that the core reports what it is.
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
