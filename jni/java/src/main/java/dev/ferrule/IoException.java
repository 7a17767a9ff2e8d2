package dev.ferrule;

/** Reading or writing a file failed. */
public final class IoException extends FerruleException {
  private static final long serialVersionUID = 1;

  IoException(String message) {
    super(Status.IO, message);
  }
}
