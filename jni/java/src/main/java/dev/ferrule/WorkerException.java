package dev.ferrule;

/** The worker process of an isolated session died. */
public final class WorkerException extends FerruleException {
  private static final long serialVersionUID = 1;

  WorkerException(String message) {
    super(Status.WORKER_DIED, message);
  }
}
