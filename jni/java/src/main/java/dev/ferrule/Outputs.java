package dev.ferrule;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The results of one run, in the model's order or the order that was asked for. Closing it closes
 * its blobs; {@link Blob#retain} keeps one for longer.
 */
public final class Outputs implements AutoCloseable {
  private final Signature signature;
  private final List<String> names;
  private final Blob[] blobs;

  /** Only makes the error clearer. Each blob checks for itself whether it is closed. */
  private boolean closed;

  Outputs(Signature signature, List<String> names, byte[] reply) {
    this.signature = signature;
    this.names = names;
    this.blobs = Reply.blobs(reply, names.size());
  }

  /**
   * {@return the output of this name}
   *
   * @param name the output's name
   * @throws NotFoundException if the run gave none of that name
   * @throws ClosedException if these outputs are closed
   */
  public Blob get(String name) {
    int index = signature.indexIn(names, name);
    if (index < 0) {
      throw new NotFoundException("the run gave no output \"" + name + "\", only " + names)
          .withOutput(name);
    }
    return get(index);
  }

  /**
   * {@return the output at this index of {@link #names}}
   *
   * @param index the output's position
   * @throws IndexOutOfBoundsException if there is no such position
   * @throws ClosedException if these outputs are closed
   */
  public Blob get(int index) {
    if (closed) {
      throw new ClosedException("output \"" + names.get(index) + "\"");
    }
    return blobs[index];
  }

  /** {@return the names of the outputs} */
  public List<String> names() {
    return names;
  }

  /** {@return the number of outputs} */
  public int size() {
    return blobs.length;
  }

  /**
   * {@return the same blobs by name, in order, as another run takes them}
   *
   * @throws ClosedException if these outputs are closed
   */
  public Map<String, Blob> asMap() {
    Map<String, Blob> map = new LinkedHashMap<>();
    for (int i = 0; i < blobs.length; i++) {
      map.put(names.get(i), get(i));
    }
    return Collections.unmodifiableMap(map);
  }

  /** {@return the {@link Session#generation generation} of the model that made all of these} */
  public long generation() {
    return blobs.length == 0 ? 0 : blobs[0].generation();
  }

  /** Closes every output. */
  @Override
  public void close() {
    closed = true;
    for (Blob blob : blobs) {
      blob.close();
    }
  }

  @Override
  public String toString() {
    return closed ? "closed outputs " + names : asMap().toString();
  }
}
