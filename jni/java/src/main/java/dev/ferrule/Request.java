package dev.ferrule;

import java.lang.ref.Reference;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Inputs by name, and the outputs, options and timeout that go with them. */
record Request(
    Map<String, Blob> inputs, Collection<String> outputs, RunOptions options, Duration timeout) {
  Request(Map<String, Blob> inputs) {
    this(inputs, List.of(), null, null);
  }

  /** Calls {@code body} with the encoding that {@code request.rs} reads. */
  <T> T send(Function<byte[], T> body) {
    return send(0, body);
  }

  /** The same, with the id of a table that gives the other inputs. */
  <T> T send(long table, Function<byte[], T> body) {
    List<String> names = new ArrayList<>();
    List<Handle> handles = new ArrayList<>();
    inputs.forEach(
        (name, blob) -> {
          names.add(name);
          handles.add(requireOpen(blob, "input", name).handle());
        });
    names.addAll(outputs);
    byte[] text = Text.join(names);
    MessageWriter message = new MessageWriter(40 + 8 * handles.size() + text.length);
    message.word(RunOptions.idOrZero(options));
    message.word(Double.doubleToRawLongBits(seconds(timeout)));
    message.word(table);
    message.word(handles.size());
    message.word(names.size() - handles.size());
    handles.forEach(handle -> message.word(handle.id()));
    message.bytes(text, 0, text.length);
    T result = body.apply(message.array());
    Reference.reachabilityFence(handles);
    Reference.reachabilityFence(options);
    return result;
  }

  /**
   * Returns the blob, or throws if it is null or closed. {@code role} and {@code key}, a name or a
   * position, identify it in the message.
   */
  static Blob requireOpen(Blob blob, String role, Object key) {
    if (blob != null && !blob.storage.isClosed()) {
      return blob;
    }
    String what = role + (key instanceof String ? " \"" + key + "\"" : " " + key);
    FerruleException failure =
        blob == null ? new ArgumentException(what + " is null") : new ClosedException(what);
    throw switch (role) {
      case "input" -> failure.withInput((String) key);
      case "output" -> failure.withOutput((String) key);
      case "image" ->
          failure.withIndex((Integer) key, blob == null ? "it is null" : "it was closed");
      default -> failure;
    };
  }

  /** Passes the handles of {@code parts} to a native method, and returns the blob that it makes. */
  static Blob makeFrom(List<Blob> parts, String role, Function<long[], byte[]> make) {
    NativeLibrary.load();
    Blob[] blobs = parts.toArray(Blob[]::new);
    long[] ids = new long[blobs.length];
    for (int i = 0; i < ids.length; i++) {
      ids[i] = requireOpen(blobs[i], role, i).handle().id();
    }
    byte[] reply = make.apply(ids);
    Reference.reachabilityFence(blobs);
    return Reply.blob(reply);
  }

  /**
   * Converts a timeout for the ABI, where 0 means none. A zero or negative timeout has expired, so
   * it becomes one nanosecond.
   */
  static double seconds(Duration timeout) {
    return timeout == null ? 0 : Math.max(timeout.getSeconds() + timeout.getNano() * 1e-9, 1e-9);
  }
}
