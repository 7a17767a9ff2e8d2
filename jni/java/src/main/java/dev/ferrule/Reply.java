package dev.ferrule;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;

/** Reads the blobs that a native call describes. {@code reply.rs} defines the format. */
final class Reply {
  /** A 64-bit word at a byte offset. */
  static final VarHandle WORD =
      MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.nativeOrder());

  private final byte[] bytes;
  private int at;

  private Reply(byte[] bytes) {
    this.bytes = bytes;
  }

  static Blob blob(byte[] reply) {
    return new Reply(reply).next();
  }

  static Blob[] blobs(byte[] reply, int count) {
    Reply reader = new Reply(reply);
    Blob[] blobs = new Blob[count];
    for (int i = 0; i < count; i++) {
      blobs[i] = reader.next();
    }
    return blobs;
  }

  static Blob[] all(byte[] reply) {
    Reply reader = new Reply(reply);
    List<Blob> blobs = new ArrayList<>();
    while (reader.at < reply.length) {
      blobs.add(reader.next());
    }
    return blobs.toArray(Blob[]::new);
  }

  static int padded(int size) {
    return size + 7 & -8;
  }

  private long word() {
    at += 8;
    return (long) WORD.get(bytes, at - 8);
  }

  private Blob next() {
    long id = word();
    long size = word();
    long count = word();
    long generation = word();
    Kind kind = Kind.of(word());
    DType dtype = DType.orNull(word());
    boolean readOnly = word() != 0;
    long[] shape = new long[(int) word()];
    long parts = word();
    for (int axis = 0; axis < shape.length; axis++) {
      shape[axis] = word();
    }
    long terminators = id == 0 && dtype == DType.STRING ? count : 0;
    BlobInfo info = new BlobInfo(kind, dtype, shape, count, size - terminators, parts, readOnly);
    if (id == 0) {
      int start = at;
      at += padded((int) size);
      return new Blob(info, generation, new BlobStorage(bytes, start));
    }
    Blob blob = new Blob(info, generation, new BlobStorage(id));
    MemoryPressure.blobAdded(size, parts);
    return blob;
  }
}
