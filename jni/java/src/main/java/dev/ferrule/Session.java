package dev.ferrule;

import java.lang.ref.Reference;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.LongUnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * A loaded model. Any number of threads may run it at once, on one copy of the weights.
 *
 * <pre>{@code
 * try (Session session = Session.open(Path.of("model.onnx"));
 *     Blob x = Blob.of(floats, 1, 16);
 *     Outputs outputs = session.run(Map.of("x", x))) {
 *   float[] y = outputs.get("y").toFloatArray();
 * }
 * }</pre>
 *
 * <p>A timeout covers time in a queue too, and ends the run with {@link DeadlineException}. A
 * timeout that is zero or negative has already expired.
 *
 * <p>A virtual thread parks while it waits, and for any run that is not tiny. Interrupting it
 * cancels the run with {@link CancelledException}, and the interrupt stays set. Interrupting a
 * platform thread does not stop its run.
 */
public final class Session implements AutoCloseable {
  private final Handle handle;
  private final Object signatureLock = new Object();
  private volatile Signature inputs;
  private volatile Signature outputs;

  private Session(SessionOptions options, LongUnaryOperator open) {
    try (Handle settings = options.settings.toNative()) {
      handle = new Handle(open.applyAsLong(settings.id()), "the session", Native::sessionRelease);
    }
    try {
      readSignatures();
    } catch (RuntimeException | Error e) {
      handle.close();
      throw e;
    }
  }

  /**
   * Opens a model with the default options.
   *
   * @param model the model's file or folder
   * @return a new session, which the caller closes
   * @throws ModelException if the model is damaged or not valid
   * @throws NotFoundException if the model, or a file that it needs, does not exist
   * @throws IoException if a file cannot be read
   * @throws UnsupportedException if the model cannot run here
   */
  public static Session open(Path model) {
    return open(model, new SessionOptions());
  }

  /**
   * Opens an ONNX, ORT, XGBoost or LightGBM file, a Caffe prototxt, a package or a TensorFlow
   * SavedModel. The session does not depend on its files afterwards.
   *
   * @param model the model's file or folder
   * @param options how to open it
   * @return a new session, which the caller closes
   * @throws ModelException if the model is damaged or not valid
   * @throws NotFoundException if the model, or a file that it needs, does not exist
   * @throws IoException if a file cannot be read
   * @throws UnsupportedException if the model cannot run here
   * @throws ArgumentException if an option is not valid
   */
  public static Session open(Path model, SessionOptions options) {
    if (!Text.isLocal(model)) {
      return open(ModelFiles.read(model), options);
    }
    return Offload.get(
        () -> new Session(options, id -> Native.sessionOpen(Text.encode(Text.path(model)), id)));
  }

  /**
   * Opens the contents of a model's file with the default options.
   *
   * @param model the file's bytes
   * @return a new session, which the caller closes
   * @throws ModelException if the model is damaged or not valid
   * @throws NotFoundException if a file that the model needs is not given
   * @throws IoException if a file cannot be read
   * @throws UnsupportedException if the model cannot run here
   */
  public static Session open(byte[] model) {
    return open(model, new SessionOptions());
  }

  /**
   * Opens the contents of a model's file. Side files go in the options.
   *
   * @param model the file's bytes
   * @param options how to open it
   * @return a new session, which the caller closes
   * @throws ModelException if the model is damaged or not valid
   * @throws NotFoundException if a file that the model needs is not given
   * @throws IoException if a file cannot be read
   * @throws UnsupportedException if the model cannot run here
   * @throws ArgumentException if an option is not valid
   */
  public static Session open(byte[] model, SessionOptions options) {
    Objects.requireNonNull(model, "model");
    return Offload.get(() -> new Session(options, id -> Native.sessionOpenBytes(model, id)));
  }

  /**
   * Opens a resource of the context class loader with the default options.
   *
   * @param name the resource's name
   * @return a new session, which the caller closes
   * @throws ModelException if the model is damaged or not valid
   * @throws NotFoundException if the model, or a file that it needs, does not exist
   * @throws IoException if a file cannot be read
   * @throws UnsupportedException if the model cannot run here
   */
  public static Session openResource(String name) {
    return openResource(name, new SessionOptions());
  }

  /**
   * Opens a resource of the context class loader, such as {@code models/digits.onnx}.
   *
   * @param name the resource's name
   * @param options how to open it
   * @return a new session, which the caller closes
   * @throws ModelException if the model is damaged or not valid
   * @throws NotFoundException if the model, or a file that it needs, does not exist
   * @throws IoException if a file cannot be read
   * @throws UnsupportedException if the model cannot run here
   * @throws ArgumentException if an option is not valid
   */
  public static Session openResource(String name, SessionOptions options) {
    ClassLoader context = Thread.currentThread().getContextClassLoader();
    return openResource(context == null ? Session.class.getClassLoader() : context, name, options);
  }

  /**
   * Opens a resource of this class loader.
   *
   * @param loader the class loader
   * @param name the resource's name
   * @param options how to open it
   * @return a new session, which the caller closes
   * @throws ModelException if the model is damaged or not valid
   * @throws NotFoundException if the model, or a file that it needs, does not exist
   * @throws IoException if a file cannot be read
   * @throws UnsupportedException if the model cannot run here
   * @throws ArgumentException if an option is not valid
   */
  public static Session openResource(ClassLoader loader, String name, SessionOptions options) {
    return open(ModelFiles.resource(loader, name), options);
  }

  /**
   * {@return the specs of the inputs, in the model's order}
   *
   * @throws ClosedException if the session is closed
   */
  public List<TensorSpec> inputs() {
    return handle.get(id -> inputs.specs);
  }

  /**
   * {@return the specs of the outputs, in the model's order}
   *
   * @throws ClosedException if the session is closed
   */
  public List<TensorSpec> outputs() {
    return handle.get(id -> outputs.specs);
  }

  /**
   * {@return the model's metadata} An ONNX model has {@code producer}, {@code graph_name}, {@code
   * domain}, {@code description}, {@code graph_description}, {@code version}, and its own entries
   * as {@code custom.<key>}.
   *
   * @throws ClosedException if the session is closed
   */
  public Map<String, String> metadata() {
    return Maps.fromReply(handle.get(Native::sessionMetadata), String.class);
  }

  /**
   * {@return the engine that runs the model: {@code builtin}, {@code onnxruntime} or {@code
   * tensorflow}, or {@code none} for a package that cannot run here}
   *
   * @throws ClosedException if the session is closed
   */
  public String engine() {
    return Strings.fromReply(handle.get(Native::sessionEngine)).get(0);
  }

  /**
   * {@return why the built-in engine does not run the model, or an empty string if it does}
   *
   * @throws ClosedException if the session is closed
   */
  public String engineReason() {
    return Strings.fromReply(handle.get(Native::sessionEngine)).get(1);
  }

  /**
   * {@return the providers that execute the model's operators}
   *
   * @throws ClosedException if the session is closed
   */
  public List<String> providers() {
    return Strings.fromReply(handle.get(Native::sessionProviders));
  }

  /**
   * {@return the names of the inner blobs that {@link SessionOptions#expose} takes}
   *
   * @throws ClosedException if the session is closed
   */
  public List<String> innerNames() {
    return Strings.fromReply(handle.get(Native::sessionInnerNames));
  }

  /**
   * {@return the generation of the model that serves new runs: 1 at open, and one more after each
   * reload}
   *
   * @throws ClosedException if the session is closed
   */
  public long generation() {
    return handle.get(Native::sessionGeneration);
  }

  /**
   * {@return the image transform that came with a package or a Caffe net} The caller closes it.
   *
   * @throws ClosedException if the session is closed
   */
  public Optional<ImageTransform> transform() {
    try {
      return Optional.of(new ImageTransform(handle.get(Native::sessionTransform)));
    } catch (NotFoundException none) {
      return Optional.empty();
    }
  }

  /**
   * Like {@link #inputTransform(String, ImageOptions)}, for the first input of rank 4.
   *
   * @param options the settings to change in that transform
   * @return a new transform, which the caller closes
   * @throws ArgumentException if an option is not valid
   * @throws ClosedException if the session is closed
   * @throws FerruleException if there is no such input, or it cannot take images
   */
  public ImageTransform inputTransform(ImageOptions options) {
    return inputTransform(null, options);
  }

  /**
   * Makes the image transform that feeds an input. The caller closes it. It starts from the model's
   * own {@link #transform} or, if there is none or {@link ImageOptions#inherit} is false, from the
   * layout, colour and size that the input's spec implies.
   *
   * @param input the name of the input, or null for the first of rank 4
   * @param options the settings to change in that transform
   * @return a new transform, which the caller closes
   * @throws ArgumentException if an option is not valid
   * @throws ClosedException if the session is closed
   * @throws FerruleException if there is no such input, or it cannot take images
   */
  public ImageTransform inputTransform(@Nullable String input, ImageOptions options) {
    byte[] name = input == null ? null : Text.encode(input);
    try (Handle settings = options.settings.toNative()) {
      long transform = handle.get(id -> Native.sessionInputTransform(id, name, settings.id()));
      return new ImageTransform(transform);
    }
  }

  /**
   * {@return a copy of the options in force: the caller's over a package's defaults, with those of
   * each reload merged in and every path absolute} They leave out what belongs to one model file
   * only: {@code external_data}, and {@code weights} that were given as bytes.
   *
   * @throws ClosedException if the session is closed
   */
  public SessionOptions options() {
    return new SessionOptions(
        Settings.fromNative(Settings.SESSION, handle.get(Native::sessionOptions)));
  }

  /**
   * {@return the absolute paths of the files that the current model was read from: its own file
   * first, then weights, external data and so on} A model that was given as bytes has no file.
   *
   * @throws ClosedException if the session is closed
   */
  public List<Path> files() {
    return Strings.fromReply(handle.get(Native::sessionFiles)).stream().map(Text::toPath).toList();
  }

  /**
   * {@return what the model's graph shows of whether its rows, along axis 0, may be batched} With
   * {@link SessionOptions#assumeIndependentRows} the answer is yes.
   *
   * @throws ClosedException if the session is closed
   */
  public RowIndependence rowIndependence() {
    return new RowIndependence(handle.get(id -> Native.sessionRowIndependence(id, null)));
  }

  /**
   * Like {@link #rowIndependence()}, but if the graph leaves the answer unknown, runs a few rows of
   * {@code sample} alone and together and compares the results. The answer stays unknown if the
   * sample has fewer than two different rows, or if the engine fails on it.
   *
   * @param sample inputs with several rows, which stay yours to close
   * @return the answer, with its reason
   * @throws SpecException if the sample does not fit the model
   * @throws ClosedException if the session is closed
   */
  public RowIndependence rowIndependence(Map<String, Blob> sample) {
    return rowIndependence(sample, null, null, null);
  }

  /**
   * Like {@link #rowIndependence(Map)}, with the arguments of {@link #run(Map, List, RunOptions,
   * Duration)} for the runs that it makes.
   *
   * @param sample inputs with several rows, which stay yours to close
   * @param outputs the outputs to give, in this order, or null for all
   * @param options the run options, or null
   * @param timeout the timeout, or null for none
   * @return the answer, with its reason
   * @throws SpecException if the sample does not fit the model
   * @throws DeadlineException if the timeout passes
   * @throws CancelledException if the options are terminated, or this is a virtual thread and is
   *     interrupted
   * @throws ClosedException if the session is closed
   */
  public RowIndependence rowIndependence(
      Map<String, Blob> sample,
      @Nullable List<String> outputs,
      @Nullable RunOptions options,
      @Nullable Duration timeout) {
    Request request = new Request(sample, this.outputs.choose(outputs), options, timeout);
    return new RowIndependence(
        Offload.cancellable(
            () -> request.send(raw -> handle.get(id -> Native.sessionRowIndependence(id, raw)))));
  }

  /**
   * Like {@link #sample(long)}, with size 1 for each dim that has no fixed size.
   *
   * @return the inputs by name, which the caller closes
   * @throws ClosedException if the session is closed
   * @throws FerruleException if no value can be made for an input's type
   */
  public Map<String, Blob> sample() {
    return sample(1);
  }

  /**
   * Makes the required inputs, which the caller closes. They are filled with ones, and have {@code
   * freeSize} for each dim that has no fixed size.
   *
   * @param freeSize the size of each free dim
   * @return the inputs by name, which the caller closes
   * @throws ClosedException if the session is closed
   * @throws FerruleException if no value can be made for an input's type
   */
  public Map<String, Blob> sample(long freeSize) {
    Map<String, Blob> sample = new LinkedHashMap<>();
    try {
      for (TensorSpec input : inputs()) {
        if (!input.isOptional()) {
          sample.put(input.name(), sampleOf(input.name(), freeSize));
        }
      }
      return sample;
    } catch (FerruleException e) {
      sample.values().forEach(Blob::close);
      throw e;
    }
  }

  private Blob sampleOf(String input, long freeSize) {
    long spec = inputs.spec(inputs.position(input));
    try {
      return Reply.blob(Native.specSample(spec, freeSize));
    } finally {
      Native.specRelease(spec);
    }
  }

  /**
   * Runs the model and returns all its outputs.
   *
   * @param inputs the inputs by name, which stay yours to close
   * @return the outputs, which the caller closes
   * @throws SpecException if an input is missing or unknown, or does not fit its spec
   * @throws ClosedException if the session is closed
   * @throws FerruleException for the other failures of {@link #run(Map, List, RunOptions,
   *     Duration)}
   */
  public Outputs run(Map<String, Blob> inputs) {
    return run(inputs, null, null, null);
  }

  /**
   * Runs the model and returns these outputs.
   *
   * @param inputs the inputs by name, which stay yours to close
   * @param outputs the outputs to give, in this order, or null for all
   * @return the outputs, which the caller closes
   * @throws SpecException if an input is missing or unknown, or does not fit its spec
   * @throws ClosedException if the session is closed
   * @throws FerruleException for the other failures of {@link #run(Map, List, RunOptions,
   *     Duration)}
   */
  public Outputs run(Map<String, Blob> inputs, @Nullable List<String> outputs) {
    return run(inputs, outputs, null, null);
  }

  /**
   * Runs the model with these options.
   *
   * @param inputs the inputs by name, which stay yours to close
   * @param options the run options, or null
   * @return the outputs, which the caller closes
   * @throws SpecException if an input is missing or unknown, or does not fit its spec
   * @throws ClosedException if the session is closed
   * @throws FerruleException for the other failures of {@link #run(Map, List, RunOptions,
   *     Duration)}
   */
  public Outputs run(Map<String, Blob> inputs, @Nullable RunOptions options) {
    return run(inputs, null, options, null);
  }

  /**
   * Runs the model within a timeout.
   *
   * @param inputs the inputs by name, which stay yours to close
   * @param timeout the timeout, or null for none
   * @return the outputs, which the caller closes
   * @throws SpecException if an input is missing or unknown, or does not fit its spec
   * @throws DeadlineException if the timeout passes
   * @throws ClosedException if the session is closed
   * @throws FerruleException for the other failures of {@link #run(Map, List, RunOptions,
   *     Duration)}
   */
  public Outputs run(Map<String, Blob> inputs, @Nullable Duration timeout) {
    return run(inputs, null, null, timeout);
  }

  /**
   * Runs the model.
   *
   * @param inputs the inputs by name, which stay yours to close
   * @param outputs the outputs to give, in this order, or null for all
   * @param options the run options, or null
   * @param timeout the timeout, or null for none
   * @return the outputs, which the caller closes
   * @throws SpecException if an input is missing or unknown, or does not fit its spec
   * @throws DeadlineException if the timeout passes
   * @throws ArgumentException if an input is null, or the list of outputs is empty
   * @throws CancelledException if the options are terminated, or this is a virtual thread and is
   *     interrupted
   * @throws OverloadedException if the run is to be batched, and the queue is full
   * @throws BusyException if another call is writing an input
   * @throws EngineException if the engine fails
   * @throws WorkerException if the worker of an isolated session dies
   * @throws OutOfMemoryException if the run's memory cannot be allocated
   * @throws ClosedException if the session, an input or the options are closed
   */
  public Outputs run(
      Map<String, Blob> inputs,
      @Nullable List<String> outputs,
      @Nullable RunOptions options,
      @Nullable Duration timeout) {
    Signature inputSignature = this.inputs;
    Signature outputSignature = this.outputs;
    List<String> names = outputSignature.choose(outputs);
    MessageWriter message = new MessageWriter(192);
    int inputCount = 0;
    for (Map.Entry<String, Blob> input : inputs.entrySet()) {
      String name = input.getKey();
      message.input(
          inputSignature.position(name), Request.requireOpen(input.getValue(), "input", name));
      inputCount++;
    }
    for (int i = 0; i < names.size(); i++) {
      message.word(outputs == null ? i : outputSignature.position(names.get(i)));
    }
    boolean isVirtual = VirtualThreads.beginRun();
    byte[] reply =
        Native.sessionRun(
            handle.id(),
            message.array(),
            message.words(),
            inputCount,
            RunOptions.idOrZero(options),
            Request.seconds(timeout),
            isVirtual);
    if (isVirtual) {
      reply = ParkedRuns.finish(reply, names.size());
    }
    Reference.reachabilityFence(this);
    Reference.reachabilityFence(inputs);
    Reference.reachabilityFence(options);
    return new Outputs(outputSignature, names, reply);
  }

  /**
   * Runs the model on one row of a {@link Table}, and returns all its outputs.
   *
   * @param row the cells by column
   * @return the outputs, which the caller closes
   * @throws SpecException if a column is missing, or a cell does not fit its input
   * @throws ClosedException if the session is closed
   * @throws FerruleException for the other failures of {@link #run(Map, List, RunOptions,
   *     Duration)}
   */
  public Outputs runRow(Map<String, ?> row) {
    return run(Table.ofRow(row));
  }

  /**
   * Runs the model on the rows of a {@link Table}, and returns all its outputs.
   *
   * @param rows each row's cells by column
   * @return the outputs, which the caller closes
   * @throws SpecException if a column is missing, or a cell does not fit its input
   * @throws ClosedException if the session is closed
   * @throws FerruleException for the other failures of {@link #run(Map, List, RunOptions,
   *     Duration)}
   */
  public Outputs runRows(List<? extends Map<String, ?>> rows) {
    return run(Table.ofRows(rows));
  }

  /**
   * Runs the model on a table, and returns all its outputs.
   *
   * @param table the table, which stays yours to close
   * @return the outputs, which the caller closes
   * @throws SpecException if a column is missing, or a cell does not fit its input
   * @throws ClosedException if the session is closed
   * @throws FerruleException for the other failures of {@link #run(Map, List, RunOptions,
   *     Duration)}
   */
  public Outputs run(Table table) {
    return run(table, null, null, null);
  }

  /**
   * Runs the model on a table, with the arguments of {@link #run(Map, List, RunOptions, Duration)}.
   *
   * @param table the table, which stays yours to close
   * @param outputs the outputs to give, in this order, or null for all
   * @param options the run options, or null
   * @param timeout the timeout, or null for none
   * @return the outputs, which the caller closes
   * @throws SpecException if a column is missing, or a cell does not fit its input
   * @throws DeadlineException if the timeout passes
   * @throws ClosedException if the session is closed
   * @throws FerruleException for the other failures of {@link #run(Map, List, RunOptions,
   *     Duration)}
   */
  public Outputs run(
      Table table,
      @Nullable List<String> outputs,
      @Nullable RunOptions options,
      @Nullable Duration timeout) {
    Signature outputSignature = this.outputs;
    List<String> names = outputSignature.choose(outputs);
    byte[] chosen = outputs == null ? null : Text.join(names);
    int nameWords = chosen == null ? 0 : Reply.padded(chosen.length) / 8;
    boolean isVirtual = VirtualThreads.beginRun();
    byte[] reply =
        Native.sessionRunTable(
            handle.id(),
            Handle.idOrZero(table.handle),
            table.rows == null ? null : table.rows.array(),
            table.rows == null ? 0 : table.rows.words(),
            chosen == null ? null : Arrays.copyOf(chosen, 8 * nameWords),
            nameWords,
            names.size(),
            RunOptions.idOrZero(options),
            Request.seconds(timeout),
            isVirtual);
    if (isVirtual) {
      reply = ParkedRuns.finish(reply, names.size());
    }
    Reference.reachabilityFence(this);
    Reference.reachabilityFence(table);
    Reference.reachabilityFence(options);
    return new Outputs(outputSignature, names, reply);
  }

  /**
   * {@return the columns that the model looks for: its feature names, or else its required inputs}
   *
   * @throws ClosedException if the session is closed
   */
  public List<String> columnNames() {
    return Strings.fromReply(handle.get(Native::sessionColumnNames));
  }

  /**
   * {@return the columns of a table that a run would use, in the order of each input's features}
   *
   * @param table the table, which stays yours to close
   * @throws SpecException if a column is missing, or two match equally well
   * @throws ClosedException if the session is closed
   */
  public List<ColumnMatch> matchColumns(Table table) {
    byte[] reply = table.withId(rows -> handle.get(id -> Native.sessionMatchColumns(id, rows)));
    return ColumnMatch.fromReply(reply, inputs.names);
  }

  /**
   * {@return the tensors that a run would make of a table, by input} The caller closes them.
   *
   * @param table the table, which stays yours to close
   * @throws SpecException if a column is missing, or a cell does not fit its input
   * @throws ClosedException if the session is closed
   */
  public Map<String, Blob> convertTable(Table table) {
    List<String> names = inputs.names;
    byte[] reply =
        table.withId(rows -> handle.get(id -> Native.sessionConvertTable(id, rows, names.size())));
    Blob[] blobs = Reply.all(reply);
    Map<String, Blob> tensors = new LinkedHashMap<>();
    for (int i = 0; i < blobs.length; i++) {
      if (blobs[i].kind() == Kind.OPTIONAL) {
        blobs[i].close();
      } else {
        tensors.put(names.get(i), blobs[i]);
      }
    }
    return tensors;
  }

  /**
   * Binds inputs, and tensors to write outputs into, for a call that reruns on them.
   *
   * @param inputs the tensors to read, by input
   * @param outputs the tensors to write, by output
   * @return a new call, which the caller closes
   * @throws SpecException if a tensor does not fit its spec, or an input is missing
   * @throws ArgumentException if an output overlaps another tensor
   * @throws ClosedException if the session or a tensor is closed
   */
  public BoundCall bind(Map<String, Blob> inputs, Map<String, Blob> outputs) {
    return bind(inputs, outputs, null, null);
  }

  /**
   * Binds inputs and outputs. All are dense tensors of numbers with the specs' own dtypes, and no
   * output overlaps another of them. The call keeps their memory alive.
   *
   * @param inputs the tensors to read, by input
   * @param outputs the tensors to write, by output
   * @param options the options of every run, or null
   * @param timeout the timeout of every run, or null for none
   * @return a new call, which the caller closes
   * @throws SpecException if a tensor does not fit its spec, or an input is missing
   * @throws ArgumentException if an output overlaps another tensor
   * @throws ClosedException if the session or a tensor is closed
   */
  public BoundCall bind(
      Map<String, Blob> inputs,
      Map<String, Blob> outputs,
      @Nullable RunOptions options,
      @Nullable Duration timeout) {
    return new BoundCall(this, handle, Native::sessionBind, inputs, outputs, options, timeout);
  }

  /**
   * Queues a run for all the outputs.
   *
   * @param inputs the inputs by name, which stay yours to close
   * @return the future of the outputs, which the caller closes; it fails with what a blocking run
   *     would throw
   * @throws SpecException if an input is missing or unknown, or does not fit its spec
   * @throws OverloadedException if the queue is full
   * @throws ClosedException if the session is closed
   */
  public CompletableFuture<Outputs> submit(Map<String, Blob> inputs) {
    return submit(inputs, null, null, null);
  }

  /**
   * Queues a run for these outputs.
   *
   * @param inputs the inputs by name, which stay yours to close
   * @param outputs the outputs to give, in this order, or null for all
   * @return the future of the outputs, which the caller closes; it fails with what a blocking run
   *     would throw
   * @throws SpecException if an input is missing or unknown, or does not fit its spec
   * @throws OverloadedException if the queue is full
   * @throws ClosedException if the session is closed
   */
  public CompletableFuture<Outputs> submit(
      Map<String, Blob> inputs, @Nullable List<String> outputs) {
    return submit(inputs, outputs, null, null);
  }

  /**
   * Queues a run with these options.
   *
   * @param inputs the inputs by name, which stay yours to close
   * @param options the run options, or null
   * @return the future of the outputs, which the caller closes; it fails with what a blocking run
   *     would throw
   * @throws SpecException if an input is missing or unknown, or does not fit its spec
   * @throws OverloadedException if the queue is full
   * @throws ClosedException if the session is closed
   */
  public CompletableFuture<Outputs> submit(Map<String, Blob> inputs, @Nullable RunOptions options) {
    return submit(inputs, null, options, null);
  }

  /**
   * Queues a run with a timeout.
   *
   * @param inputs the inputs by name, which stay yours to close
   * @param timeout the timeout, or null for none
   * @return the future of the outputs, which the caller closes; it fails with what a blocking run
   *     would throw
   * @throws SpecException if an input is missing or unknown, or does not fit its spec
   * @throws OverloadedException if the queue is full
   * @throws ClosedException if the session is closed
   */
  public CompletableFuture<Outputs> submit(Map<String, Blob> inputs, @Nullable Duration timeout) {
    return submit(inputs, null, null, timeout);
  }

  /**
   * Queues a run, with the arguments of {@link #run(Map, List, RunOptions, Duration)}, and returns
   * at once. The inputs are checked here and may then be closed. Cancelling the future, or
   * completing it in any other way, stops the run. Its continuations never run on an engine thread.
   *
   * @param inputs the inputs by name, which stay yours to close
   * @param outputs the outputs to give, in this order, or null for all
   * @param options the run options, or null
   * @param timeout the timeout, or null for none
   * @return the future of the outputs, which the caller closes; it fails with what a blocking run
   *     would throw
   * @throws SpecException if an input is missing or unknown, or does not fit its spec
   * @throws OverloadedException if the queue is full
   * @throws ClosedException if the session is closed
   */
  public CompletableFuture<Outputs> submit(
      Map<String, Blob> inputs,
      @Nullable List<String> outputs,
      @Nullable RunOptions options,
      @Nullable Duration timeout) {
    Signature outputSignature = this.outputs;
    List<String> names = outputSignature.choose(outputs);
    Request request = new Request(inputs, names, options, timeout);
    return Futures.submit(
        this,
        outputSignature,
        names,
        () -> request.send(raw -> handle.get(id -> Native.sessionSubmit(id, raw))));
  }

  /**
   * Queues a run on a table, for all the outputs.
   *
   * @param table the table, which stays yours to close
   * @return the future of the outputs, which the caller closes; it fails with what a blocking run
   *     would throw
   * @throws SpecException if a column is missing, or a cell does not fit its input
   * @throws OverloadedException if the queue is full
   * @throws ClosedException if the session is closed
   */
  public CompletableFuture<Outputs> submit(Table table) {
    return submit(table, null, null, null);
  }

  /**
   * Queues a run on a table, as {@link #submit(Map, List, RunOptions, Duration)} does. The table is
   * converted here, and may then be closed.
   *
   * @param table the table, which stays yours to close
   * @param outputs the outputs to give, in this order, or null for all
   * @param options the run options, or null
   * @param timeout the timeout, or null for none
   * @return the future of the outputs, which the caller closes; it fails with what a blocking run
   *     would throw
   * @throws SpecException if a column is missing, or a cell does not fit its input
   * @throws OverloadedException if the queue is full
   * @throws ClosedException if the session is closed
   */
  public CompletableFuture<Outputs> submit(
      Table table,
      @Nullable List<String> outputs,
      @Nullable RunOptions options,
      @Nullable Duration timeout) {
    Signature outputSignature = this.outputs;
    List<String> names = outputSignature.choose(outputs);
    Request request = new Request(Map.of(), names, options, timeout);
    Function<byte[], Long> submit = raw -> handle.get(id -> Native.sessionSubmit(id, raw));
    return Futures.submit(
        this, outputSignature, names, () -> table.withId(rows -> request.send(rows, submit)));
  }

  /**
   * Waits until the futures of all the runs that were submitted before are done.
   *
   * @throws CancelledException if the thread is interrupted
   * @throws ClosedException if the session is closed
   */
  public void drain() {
    drain(null);
  }

  /**
   * Like {@link #drain()}, within a timeout. An interrupt ends the wait, and stays set.
   *
   * @param timeout the timeout, or null for none
   * @throws CancelledException if the thread is interrupted
   * @throws DeadlineException if the timeout passes first
   * @throws ClosedException if the session is closed
   */
  public void drain(@Nullable Duration timeout) {
    Futures.drain(this, handle, timeout);
  }

  /**
   * Makes a stream that feeds outputs back to inputs. {@code feedback} maps each state output to
   * its input, and the state starts as zeros.
   *
   * @param feedback from each state output to the input that it becomes in the next step
   * @return a new stream, which the caller closes
   * @throws SpecException if a name is unknown, or an output or a value does not fit its input
   * @throws ClosedException if the session is closed
   */
  public Stream stream(Map<String, String> feedback) {
    return stream(feedback, Map.of());
  }

  /**
   * Makes a stream that feeds outputs back to inputs.
   *
   * @param feedback from each state output to the input that it becomes in the next step
   * @param values the initial values of state inputs, and constant values for other inputs; they
   *     are copied
   * @return a new stream, which the caller closes
   * @throws SpecException if a name is unknown, or an output or a value does not fit its input
   * @throws ClosedException if the session is closed
   */
  public Stream stream(Map<String, String> feedback, Map<String, Blob> values) {
    Map<String, String> pairs = new LinkedHashMap<>(feedback);
    byte[] from = Text.join(pairs.keySet());
    byte[] to = Text.join(pairs.values());
    Signature outputSignature = outputs;
    long stream =
        new Request(values).send(raw -> handle.get(id -> Native.sessionStream(id, from, to, raw)));
    return new Stream(this, outputSignature, stream);
  }

  /**
   * Replaces the model with another, with the same options.
   *
   * @param model the new model's file or folder
   * @throws ModelException if the new model is damaged, or would break callers
   * @throws ClosedException if the session is closed
   * @throws FerruleException if it cannot be read or opened, or fails its warm-up
   */
  public void reload(Path model) {
    reload(model, null, null);
  }

  /**
   * Loads and warms up another model, then swaps it in; runs go on meanwhile. A model that is
   * broken, or whose specs or class labels would break callers, is refused and the old one stays.
   *
   * @param model the new model's file or folder
   * @param options options that override the session's, or null
   * @param warmUp the inputs to warm up with, or null for some made from the specs
   * @throws ModelException if the new model is damaged, or would break callers
   * @throws ClosedException if the session is closed
   * @throws FerruleException if it cannot be read or opened, or fails its warm-up
   */
  public void reload(
      Path model, @Nullable SessionOptions options, @Nullable Map<String, Blob> warmUp) {
    if (Text.isLocal(model)) {
      reload(Native::sessionReload, Text.encode(Text.path(model)), options, warmUp);
    } else {
      reload(ModelFiles.read(model), options, warmUp);
    }
  }

  /**
   * Replaces the model with the contents of another model's file, with the same options.
   *
   * @param model the bytes of the new model's file
   * @throws ModelException if the new model is damaged, or would break callers
   * @throws ClosedException if the session is closed
   * @throws FerruleException if it cannot be read or opened, or fails its warm-up
   */
  public void reload(byte[] model) {
    reload(model, null, null);
  }

  /**
   * Like {@link #reload(Path, SessionOptions, Map)}, from the contents of a file.
   *
   * @param model the bytes of the new model's file
   * @param options options that override the session's, or null
   * @param warmUp the inputs to warm up with, or null for some made from the specs
   * @throws ModelException if the new model is damaged, or would break callers
   * @throws ClosedException if the session is closed
   * @throws FerruleException if it cannot be read or opened, or fails its warm-up
   */
  public void reload(
      byte[] model, @Nullable SessionOptions options, @Nullable Map<String, Blob> warmUp) {
    reload(Native::sessionReloadBytes, Objects.requireNonNull(model, "model"), options, warmUp);
  }

  /**
   * {@return the statistics by name} {@code generation}, {@code threads} and {@code queue_depth}
   * describe the present. {@code runs}, {@code errors}, {@code errors.<status>}, {@code reloads},
   * {@code reload_errors} and {@code batches} are counts since the session opened.
   *
   * <p>{@code batch_size} (in rows) and {@code latency} (in seconds) also cover that time, and
   * {@code latency.recent} the last 30 to 60 seconds. Each is followed by {@code .mean}, {@code
   * .p50}, {@code .p90}, {@code .p99} or {@code .max}. {@code latency.le.<seconds>}, {@code
   * latency.count} and {@code latency.sum} are the parts of a Prometheus histogram.
   *
   * @throws ClosedException if the session is closed
   */
  public Map<String, Double> stats() {
    return Maps.fromReply(handle.get(Native::sessionStats), Double.class);
  }

  /**
   * Ends the recording that {@link SessionOptions#profile} began, and writes the trace.
   *
   * @throws IoException if the trace cannot be written
   * @throws ClosedException if the session is closed
   */
  public void endProfiling() {
    Offload.run(() -> handle.use(Native::sessionEndProfiling));
  }

  /**
   * Replays the test cases of the session's package, and returns how many there are.
   *
   * @return the number of test cases
   * @throws ModelException if an output differs
   * @throws ClosedException if the session is closed
   */
  public int check() {
    return Offload.cancellable(() -> handle.get(Native::sessionCheck)).intValue();
  }

  /**
   * Closes the session. Running calls finish, and outputs stay valid. Queued runs, and later uses
   * of its bound calls and streams, fail with {@link ClosedException}.
   */
  @Override
  public void close() {
    Offload.run(handle::close);
  }

  @Override
  public String toString() {
    return "Session" + inputs.specs + " -> " + outputs.specs;
  }

  Signature outputSignature() {
    return outputs;
  }

  /** Returns whether runs on inputs of equal shapes take about equally long. */
  boolean isPredictable() {
    return handle.get(Native::sessionIsPredictable) != 0;
  }

  private interface Reloader {
    void reload(long session, byte[] model, long options, byte[] warmUp);
  }

  private void reload(
      Reloader reloader, byte[] model, SessionOptions options, Map<String, Blob> warmUp) {
    try (Handle settings = options == null ? null : options.settings.toNative()) {
      Function<byte[], Boolean> reload =
          raw -> {
            reloader.reload(handle.id(), model, Handle.idOrZero(settings), raw);
            return true;
          };
      Offload.get(() -> warmUp == null ? reload.apply(null) : new Request(warmUp).send(reload));
    }
    readSignatures();
  }

  private void readSignatures() {
    synchronized (signatureLock) {
      inputs = new Signature(handle, Native.INPUTS);
      outputs = new Signature(handle, Native.OUTPUTS);
    }
  }
}
