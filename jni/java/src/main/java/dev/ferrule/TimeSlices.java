package dev.ferrule;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;

/**
 * Keeps virtual threads that loop on tiny runs from holding every carrier, since nothing preempts
 * them. They yield often, so that they take turns. But a carrier serves one of the scheduler's
 * queues until it is empty, and a yield refills it. So now and then they all pause, and the
 * carriers look at the other queues.
 */
final class TimeSlices {
  private static final long YIELD_INTERVAL_NANOS = 250_000;
  private static final long PAUSE_INTERVAL_NANOS = 50_000_000;

  /** A pause ends when no thread has joined it for longer than a tiny run takes. */
  private static final long QUIET_NANOS = 600_000;

  private static final long MAX_PAUSE_NANOS = 20_000_000;

  /** A thread is looping if it ends a run this soon after it last gave way. No other pauses. */
  private static final long LOOPING_NANOS = 5_000_000;

  private static final ThreadLocal<Long> RESUMED = new ThreadLocal<>();

  /** Opens when the pause that is under way ends. It holds null between pauses. */
  private static final AtomicReference<CountDownLatch> PAUSE = new AtomicReference<>();

  private static volatile long lastYield = System.nanoTime();
  private static volatile long pauseStart = lastYield;
  private static volatile long lastJoin = lastYield;

  private TimeSlices() {}

  /** Call this on a virtual thread, after a tiny run. */
  static void yieldIfDue() {
    long now = System.nanoTime();
    if (PAUSE.get() != null || now - lastYield > YIELD_INTERVAL_NANOS) {
      giveWay(now);
    }
  }

  private static void giveWay(long now) {
    Long resumed = RESUMED.get();
    boolean isLooping = resumed != null && now - resumed < LOOPING_NANOS;
    if (isLooping && (PAUSE.get() != null || now - pauseStart > PAUSE_INTERVAL_NANOS)) {
      pause(now);
    } else {
      lastYield = now;
      Thread.yield();
    }
    RESUMED.set(System.nanoTime());
  }

  /**
   * The thread that starts a pause also ends it. An interrupt ends a thread's wait, and stays set.
   */
  private static void pause(long now) {
    lastJoin = now;
    CountDownLatch own = new CountDownLatch(1);
    CountDownLatch underWay = PAUSE.compareAndExchange(null, own);
    if (underWay != null) {
      try {
        underWay.await(MAX_PAUSE_NANOS, TimeUnit.NANOSECONDS);
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
      }
      return;
    }
    pauseStart = now;
    try {
      for (long left = QUIET_NANOS; left > 0 && !Thread.currentThread().isInterrupted(); ) {
        LockSupport.parkNanos(left);
        long time = System.nanoTime();
        left = Math.min(lastJoin + QUIET_NANOS - time, now + MAX_PAUSE_NANOS - time);
      }
    } finally {
      PAUSE.set(null);
      own.countDown();
    }
  }
}
