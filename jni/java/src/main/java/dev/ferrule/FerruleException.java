package dev.ferrule;

import java.util.OptionalInt;

/** A failure of Ferrule. The subclass tells the kind, and the message what to fix. */
public abstract class FerruleException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** The kind of failure. */
  private final Status status;

  /** The position of the image at fault, or -1. */
  private int index = -1;

  FerruleException(Status status, String message) {
    super(message);
    this.status = status;
  }

  /** Returns the kind of failure. */
  public final Status status() {
    return status;
  }

  /** Returns the position of the image at fault, when an {@link ImageTransform} failed on one. */
  public final OptionalInt index() {
    return index < 0 ? OptionalInt.empty() : OptionalInt.of(index);
  }

  final FerruleException at(int index) {
    this.index = index;
    return this;
  }

  final FerruleException causedBy(Throwable cause) {
    initCause(cause);
    return this;
  }
}
