//! One node with its input values, as an operator's translation sees it.

use super::followers::Followers;
use super::value::Value;
use crate::DType;
use crate::error::{Result, bail, error};
use crate::format::onnx::proto::Node;

pub(super) struct Operation<'a> {
    pub node: &'a Node,
    /// `None` for an optional input that is left out.
    pub inputs: Vec<Option<&'a Value>>,
    /// The version of ONNX's default domain.
    pub opset: i64,
    /// The number of rows, if the graph's inputs fix it.
    pub fixed_rows: Option<i64>,
    pub followers: Followers<'a>,
}

impl<'a> Operation<'a> {
    pub fn optional(&self, position: usize) -> Option<&'a Value> {
        *self.inputs.get(position)?
    }

    pub fn input(&self, position: usize) -> Result<&'a Value> {
        self.optional(position).ok_or_else(|| error!(Unsupported, "it lacks input {position}"))
    }

    pub fn all_inputs(&self) -> Result<Vec<&'a Value>> {
        (0..self.inputs.len()).map(|position| self.input(position)).collect()
    }

    /// The first input.
    pub fn x(&self) -> Result<&'a Value> {
        self.input(0)
    }

    /// The first input, which must have this dtype.
    pub fn typed(&self, dtype: DType) -> Result<&'a Value> {
        match self.x()? {
            x if x.dtype == dtype => Ok(x),
            x => bail!(Unsupported, "it computes in {}", x.dtype),
        }
    }

    pub fn float(&self, name: &str, default: f32) -> f32 {
        self.node.float(name).unwrap_or(default)
    }

    /// The axes, which older versions of an operator have as an attribute, and newer ones as this input.
    pub fn axes(&self, position: usize) -> Result<Option<Vec<i64>>> {
        match self.optional(position) {
            Some(axes) => axes.known("axes").map(Some),
            None => Ok(self.node.attribute("axes").map(|axes| axes.ints.clone())),
        }
    }
}
