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
    Thread thread = new Thread(null, loop, name, 0, false);
    thread.setContextClassLoader(Daemon.class.getClassLoader());
    thread.setDaemon(true);
    thread.start();
  }
}
