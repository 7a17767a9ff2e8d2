package dev.ferrule;

/** The run was cancelled or terminated. */
public final class CancelledException extends FerruleException {
  private static final long serialVersionUID = 1;

  CancelledException(String message) {
    super(Status.CANCELLED, message);
  }
}
