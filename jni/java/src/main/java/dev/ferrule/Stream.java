package dev.ferrule;

import java.lang.ref.Reference;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * State that is carried from one run to the next without a copy, as in a recurrent net or a
 * key-value cache. Many streams can share a session. Each is for one thread at a time; a second
 * gets {@link BusyException}. It keeps its model, across reloads, until it is reset.
 */
public final class Stream implements AutoCloseable {
  private final Session session;
  private final Handle handle;
  private final RepeatedWork onVirtualThreads;
  private volatile Signature outputs;

  Stream(Session session, Signature outputs, long id) {
    this.session = session;
    this.outputs = outputs;
    this.handle = new Handle(id, "the stream", Native::streamRelease);
    this.onVirtualThreads = new RepeatedWork(session::isPredictable);
  }

  /**
   * Runs one step and returns all the outputs.
   *
   * @param inputs the inputs that are neither state nor constants, by name
   * @return the outputs, which the caller closes
   * @throws BusyException if another thread is using the stream
   * @throws SpecException if an input is missing or unknown, or does not fit its spec
   * @throws ClosedException if the stream or its session is closed
   * @throws FerruleException for the other failures of {@link Session#run(Map, List, RunOptions,
   *     Duration)}
   */
  public Outputs step(Map<String, Blob> inputs) {
    return step(inputs, null, null, null);
  }

  /**
   * Runs one step and returns these outputs.
   *
   * @param inputs the inputs that are neither state nor constants, by name
   * @param outputs the outputs to give, in this order, or null for all
   * @return the outputs, which the caller closes
   * @throws BusyException if another thread is using the stream
   * @throws SpecException if an input is missing or unknown, or does not fit its spec
   * @throws ClosedException if the stream or its session is closed
   * @throws FerruleException for the other failures of {@link Session#run(Map, List, RunOptions,
   *     Duration)}
   */
  public Outputs step(Map<String, Blob> inputs, @Nullable List<String> outputs) {
    return step(inputs, outputs, null, null);
  }

  /**
   * Runs one step as {@link Session#run(Map, List, RunOptions, Duration)} does, with the state and
   * the constants added to the inputs. Outputs that are state are read-only. A failed step leaves
   * the state as it was.
   *
   * @param inputs the inputs that are neither state nor constants, by name
   * @param outputs the outputs to give, in this order, or null for all
   * @param options the run options, or null
   * @param timeout the timeout, or null for none
   * @return the outputs, which the caller closes
   * @throws BusyException if another thread is using the stream
   * @throws SpecException if an input is missing or unknown, or does not fit its spec
   * @throws ClosedException if the stream or its session is closed
   * @throws FerruleException for the other failures of {@link Session#run(Map, List, RunOptions,
   *     Duration)}
   */
  public Outputs step(
      Map<String, Blob> inputs,
      @Nullable List<String> outputs,
      @Nullable RunOptions options,
      @Nullable Duration timeout) {
    Signature outputSignature = this.outputs;
    List<String> names = outputSignature.choose(outputs);
    Request request = new Request(inputs, names, options, timeout);
    Supplier<byte[]> step = () -> request.send(raw -> handle.get(id -> Native.streamStep(id, raw)));
    byte[] reply =
        VirtualThreads.beginRun()
            ? onVirtualThreads.call(outputSignature, RepeatedWork.sizeOf(inputs.values()), step)
            : step.get();
    Reference.reachabilityFence(session);
    return new Outputs(outputSignature, names, reply);
  }

  /**
   * Binds tensors so that {@link BoundCall#run} is one step. The state must keep its shape, and a
   * stream can be bound once. With one thread, a step allocates nothing and waits on no lock.
   *
   * @param inputs the tensors to read, by input
   * @param outputs the tensors to write, by output
   * @return a new call, which the caller closes
   * @throws BusyException if another thread is using the stream
   * @throws SpecException if a tensor does not fit its spec
   * @throws ArgumentException if the stream is already bound
   * @throws ClosedException if the stream or its session is closed
   */
  public BoundCall bind(Map<String, Blob> inputs, Map<String, Blob> outputs) {
    return bind(inputs, outputs, null, null);
  }

  /**
   * Like {@link #bind(Map, Map)}, with options and a timeout, each of which may be null.
   *
   * @param inputs the tensors to read, by input
   * @param outputs the tensors to write, by output
   * @param options the options of every step, or null
   * @param timeout the timeout of every step, or null for none
   * @return a new call, which the caller closes
   * @throws BusyException if another thread is using the stream
   * @throws SpecException if a tensor does not fit its spec
   * @throws ArgumentException if the stream is already bound
   * @throws ClosedException if the stream or its session is closed
   */
  public BoundCall bind(
      Map<String, Blob> inputs,
      Map<String, Blob> outputs,
      @Nullable RunOptions options,
      @Nullable Duration timeout) {
    return new BoundCall(session, handle, Native::streamBind, inputs, outputs, options, timeout);
  }

  /**
   * {@return a copy of what the next step will feed to this state input}
   *
   * @param input the input's name
   * @throws BusyException if another thread is using the stream
   * @throws NotFoundException if that input is not state
   * @throws ClosedException if the stream or its session is closed
   */
  public Blob state(String input) {
    byte[] reply = handle.get(id -> Native.streamState(id, Text.encode(input)));
    Reference.reachabilityFence(session);
    return Reply.blob(reply);
  }

  /**
   * Goes back to the initial state, and moves to the session's current model.
   *
   * @throws BusyException if another thread is using the stream
   * @throws ClosedException if the stream or its session is closed
   */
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
