package dev.ferrule;

/** The least severe messages to send to the {@link System.Logger} named {@code dev.ferrule}. */
public enum LogLevel {
  /** Every message. */
  DEBUG,
  /** Progress, warnings and errors. */
  INFO,
  /** Warnings and errors. */
  WARNING,
  /** Errors only. */
  ERROR,
  /** No message. */
  OFF
}
