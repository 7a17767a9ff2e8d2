package dev.ferrule;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;

/**
 * Where a blob's elements are stored. A small tensor starts as bytes on the Java heap, which are
 * passed to a run by value and need no handle, cleaner or release. Those bytes are only ever read.
 * Any other operation first moves the tensor permanently into native memory. Strings on the heap
 * are each followed by the same terminator, a byte that none of them holds.
 */
final class BlobStorage {
  /** The largest size and rank of a tensor that is kept on the heap. */
  static final int MAX_HEAP_BYTES = 2048;

  static final int MAX_HEAP_RANK = 8;

  private static final VarHandle LOCATION;

  static {
    try {
      LOCATION = MethodHandles.lookup().findVarHandle(BlobStorage.class, "location", Object.class);
    } catch (ReflectiveOperationException e) {
      throw new ExceptionInInitializerError(e);
    }
  }

  /** Where the elements start in the heap bytes. */
  final int offset;

  /** A {@code byte[]}, a {@link Handle}, or null once closed. */
  private Object location;

  BlobStorage(byte[] bytes, int offset) {
    this.location = bytes;
    this.offset = offset;
  }

  BlobStorage(long id) {
    this.location = new Handle(id, "the blob", Native::blobRelease);
    this.offset = 0;
  }

  boolean isClosed() {
    return LOCATION.getAcquire(this) == null;
  }

  /** The heap bytes, or null if the blob is native or closed. */
  byte[] onHeap() {
    return LOCATION.getAcquire(this) instanceof byte[] bytes ? bytes : null;
  }

  Handle handle(BlobInfo info) {
    Object current = LOCATION.getAcquire(this);
    if (current instanceof Handle handle) {
      return handle;
    }
    if (current == null) {
      throw new ClosedException("the blob");
    }
    NativeLibrary.load();
    byte[] reply =
        info.dtype() == DType.STRING
            ? Strings.toNative((byte[]) current, offset, info)
            : Native.blobCopy(info.dtype().code(), info.shape(), current, offset, info.size());
    Handle moved = Reply.blob(reply).handle();
    if (!LOCATION.compareAndSet(this, current, (Object) moved)) {
      moved.close();
    }
    return handle(info);
  }

  void close() {
    if (LOCATION.getAndSet(this, (Object) null) instanceof Handle handle) {
      handle.close();
    }
  }
}
