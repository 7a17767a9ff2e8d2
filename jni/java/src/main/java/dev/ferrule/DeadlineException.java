package dev.ferrule;

/** The timeout passed. */
public final class DeadlineException extends FerruleException {
  private static final long serialVersionUID = 1;

  DeadlineException(String message) {
    super(Status.DEADLINE, message);
  }
}
