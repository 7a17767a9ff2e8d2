//! What linear models and forests do with their raw scores: the post-transforms, and the choice of a label.

use super::Operation;
use super::arithmetic::Arithmetic::{Multiply, Subtract};
use super::arithmetic::Comparison;
use super::builder::{Builder, with_real};
use super::value::{Cell, Value};
use crate::DType;
use crate::engine::builtin::block::Real;
use crate::error::{Result, bail};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transform {
    None,
    Softmax,
    Logistic,
    SoftmaxZero,
    Probit,
}

impl Transform {
    pub fn of(op: &Operation<'_>) -> Result<Self> {
        let Some(attribute) = op.node.attribute("post_transform") else { return Ok(Self::None) };
        // The newest operator numbers them, and the others name them. ONNX Runtime swaps ONNX's numbers
        // for the softmax and the logistic, and the choice of engine must not change a result.
        Ok(match (attribute.text(), attribute.int()) {
            (b"NONE", _) | (b"", 0) => Self::None,
            (b"SOFTMAX", _) | (b"", 2) => Self::Softmax,
            (b"LOGISTIC", _) | (b"", 1) => Self::Logistic,
            (b"SOFTMAX_ZERO", _) | (b"", 3) => Self::SoftmaxZero,
            (b"PROBIT", _) | (b"", 4) => Self::Probit,
            _ => bail!(Unsupported, "its post-transform is unknown"),
        })
    }

    /// What ONNX Runtime applies to this many scores. For a lone score, it knows only the probit.
    pub fn for_width(self, width: usize) -> Self {
        if width > 1 || self == Self::Probit { self } else { Self::None }
    }

    /// The scores of two classes, from that of the second alone.
    pub fn for_two_classes(
        self,
        builder: &mut Builder,
        score: &Value,
        is_probability: bool,
    ) -> Result<Value> {
        if self == Self::Probit {
            bail!(Unsupported, "it takes the probit of one score for two classes");
        }
        let total = if is_probability && self != Self::Logistic { 1.0 } else { 0.0 };
        let other = builder.arithmetic(Subtract, &score.scalar(total), score)?;
        let both = builder.concat(&[&other, score], 1)?;
        if self == Self::Logistic { builder.sigmoid(&both) } else { Ok(both) }
    }

    pub fn apply(self, builder: &mut Builder, scores: &Value) -> Result<Value> {
        let dtype = scores.dtype;
        match self {
            Self::None => Ok(scores.clone()),
            Self::Softmax => builder.softmax(scores, &[1]),
            Self::Logistic => builder.sigmoid(scores),
            Self::SoftmaxZero => {
                // A score of almost zero stays so, rather than counting as e to the zero.
                let (shifted, max) = builder.minus_max(scores, &[1])?;
                let (powers, negated) = (builder.exp(&shifted)?, builder.negate(&max)?);
                let (scale, magnitudes) = (builder.exp(&negated)?, builder.abs(scores)?);
                let small = builder.arithmetic(Multiply, scores, &scale)?;
                let counts =
                    builder.compare(Comparison::Less, &scores.scalar(1e-7_f32.into()), &magnitudes)?;
                let terms = builder.choose(&counts, &powers, &small)?;
                builder.shares(&terms, &[1])
            }
            Self::Probit => {
                with_real!(dtype, T => builder.unary(scores, dtype, probit::<T>))
            }
        }
    }
}

/// Winitzki's approximation, with the constants and the roundings that ONNX Runtime has.
fn probit<T: Real>(probability: T) -> T {
    #[expect(clippy::approx_constant, reason = "a more exact one would change the results")]
    const PI: f32 = 3.14159;
    const A: f32 = 0.147;
    let x = 2.0 * probability.into() as f32 - 1.0;
    let logarithm = ((1.0 - x) * (1.0 + x)).ln();
    let middle = 2.0 / (PI * A) + 0.5 * logarithm;
    let inverse_erf = ((middle * middle - 1.0 / A * logarithm).sqrt() - middle).sqrt();
    T::from_f64((std::f32::consts::SQRT_2 * if x < 0.0 { -inverse_erf } else { inverse_erf }).into())
}

/// A classifier's labels: its strings, or else the integers in the attribute `of_integers`.
pub(super) fn labels(builder: &mut Builder, op: &Operation<'_>, of_integers: &str) -> Value {
    match op.node.texts("classlabels_strings") {
        [] => {
            Value::list(DType::Int64, op.node.integers(of_integers).iter().map(|&label| Cell::Integer(label)))
        }
        texts => builder.texts(texts),
    }
}

/// 1 where a score is above the threshold, and else 0.
pub(super) fn is_above(builder: &mut Builder, scores: &Value, threshold: f64) -> Result<Value> {
    let is_above = builder.compare(Comparison::Less, &scores.scalar(threshold), scores)?;
    builder.cast(&is_above, DType::Int64)
}

/// The label at each row's position, as a value of shape `[rows]`.
pub(super) fn label(builder: &mut Builder, labels: &Value, positions: &Value) -> Result<Value> {
    builder.entries(labels, positions)?.reshaped(vec![1], Some(0))
}
