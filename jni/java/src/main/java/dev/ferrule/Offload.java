package dev.ferrule;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.function.Supplier;

/**
 * Moves a virtual thread's long native calls, other than {@link Session#run}, to a platform thread,
 * and parks the caller meanwhile. On a platform thread each method just does the work.
 */
final class Offload {
  private static final int MAX_CALLS = 256;

  /** Bounds the pool. Further callers wait for their turn. */
  private static final Semaphore TURNS = new Semaphore(MAX_CALLS, true);

  private static final Executor POOL =
      Executors.newCachedThreadPool(work -> Daemon.thread("ferrule-offload", work));

  private Offload() {}

  /** For work that cannot be stopped, such as a load. An interrupt stays set. */
  static <T> T get(Supplier<T> work) {
    if (!VirtualThreads.isCurrent()) {
      return work.get();
    }
    TURNS.acquireUninterruptibly();
    try {
      return join(CompletableFuture.supplyAsync(work, POOL));
    } finally {
      TURNS.release();
    }
  }

  /** Like {@link #get}, for work without a result. */
  static void run(Runnable work) {
    get(
        () -> {
          work.run();
          return true;
        });
  }

  /** For work that runs a model. An interrupt cancels those runs, and stays set. */
  static <T> T cancellable(Supplier<T> work) {
    if (!VirtualThreads.isCurrent()) {
      return work.get();
    }
    try {
      TURNS.acquire();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw VirtualThreads.interrupted();
    }
    try (RunOptions stop = new RunOptions()) {
      CompletableFuture<T> result = CompletableFuture.supplyAsync(() -> under(stop, work), POOL);
      try {
        result.get();
      } catch (InterruptedException e) {
        stop.terminate();
        Thread.currentThread().interrupt();
      } catch (ExecutionException thrownByJoin) {
        // It is the work's own exception.
      }
      return join(result);
    } catch (CancelledException e) {
      throw Thread.currentThread().isInterrupted() ? VirtualThreads.interrupted() : e;
    } finally {
      TURNS.release();
    }
  }

  private static <T> T under(RunOptions stop, Supplier<T> work) {
    Native.runOptionsAttach(RunOptions.idOrZero(stop));
    try {
      return work.get();
    } finally {
      Native.runOptionsAttach(0);
    }
  }

  private static <T> T join(CompletableFuture<T> result) {
    try {
      return result.join();
    } catch (CompletionException e) {
      if (e.getCause() instanceof Error error) {
        throw error;
      }
      // The caller's stack says more than the pool's.
      throw (RuntimeException) e.getCause().fillInStackTrace();
    }
  }
}
