package dev.ferrule;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.System.Logger.Level;

/** Passes the core's messages to the {@link System.Logger} named {@code dev.ferrule}. */
final class Logs {
  private static final Level[] LEVELS = {Level.DEBUG, Level.INFO, Level.WARNING, Level.ERROR};
  private static boolean started;

  private Logs() {}

  /** Starts the logging thread when {@code log_level} is first set. Nothing is logged before. */
  static synchronized void optionWasSet(String key) {
    if (key.equals("log_level") && !started) {
      System.Logger logger = System.getLogger("dev.ferrule");
      Daemon.start("ferrule-logs", () -> log(Native.nextLog(), logger));
      started = true;
    }
  }

  private static void log(byte[] record, System.Logger logger) {
    String[] parts = new String(record, 1, record.length - 1, UTF_8).split("\0", 2);
    logger.log(LEVELS[record[0]], parts[0].isEmpty() ? parts[1] : "[" + parts[0] + "] " + parts[1]);
  }
}
