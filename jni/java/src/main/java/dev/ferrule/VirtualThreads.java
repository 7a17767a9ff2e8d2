package dev.ferrule;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;

/**
 * What every blocking method does differently on a virtual thread. A native call pins such a thread
 * to its carrier, so long ones go to other threads: see {@link ParkedRuns} and {@link Offload}.
 */
final class VirtualThreads {
  /** {@code Thread.isVirtual}, which Java 17 lacks. The JIT compiler inlines it. */
  private static final MethodHandle IS_VIRTUAL = findIsVirtual();

  private VirtualThreads() {}

  private static MethodHandle findIsVirtual() {
    try {
      MethodType type = MethodType.methodType(boolean.class);
      return MethodHandles.publicLookup().findVirtual(Thread.class, "isVirtual", type);
    } catch (ReflectiveOperationException olderJava) {
      return MethodHandles.empty(MethodType.methodType(boolean.class, Thread.class));
    }
  }

  static boolean isCurrent() {
    try {
      return (boolean) IS_VIRTUAL.invokeExact(Thread.currentThread());
    } catch (Error e) {
      throw e;
    } catch (Throwable e) {
      throw new AssertionError(e);
    }
  }

  /** Returns whether this thread is virtual, and refuses a run if it is also interrupted. */
  static boolean beginRun() {
    boolean isVirtual = isCurrent();
    if (isVirtual && Thread.currentThread().isInterrupted()) {
      throw interrupted();
    }
    return isVirtual;
  }

  static CancelledException interrupted() {
    return new CancelledException("the run was cancelled, because its thread was interrupted");
  }
}
