package dev.ferrule;

import java.util.Arrays;

/**
 * Encodes the arguments of a run as 64-bit words in one {@code byte[]}, so that one JNI call copies
 * them all. {@code hot.rs} and {@code request.rs} decode them.
 */
final class MessageWriter {
  private byte[] bytes;
  private int at;

  MessageWriter(int capacity) {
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

  /** Writes an input of a blocking run: by value if it is on the heap, else by its handle. */
  void input(int position, Blob blob) {
    word(position);
    byte[] onHeap = blob.storage.onHeap();
    if (onHeap == null) {
      word(blob.handle().id());
      return;
    }
    BlobInfo info = blob.info;
    word(0);
    word(info.dtype().code());
    word(info.heapSize());
    word(info.shape().length);
    for (long size : info.shape()) {
      word(size);
    }
    bytes(onHeap, blob.storage.offset, info.heapSize());
  }

  /** Returns the array. Only its first {@link #words} words belong to the message. */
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
