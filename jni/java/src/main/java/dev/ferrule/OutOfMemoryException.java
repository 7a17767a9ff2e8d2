package dev.ferrule;

/** Native memory could not be allocated. */
public final class OutOfMemoryException extends FerruleException {
  private static final long serialVersionUID = 1;

  OutOfMemoryException(String message) {
    super(Status.OUT_OF_MEMORY, message);
  }
}
