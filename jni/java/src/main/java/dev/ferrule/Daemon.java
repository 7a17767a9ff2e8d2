package dev.ferrule;

/** Helper threads, which never keep the JVM from exiting. */
final class Daemon {
  private Daemon() {}

  /**
   * Starts a thread that repeats {@code step} for ever. An exception goes to the thread's uncaught
   * exception handler, and the loop continues.
   */
  static Thread start(String name, Runnable step) {
    Runnable loop =
        () -> {
          while (true) {
            try {
              step.run();
            } catch (RuntimeException | Error e) {
              Thread self = Thread.currentThread();
              self.getUncaughtExceptionHandler().uncaughtException(self, e);
            }
          }
        };
    Thread thread = thread(name, loop);
    thread.start();
    return thread;
  }

  static Thread thread(String name, Runnable work) {
    Thread thread = new Thread(null, work, name, 0, false);
    thread.setContextClassLoader(Daemon.class.getClassLoader());
    thread.setDaemon(true);
    return thread;
  }
}
