package dev.ferrule;

/** Another call is using the object. */
public final class BusyException extends FerruleException {
  private static final long serialVersionUID = 1;

  BusyException(String message) {
    super(Status.BUSY, message);
  }
}
