package dev.ferrule;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.LongSupplier;

/**
 * Completes the futures of submitted runs. A dispatcher thread takes the ids of finished runs from
 * the core's inbox. Completing a future runs the caller's continuations, which may block, so the
 * dispatcher leaves that to the {@link CompletionPool}.
 */
final class Futures {
  private static final Map<Long, Pending> PENDING = new ConcurrentHashMap<>();

  /** Zero until the first run is submitted. */
  private static volatile long inbox;

  /** A submitted run. It keeps its session reachable, and so open, until its future is complete. */
  private static final class Pending {
    final CompletableFuture<Outputs> future;
    final long id;
    final Session session;
    final Signature signature;
    final List<String> names;
    final CountDownLatch finished = new CountDownLatch(1);
    private final AtomicBoolean isCompleting = new AtomicBoolean();

    Pending(long id, Session session, Signature signature, List<String> names) {
      this.future = new RunFuture<>(id);
      this.id = id;
      this.session = session;
      this.signature = signature;
      this.names = names;
    }

    void cancelRun() {
      try {
        if (finished.getCount() > 0) {
          Native.futureCancel(id);
        }
      } catch (ClosedException finishedMeanwhile) {
        // There is nothing left to cancel.
      }
    }

    /** Call this after the run has finished. Only the first call does anything. */
    void complete() {
      if (isCompleting.getAndSet(true)) {
        return;
      }
      try {
        Outputs outputs = takeOutputs();
        if (!future.complete(outputs)) {
          outputs.close();
        }
      } catch (RuntimeException | Error e) {
        future.completeExceptionally(e);
      } finally {
        PENDING.remove(id);
      }
    }

    private Outputs takeOutputs() {
      try {
        return new Outputs(signature, names, Native.futureViews(id, names.size()));
      } finally {
        Native.futureRelease(id);
      }
    }
  }

  /**
   * The future of a run, or a later stage of it. If a continuation on the pool's fallback thread
   * waits for one, there may be no other thread to complete it, so the waiter completes it itself.
   */
  private static final class RunFuture<T> extends CompletableFuture<T> {
    private final long id;

    RunFuture(long id) {
      this.id = id;
    }

    @Override
    public <U> CompletableFuture<U> newIncompleteFuture() {
      return new RunFuture<>(id);
    }

    @Override
    public T join() {
      boolean interrupted = false;
      while (true) {
        try {
          completeIfOnFallbackThread(Long.MAX_VALUE);
          break;
        } catch (InterruptedException e) {
          interrupted = true;
        }
      }
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
      return super.join();
    }

    @Override
    public T get() throws InterruptedException, ExecutionException {
      completeIfOnFallbackThread(Long.MAX_VALUE);
      return super.get();
    }

    @Override
    public T get(long timeout, TimeUnit unit)
        throws InterruptedException, ExecutionException, TimeoutException {
      long start = System.nanoTime();
      long nanos = Math.max(0, unit.toNanos(timeout));
      completeIfOnFallbackThread(nanos);
      return super.get(nanos - (System.nanoTime() - start), TimeUnit.NANOSECONDS);
    }

    private void completeIfOnFallbackThread(long nanos) throws InterruptedException {
      Pending pending = CompletionPool.isOnFallbackThread() && !isDone() ? PENDING.get(id) : null;
      if (pending != null && pending.finished.await(nanos, TimeUnit.NANOSECONDS)) {
        pending.complete();
      }
    }
  }

  private Futures() {}

  /** Calls {@code submit}, which returns the handle of a native future, and returns Java's. */
  static CompletableFuture<Outputs> submit(
      Session session, Signature signature, List<String> names, LongSupplier submit) {
    long target = inbox();
    Pending pending = new Pending(submit.getAsLong(), session, signature, names);
    pending.future.whenComplete((outputs, failure) -> pending.cancelRun());
    PENDING.put(pending.id, pending);
    Native.futurePost(pending.id, target);
    return pending.future;
  }

  static void drain(Session session, Handle handle, Duration timeout) {
    long start = System.nanoTime();
    long budget =
        timeout == null ? Long.MAX_VALUE : Math.max(0, TimeUnit.NANOSECONDS.convert(timeout));
    LongSupplier left = () -> Math.max(0, budget - (System.nanoTime() - start));
    for (Pending pending : PENDING.values().stream().filter(p -> p.session == session).toList()) {
      try {
        pending.future.get(left.getAsLong(), TimeUnit.NANOSECONDS);
      } catch (ExecutionException | CancellationException failed) {
        // The future is done. Its failure is for the caller who submitted it.
      } catch (TimeoutException e) {
        throw new DeadlineException("submitted runs are still not done after " + timeout);
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new CancelledException("the wait for submitted runs was interrupted").causedBy(e);
      }
    }
    // A cancelled future is done before its run has stopped, so wait for the runs too.
    double seconds = timeout == null ? -1 : left.getAsLong() * 1e-9;
    Offload.run(() -> handle.use(id -> Native.sessionDrain(id, seconds)));
  }

  /** Returns the inbox that the dispatcher takes from. */
  static long inbox() {
    return inbox == 0 ? startDispatcher() : inbox;
  }

  /** If a thread cannot be started, this throws before any run is submitted. */
  private static synchronized long startDispatcher() {
    if (inbox == 0) {
      CompletionPool.start();
      long made = Native.inboxNew();
      Daemon.start("ferrule-futures", () -> dispatch(made));
      inbox = made;
    }
    return inbox;
  }

  private static void dispatch(long inbox) {
    for (long id : Native.inboxTake(inbox)) {
      if (!ParkedRuns.wake(id)) {
        Pending pending = PENDING.get(id);
        pending.finished.countDown();
        CompletionPool.execute(pending::complete);
      }
    }
  }
}
