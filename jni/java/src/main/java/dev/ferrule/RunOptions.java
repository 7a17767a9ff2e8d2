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

  /** Sets any run key of the option table. A collection or an array is a list. */
  public RunOptions set(String key, Object value) {
    byte[] text = Text.encode(Settings.text(key, value));
    handle.use(id -> Native.runOptionsSet(id, Text.encode(key), text));
    Logs.optionWasSet(key);
    return this;
  }

  /** Returns a key's value, or its default, as text. */
  public String get(String key) {
    return Text.decode(handle.get(id -> Native.runOptionsGet(id, Text.encode(key))));
  }

  /** Sets a tag that marks the log messages of these runs. */
  public RunOptions tag(String tag) {
    return set("tag", tag);
  }

  /** Returns the tag, which may be empty. */
  public String tag() {
    return get("tag");
  }

  /** Sets the least severe messages to log. */
  public RunOptions logLevel(LogLevel level) {
    return set("log_level", level);
  }

  /** Returns the log level, unless it is left to the session. */
  public Optional<LogLevel> logLevel() {
    String level = get("log_level").toUpperCase(Locale.ROOT);
    return level.isEmpty() ? Optional.empty() : Optional.of(LogLevel.valueOf(level));
  }

  /** Sets the detail of debug messages. */
  public RunOptions logVerbosity(int verbosity) {
    return set("log_verbosity", verbosity);
  }

  /** Returns the detail of debug messages. */
  public int logVerbosity() {
    return Integer.parseInt(get("log_verbosity"));
  }

  /** Sets a raw run config entry of ONNX Runtime. */
  public RunOptions config(String key, String value) {
    return set("config." + key, value);
  }

  /** Returns a raw run config entry, which is empty if it is not set. */
  public String config(String key) {
    return get("config." + key);
  }

  /** Sets the LoRA adapters to apply. Each is read now. */
  public RunOptions adapters(List<Path> adapters) {
    return set("adapters", adapters);
  }

  /** Returns the LoRA adapters. */
  public List<Path> adapters() {
    return LIST_ITEM
        .matcher(get("adapters"))
        .results()
        .map(item -> Text.toPath(item.group().replaceAll("\\\\(.)", "$1")))
        .toList();
  }

  /** Sets what is put before each text, in place of the session's prompt. */
  public RunOptions prompt(String text) {
    return set("prompt", text);
  }

  /** Returns the prompt, which is empty if it is not set. */
  public String prompt() {
    return get("prompt");
  }

  /** Chooses one of a text model's prompts, in place of the session's. */
  public RunOptions promptName(String name) {
    return set("prompt_name", name);
  }

  /** Returns the name of the prompt, which is empty if it is not set. */
  public String promptName() {
    return get("prompt_name");
  }

  /**
   * Stops, from any thread, the runs that use these options, with {@link CancelledException}. Later
   * runs are stopped too, until {@code terminate(false)}.
   */
  public RunOptions terminate() {
    return terminate(true);
  }

  /** Sets whether runs with these options are stopped. */
  public RunOptions terminate(boolean on) {
    return set("terminate", on);
  }

  /** Returns whether runs with these options are stopped. */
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
