package dev.ferrule.spark;

import java.util.ArrayDeque;
import java.util.Queue;
import org.apache.spark.TaskKilledException;

/**
 * Lets tasks run a model together, or one task run it alone. They enter in the order of their
 * arrival, so one that needs to be alone waits only for the runs that were asked for before.
 *
 * <p>A waiting task wakes regularly to see whether it was killed. With the JDK's locks that would
 * cost it its place in the queue, and it could starve.
 */
final class RunLock {
  /** Spark kills a task by setting a flag, so whatever waits must poll it this often. */
  static final long KILL_CHECK_MILLIS = 50;

  private final Queue<Thread> waiting = new ArrayDeque<>();
  private int holders;
  private boolean isHeldExclusively;

  /** Does the work while holding the lock. {@code checkKilled} may end the wait by throwing. */
  void run(boolean isExclusive, Runnable checkKilled, Runnable work) {
    acquire(isExclusive, checkKilled);
    try {
      work.run();
    } finally {
      release();
    }
  }

  private synchronized void acquire(boolean isExclusive, Runnable checkKilled) {
    Thread self = Thread.currentThread();
    waiting.add(self);
    try {
      while (waiting.peek() != self || holders > 0 && (isExclusive || isHeldExclusively)) {
        wait(KILL_CHECK_MILLIS);
        checkKilled.run();
      }
      holders++;
      isHeldExclusively = isExclusive;
    } catch (InterruptedException e) {
      self.interrupt();
      throw new TaskKilledException("interrupted while waiting for the model");
    } finally {
      waiting.remove(self);
      notifyAll();
    }
  }

  private synchronized void release() {
    holders--;
    notifyAll();
  }
}
