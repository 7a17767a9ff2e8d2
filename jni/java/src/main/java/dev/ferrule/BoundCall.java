package dev.ferrule;

import java.lang.ref.Reference;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Supplier;

/**
 * A run whose tensors are bound once. Each {@link #run} reads what the inputs hold now and writes
 * the outputs in place, without repeating checks or allocating. After a reload it runs the new
 * model. It is never batched.
 */
public final class BoundCall implements Runnable, AutoCloseable {
  interface Binder {
    long bind(long owner, byte[] request, long[] outputs);
  }

  /** Kept reachable, so that the cleaner does not close the session while this call exists. */
  private final Session session;

  private final Handle handle;
  private final RepeatedWork onVirtualThreads;

  /** Made once, so that a run leaves no garbage. */
  private final Supplier<Boolean> runHere = this::runHere;

  BoundCall(
      Session session,
      Handle owner,
      Binder binder,
      Map<String, Blob> inputs,
      Map<String, Blob> outputs,
      RunOptions options,
      Duration timeout) {
    this.session = session;
    onVirtualThreads = new RepeatedWork(session::isPredictable);
    Map<String, Blob> targets = new LinkedHashMap<>(outputs);
    long[] ids =
        targets.entrySet().stream()
            .mapToLong(
                entry ->
                    Request.requireOpen(entry.getValue(), "output", entry.getKey()).handle().id())
            .toArray();
    Request request = new Request(inputs, targets.keySet(), options, timeout);
    long call = request.send(raw -> owner.get(id -> binder.bind(id, raw, ids)));
    handle = new Handle(call, "the bound call", Native::callRelease);
    Reference.reachabilityFence(targets);
  }

  /**
   * Runs once. After a failure the outputs hold nothing meaningful.
   *
   * @throws DeadlineException if the call's timeout passes
   * @throws CancelledException if its options are terminated, or this is a virtual thread and is
   *     interrupted
   * @throws SpecException if a result does not fit its tensor
   * @throws EngineException if the engine fails
   * @throws BusyException if another thread is running this call
   * @throws ClosedException if the call or its session is closed
   */
  @Override
  public void run() {
    if (VirtualThreads.beginRun()) {
      onVirtualThreads.call(session.outputSignature(), 0, runHere);
    } else {
      runHere();
    }
  }

  private boolean runHere() {
    Native.callRun(handle.id());
    Reference.reachabilityFence(handle);
    Reference.reachabilityFence(session);
    return true;
  }

  /**
   * {@return the {@link Session#generation generation} of the latest results; 0 before any}
   *
   * @throws ClosedException if the call is closed
   */
  public long generation() {
    return handle.get(Native::callGeneration);
  }

  /** Releases the call and its references to the tensors. */
  @Override
  public void close() {
    handle.close();
  }
}
