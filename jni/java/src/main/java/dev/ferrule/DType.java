package dev.ferrule;

import java.util.Locale;

/** The type of a tensor's elements. */
public enum DType {
  FLOAT32(1, 32),
  UINT8(2, 8),
  INT8(3, 8),
  UINT16(4, 16),
  INT16(5, 16),
  INT32(6, 32),
  INT64(7, 64),
  STRING(8, 0),
  BOOL(9, 8),
  FLOAT16(10, 16),
  FLOAT64(11, 64),
  UINT32(12, 32),
  UINT64(13, 64),
  COMPLEX64(14, 64),
  COMPLEX128(15, 128),
  BFLOAT16(16, 16),
  FLOAT8_E4M3FN(17, 8),
  FLOAT8_E4M3FNUZ(18, 8),
  FLOAT8_E5M2(19, 8),
  FLOAT8_E5M2FNUZ(20, 8),
  UINT4(21, 4),
  INT4(22, 4),
  FLOAT4_E2M1FN(23, 4),
  FLOAT8_E8M0FNU(24, 8),
  UINT2(25, 2),
  INT2(26, 2);

  private static final DType[] ALL = values();

  private final int code;
  private final int bits;

  DType(int code, int bits) {
    this.code = code;
    this.bits = bits;
  }

  /** Returns its number in the C ABI and in ONNX's {@code TensorProto}. */
  public int code() {
    return code;
  }

  /**
   * Returns the width of an element in bits, or 0 for strings. Elements of under 8 bits are packed,
   * lowest bits first.
   */
  public int bits() {
    return bits;
  }

  /** Returns the name that messages use, such as {@code float32}. */
  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }

  /** The ABI gives 0 where there is no dtype. */
  static DType orNull(long code) {
    return code == 0 ? null : ALL[(int) code - 1];
  }
}
