package dev.ferrule;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * The threads that complete futures, and so run their continuations. The pool grows, so that a
 * continuation that blocks delays no other future. When it is full, or the system refuses it
 * another thread, tasks queue for one fallback thread that was started in advance.
 */
final class CompletionPool {
  static final int MAX_THREADS = 256;

  private static final Executor POOL =
      new ThreadPoolExecutor(
          0,
          MAX_THREADS,
          60,
          TimeUnit.SECONDS,
          new SynchronousQueue<>(),
          work -> Daemon.thread("ferrule-complete", work));

  /** Holds at most one task for each run that was submitted. */
  private static final BlockingQueue<Runnable> REFUSED = new LinkedBlockingQueue<>();

  private static volatile Thread fallbackThread;

  private CompletionPool() {}

  /** Starts the fallback thread, unless it is running. Call this before {@link #execute}. */
  static synchronized void start() {
    if (fallbackThread == null) {
      fallbackThread = Daemon.start("ferrule-complete-fallback", CompletionPool::runRefusedTask);
    }
  }

  static void execute(Runnable task) {
    try {
      POOL.execute(task);
    } catch (RejectedExecutionException | OutOfMemoryError noThread) {
      // OutOfMemoryError is how the JVM reports that it cannot start a thread.
      REFUSED.add(task);
    }
  }

  static boolean isOnFallbackThread() {
    return Thread.currentThread() == fallbackThread;
  }

  private static void runRefusedTask() {
    try {
      REFUSED.take().run();
    } catch (InterruptedException leftByAContinuation) {
      // This thread serves the whole JVM, so it goes on.
    }
  }
}
