package dev.ferrule;

/** A file, library or named thing does not exist. */
public final class NotFoundException extends FerruleException {
  private static final long serialVersionUID = 1;

  NotFoundException(String message) {
    super(Status.NOT_FOUND, message);
  }
}
