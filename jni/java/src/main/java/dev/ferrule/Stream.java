package dev.ferrule;

import java.lang.ref.Reference;
import java.time.Duration;
import java.util.List;
import java.util.Map;

/**
 * State that is carried from one run to the next without a copy, as in a recurrent net or a
 * key-value cache. Many streams can share a session. Each is for one thread at a time; a second
 * gets {@link BusyException}. It keeps its model, across reloads, until it is reset.
 */
public final class Stream implements AutoCloseable {
  private final Session session;
  private final Handle handle;
  private volatile Signature outputs;

  Stream(Session session, Signature outputs, long id) {
    this.session = session;
    this.outputs = outputs;
    this.handle = new Handle(id, "the stream", Native::streamRelease);
  }

  /** Runs one step and returns all the outputs. */
  public Outputs step(Map<String, Blob> inputs) {
    return step(inputs, null, null, null);
  }

  /** Runs one step and returns these outputs. */
  public Outputs step(Map<String, Blob> inputs, List<String> outputs) {
    return step(inputs, outputs, null, null);
  }

  /**
   * Runs one step as {@link Session#run(Map, List, RunOptions, Duration)} does, with the state and
   * the constants added to the inputs. Outputs that are state are read-only. A failed step leaves
   * the state as it was.
   */
  public Outputs step(
      Map<String, Blob> inputs, List<String> outputs, RunOptions options, Duration timeout) {
    Signature outputSignature = this.outputs;
    List<String> names = outputSignature.choose(outputs);
    Request request = new Request(inputs, names, options, timeout);
    byte[] reply = request.send(raw -> handle.get(id -> Native.streamStep(id, raw)));
    Reference.reachabilityFence(session);
    return new Outputs(outputSignature, names, reply);
  }

  /**
   * Binds tensors so that {@link BoundCall#run} is one step. The state must keep its shape, and a
   * stream can be bound once. With one thread, a step allocates nothing and waits on no lock.
   */
  public BoundCall bind(Map<String, Blob> inputs, Map<String, Blob> outputs) {
    return bind(inputs, outputs, null, null);
  }

  /** Like {@link #bind(Map, Map)}, with options and a timeout, each of which may be null. */
  public BoundCall bind(
      Map<String, Blob> inputs, Map<String, Blob> outputs, RunOptions options, Duration timeout) {
    return new BoundCall(session, handle, Native::streamBind, inputs, outputs, options, timeout);
  }

  /** Returns a copy of what the next step will feed to this state input. */
  public Blob state(String input) {
    byte[] reply = handle.get(id -> Native.streamState(id, Text.encode(input)));
    Reference.reachabilityFence(session);
    return Reply.blob(reply);
  }

  /** Goes back to the initial state, and moves to the session's current model. */
  public void reset() {
    Signature current = session.outputSignature();
    handle.use(Native::streamReset);
    outputs = current;
    Reference.reachabilityFence(session);
  }

  /** Releases the stream. A call that is bound to it goes on working. */
  @Override
  public void close() {
    handle.close();
  }
}
