package dev.ferrule;

/** The object, or the session behind it, was closed. */
public final class ClosedException extends FerruleException {
  private static final long serialVersionUID = 1;

  ClosedException(String what) {
    this(Status.CLOSED, what + " was closed");
  }

  ClosedException(Status status, String message) {
    super(status, message);
  }
}
