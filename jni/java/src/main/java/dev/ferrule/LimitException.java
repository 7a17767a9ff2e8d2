package dev.ferrule;

/** A stated limit was exceeded. */
public final class LimitException extends FerruleException {
  private static final long serialVersionUID = 1;

  LimitException(String message) {
    super(Status.LIMIT, message);
  }
}
