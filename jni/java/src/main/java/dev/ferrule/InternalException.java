package dev.ferrule;

/** A bug in Ferrule. */
public final class InternalException extends FerruleException {
  private static final long serialVersionUID = 1;

  InternalException(String message) {
    super(Status.INTERNAL, message);
  }
}
