package dev.ferrule;

import java.util.Arrays;

/** Writes the 64-bit words and bytes that describe a run. {@code run.rs} reads them. */
final class Frame {
  private byte[] bytes;
  private int at;

  Frame(int capacity) {
    bytes = new byte[Reply.padded(capacity)];
  }

  void word(long word) {
    reserve(8);
    Reply.WORD.set(bytes, at, word);
    at += 8;
  }

  void bytes(byte[] source, int offset, int size) {
    reserve(Reply.padded(size));
    System.arraycopy(source, offset, bytes, at, size);
    at += Reply.padded(size);
  }

  /** An input of a blocking run: by value if it is on the heap, else by its handle. */
  void input(int position, Blob blob) {
    word(position);
    byte[] onHeap = blob.contents.onHeap();
    if (onHeap == null) {
      word(blob.handle().id());
      return;
    }
    Layout layout = blob.layout;
    word(0);
    word(layout.dtype().code());
    word(layout.size());
    word(layout.shape().length);
    for (long size : layout.shape()) {
      word(size);
    }
    bytes(onHeap, blob.contents.offset, (int) layout.size());
  }

  /** The array, of which the first {@link #words} are written. */
  byte[] array() {
    return bytes;
  }

  int words() {
    return at / 8;
  }

  private void reserve(int size) {
    if (size > bytes.length - at) {
      bytes = Arrays.copyOf(bytes, Math.addExact(Math.multiplyExact(at, 2), size + 64));
    }
  }
}
