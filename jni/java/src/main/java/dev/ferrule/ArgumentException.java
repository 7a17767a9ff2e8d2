package dev.ferrule;

/** An argument or option is malformed. */
public final class ArgumentException extends FerruleException {
  private static final long serialVersionUID = 1;

  ArgumentException(String message) {
    super(Status.BAD_ARGUMENT, message);
  }
}
