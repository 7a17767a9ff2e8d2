package dev.ferrule;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.List;

/**
 * Copies the elements of a string tensor to or from Java, in one native call or, if small, in none.
 */
final class Strings {
  private interface Decoder<T> {
    T decode(byte[] bytes, int start, int length);
  }

  private final long[] lengths;
  private byte[] bytes;
  private int size;
  private int count;

  private Strings(int count) {
    lengths = new long[count];
    bytes = new byte[(int) Math.min(16L * count, 1 << 20)];
  }

  static Blob toBlob(String[] values, long[] shape) {
    Strings joined = new Strings(values.length);
    for (String value : values) {
      joined.add(value == null ? null : joined.encode(value));
    }
    return joined.toBlob(shape);
  }

  static Blob toBlob(byte[][] values, long[] shape) {
    Strings joined = new Strings(values.length);
    for (byte[] value : values) {
      joined.add(value);
    }
    return joined.toBlob(shape);
  }

  static String[] read(Blob blob, long first, long count) {
    String[] strings = new String[blob.info.arrayLength(count)];
    return read(blob, first, strings, (bytes, at, length) -> new String(bytes, at, length, UTF_8));
  }

  static byte[][] readRaw(Blob blob) {
    byte[][] strings = new byte[blob.info.arrayLength(blob.count())][];
    return read(blob, 0, strings, Strings::copy);
  }

  /** Reads and closes the one blob in a reply, a string tensor. */
  static List<String> fromReply(byte[] reply) {
    try (Blob blob = Reply.blob(reply)) {
      return List.of(blob.toStringArray());
    }
  }

  private static <T> T[] read(Blob blob, long first, T[] strings, Decoder<T> decoder) {
    byte[] joined = blob.storage.onHeap();
    if (joined != null
        && blob.dtype() == DType.STRING
        && first == 0
        && strings.length == blob.count()) {
      return split(joined, blob.storage.offset, blob.info, strings, decoder);
    }
    byte[] reply = blob.handle().get(id -> Native.blobReadStrings(id, first, strings.length));
    int at = 8 * strings.length;
    for (int i = 0; i < strings.length; i++) {
      int length = (int) (long) Reply.WORD.get(reply, 8 * i);
      strings[i] = decoder.decode(reply, at, length);
      at += length;
    }
    return strings;
  }

  /** Decodes all the strings of a tensor on the heap. */
  private static <T> T[] split(
      byte[] joined, int offset, BlobInfo info, T[] strings, Decoder<T> decoder) {
    int last = offset + info.heapSize() - 1;
    int start = offset;
    for (int i = 0; i < strings.length; i++) {
      int end = start;
      while (joined[end] != joined[last]) {
        end++;
      }
      strings[i] = decoder.decode(joined, start, end - start);
      start = end + 1;
    }
    return strings;
  }

  /** Copies a tensor from the heap into native memory, and returns the reply. */
  static byte[] toNative(byte[] joined, int offset, BlobInfo info) {
    byte[][] values = new byte[(int) info.count()][];
    Strings strings = new Strings(values.length);
    for (byte[] value : split(joined, offset, info, values, Strings::copy)) {
      strings.add(value);
    }
    return strings.toNative(info.shape());
  }

  private static byte[] copy(byte[] bytes, int start, int length) {
    return Arrays.copyOfRange(bytes, start, start + length);
  }

  /** Refuses an unpaired surrogate, which {@code getBytes} would turn into a question mark. */
  private byte[] encode(String value) {
    for (int i = 0; i < value.length(); i++) {
      if (Character.isSurrogate(value.charAt(i))
          && Character.isBmpCodePoint(value.codePointAt(i++))) {
        throw new ArgumentException(
            "string %d has half a surrogate pair at char %d, which UTF-8 cannot hold"
                .formatted(count, i - 1));
      }
    }
    return value.getBytes(UTF_8);
  }

  private void add(byte[] value) {
    if (value == null) {
      throw new ArgumentException("string " + count + " is null");
    }
    long needed = (long) size + value.length;
    if (needed > bytes.length) {
      if (needed > Integer.MAX_VALUE - 8) {
        throw new LimitException("the strings of one tensor take at most 2 GiB in Java");
      }
      bytes = Arrays.copyOf(bytes, (int) Math.min(2 * needed, Integer.MAX_VALUE - 8));
    }
    System.arraycopy(value, 0, bytes, size, value.length);
    size += value.length;
    lengths[count++] = value.length;
  }

  private Blob toBlob(long[] shape) {
    long[] own = shape.clone();
    boolean isSmall =
        FlatArrays.smallCount(own) == count && size <= BlobStorage.MAX_HEAP_BYTES - count;
    byte[] joined = isSmall ? join() : null;
    if (joined == null) {
      return Reply.blob(toNative(own));
    }
    BlobInfo info = new BlobInfo(Kind.TENSOR, DType.STRING, own, count, size, 0, false);
    return new Blob(info, 0, new BlobStorage(joined, 0));
  }

  /** Returns the strings each followed by a NUL, or null if one holds a NUL. */
  private byte[] join() {
    for (int i = 0; i < size; i++) {
      if (bytes[i] == 0) {
        return null;
      }
    }
    byte[] joined = new byte[size + count];
    int start = 0;
    for (int i = 0; i < count; i++) {
      System.arraycopy(bytes, start, joined, start + i, (int) lengths[i]);
      start += (int) lengths[i];
    }
    return joined;
  }

  private byte[] toNative(long[] shape) {
    NativeLibrary.load();
    return Native.blobStrings(shape, bytes, size, lengths);
  }
}
