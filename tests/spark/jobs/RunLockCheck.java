package dev.ferrule.spark;

import java.util.concurrent.Semaphore;

/** Queues tasks behind a run, and prints the order in which they get the lock. */
public final class RunLockCheck {
  private static final RunLock LOCK = new RunLock();

  public static void main(String[] arguments) {
    LOCK.run(
        false,
        () -> {},
        () -> {
          enqueue("retry", true);
          enqueue("later run", false);
          enqueue("later retry", true);
          System.out.println("first run");
        });
  }

  /** Starts a task, and returns once it has woken several times to see whether it was killed. */
  private static void enqueue(String name, boolean isExclusive) {
    Semaphore polls = new Semaphore(0);
    Runnable work =
        () -> {
          System.out.println(name);
          polls.release(3);
        };
    new Thread(() -> LOCK.run(isExclusive, polls::release, work)).start();
    polls.acquireUninterruptibly(3);
  }
}
