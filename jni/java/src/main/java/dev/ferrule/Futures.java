package dev.ferrule;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.LongSupplier;

/**
 * Completes the futures of submitted runs. One daemon thread waits on the core's inbox, and leaves
 * completion, which runs the callers' continuations, to a pool.
 */
final class Futures {
  private static final Map<Long, Pending> PENDING = new ConcurrentHashMap<>();

  private static volatile long inbox;

  /** Its session stays reachable, and so open, until the run is done. */
  private static final class Pending {
    final CompletableFuture<Outputs> future = new CompletableFuture<>();
    final long id;
    final Session session;
    final Signature signature;
    final List<String> names;
    volatile boolean ended;

    Pending(long id, Session session, Signature signature, List<String> names) {
      this.id = id;
      this.session = session;
      this.signature = signature;
      this.names = names;
    }

    void stop() {
      try {
        if (!ended) {
          Native.futureCancel(id);
        }
      } catch (ClosedException endedMeanwhile) {
        // There is nothing left to stop.
      }
    }

    void complete() {
      ended = true;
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
        return new Outputs(signature, names, Native.futureOutputs(id, names.size()));
      } finally {
        Native.futureRelease(id);
      }
    }
  }

  private Futures() {}

  static CompletableFuture<Outputs> watch(
      Session session, Signature signature, List<String> names, LongSupplier submit) {
    long target = inbox == 0 ? start() : inbox;
    Pending pending = new Pending(submit.getAsLong(), session, signature, names);
    pending.future.whenComplete((outputs, failure) -> pending.stop());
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
        // It is done, and its failure is for its own caller.
      } catch (TimeoutException e) {
        throw new DeadlineException("submitted runs are still not done after " + timeout);
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new CancelledException("the wait for submitted runs was interrupted").causedBy(e);
      }
    }
    // A future that was cancelled is done before its run is.
    handle.use(id -> Native.sessionDrain(id, timeout == null ? -1 : left.getAsLong() * 1e-9));
  }

  private static synchronized long start() {
    if (inbox == 0) {
      long made = Native.inboxNew();
      // It grows, so that continuations that block hold up no other future.
      Executor pool =
          Executors.newCachedThreadPool(work -> Daemon.thread("ferrule-complete", work));
      Daemon.start(
          "ferrule-futures",
          () -> {
            for (long id : Native.inboxTake(made)) {
              pool.execute(PENDING.get(id)::complete);
            }
          });
      inbox = made;
    }
    return inbox;
  }
}
