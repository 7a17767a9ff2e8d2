package dev.ferrule;

import java.util.Collection;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/**
 * Work that virtual threads repeat and the core cannot queue: a bound call, a stream's step or an
 * image transform. It goes to {@link Offload} until it has proved tiny for inputs of that size.
 * Threads that race on the fields can only misjudge one call.
 */
final class RepeatedWork {
  /** The same limit as the core's for a run. */
  private static final long TINY_NANOS = 500_000;

  /** Reading the clock would slow calls that are faster than this, so only a sample is timed. */
  private static final long QUICK_NANOS = 2_000;

  private static final int UNTIMED_CALLS = 30;

  private final BooleanSupplier isPredictable;

  /** Stands for the model that was timed, so that a reload starts afresh. */
  private Object timedModel = this;

  /** Calls whose inputs are smaller than this are tiny. */
  private long sizeLimit;

  private int untimedCallsLeft;

  /** {@code isPredictable} tells whether calls on inputs of equal size take equally long. */
  RepeatedWork(BooleanSupplier isPredictable) {
    this.isPredictable = isPredictable;
  }

  /** Bytes, or elements for the values that are not dense tensors. The work reports a null. */
  static long sizeOf(Collection<Blob> inputs) {
    long size = 0;
    for (Blob input : inputs) {
      size += input == null ? 0 : Math.max(input.byteSize(), input.count());
    }
    return size;
  }

  /** Call this only on a virtual thread. */
  <T> T call(Object model, long size, Supplier<T> work) {
    if (model != timedModel) {
      timedModel = model;
      sizeLimit = 0;
    }
    if (size >= sizeLimit) {
      return Offload.cancellable(() -> timed(size, work));
    }
    if (untimedCallsLeft > 0) {
      untimedCallsLeft--;
      return work.get();
    }
    T result = timed(size, work);
    TimeSlices.yieldIfDue();
    return result;
  }

  private <T> T timed(long size, Supplier<T> work) {
    long start = System.nanoTime();
    T result = work.get();
    long nanos = System.nanoTime() - start;
    untimedCallsLeft = nanos < QUICK_NANOS ? UNTIMED_CALLS : 0;
    if (nanos >= TINY_NANOS) {
      sizeLimit = Math.min(sizeLimit, size);
    } else if (size >= sizeLimit && isPredictable.getAsBoolean()) {
      sizeLimit = size + 1;
    }
    return result;
  }
}
