package dev.ferrule;

import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * Reusable settings for runs, and a switch that terminates them. Any number of runs, of any
 * sessions, may use them at once. Each value is checked when it is set.
 */
public final class RunOptions implements AutoCloseable {
  private static final Pattern LIST_ITEM = Pattern.compile("(?:\\\\.|[^,])++", Pattern.DOTALL);

  private final Handle handle;

  /** Makes options with every key at its default. */
  public RunOptions() {
    NativeLibrary.load();
    handle =
        new Handle(Native.runOptionsNew(), "the run options object", Native::runOptionsRelease);
  }

  /**
   * Sets any run key of the option table. A collection or an array is a list.
   *
   * @param key the key
   * @param value its value
   * @return these options
   * @throws ArgumentException if the key is unknown, or the value is not valid for it
   * @throws ClosedException if these options are closed
   */
  public RunOptions set(String key, Object value) {
    byte[] text = Text.encode(Settings.text(key, value));
    handle.use(id -> Native.runOptionsSet(id, Text.encode(key), text));
    Logs.optionWasSet(key);
    return this;
  }

  /**
   * {@return a key's value, or its default, as text}
   *
   * @param key the key
   * @throws ArgumentException if the key is unknown
   * @throws ClosedException if these options are closed
   */
  public String get(String key) {
    return Text.decode(handle.get(id -> Native.runOptionsGet(id, Text.encode(key))));
  }

  /**
   * Sets a tag that marks the log messages of these runs.
   *
   * @param tag the tag
   * @return these options
   * @throws ClosedException if these options are closed
   */
  public RunOptions tag(String tag) {
    return set("tag", tag);
  }

  /**
   * {@return the tag, which may be empty}
   *
   * @throws ClosedException if these options are closed
   */
  public String tag() {
    return get("tag");
  }

  /**
   * Sets the least severe messages to log.
   *
   * @param level the level
   * @return these options
   * @throws ClosedException if these options are closed
   */
  public RunOptions logLevel(LogLevel level) {
    return set("log_level", level);
  }

  /**
   * {@return the log level, unless it is left to the session}
   *
   * @throws ClosedException if these options are closed
   */
  public Optional<LogLevel> logLevel() {
    String level = get("log_level").toUpperCase(Locale.ROOT);
    return level.isEmpty() ? Optional.empty() : Optional.of(LogLevel.valueOf(level));
  }

  /**
   * Sets the detail of debug messages.
   *
   * @param verbosity the detail, from 0
   * @return these options
   * @throws ArgumentException if it is out of range
   * @throws ClosedException if these options are closed
   */
  public RunOptions logVerbosity(int verbosity) {
    return set("log_verbosity", verbosity);
  }

  /**
   * {@return the detail of debug messages}
   *
   * @throws ClosedException if these options are closed
   */
  public int logVerbosity() {
    return Integer.parseInt(get("log_verbosity"));
  }

  /**
   * Sets a raw run config entry of ONNX Runtime.
   *
   * @param key the key
   * @param value its value
   * @return these options
   * @throws ClosedException if these options are closed
   */
  public RunOptions config(String key, String value) {
    return set("config." + key, value);
  }

  /**
   * {@return a raw run config entry, which is empty if it is not set}
   *
   * @param key the key
   * @throws ClosedException if these options are closed
   */
  public String config(String key) {
    return get("config." + key);
  }

  /**
   * Sets the LoRA adapters to apply. Each is read now.
   *
   * @param adapters the adapters' files
   * @return these options
   * @throws NotFoundException if a file does not exist
   * @throws ClosedException if these options are closed
   */
  public RunOptions adapters(List<Path> adapters) {
    return set("adapters", adapters);
  }

  /**
   * {@return the LoRA adapters}
   *
   * @throws ClosedException if these options are closed
   */
  public List<Path> adapters() {
    return LIST_ITEM
        .matcher(get("adapters"))
        .results()
        .map(item -> Text.toPath(item.group().replaceAll("\\\\(.)", "$1")))
        .toList();
  }

  /**
   * Sets what is put before each text, in place of the session's prompt.
   *
   * @param text the prompt
   * @return these options
   * @throws ClosedException if these options are closed
   */
  public RunOptions prompt(String text) {
    return set("prompt", text);
  }

  /**
   * {@return the prompt, which is empty if it is not set}
   *
   * @throws ClosedException if these options are closed
   */
  public String prompt() {
    return get("prompt");
  }

  /**
   * Chooses one of a text model's prompts, in place of the session's.
   *
   * @param name the prompt's name in the model's folder
   * @return these options
   * @throws ClosedException if these options are closed
   */
  public RunOptions promptName(String name) {
    return set("prompt_name", name);
  }

  /**
   * {@return the name of the prompt, which is empty if it is not set}
   *
   * @throws ClosedException if these options are closed
   */
  public String promptName() {
    return get("prompt_name");
  }

  /**
   * Stops, from any thread, the runs that use these options, with {@link CancelledException}. Later
   * runs are stopped too, until {@code terminate(false)}.
   *
   * @return these options
   * @throws ClosedException if these options are closed
   */
  public RunOptions terminate() {
    return terminate(true);
  }

  /**
   * Sets whether runs with these options are stopped.
   *
   * @param on whether to stop them
   * @return these options
   * @throws ClosedException if these options are closed
   */
  public RunOptions terminate(boolean on) {
    return set("terminate", on);
  }

  /**
   * {@return whether runs with these options are stopped}
   *
   * @throws ClosedException if these options are closed
   */
  public boolean isTerminated() {
    return Boolean.parseBoolean(get("terminate"));
  }

  /** Releases the options. Runs and bound calls that use them are unaffected. */
  @Override
  public void close() {
    handle.close();
  }

  static long idOrZero(RunOptions options) {
    return options == null ? 0 : options.handle.id();
  }
}
