package dev.ferrule;

/** A value does not fit the model's specs. */
public final class SpecException extends FerruleException {
  private static final long serialVersionUID = 1;

  SpecException(String message) {
    super(Status.SPEC_MISMATCH, message);
  }
}
