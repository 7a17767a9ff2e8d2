//! Collects the ONNX nodes that layers are translated to.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::extent::{self, AxisSet, Extent, sizes};
use super::inputs::Input;
use super::plan::{BlobId, Plan, Step, unused_name};
use super::proto::Layer;
use super::weights::Weights;
use crate::error::{Result, bail, error};
use crate::format::onnx::proto::{Attribute, Graph, Node, Port, Tensor};
use crate::{DType, Element, element_count};

/// A value of the graph.
#[derive(Clone)]
pub struct Value {
    pub name: String,
    pub dims: Vec<Extent>,
}

impl Value {
    /// A value with this one's shape, under another name.
    pub fn like(&self, name: String) -> Self {
        Self { name, dims: self.dims.clone() }
    }

    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    /// Resolves an axis, which counts from the end if it is negative.
    pub fn axis(&self, axis: i32) -> Result<usize> {
        let position = usize::try_from(if axis < 0 { axis + self.rank() as i32 } else { axis }).ok();
        position
            .filter(|&position| position < self.rank())
            .ok_or_else(|| error!(BadModel, "its bottom of shape {:?} has no axis {axis}", sizes(&self.dims)))
    }

    fn port(&self) -> Port {
        Port::new(&self.name, DType::Float32, &self.dims.iter().map(Extent::dim).collect::<Vec<_>>())
    }
}

/// Translates one layer. It takes the layer's bottoms (inputs) and its number of tops (outputs), and returns
/// the tops.
pub type Translate = fn(&mut Builder<'_>, &Layer, &[Value], usize) -> Result<Vec<Value>>;

pub struct Builder<'a> {
    plan: &'a Plan<'a>,
    weights: &'a Weights<'a>,
    graph: Graph,
    values: HashMap<BlobId, Value>,
    taken: HashSet<String>,
    /// The initializers of shared weights, by their name and shape.
    shared: HashMap<(&'a str, Vec<i64>), String>,
    /// The inputs' free axes that are batch axes.
    batches: AxisSet,
    /// The inputs' axes that some layer needs fixed.
    pinned: AxisSet,
    row_mixer: Option<String>,
    /// The layer being translated, and how many of its weights it has taken.
    layer: &'a Layer,
    weights_taken: usize,
}

impl<'a> Builder<'a> {
    pub fn new(plan: &'a Plan<'a>, weights: &'a Weights<'a>, inputs: &[Input], pinned: AxisSet) -> Self {
        let mut builder = Self {
            plan,
            weights,
            graph: Graph::default(),
            values: HashMap::new(),
            taken: plan.blobs.iter().map(|blob| blob.unique.clone()).collect(),
            shared: HashMap::new(),
            batches: 0,
            pinned,
            row_mixer: None,
            layer: plan.blobs[0].layer,
            weights_taken: 0,
        };
        // Inputs share a symbol where they declare the same size for it.
        let mut free: Vec<(&str, Extent)> = Vec::new();
        for input in inputs {
            let name = &plan.blobs[input.blob].unique;
            let extent = |(axis, &size): (usize, &i64)| {
                let role = match (axis, input.shape.len()) {
                    (0, _) => "batch",
                    (2, 4) => "height",
                    (3, 4) => "width",
                    _ => return Extent::fixed(size),
                };
                if let Some((_, extent)) = free.iter().find(|other| other.0 == role && other.1.size == size) {
                    return extent.clone();
                }
                let origin = 1 << free.len().min(63);
                builder.batches |= if axis == 0 { origin } else { 0 };
                let is_first = free.iter().all(|other| other.0 != role);
                let symbol = if is_first { role.into() } else { format!("{name}_{role}") };
                let extent = if pinned & origin == 0 {
                    Extent::named(size, symbol, origin)
                } else {
                    Extent::fixed(size)
                };
                free.push((role, extent.clone()));
                extent
            };
            let value =
                Value { name: name.clone(), dims: input.shape.iter().enumerate().map(extent).collect() };
            builder.graph.inputs.push(value.port());
            builder.values.insert(input.blob, value);
        }
        builder
    }

    pub fn add(&mut self, step: &Step<'a>, translate: Translate) -> Result<()> {
        (self.layer, self.weights_taken) = (step.layer, 0);
        let bottoms: Vec<Value> = step.bottoms.iter().map(|id| self.values[id].clone()).collect();
        let first_node = self.graph.nodes.len();
        let tops = translate(self, step.layer, &bottoms, step.tops.len())?;
        self.weights.expect_at_most(step.layer, self.weights_taken)?;
        if tops.len() != step.tops.len() {
            bail!(BadModel, "it has {} tops, but can give only {}", step.tops.len(), tops.len());
        }
        for ((&id, top), bottom) in step.tops.iter().zip(tops).zip(bottoms.iter().cycle()) {
            let shape = sizes(&top.dims);
            if shape.iter().any(|&size| size < 1 || size > i32::MAX.into()) || element_count(&shape).is_err()
            {
                bail!(BadModel, "a bottom of shape {:?} gives it the shape {shape:?}", sizes(&bottom.dims));
            }
            if let Some(rows) = bottom.dims.first().filter(|rows| rows.is_free())
                && !top.dims.first().is_some_and(|first| first.always_equals(rows))
            {
                self.mixes_rows();
            }
            let name = &self.plan.blobs[id].unique;
            let mut results = self.graph.nodes[first_node..].iter_mut().flat_map(|node| &mut node.outputs);
            match results.find(|result| **result == top.name) {
                Some(result) => *result = name.clone().into(),
                None => self.graph.nodes.push(Node::new("Identity", &[&top.name], name, [])),
            }
            self.values.insert(id, top.like(name.clone()));
        }
        Ok(())
    }

    /// The graph, and a layer that mixes rows.
    pub fn finish(mut self, name: &str) -> (Graph, Option<String>) {
        self.graph.name = if name.is_empty() { "net" } else { name }.to_owned().into();
        for id in self.plan.steps.iter().flat_map(|step| &step.tops) {
            let ports =
                if self.plan.outputs.contains(id) { &mut self.graph.outputs } else { &mut self.graph.values };
            ports.push(self.values[id].port());
        }
        (self.graph, self.row_mixer)
    }

    pub fn pinned(&self) -> AxisSet {
        self.pinned
    }

    /// Whether every axis of an input, other than the batch, has a fixed size.
    pub fn has_fixed_size(&self, input: BlobId) -> bool {
        !self.values[&input].dims.iter().skip(1).any(Extent::is_free)
    }

    /// The sizes of axes that the layer needs fixed. If any is still free, this pins the input axes that it
    /// depends on and fails, so that the translation restarts. A batch axis is pinned only if no other axis
    /// is left to pin.
    pub fn fixed(&mut self, extents: &[Extent]) -> Result<Vec<i64>> {
        let origins = extent::origins(extents);
        if origins == 0 {
            return Ok(sizes(extents));
        }
        self.pinned |= if origins & !self.batches == 0 { origins } else { origins & !self.batches };
        bail!(Internal, "an axis that must be fixed is free")
    }

    /// Notes that the layer makes a row depend on others.
    pub fn mixes_rows(&mut self) {
        let (kind, name) = (self.layer.r#type(), self.layer.name());
        self.row_mixer.get_or_insert_with(|| format!("{kind} (layer \"{name}\"), which works across axis 0"));
    }

    fn fresh(&mut self, role: &str) -> String {
        unused_name(&format!("{}/{role}", self.layer.name()), &mut self.taken)
    }

    /// Adds a node, and returns the name of its result.
    pub fn op(
        &mut self,
        operator: &'static str,
        inputs: &[&str],
        attributes: impl IntoIterator<Item = Attribute>,
    ) -> String {
        let result = self.fresh(operator);
        let node = Node::new(operator, inputs, &result, attributes);
        self.graph.nodes.push(Node { name: result.clone().into(), ..node });
        result
    }

    /// Adds another output to the last node, and returns its name.
    pub fn extra_output(&mut self) -> String {
        let result = self.fresh("result");
        self.graph.nodes.last_mut().expect("a node was added").outputs.push(result.clone().into());
        result
    }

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

    pub fn constant<T: Element>(&mut self, dims: &[i64], elements: &[T]) -> String {
        let name = self.fresh("constant");
        self.graph.initializers.push(Tensor::new(&name, dims, elements));
        name
    }

    pub fn integers(&mut self, list: &[i64]) -> String {
        self.constant(&[list.len() as i64], list)
    }

    /// The values of the layer's next weight, which must have the shape `dims`.
    pub fn weight_values(&mut self, dims: &[i64]) -> Result<Cow<'a, [f32]>> {
        self.weights_taken += 1;
        self.weights.get(self.layer, self.weights_taken - 1, dims)
    }

    /// The layer's next weight as an initializer, with `ones` axes of size 1 after `dims` for broadcasting.
    pub fn weight(&mut self, dims: &[i64], ones: usize) -> Result<String> {
        let position = self.weights_taken;
        let values = self.weight_values(dims)?;
        let key = (
            self.layer.param.get(position).map_or("", |param| param.name()),
            [dims, &vec![1; ones]].concat(),
        );
        if let Some(name) = self.shared.get(&key).filter(|_| !key.0.is_empty()) {
            return Ok(name.clone());
        }
        let name = self.fresh(&format!("weight{position}"));
        self.graph.initializers.push(Tensor::new(&name, &key.1, &values));
        self.shared.insert(key, name.clone());
        Ok(name)
    }
}
