//! Floats of 8 bits and fewer.

use crate::DType;

/// The value of a bit pattern. `dtype` is one of the small float kinds.
pub(super) fn decode(dtype: DType, code: u8) -> f64 {
    let (mantissa_bits, bias) = match (dtype, code) {
        (DType::Float8E8m0fnu, 0xFF)
        | (DType::Float8E4m3fn, 0x7F | 0xFF)
        | (DType::Float8E4m3fnuz | DType::Float8E5m2fnuz, 0x80) => return f64::NAN,
        (DType::Float8E8m0fnu, _) => return 2_f64.powi(i32::from(code) - 127),
        (DType::Float8E5m2, _) => return half::f16::from_bits(u16::from(code) << 8).to_f64(),
        (DType::Float8E4m3fn, _) => (3, 7),
        (DType::Float8E4m3fnuz, _) => (3, 8),
        (DType::Float8E5m2fnuz, _) => (2, 16),
        _ => (1, 1),
    };
    let sign = sign_bit(dtype);
    let exponent = i32::from((code & (sign - 1)) >> mantissa_bits);
    let fraction = f64::from(code & ((1 << mantissa_bits) - 1)) / f64::from(1 << mantissa_bits);
    let magnitude = (fraction + f64::from(exponent.min(1))) * 2_f64.powi(exponent.max(1) - bias);
    if code & sign == 0 { magnitude } else { -magnitude }
}

fn sign_bit(dtype: DType) -> u8 {
    1 << (dtype.bits() - 1)
}

/// The nearest bit pattern, ties to even; `None` if the value is out of the type's range.
pub(super) fn encode(dtype: DType, value: f64) -> Option<u8> {
    if !value.is_finite() {
        let same = |decoded: f64| decoded == value || decoded.is_nan() && value.is_nan();
        return (0..=(u8::MAX >> (8 - dtype.bits()))).rev().find(|&code| same(decode(dtype, code)));
    }
    let largest: u8 = match dtype {
        DType::Float8E8m0fnu if value <= 0.0 => return None,
        DType::Float8E8m0fnu => 0xFE,
        DType::Float8E4m3fn => 0x7E,
        DType::Float8E5m2 => 0x7B,
        _ => sign_bit(dtype) - 1,
    };
    // Without the sign bit, a greater pattern has a greater value, so a binary search finds the two nearest.
    let magnitude = value.abs();
    let (mut below, mut above) = (0, largest);
    while above - below > 1 {
        let middle = below + (above - below) / 2;
        if decode(dtype, middle) <= magnitude { below = middle } else { above = middle }
    }
    let (low, high) = (decode(dtype, below), decode(dtype, above));
    let overflow = high + (high - low) / 2.0;
    if magnitude > overflow || magnitude == overflow && largest % 2 == 1 {
        return None;
    }
    let middle = low.midpoint(high);
    let code = if magnitude < middle || magnitude == middle && below % 2 == 0 { below } else { above };
    let has_no_negative_zero = matches!(dtype, DType::Float8E4m3fnuz | DType::Float8E5m2fnuz);
    let negative = value.is_sign_negative() && !(code == 0 && has_no_negative_zero);
    Some(if negative { code | sign_bit(dtype) } else { code })
}
