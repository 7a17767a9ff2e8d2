//! Elementary functions without branches or calls, so that a loop over them vectorises. Each is within a few
//! units in the last place of the exact result.

use std::f32::consts::{FRAC_2_SQRT_PI, LOG2_E};

/// A polynomial, from its highest coefficient.
#[inline(always)]
fn polynomial<const COUNT: usize>(x: f32, coefficients: [f32; COUNT]) -> f32 {
    coefficients[1..].iter().fold(coefficients[0], |sum, coefficient| sum * x + coefficient)
}

#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this rounds to an integer, and leaves that integer in the low bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    // ln 2 in two parts. The first has so few bits that its product with the exponent is exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    // Beyond these the result is 0 or infinite. NaN passes through.
    let x = x.clamp(-104.0, 89.0);
    let shifted = x * LOG2_E + ROUNDER;
    let exponent = shifted - ROUNDER;
    let rest = x - exponent * LN_2[0] - exponent * LN_2[1];
    let series =
        polynomial(rest, [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0]);
    // The power of two is applied in two halves, as the whole may be out of range.
    let exponent = shifted.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32;
    let power = |exponent: i32| f32::from_bits((exponent.wrapping_add(127) << 23) as u32);
    series * power(exponent >> 1) * power(exponent.wrapping_sub(exponent >> 1))
}

/// A rational function, fitted for the least relative error up to 9, where it reaches 1.
#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    let x = x.clamp(-9.0, 9.0);
    let numerator = x * polynomial(x * x, [1.341_982_5e-8, 2.066_126_4e-5, 3.498_996_1e-3, 0.133_839_8, 1.0]);
    let denominator = polynomial(x * x, [7.804_730_4e-7, 3.291_038_4e-4, 2.589_020_7e-2, 0.467_173, 1.0]);
    (numerator / denominator).clamp(-1.0, 1.0)
}

/// The Taylor series near zero, and elsewhere formula 7.1.26 of Abramowitz and Stegun.
#[inline(always)]
pub fn erf(x: f32) -> f32 {
    let terms = [-1.0 / 1320.0, 1.0 / 216.0, -1.0 / 42.0, 0.1, -1.0 / 3.0, 1.0];
    let series = FRAC_2_SQRT_PI * x * polynomial(x * x, terms);
    let t = 1.0 / (1.0 + 0.327_591_1 * x.abs());
    let tail = t * polynomial(t, [1.061_405_4, -1.453_152, 1.421_413_8, -0.284_496_72, 0.254_829_6]);
    if x.abs() < 0.5 { series } else { (1.0 - tail * exp(-x * x)).copysign(x) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_function_is_close_to_the_standard_librarys() {
        type Pair = (fn(f32) -> f32, fn(f64) -> f64);
        let pairs: [Pair; 2] = [(super::exp, f64::exp), (super::tanh, f64::tanh)];
        for (ours, exact) in pairs {
            for x in
                (0..=u32::MAX).step_by(40_009).map(f32::from_bits).chain([f32::INFINITY, f32::NEG_INFINITY])
            {
                let (found, expected) = (ours(x), exact(x.into()) as f32);
                let is_close = (found - expected).abs() <= 6e-7 * expected.abs() + f32::MIN_POSITIVE;
                assert!(
                    is_close || found == expected || found.is_nan() && x.is_nan(),
                    "{x}: {found}, {expected}"
                );
            }
        }
    }

    #[test]
    fn tanh_saturates_at_exactly_one() {
        assert_eq!([9.0, f32::MAX, f32::NEG_INFINITY].map(super::tanh), [1.0, 1.0, -1.0]);
        assert!((0..3000).all(|step| super::tanh(6.0 + step as f32 / 1000.0) <= 1.0));
    }
}
