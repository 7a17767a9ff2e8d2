package dev.ferrule;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.System.Logger.Level;
import java.util.concurrent.atomic.AtomicBoolean;

/** Passes the core's messages to the {@link System.Logger} named {@code dev.ferrule}. */
final class Logs {
  private static final Level[] LEVELS = {Level.DEBUG, Level.INFO, Level.WARNING, Level.ERROR};
  private static final AtomicBoolean STARTED = new AtomicBoolean();

  private Logs() {}

  /** Hears of each option that is set. Until one asks for logs there are none, and no thread. */
  static void notice(String key) {
    if (key.equals("log_level") && !STARTED.getAndSet(true)) {
      System.Logger logger = System.getLogger("dev.ferrule");
      Daemon.start("ferrule-logs", () -> pass(Native.nextLog(), logger));
    }
  }

  private static void pass(byte[] record, System.Logger logger) {
    String[] parts = new String(record, 1, record.length - 1, UTF_8).split("\0", 2);
    logger.log(LEVELS[record[0]], parts[0].isEmpty() ? parts[1] : "[" + parts[0] + "] " + parts[1]);
  }
}
