package dev.ferrule;

/** The object was made before a fork and cannot work in the child. */
public final class ForkedException extends FerruleException {
  private static final long serialVersionUID = 1;

  ForkedException(String message) {
    super(Status.FORKED, message);
  }
}
