package dev.ferrule;

import java.io.Serializable;
import java.lang.reflect.Array;
import java.nio.file.Path;
import java.util.Collection;
import java.util.Collections;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * The keys that were set in one scope, each with text or a {@link BlobData}. The core checks them.
 */
record Settings(int scope, TreeMap<String, Serializable> values) implements Serializable {
  static final int SESSION = 1;
  static final int IMAGE = 4;
  static final int PACKAGE = 5;

  Settings(int scope) {
    this(scope, new TreeMap<>());
  }

  /** Copies native options, and releases them. */
  static Settings fromNative(int scope, long options) {
    try {
      Settings settings = new Settings(scope);
      Maps.fromReply(Native.optionsEntries(options), String.class)
          .forEach((key, text) -> settings.values.put(key, blobOrText(options, key, text)));
      return settings;
    } finally {
      Native.optionsRelease(options);
    }
  }

  /** The entry of a key that holds a blob is only the blob's description. */
  private static Serializable blobOrText(long options, String key, String entry) {
    try (Blob blob = Reply.blob(Native.optionsGetBlob(options, Text.encode(key)))) {
      return BlobData.of(blob);
    } catch (NotFoundException holdsText) {
      return entry;
    }
  }

  Settings copy() {
    return new Settings(scope, new TreeMap<>(values));
  }

  void set(String key, Object value) {
    Objects.requireNonNull(key, "key");
    if (value instanceof Blob blob) {
      values.put(key, BlobData.of(blob));
    } else if (value instanceof byte[] bytes) {
      values.put(key, BlobData.ofFile(bytes));
    } else {
      values.put(key, text(key, value));
    }
  }

  /** Formats a value as the text that the core parses. */
  static String text(String key, Object value) {
    if (value == null) {
      throw new ArgumentException("option \"" + key + "\" has a null value").withOption(key);
    } else if (value instanceof Path path) {
      return Text.path(path);
    } else if (value instanceof Enum<?> choice) {
      return choice.name().toLowerCase(Locale.ROOT);
    } else if (value instanceof Collection<?> items) {
      return text(key, items.toArray());
    } else if (value.getClass().isArray()) {
      return IntStream.range(0, Array.getLength(value))
          .mapToObj(i -> text(key, Array.get(value, i)).replace("\\", "\\\\").replace(",", "\\,"))
          .collect(Collectors.joining(","));
    }
    return value.toString();
  }

  Map<String, String> toMap() {
    Map<String, String> map = new TreeMap<>();
    values.forEach((key, value) -> map.put(key, value.toString()));
    return Collections.unmodifiableMap(map);
  }

  Handle toNative() {
    NativeLibrary.load();
    Handle options = new Handle(Native.optionsNew(scope), "the options", Native::optionsRelease);
    try {
      values.forEach((key, value) -> put(options.id(), key, value));
      return options;
    } catch (RuntimeException | Error e) {
      options.close();
      throw e;
    }
  }

  private static void put(long options, String key, Object value) {
    if (value instanceof BlobData data) {
      try (Blob blob = data.toBlob()) {
        Native.optionsSetBlob(options, Text.encode(key), blob.handle().id());
      }
    } else {
      Native.optionsSet(options, Text.encode(key), Text.encode((String) value));
      Logs.optionWasSet(key);
    }
  }
}
