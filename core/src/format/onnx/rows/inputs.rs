//! Where the analysis starts: the inputs that a caller must give. One that has a default counts as that
//! constant.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;

use super::size::{Size, Symbols};
use super::tensor::{MAX_RANK, RowAxis, Tensor};
use super::value::{Dependence, Value};
use crate::format::InferredDim;
use crate::format::onnx::proto::{Axis, Graph, Port, text};

pub struct Inputs<'a> {
    /// The number of rows: [`Size::BATCH`], or a constant if no input leaves its axis 0 free.
    pub batch: Size,
    pub values: Vec<(&'a Bytes, Value)>,
    /// A loss for an input that does not hold the rows, if there is one.
    pub without_rows: Option<Value>,
    /// The names that the inputs give their axis 0. An empty one stands for any axis without a name.
    batch_names: HashSet<&'a [u8]>,
    /// Whether the inputs are declared to have equal numbers of rows, as the analysis assumes.
    share_one_batch: bool,
    /// The symbol for each name of another axis.
    named_sizes: HashMap<&'a [u8], Size>,
    /// The first input and axis that has each symbol.
    origins: HashMap<Size, (&'a Bytes, usize)>,
}

impl<'a> Inputs<'a> {
    pub fn of(graph: &'a Graph, symbols: &mut Symbols) -> Self {
        let defaults: HashSet<&Bytes> = graph.initializers.iter().map(|tensor| &tensor.name).collect();
        let ports: Vec<&Port> = graph.inputs.iter().filter(|port| !defaults.contains(&port.name)).collect();
        let first_axes = || ports.iter().filter_map(|port| port.axes()?.first());
        let free: Vec<&Axis> = first_axes().filter(|axis| axis.fixed_size().is_none()).collect();
        let batch_names: HashSet<&[u8]> = free.iter().map(|axis| axis.symbol()).collect();
        let fixed = first_axes().find_map(Axis::fixed_size).filter(|&rows| rows > 1 && free.is_empty());
        let mut inputs = Self {
            batch: fixed.map_or(Size::BATCH, Size::of),
            values: Vec::new(),
            without_rows: None,
            share_one_batch: free.len() <= 1 || (batch_names.len() == 1 && !free[0].symbol().is_empty()),
            batch_names,
            named_sizes: HashMap::new(),
            origins: HashMap::new(),
        };
        inputs.values = ports.into_iter().map(|port| (&port.name, inputs.value(port, symbols))).collect();
        inputs
    }

    fn value(&mut self, port: &'a Port, symbols: &mut Symbols) -> Value {
        let lost = |fault: &str| {
            Value::lost(Dependence::Unknown, format!("input \"{}\", which {fault}", text(&port.name)))
        };
        let Some(axes) = port.axes().filter(|axes| axes.len() <= MAX_RANK) else {
            return lost("is not a tensor of known rank");
        };
        let mut shape = Vec::new();
        for (position, axis) in axes.iter().enumerate() {
            let size = match (axis.fixed_size(), axis.symbol()) {
                (Some(size), _) => Size::of(size),
                (None, _) if position == 0 => Size::BATCH,
                (None, []) => symbols.fresh(),
                (None, name) if self.batch_names.contains(name) => {
                    return lost("has the batch size on a later axis");
                }
                (None, name) => *self.named_sizes.entry(name).or_insert_with(|| symbols.fresh()),
            };
            self.origins.entry(size).or_insert((&port.name, position));
            shape.push(size);
        }
        let rows = (shape.first() == Some(&self.batch)).then_some(RowAxis::FIRST);
        if rows.is_none() {
            self.without_rows.get_or_insert_with(|| lost("cannot hold several rows on its axis 0"));
        }
        Tensor { has_data: rows.is_some(), ..Tensor::new(shape, rows) }.into()
    }

    /// A size in the terms of the inputs.
    pub fn dim(&self, size: Size) -> InferredDim {
        match (size.constant(), self.origins.get(&size)) {
            (Some(size), _) if self.share_one_batch => InferredDim::Size(size),
            // It may be the ratio of two inputs' numbers of rows, which were taken to be equal.
            (Some(_), _) => InferredDim::Unknown,
            (None, Some(&(name, axis))) if self.share_one_batch || !size.has_batch() => {
                InferredDim::OfInput { name: text(name), axis }
            }
            _ if size.has_batch() => InferredDim::Varies,
            _ => InferredDim::Unknown,
        }
    }
}
