package dev.ferrule;

/** Helper threads, which never keep the JVM from exiting. */
final class Daemon {
  private Daemon() {}

  /** Repeats {@code step} for ever. A step that throws is reported, and the next one follows. */
  static void start(String name, Runnable step) {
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
    thread(name, loop).start();
  }

  static Thread thread(String name, Runnable work) {
    Thread thread = new Thread(null, work, name, 0, false);
    thread.setContextClassLoader(Daemon.class.getClassLoader());
    thread.setDaemon(true);
    return thread;
  }
}
