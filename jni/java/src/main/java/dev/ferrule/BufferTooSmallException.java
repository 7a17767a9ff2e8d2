package dev.ferrule;

/** The caller's buffer is too small. */
public final class BufferTooSmallException extends FerruleException {
  private static final long serialVersionUID = 1;

  BufferTooSmallException(String message) {
    super(Status.BUFFER_TOO_SMALL, message);
  }
}
