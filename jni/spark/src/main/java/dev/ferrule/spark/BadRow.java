package dev.ferrule.spark;

/**
 * Thrown when one row cannot be scored. There may be millions of these, so they have no stack
 * trace.
 */
final class BadRow extends RuntimeException {
  private static final long serialVersionUID = 1;

  BadRow(String message) {
    super(message, null, false, false);
  }
}
