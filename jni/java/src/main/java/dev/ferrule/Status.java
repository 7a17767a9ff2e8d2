package dev.ferrule;

/** Why a call failed. Each has an exception class of its own to catch. */
public enum Status {
  /** An argument or option is malformed. */
  BAD_ARGUMENT(1),
  /** The object was closed. */
  BAD_HANDLE(2),
  /** A value does not fit the model's specs. */
  SPEC_MISMATCH(3),
  /** A file, library or named thing does not exist. */
  NOT_FOUND(4),
  /** The model is damaged, invalid or not a model. */
  BAD_MODEL(5),
  /** The request is valid, but this build or engine cannot serve it. */
  UNSUPPORTED(6),
  /** A stated limit was exceeded. */
  LIMIT(7),
  /** Native memory could not be allocated. */
  OUT_OF_MEMORY(8),
  /** The caller's buffer is too small. */
  BUFFER_TOO_SMALL(9),
  /** Reading or writing a file failed. */
  IO(10),
  /** Another call is using the object. */
  BUSY(11),
  /** The timeout passed. */
  DEADLINE(12),
  /** The run was cancelled or terminated. */
  CANCELLED(13),
  /** The session's queue is full. */
  OVERLOADED(14),
  /** The object was made before a fork and cannot work in the child. */
  FORKED(15),
  /** The worker process of an isolated session died. */
  WORKER_DIED(16),
  /** The engine failed while running the model. */
  ENGINE(17),
  /** A bug in Ferrule. */
  INTERNAL(18),
  /** The session behind this call was closed. */
  CLOSED(19);

  private final int code;

  Status(int code) {
    this.code = code;
  }

  /** {@return its number in the C ABI} */
  public int code() {
    return code;
  }

  static Status of(int code) {
    return code >= 1 && code <= values().length ? values()[code - 1] : INTERNAL;
  }

  FerruleException exception(String message) {
    return switch (this) {
      case BAD_HANDLE, CLOSED -> new ClosedException(CLOSED, message);
      case BAD_ARGUMENT -> new ArgumentException(message);
      case SPEC_MISMATCH -> new SpecException(message);
      case NOT_FOUND -> new NotFoundException(message);
      case BAD_MODEL -> new ModelException(message);
      case UNSUPPORTED -> new UnsupportedException(message);
      case LIMIT -> new LimitException(message);
      case OUT_OF_MEMORY -> new OutOfMemoryException(message);
      case BUFFER_TOO_SMALL -> new BufferTooSmallException(message);
      case IO -> new IoException(message);
      case BUSY -> new BusyException(message);
      case DEADLINE -> new DeadlineException(message);
      case CANCELLED -> new CancelledException(message);
      case OVERLOADED -> new OverloadedException(message);
      case FORKED -> new ForkedException(message);
      case WORKER_DIED -> new WorkerException(message);
      case ENGINE -> new EngineException(message);
      case INTERNAL -> new InternalException(message);
    };
  }
}
