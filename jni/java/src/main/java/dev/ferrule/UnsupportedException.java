package dev.ferrule;

/** The request is valid, but this build or engine cannot serve it. */
public final class UnsupportedException extends FerruleException {
  private static final long serialVersionUID = 1;

  UnsupportedException(String message) {
    super(Status.UNSUPPORTED, message);
  }
}
