package dev.ferrule;

/** The session's queue is full. */
public final class OverloadedException extends FerruleException {
  private static final long serialVersionUID = 1;

  OverloadedException(String message) {
    super(Status.OVERLOADED, message);
  }
}
