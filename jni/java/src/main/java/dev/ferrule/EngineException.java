package dev.ferrule;

/** The engine failed while running the model. */
public final class EngineException extends FerruleException {
  private static final long serialVersionUID = 1;

  EngineException(String message) {
    super(Status.ENGINE, message);
  }
}
