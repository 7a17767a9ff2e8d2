package dev.ferrule;

/** The model is damaged, invalid or not a model. */
public final class ModelException extends FerruleException {
  private static final long serialVersionUID = 1;

  ModelException(String message) {
    super(Status.BAD_MODEL, message);
  }
}
