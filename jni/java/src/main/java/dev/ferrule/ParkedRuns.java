package dev.ferrule;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;

/**
 * The blocking runs of virtual threads. The core does a tiny run at once and queues any other. Its
 * caller then parks, until the dispatcher of {@link Futures} hears that the run has ended.
 */
final class ParkedRuns {
  private static final Map<Long, CountDownLatch> PARKED = new ConcurrentHashMap<>();

  private ParkedRuns() {}

  /** Given the reply to a run that may have been queued, returns the reply that has its outputs. */
  static byte[] finish(byte[] reply, int outputCount) {
    if (reply.length != Long.BYTES) {
      TimeSlices.yieldIfDue();
      return reply;
    }
    long future = (long) Reply.WORD.get(reply, 0);
    try {
      await(future);
      return Native.futureViews(future, outputCount);
    } catch (CancelledException e) {
      throw Thread.currentThread().isInterrupted() ? VirtualThreads.interrupted() : e;
    } finally {
      Native.futureRelease(future);
    }
  }

  /** Returns whether a virtual thread was waiting for this future. */
  static boolean wake(long future) {
    CountDownLatch ended = PARKED.remove(future);
    if (ended != null) {
      ended.countDown();
    }
    return ended != null;
  }

  /** After an interrupt it still waits, because until the run has stopped it reads the inputs. */
  private static void await(long future) {
    long inbox = Futures.inbox();
    CountDownLatch ended = new CountDownLatch(1);
    PARKED.put(future, ended);
    Native.futurePost(future, inbox);
    boolean wasInterrupted = false;
    while (ended.getCount() > 0) {
      try {
        ended.await();
      } catch (InterruptedException e) {
        wasInterrupted = true;
        Native.futureCancel(future);
      }
    }
    if (wasInterrupted) {
      Thread.currentThread().interrupt();
    }
  }
}
