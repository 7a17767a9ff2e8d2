package dev.ferrule;

/** The least severe messages to send to the {@link System.Logger} named {@code dev.ferrule}. */
public enum LogLevel {
  DEBUG,
  INFO,
  WARNING,
  ERROR,
  OFF
}
