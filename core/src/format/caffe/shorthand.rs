//! Short ways to add the nodes, and the small groups of nodes, that many layers need.

use std::ops::Range;

use super::builder::{Builder, Value};
use super::extent::Extent;
use crate::DType;
use crate::error::Result;
use crate::format::onnx::proto::Attribute;

impl Builder<'_> {
    /// Adds a node whose second input is one number.
    pub fn op_with(&mut self, operator: &'static str, input: &str, number: f32) -> String {
        let number = self.constant(&[], &[number]);
        self.op(operator, &[input, &number], [])
    }

    /// Adds a node whose further inputs are lists of integers.
    pub fn op_with_lists(&mut self, operator: &'static str, input: &str, lists: &[&[i64]]) -> String {
        let lists: Vec<String> = lists.iter().map(|list| self.integers(list)).collect();
        let inputs: Vec<&str> = std::iter::once(input).chain(lists.iter().map(String::as_str)).collect();
        self.op(operator, &inputs, [])
    }

    /// `input * scale + shift`, in as few nodes as that takes.
    pub fn affine(&mut self, input: &str, scale: f32, shift: f32) -> String {
        let scaled = if scale == 1.0 { input.into() } else { self.op_with("Mul", input, scale) };
        if shift == 0.0 { scaled } else { self.op_with("Add", &scaled, shift) }
    }

    pub fn cast(&mut self, input: &str, dtype: DType) -> String {
        self.op("Cast", &[input], [Attribute::integer("to", dtype as i64)])
    }

    /// The sizes that these axes have in a run, as a list of integers.
    pub fn shape(&mut self, input: &str, axes: Range<usize>) -> String {
        let [start, end] = [axes.start, axes.end].map(|axis| axis as i64);
        self.op("Shape", &[input], [Attribute::integer("start", start), Attribute::integer("end", end)])
    }

    pub fn slice(&mut self, input: &str, axis: i64, part: Range<i64>) -> String {
        self.op_with_lists("Slice", input, &[&[part.start], &[part.end], &[axis]])
    }

    pub fn concat(&mut self, parts: &[&str], axis: i64) -> String {
        self.op("Concat", parts, [Attribute::integer("axis", axis)])
    }

    pub fn transpose(&mut self, input: &str, order: &[i64]) -> String {
        self.op("Transpose", &[input], [Attribute::integers("perm", order)])
    }

    /// Takes the items at constant `positions` along an axis.
    pub fn pick(&mut self, input: &str, axis: i64, positions: &[i64]) -> String {
        let positions = self.integers(positions);
        self.op("Gather", &[input, &positions], [Attribute::integer("axis", axis)])
    }

    /// A tensor of one number, whose shape is the list of integers `shape`.
    pub fn fill(&mut self, shape: &str, number: f32) -> String {
        let number = self.constant(&[], &[number]);
        self.op("Expand", &[&number, shape], [])
    }

    pub fn clip(&mut self, input: &str, least: f32, most: f32) -> String {
        let [least, most] = [least, most].map(|bound| self.constant(&[], &[bound]));
        self.op("Clip", &[input, &least, &most], [])
    }

    /// The floats 0, 1, 2 and so on, one for each position along an axis of `input`.
    pub fn positions(&mut self, input: &str, axis: usize) -> String {
        let count = self.shape(input, axis..axis + 1);
        let count = self.op_with_lists("Squeeze", &count, &[&[0]]);
        let [zero, one] = [0_i64, 1].map(|number| self.constant(&[], &[number]));
        let positions = self.op("Range", &[&zero, &count, &one], []);
        self.cast(&positions, DType::Float32)
    }

    /// Turns floats into indices. ONNX would count a negative index from the end, so it becomes `beyond`, which
    /// must be out of range.
    pub fn indices(&mut self, input: &str, beyond: i64) -> String {
        let indices = self.cast(input, DType::Int64);
        let [zero, beyond] = [0, beyond].map(|number| self.constant(&[], &[number]));
        let is_negative = self.op("Less", &[&indices, &zero], []);
        self.op("Where", &[&is_negative, &beyond, &indices], [])
    }

    pub fn reshape(&mut self, input: &Value, dims: Vec<Extent>) -> Result<Value> {
        // In ONNX's Reshape, 0 copies the input's size on the same axis, and a single -1 is inferred.
        let entry = |(axis, extent): (usize, &Extent)| match input.dims.get(axis) {
            Some(source) if extent.always_equals(source) => 0,
            _ if extent.is_free() => -1,
            _ => extent.size,
        };
        let shape: Vec<i64> = dims.iter().enumerate().map(entry).collect();
        if shape.iter().filter(|&&entry| entry == -1).count() > 1 {
            self.fixed(&dims)?;
        }
        Ok(Value { name: self.op_with_lists("Reshape", &input.name, &[&shape]), dims })
    }
}
