package dev.ferrule;

import java.util.Locale;

/** The type of a tensor's elements. */
public enum DType {
  /** A 32-bit float. */
  FLOAT32(1, 32),
  /** An unsigned 8-bit integer. */
  UINT8(2, 8),
  /** A signed 8-bit integer. */
  INT8(3, 8),
  /** An unsigned 16-bit integer. */
  UINT16(4, 16),
  /** A signed 16-bit integer. */
  INT16(5, 16),
  /** A signed 32-bit integer. */
  INT32(6, 32),
  /** A signed 64-bit integer. */
  INT64(7, 64),
  /** A string of bytes, usually UTF-8. */
  STRING(8, 0),
  /** One byte that is 0 or 1. */
  BOOL(9, 8),
  /** An IEEE half-precision float. */
  FLOAT16(10, 16),
  /** A 64-bit float. */
  FLOAT64(11, 64),
  /** An unsigned 32-bit integer. */
  UINT32(12, 32),
  /** An unsigned 64-bit integer. */
  UINT64(13, 64),
  /** A complex number of two 32-bit floats. */
  COMPLEX64(14, 64),
  /** A complex number of two 64-bit floats. */
  COMPLEX128(15, 128),
  /** The upper 16 bits of a 32-bit float. */
  BFLOAT16(16, 16),
  /** An 8-bit float with 4 bits of exponent, and no infinity. */
  FLOAT8_E4M3FN(17, 8),
  /** An 8-bit float with 4 bits of exponent, and no infinity or negative zero. */
  FLOAT8_E4M3FNUZ(18, 8),
  /** An 8-bit float with 5 bits of exponent. */
  FLOAT8_E5M2(19, 8),
  /** An 8-bit float with 5 bits of exponent, and no infinity or negative zero. */
  FLOAT8_E5M2FNUZ(20, 8),
  /** An unsigned 4-bit integer. */
  UINT4(21, 4),
  /** A signed 4-bit integer. */
  INT4(22, 4),
  /** A 4-bit float with 2 bits of exponent. */
  FLOAT4_E2M1FN(23, 4),
  /** An 8-bit power of two. */
  FLOAT8_E8M0FNU(24, 8),
  /** An unsigned 2-bit integer. */
  UINT2(25, 2),
  /** A signed 2-bit integer. */
  INT2(26, 2);

  private static final DType[] ALL = values();

  private final int code;
  private final int bits;

  DType(int code, int bits) {
    this.code = code;
    this.bits = bits;
  }

  /** {@return its number in the C ABI and in ONNX's {@code TensorProto}} */
  public int code() {
    return code;
  }

  /**
   * {@return the width of an element in bits, or 0 for strings} Elements of under 8 bits are
   * packed, lowest bits first.
   */
  public int bits() {
    return bits;
  }

  /** {@return the name that messages use, such as {@code float32}} */
  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }

  /** The ABI gives 0 where there is no dtype. */
  static DType orNull(long code) {
    return code == 0 ? null : ALL[(int) code - 1];
  }
}
