package dev.ferrule;

import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.util.function.LongConsumer;
import java.util.function.LongFunction;

/**
 * Owns one handle of the C ABI. No lock guards it against {@link #close}: the ABI refuses a stale
 * id, and frees an object only when the last call on it ends.
 */
final class Handle implements AutoCloseable {
  private final long id;
  private final String name;
  private final Cleaner.Cleanable release;
  private volatile boolean closed;

  Handle(long id, String name, LongConsumer releaser) {
    this.id = id;
    this.name = name;
    this.release = MemoryPressure.whenUnreachable(this, () -> releaser.accept(id));
  }

  /**
   * The caller must keep this object reachable for as long as it uses the id, as {@link #get} and
   * {@link #use} do. Otherwise the cleaner may release the handle.
   */
  long id() {
    if (closed) {
      throw new ClosedException(name);
    }
    return id;
  }

  static long idOrZero(Handle handle) {
    return handle == null ? 0 : handle.id();
  }

  <T> T get(LongFunction<T> call) {
    T result = call.apply(id());
    Reference.reachabilityFence(this);
    return result;
  }

  void use(LongConsumer call) {
    call.accept(id());
    Reference.reachabilityFence(this);
  }

  @Override
  public void close() {
    closed = true;
    release.clean();
  }
}
