package dev.ferrule;

import java.io.Serializable;
import java.nio.file.Path;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * How to open a {@link Session}. It is plain data that holds no native memory, and the core checks
 * it when it is used.
 */
public final class SessionOptions implements Serializable {
  private static final long serialVersionUID = 1;

  /** Whether independent operators of one run may overlap. */
  public enum ExecutionMode {
    /** One operator at a time. */
    SEQUENTIAL,
    /** Independent operators run at once, on the inter-op threads. */
    PARALLEL
  }

  /** Which engine runs an ONNX graph. */
  public enum Engine {
    /** The built-in engine where it is faster, and otherwise ONNX Runtime. */
    AUTO,
    /** Ferrule's own engine. A model that it cannot run does not open. */
    BUILTIN,
    /** ONNX Runtime. */
    ONNXRUNTIME
  }

  /** How far the engine rewrites the graph at load. */
  public enum Optimization {
    /** The graph runs as it is. */
    NONE,
    /** Constants are folded, and redundant nodes removed. */
    BASIC,
    /** Nodes are also fused. */
    EXTENDED,
    /** Memory layouts are also changed. */
    ALL
  }

  /** How a text model's vectors for tokens become one, by sentence-transformers' names. */
  public enum Pooling {
    /** The mean of the tokens. */
    MEAN,
    /** The first token. */
    CLS,
    /** The largest value of each element. */
    MAX,
    /** The last token. */
    LASTTOKEN,
    /** The mean, with each token weighted by its position. */
    WEIGHTEDMEAN,
    /** The sum, divided by the square root of the number of tokens. */
    MEAN_SQRT_LEN_TOKENS
  }

  /** What a value in a table is if the model's categories lack it. */
  public enum UnseenCategory {
    /** It is a missing value. */
    MISSING,
    /** It fails the run. */
    ERROR
  }

  /** The keys that were set. */
  final Settings settings;

  /** Makes options with every key at its default. */
  public SessionOptions() {
    settings = new Settings(Settings.SESSION);
  }

  SessionOptions(Settings settings) {
    this.settings = settings;
  }

  /**
   * Makes a copy.
   *
   * @param other the options to copy
   */
  public SessionOptions(SessionOptions other) {
    settings = other.settings.copy();
  }

  /**
   * Sets any key of the option table. A collection or an array is a list, a {@link Blob} is copied,
   * a {@code byte[]} is the contents of a file, and anything else is taken as text.
   *
   * @param key the key
   * @param value its value
   * @return these options
   * @throws ArgumentException if the value is null
   */
  public SessionOptions set(String key, Object value) {
    settings.set(key, value);
    return this;
  }

  /**
   * {@return the keys that were set, with their values as text} A blob or a byte array appears as
   * its type and shape.
   */
  public Map<String, String> toMap() {
    return settings.toMap();
  }

  /**
   * Sets the intra-op threads, counting the caller's. 0 means one for each usable CPU.
   *
   * @param count the number of threads
   * @return these options
   */
  public SessionOptions threads(int count) {
    return set("threads", count);
  }

  /**
   * Sets the inter-op threads, for parallel execution mode.
   *
   * @param count the number of threads
   * @return these options
   */
  public SessionOptions interThreads(int count) {
    return set("inter_threads", count);
  }

  /**
   * Sets whether independent operators of one run may overlap.
   *
   * @param mode the mode
   * @return these options
   */
  public SessionOptions executionMode(ExecutionMode mode) {
    return set("execution_mode", mode);
  }

  /**
   * Sets which engine runs an ONNX graph. By default it is the faster one.
   *
   * @param engine the engine
   * @return these options
   */
  public SessionOptions engine(Engine engine) {
    return set("engine", engine);
  }

  /**
   * Sets how far the engine rewrites the graph at load.
   *
   * @param level the level
   * @return these options
   */
  public SessionOptions optimization(Optimization level) {
    return set("optimization", level);
  }

  /**
   * Sets whether large blocks of memory are reused between runs.
   *
   * @param on whether to turn this on
   * @return these options
   */
  public SessionOptions arena(boolean on) {
    return set("arena", on);
  }

  /**
   * Sets whether a run's memory is planned from earlier runs of the same shapes.
   *
   * @param on whether to turn this on
   * @return these options
   */
  public SessionOptions memoryPattern(boolean on) {
    return set("memory_pattern", on);
  }

  /**
   * Prefers kernels whose results do not vary between runs.
   *
   * @param on whether to turn this on
   * @return these options
   */
  public SessionOptions deterministic(boolean on) {
    return set("deterministic", on);
  }

  /**
   * Refuses inputs that give one symbol two sizes.
   *
   * @param on whether to turn this on
   * @return these options
   */
  public SessionOptions strictSymbols(boolean on) {
    return set("strict_symbols", on);
  }

  /**
   * Gives a classifier's ZipMap output as one tensor, with the labels on its spec.
   *
   * @param on whether to turn this on
   * @return these options
   */
  public SessionOptions denseMaps(boolean on) {
    return set("dense_maps", on);
  }

  /**
   * Names the features of the model's only input, by which it then takes a table's columns.
   *
   * @param names the names, in the order of the features
   * @return these options
   */
  public SessionOptions featureNames(String... names) {
    return set("feature_names", names);
  }

  /**
   * Sets what a null in a table becomes, for inputs that are not floats.
   *
   * @param value the value, as text
   * @return these options
   */
  public SessionOptions fillNull(String value) {
    return set("fill_null", value);
  }

  /**
   * Sets what a null in one column becomes, for an input of any dtype.
   *
   * @param column the column's name
   * @param value the value, as text
   * @return these options
   */
  public SessionOptions fillNull(String column, String value) {
    return set("fill_null." + column, value);
  }

  /**
   * Sets what a value in a table is if the model's categories lack it.
   *
   * @param choice a missing value, or an error
   * @return these options
   */
  public SessionOptions unseenCategory(UnseenCategory choice) {
    return set("unseen_category", choice);
  }

  /**
   * Lays these options over the model's own image transform, or over what its input implies. That
   * input then takes image files.
   *
   * @param options the image options, which are copied
   * @return these options
   */
  public SessionOptions image(ImageOptions options) {
    options.settings.values().forEach((key, value) -> settings.values().put("image." + key, value));
    return this;
  }

  /**
   * Names the classes whose scores an output holds, in their order. A package stores them.
   *
   * @param output the output's name
   * @param names the names of the classes
   * @return these options
   */
  public SessionOptions labels(String output, String... names) {
    return set("labels." + output, names);
  }

  /**
   * Fixes a symbolic dim to a size.
   *
   * @param symbol the dim's name
   * @param size its size
   * @return these options
   */
  public SessionOptions dim(String symbol, long size) {
    return set("dim." + symbol, size);
  }

  /**
   * Sets the execution providers, in order of preference. There is no silent fallback.
   *
   * @param names names from {@link Ferrule#providers}
   * @return these options
   */
  public SessionOptions provider(String... names) {
    return set("provider", names);
  }

  /**
   * Sets one setting of a provider, such as {@code device_id} of {@code cuda}.
   *
   * @param provider the provider's name
   * @param setting the setting's name
   * @param value its value
   * @return these options
   */
  public SessionOptions providerSetting(String provider, String setting, String value) {
    return set("provider." + provider + "." + setting, value);
  }

  /**
   * Sets the plugin provider libraries to register.
   *
   * @param libraries the libraries' files
   * @return these options
   */
  public SessionOptions plugins(Path... libraries) {
    return set("plugins", libraries);
  }

  /**
   * Sets the custom operator libraries.
   *
   * @param libraries the libraries' files
   * @return these options
   */
  public SessionOptions customOps(Path... libraries) {
    return set("custom_ops", libraries);
  }

  /**
   * Sets a raw session config entry of ONNX Runtime.
   *
   * @param key the key
   * @param value its value
   * @return these options
   */
  public SessionOptions config(String key, String value) {
    return set("config." + key, value);
  }

  /**
   * Replaces a weight of the model with a copy of this tensor.
   *
   * @param name the weight's name
   * @param value the tensor, which stays yours to close
   * @return these options
   * @throws ClosedException if the tensor is closed
   */
  public SessionOptions initializer(String name, Blob value) {
    return set("initializer." + name, value);
  }

  /**
   * Says where the file of external weights is that the model calls {@code file}.
   *
   * @param file the name in the model
   * @param path where the file is
   * @return these options
   */
  public SessionOptions externalData(String file, Path path) {
    return set("external_data." + file, path);
  }

  /**
   * Gives the contents of the file of external weights that the model calls {@code file}.
   *
   * @param file the name in the model
   * @param contents the file's bytes
   * @return these options
   */
  public SessionOptions externalData(String file, byte[] contents) {
    return set("external_data." + file, contents);
  }

  /**
   * Sets a folder that keeps the optimised model for faster loads.
   *
   * @param folder the folder
   * @return these options
   */
  public SessionOptions cacheDir(Path folder) {
    return set("cache_dir", folder);
  }

  /**
   * Saves the optimised model at load. A name that ends in {@code .ort} gives that format.
   *
   * @param path the file to write
   * @return these options
   */
  public SessionOptions saveOptimized(Path path) {
    return set("save_optimized", path);
  }

  /**
   * Saves the ONNX graph, before optimisation, at load. This converts other formats.
   *
   * @param path the file to write
   * @return these options
   */
  public SessionOptions saveOnnx(Path path) {
    return set("save_onnx", path);
  }

  /**
   * Records a Chrome trace, written when profiling is ended or the session is closed.
   *
   * @param trace the file to write
   * @return these options
   */
  public SessionOptions profile(Path trace) {
    return set("profile", trace);
  }

  /**
   * Sets the least severe messages to log.
   *
   * @param level the level
   * @return these options
   */
  public SessionOptions logLevel(LogLevel level) {
    return set("log_level", level);
  }

  /**
   * Sets the detail of debug messages.
   *
   * @param verbosity the detail, from 0
   * @return these options
   */
  public SessionOptions logVerbosity(int verbosity) {
    return set("log_verbosity", verbosity);
  }

  /**
   * Batches concurrent runs along axis 0, up to this many rows.
   *
   * @param rows the most rows in a batch
   * @return these options
   */
  public SessionOptions maxBatch(int rows) {
    return set("max_batch", rows);
  }

  /**
   * Declares that no row's result depends on another row, whatever Ferrule finds in the graph.
   *
   * @param on whether to turn this on
   * @return these options
   */
  public SessionOptions assumeIndependentRows(boolean on) {
    return set("assume_independent_rows", on);
  }

  /**
   * Sets how many submitted or batched runs may wait.
   *
   * @param runs the number of runs
   * @return these options
   */
  public SessionOptions maxQueue(int runs) {
    return set("max_queue", runs);
  }

  /**
   * Sets how many submitted runs or batches execute at once.
   *
   * @param runs the number of runs
   * @return these options
   */
  public SessionOptions concurrency(int runs) {
    return set("concurrency", runs);
  }

  /**
   * Runs the model in a worker process, so that a fault in the engine cannot kill the JVM.
   *
   * @param on whether to turn this on
   * @return these options
   */
  public SessionOptions isolated(boolean on) {
    return set("isolated", on);
  }

  /**
   * Caps the memory of an isolated session's worker.
   *
   * @param bytes the limit in bytes
   * @return these options
   */
  public SessionOptions workerMemory(long bytes) {
    return set("worker_memory", bytes);
  }

  /**
   * Offers inner blobs as outputs, after the model's own.
   *
   * @param names names from {@link Session#innerNames}
   * @return these options
   */
  public SessionOptions expose(String... names) {
    return set("expose", names);
  }

  /**
   * Says where a Caffe net's {@code .caffemodel} is.
   *
   * @param path the file
   * @return these options
   */
  public SessionOptions weights(Path path) {
    return set("weights", path);
  }

  /**
   * Gives the contents of a Caffe net's {@code .caffemodel}.
   *
   * @param contents the file's bytes
   * @return these options
   */
  public SessionOptions weights(byte[] contents) {
    return set("weights", contents);
  }

  /**
   * Gives the shape of a Caffe data layer's input, where the net does not state it.
   *
   * @param name the input's name
   * @param shape the size of each axis
   * @return these options
   */
  public SessionOptions inputShape(String name, long... shape) {
    return set("input_shape." + name, shape);
  }

  /**
   * Sets the stages that a Caffe net's {@code include} and {@code exclude} rules see.
   *
   * @param names the stages
   * @return these options
   */
  public SessionOptions stages(String... names) {
    return set("stages", names);
  }

  /**
   * Names operators of a TensorFlow graph to run once when it opens.
   *
   * @param names the operators, in the order in which they run
   * @return these options
   */
  public SessionOptions initOps(String... names) {
    return set("init_ops", names);
  }

  /**
   * Sets the signature to serve from a bare TensorFlow SavedModel.
   *
   * @param name the signature's name
   * @return these options
   */
  public SessionOptions signature(String name) {
    return set("signature", name);
  }

  /**
   * Names the ONNX file to run from a Hugging Face folder.
   *
   * @param name the file's path within the folder
   * @return these options
   */
  public SessionOptions modelFile(String name) {
    return set("model_file", name);
  }

  /**
   * Sets how a text model's embeddings are pooled, in place of what its folder says.
   *
   * @param mode the mode
   * @return these options
   */
  public SessionOptions pooling(Pooling mode) {
    return set("pooling", mode);
  }

  /**
   * Sets whether a text model's embeddings are scaled to length 1.
   *
   * @param on whether to turn this on
   * @return these options
   */
  public SessionOptions normalize(boolean on) {
    return set("normalize", on);
  }

  /**
   * Cuts each text, or pair of texts, to this many tokens. 0 takes the folder's limit.
   *
   * @param tokens the most tokens
   * @return these options
   */
  public SessionOptions maxLength(int tokens) {
    return set("max_length", tokens);
  }

  /**
   * Sets what is put before each text. Empty text turns the folder's default prompt off.
   *
   * @param text the prompt
   * @return these options
   */
  public SessionOptions prompt(String text) {
    return set("prompt", text);
  }

  /**
   * Chooses one of the folder's prompts, such as {@code query}, to put before each text.
   *
   * @param name the prompt's name
   * @return these options
   */
  public SessionOptions promptName(String name) {
    return set("prompt_name", name);
  }

  /**
   * Names the interpreter, or the environment's folder, that runs a PyTorch or Python model.
   *
   * @param path the program or the folder
   * @return these options
   */
  public SessionOptions python(Path path) {
    return set("python", path);
  }

  /**
   * Sets PyTorch's device for a PyTorch or Python model, such as {@code cuda:0}.
   *
   * @param name PyTorch's name for the device
   * @return these options
   */
  public SessionOptions device(String name) {
    return set("device", name);
  }

  /**
   * Declares the type of an input of a bare PyTorch file, such as {@code int64[batch, 128]}.
   *
   * @param name the input's name
   * @param type its dtype and dims
   * @return these options
   */
  public SessionOptions inputSpec(String name, String type) {
    return set("input_spec." + name, type);
  }

  /**
   * Declares the type of an output of a bare PyTorch file.
   *
   * @param name the output's name
   * @param type its dtype and dims
   * @return these options
   */
  public SessionOptions outputSpec(String name, String type) {
    return set("output_spec." + name, type);
  }

  /**
   * Opens a package even if it asks for other versions than are installed.
   *
   * @param on whether to turn this on
   * @return these options
   */
  public SessionOptions ignoreVersions(boolean on) {
    return set("ignore_versions", on);
  }

  /**
   * Lets a PyTorch or Python model run, and lets a package load native code and set options that
   * name files.
   *
   * @param on whether to turn this on
   * @return these options
   */
  public SessionOptions trustPackage(boolean on) {
    return set("trust_package", on);
  }

  /**
   * Sets the most bytes that a package may expand to.
   *
   * @param bytes the limit in bytes
   * @return these options
   */
  public SessionOptions maxPackageSize(long bytes) {
    return set("max_package_size", bytes);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof SessionOptions that && settings.equals(that.settings);
  }

  @Override
  public int hashCode() {
    return settings.hashCode();
  }

  @Override
  public String toString() {
    return "SessionOptions" + toMap();
  }
}
