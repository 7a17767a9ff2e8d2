package dev.ferrule;

import java.io.Serializable;
import java.util.Arrays;
import java.util.List;

/** A serialisable copy of a blob on the Java heap, for options whose value is a blob or a file. */
record BlobData(
    Kind kind, DType dtype, long[] shape, byte[] bytes, byte[][] strings, List<BlobData> parts)
    implements Serializable {
  static BlobData ofFile(byte[] bytes) {
    return new BlobData(
        Kind.TENSOR, DType.UINT8, new long[] {bytes.length}, bytes.clone(), null, List.of());
  }

  static BlobData of(Blob blob) {
    if (blob.kind() == Kind.TENSOR) {
      boolean isText = blob.dtype() == DType.STRING;
      return new BlobData(
          Kind.TENSOR,
          blob.dtype(),
          blob.shape(),
          isText ? null : blob.toRawBytes(),
          isText ? blob.toRawStrings() : null,
          List.of());
    }
    List<Blob> parts = blob.parts();
    try {
      List<BlobData> copies = parts.stream().map(BlobData::of).toList();
      return new BlobData(blob.kind(), blob.dtype(), blob.shape(), null, null, copies);
    } finally {
      parts.forEach(Blob::close);
    }
  }

  Blob toBlob() {
    List<Blob> made = parts.stream().map(BlobData::toBlob).toList();
    try {
      return switch (kind) {
        case TENSOR ->
            bytes == null ? Blob.ofRawStrings(strings, shape) : Blob.ofBytes(dtype, bytes, shape);
        case SEQUENCE -> Blob.sequence(made);
        case MAP -> Blob.map(made.get(0), made.get(1));
        case OPTIONAL -> Blob.absent();
        case SPARSE ->
            made.size() == 2
                ? Blob.sparseCoo(made.get(0), made.get(1), shape)
                : Blob.sparseCsr(made.get(0), made.get(1), made.get(2), shape);
      };
    } finally {
      made.forEach(Blob::close);
    }
  }

  private Object[] fields() {
    return new Object[] {kind, dtype, shape, bytes, strings, parts};
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof BlobData that && Arrays.deepEquals(fields(), that.fields());
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(shape);
  }

  @Override
  public String toString() {
    return new BlobInfo(kind, dtype, shape, parts.size(), 0, 0, true).toString();
  }
}
