package dev.ferrule.spark;

import dev.ferrule.ArgumentException;
import dev.ferrule.Blob;
import dev.ferrule.DType;
import dev.ferrule.EngineException;
import dev.ferrule.FerruleException;
import dev.ferrule.RunOptions;
import dev.ferrule.Session;
import dev.ferrule.SpecException;
import dev.ferrule.UnsupportedException;
import dev.ferrule.WorkerException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/**
 * Tells a bad row from a fault of the machine, by running the model on other inputs. The best such
 * input is a row that the model has scored before, so it keeps one for all the executor's tasks.
 */
final class HealthCheck {
  /** The model fails whatever the row. This fails the task, even if bad rows are kept. */
  static final class Fault extends IllegalStateException {
    private static final long serialVersionUID = 1;

    private Fault(String message, FerruleException cause) {
      super(message, cause);
    }
  }

  /** The inputs are on the heap, so that an idle model holds no tensor in native memory. */
  private record GoodRun(Map<String, Supplier<Blob>> inputs, List<String> outputs) {}

  private final String model;
  private final Session session;
  private volatile GoodRun goodRun;

  HealthCheck(String model, Session session) {
    this.model = model;
    this.session = session;
  }

  boolean hasGoodRun() {
    return goodRun != null;
  }

  /** Keeps a copy of inputs from which the model has computed these outputs. */
  void keep(Map<String, Blob> inputs, List<String> outputs) {
    Map<String, Supplier<Blob>> copies = new HashMap<>();
    inputs.forEach((name, tensor) -> copies.put(name, copy(tensor)));
    goodRun = new GoodRun(copies, outputs);
  }

  /** Throws a {@link Fault} if the inputs that were kept fail now. */
  void repeatGoodRun(RunOptions options) {
    GoodRun run = goodRun;
    if (run == null) {
      return;
    }
    Map<String, Blob> inputs = new HashMap<>();
    try {
      run.inputs.forEach((name, copy) -> inputs.put(name, copy.get()));
      session.run(inputs, run.outputs, options, null).close();
    } catch (EngineException | WorkerException e) {
      throw fault("now fails on a row that it scored before", e);
    } finally {
      inputs.values().forEach(Blob::close);
    }
  }

  /**
   * Throws a {@link Fault} unless the model's worker process answers.
   *
   * @param candidates inputs to try if no run has succeeded yet
   */
  void checkWorker(
      WorkerException crash,
      List<Supplier<Map<String, Blob>>> candidates,
      List<String> outputs,
      RunOptions options) {
    if (hasGoodRun()) {
      repeatGoodRun(options);
    } else if (candidates.stream().noneMatch(inputs -> isAnswered(inputs, outputs, options))) {
      throw fault("loses its worker process whatever the input", crash);
    }
  }

  /** An error from the engine is an answer too. */
  private boolean isAnswered(
      Supplier<Map<String, Blob>> candidate, List<String> outputs, RunOptions options) {
    Map<String, Blob> inputs = Map.of();
    try {
      inputs = candidate.get();
      session.run(inputs, outputs, options, null).close();
      keep(inputs, outputs);
      return true;
    } catch (EngineException e) {
      return true;
    } catch (BadRow
        | ArgumentException
        | SpecException
        | UnsupportedException
        | WorkerException e) {
      return false;
    } finally {
      inputs.values().forEach(Blob::close);
    }
  }

  private static Supplier<Blob> copy(Blob tensor) {
    DType dtype = tensor.dtype();
    long[] shape = tensor.shape();
    if (dtype == DType.STRING) {
      byte[][] strings = tensor.toRawStrings();
      return () -> Blob.ofRawStrings(strings, shape);
    }
    byte[] bytes = tensor.toRawBytes();
    return () -> Blob.ofBytes(dtype, bytes, shape);
  }

  private Fault fault(String symptom, FerruleException cause) {
    return new Fault(
        "on this executor, %s %s, so no row is at fault: %s"
            .formatted(model, symptom, cause.getMessage()),
        cause);
  }
}
