package dev.ferrule;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;

/**
 * Where a blob's elements are. A small tensor starts as bytes on the Java heap, which travel with a
 * run and need no handle, cleaner or release. Those bytes are never written: whatever else is asked
 * of the blob first moves it, for good, into native memory.
 */
final class Contents {
  /** The most bytes and axes of a tensor on the heap. */
  static final int SMALL = 2048;

  static final int SMALL_RANK = 8;

  private static final VarHandle PLACE;

  static {
    try {
      PLACE = MethodHandles.lookup().findVarHandle(Contents.class, "place", Object.class);
    } catch (ReflectiveOperationException e) {
      throw new ExceptionInInitializerError(e);
    }
  }

  /** Where the elements start in the heap bytes. */
  final int offset;

  /** A {@code byte[]}, a {@link Handle}, or null once closed. */
  private Object place;

  Contents(byte[] bytes, int offset) {
    this.place = bytes;
    this.offset = offset;
  }

  Contents(long id) {
    this.place = new Handle(id, "the blob", Native::blobRelease);
    this.offset = 0;
  }

  boolean isClosed() {
    return PLACE.getAcquire(this) == null;
  }

  /** The heap bytes, or null if the blob is native or closed. */
  byte[] onHeap() {
    return PLACE.getAcquire(this) instanceof byte[] bytes ? bytes : null;
  }

  Handle handle(Layout layout) {
    Object now = PLACE.getAcquire(this);
    if (now instanceof Handle handle) {
      return handle;
    }
    if (now == null) {
      throw new ClosedException("the blob");
    }
    NativeLibrary.load();
    byte[] reply =
        Native.blobCopy(layout.dtype().code(), layout.shape(), now, offset, layout.size());
    Handle moved = Reply.blob(reply).handle();
    if (!PLACE.compareAndSet(this, now, (Object) moved)) {
      moved.close();
    }
    return handle(layout);
  }

  void close() {
    if (PLACE.getAndSet(this, (Object) null) instanceof Handle handle) {
      handle.close();
    }
  }
}
