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
    List<String> names = new ArrayList<>();
    List<Handle> handles = new ArrayList<>();
    inputs.forEach(
        (name, blob) -> {
          names.add(name);
          handles.add(usable(blob, "input", name).handle());
        });
    names.addAll(outputs);
    byte[] text = Text.join(names);
    Frame frame = new Frame(32 + 8 * handles.size() + text.length);
    frame.word(RunOptions.idOrZero(options));
    frame.word(Double.doubleToRawLongBits(seconds(timeout)));
    frame.word(handles.size());
    frame.word(names.size() - handles.size());
    handles.forEach(handle -> frame.word(handle.id()));
    frame.bytes(text, 0, text.length);
    T result = body.apply(frame.array());
    Reference.reachabilityFence(handles);
    Reference.reachabilityFence(options);
    return result;
  }

  /** The blob, unless it is null or closed. {@code key} is its name or position. */
  static Blob usable(Blob blob, String role, Object key) {
    if (blob != null && !blob.contents.isClosed()) {
      return blob;
    }
    String what = role + (key instanceof String ? " \"" + key + "\"" : " " + key);
    FerruleException failure =
        blob == null ? new ArgumentException(what + " is null") : new ClosedException(what);
    throw role.equals("image") ? failure.at((Integer) key) : failure;
  }

  /** The blob that a native call makes from the handles of other blobs. */
  static Blob combine(List<Blob> parts, String role, Function<long[], byte[]> make) {
    NativeLibrary.load();
    Blob[] blobs = parts.toArray(Blob[]::new);
    long[] ids = new long[blobs.length];
    for (int i = 0; i < ids.length; i++) {
      ids[i] = usable(blobs[i], role, i).handle().id();
    }
    byte[] reply = make.apply(ids);
    Reference.reachabilityFence(blobs);
    return Reply.blob(reply);
  }

  /** A timeout for the ABI, where 0 is none. A budget that is spent must not turn into that. */
  static double seconds(Duration timeout) {
    return timeout == null ? 0 : Math.max(timeout.getSeconds() + timeout.getNano() * 1e-9, 1e-9);
  }
}
