package dev.ferrule;

import java.io.Serializable;
import java.nio.file.Path;
import java.util.Map;

/**
 * How to open a {@link Session}. It is plain data that holds no native memory, and the core checks
 * it when it is used.
 */
public final class SessionOptions implements Serializable {
  private static final long serialVersionUID = 1;

  /** Whether independent operators of one run may overlap. */
  public enum ExecutionMode {
    SEQUENTIAL,
    PARALLEL
  }

  /** Which engine runs an ONNX graph. */
  public enum Engine {
    AUTO,
    BUILTIN,
    ONNXRUNTIME
  }

  /** How far the engine rewrites the graph at load. */
  public enum Optimization {
    NONE,
    BASIC,
    EXTENDED,
    ALL
  }

  /** How a text model's vectors for tokens become one, by sentence-transformers' names. */
  public enum Pooling {
    MEAN,
    CLS,
    MAX,
    LASTTOKEN,
    WEIGHTEDMEAN,
    MEAN_SQRT_LEN_TOKENS
  }

  /** What a value in a table is if the model's categories lack it. */
  public enum UnseenCategory {
    MISSING,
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

  /** Makes a copy. */
  public SessionOptions(SessionOptions other) {
    settings = other.settings.copy();
  }

  /**
   * Sets any key of the option table. A collection or an array is a list, a {@link Blob} is copied,
   * a {@code byte[]} is the contents of a file, and anything else is taken as text.
   */
  public SessionOptions set(String key, Object value) {
    settings.set(key, value);
    return this;
  }

  /**
   * Returns the keys that were set, with their values as text. A blob or a byte array appears as
   * its type and shape.
   */
  public Map<String, String> toMap() {
    return settings.toMap();
  }

  /** Sets the intra-op threads, counting the caller's. 0 means one for each usable CPU. */
  public SessionOptions threads(int count) {
    return set("threads", count);
  }

  /** Sets the inter-op threads, for parallel execution mode. */
  public SessionOptions interThreads(int count) {
    return set("inter_threads", count);
  }

  /** Sets whether independent operators of one run may overlap. */
  public SessionOptions executionMode(ExecutionMode mode) {
    return set("execution_mode", mode);
  }

  /** Sets which engine runs an ONNX graph. By default it is the faster one. */
  public SessionOptions engine(Engine engine) {
    return set("engine", engine);
  }

  /** Sets how far the engine rewrites the graph at load. */
  public SessionOptions optimization(Optimization level) {
    return set("optimization", level);
  }

  /** Sets whether large blocks of memory are reused between runs. */
  public SessionOptions arena(boolean on) {
    return set("arena", on);
  }

  /** Sets whether a run's memory is planned from earlier runs of the same shapes. */
  public SessionOptions memoryPattern(boolean on) {
    return set("memory_pattern", on);
  }

  /** Prefers kernels whose results do not vary between runs. */
  public SessionOptions deterministic(boolean on) {
    return set("deterministic", on);
  }

  /** Refuses inputs that give one symbol two sizes. */
  public SessionOptions strictSymbols(boolean on) {
    return set("strict_symbols", on);
  }

  /** Gives a classifier's ZipMap output as one tensor, with the labels on its spec. */
  public SessionOptions denseMaps(boolean on) {
    return set("dense_maps", on);
  }

  /** Names the features of the model's only input, by which it then takes a table's columns. */
  public SessionOptions featureNames(String... names) {
    return set("feature_names", names);
  }

  /** Sets what a null in a table becomes, for inputs that are not floats. */
  public SessionOptions fillNull(String value) {
    return set("fill_null", value);
  }

  /** Sets what a null in one column becomes, for an input of any dtype. */
  public SessionOptions fillNull(String column, String value) {
    return set("fill_null." + column, value);
  }

  /** Sets what a value in a table is if the model's categories lack it. */
  public SessionOptions unseenCategory(UnseenCategory choice) {
    return set("unseen_category", choice);
  }

  /**
   * Lays these options over the model's own image transform, or over what its input implies. That
   * input then takes image files.
   */
  public SessionOptions image(ImageOptions options) {
    options.settings.values().forEach((key, value) -> settings.values().put("image." + key, value));
    return this;
  }

  /** Names the classes whose scores an output holds, in their order. A package stores them. */
  public SessionOptions labels(String output, String... names) {
    return set("labels." + output, names);
  }

  /** Fixes a symbolic dim to a size. */
  public SessionOptions dim(String symbol, long size) {
    return set("dim." + symbol, size);
  }

  /** Sets the execution providers, in order of preference. There is no silent fallback. */
  public SessionOptions provider(String... names) {
    return set("provider", names);
  }

  /** Sets one setting of a provider, such as {@code device_id} of {@code cuda}. */
  public SessionOptions providerSetting(String provider, String setting, String value) {
    return set("provider." + provider + "." + setting, value);
  }

  /** Sets the plugin provider libraries to register. */
  public SessionOptions plugins(Path... libraries) {
    return set("plugins", libraries);
  }

  /** Sets the custom operator libraries. */
  public SessionOptions customOps(Path... libraries) {
    return set("custom_ops", libraries);
  }

  /** Sets a raw session config entry of ONNX Runtime. */
  public SessionOptions config(String key, String value) {
    return set("config." + key, value);
  }

  /** Replaces a weight of the model with a copy of this tensor. */
  public SessionOptions initializer(String name, Blob value) {
    return set("initializer." + name, value);
  }

  /** Says where the file of external weights is that the model calls {@code file}. */
  public SessionOptions externalData(String file, Path path) {
    return set("external_data." + file, path);
  }

  /** Gives the contents of the file of external weights that the model calls {@code file}. */
  public SessionOptions externalData(String file, byte[] contents) {
    return set("external_data." + file, contents);
  }

  /** Sets a folder that keeps the optimised model for faster loads. */
  public SessionOptions cacheDir(Path folder) {
    return set("cache_dir", folder);
  }

  /** Saves the optimised model at load. A name that ends in {@code .ort} gives that format. */
  public SessionOptions saveOptimized(Path path) {
    return set("save_optimized", path);
  }

  /** Saves the ONNX graph, before optimisation, at load. This converts other formats. */
  public SessionOptions saveOnnx(Path path) {
    return set("save_onnx", path);
  }

  /** Records a Chrome trace, written when profiling is ended or the session is closed. */
  public SessionOptions profile(Path trace) {
    return set("profile", trace);
  }

  /** Sets the least severe messages to log. */
  public SessionOptions logLevel(LogLevel level) {
    return set("log_level", level);
  }

  /** Sets the detail of debug messages. */
  public SessionOptions logVerbosity(int verbosity) {
    return set("log_verbosity", verbosity);
  }

  /** Batches concurrent runs along axis 0, up to this many rows. */
  public SessionOptions maxBatch(int rows) {
    return set("max_batch", rows);
  }

  /** Declares that no row's result depends on another row, whatever Ferrule finds in the graph. */
  public SessionOptions assumeIndependentRows(boolean on) {
    return set("assume_independent_rows", on);
  }

  /** Sets how many submitted or batched runs may wait. */
  public SessionOptions maxQueue(int runs) {
    return set("max_queue", runs);
  }

  /** Sets how many submitted runs or batches execute at once. */
  public SessionOptions concurrency(int runs) {
    return set("concurrency", runs);
  }

  /** Runs the model in a worker process, so that a fault in the engine cannot kill the JVM. */
  public SessionOptions isolated(boolean on) {
    return set("isolated", on);
  }

  /** Caps the memory of an isolated session's worker. */
  public SessionOptions workerMemory(long bytes) {
    return set("worker_memory", bytes);
  }

  /** Offers inner blobs as outputs, after the model's own. */
  public SessionOptions expose(String... names) {
    return set("expose", names);
  }

  /** Says where a Caffe net's {@code .caffemodel} is. */
  public SessionOptions weights(Path path) {
    return set("weights", path);
  }

  /** Gives the contents of a Caffe net's {@code .caffemodel}. */
  public SessionOptions weights(byte[] contents) {
    return set("weights", contents);
  }

  /** Gives the shape of a Caffe data layer's input, where the net does not state it. */
  public SessionOptions inputShape(String name, long... shape) {
    return set("input_shape." + name, shape);
  }

  /** Sets the signature to serve from a bare TensorFlow SavedModel. */
  public SessionOptions signature(String name) {
    return set("signature", name);
  }

  /** Names the ONNX file to run from a Hugging Face folder. */
  public SessionOptions modelFile(String name) {
    return set("model_file", name);
  }

  /** Sets how a text model's embeddings are pooled, in place of what its folder says. */
  public SessionOptions pooling(Pooling mode) {
    return set("pooling", mode);
  }

  /** Sets whether a text model's embeddings are scaled to length 1. */
  public SessionOptions normalize(boolean on) {
    return set("normalize", on);
  }

  /** Cuts each text, or pair of texts, to this many tokens. 0 takes the folder's limit. */
  public SessionOptions maxLength(int tokens) {
    return set("max_length", tokens);
  }

  /** Sets what is put before each text. Empty text turns the folder's default prompt off. */
  public SessionOptions prompt(String text) {
    return set("prompt", text);
  }

  /** Chooses one of the folder's prompts, such as {@code query}, to put before each text. */
  public SessionOptions promptName(String name) {
    return set("prompt_name", name);
  }

  /** Lets a package load native code and set options that name files. */
  public SessionOptions trustPackage(boolean on) {
    return set("trust_package", on);
  }

  /** Sets the most bytes that a package may expand to. */
  public SessionOptions maxPackageSize(long bytes) {
    return set("max_package_size", bytes);
  }

  @Override
  public boolean equals(Object other) {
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
