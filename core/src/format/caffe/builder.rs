//! Collects the ONNX nodes that layers are translated to.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::extent::{self, AxisSet, Extent, sizes};
use super::fillers;
use super::inputs::Input;
use super::plan::{BlobId, Plan, Step, unused_name};
use super::proto::Layer;
use super::weights::{Weights, initializer_name};
use crate::error::{Result, bail, error};
use crate::format::onnx::proto::{Attribute, Graph, Node, Port, Tensor};
use crate::{DType, Dim, Element, element_count};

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
    /// The outputs that hold the state of recurrent layers.
    states: Vec<Port>,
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
            states: Vec::new(),
            layer: plan.blobs[0].layer,
            weights_taken: 0,
        };
        // Inputs share a symbol where they declare the same size for it.
        let mut free: Vec<(&str, Extent)> = Vec::new();
        for input in inputs {
            let name = &plan.blobs[input.blob].unique;
            let extent = |(axis, &size): (usize, &i64)| {
                let Some(role) = input.layout.role(axis, &input.shape) else { return Extent::fixed(size) };
                if let Some((_, extent)) = free.iter().find(|other| other.0 == role && other.1.size == size) {
                    return extent.clone();
                }
                let origin = 1 << free.len().min(62);
                builder.batches |= if role == "batch" { origin } else { 0 };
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
        for (position, (&id, top)) in step.tops.iter().zip(tops).enumerate() {
            let bottom = bottoms.get(position).or(bottoms.first()).unwrap_or(&top);
            let shape = sizes(&top.dims);
            if shape.iter().any(|&size| size < 1 || size > i32::MAX.into()) || element_count(&shape).is_err()
            {
                bail!(BadModel, "a bottom of shape {:?} gives it the shape {shape:?}", sizes(&bottom.dims));
            }
            if let Some(rows) = bottom.dims.first().filter(|rows| rows.is_free())
                // Prior boxes take only the size from their bottoms.
                && step.layer.r#type() != "PriorBox"
                && !top.dims.first().is_some_and(|first| first.always_equals(rows))
            {
                self.mixes_rows();
            }
            let name = &self.plan.blobs[id].unique;
            let nodes = &mut self.graph.nodes[first_node..];
            if nodes.iter().flat_map(|node| &node.outputs).any(|result| *result == top.name) {
                let uses = nodes.iter_mut().flat_map(|node| node.inputs.iter_mut().chain(&mut node.outputs));
                uses.filter(|used| **used == top.name).for_each(|used| *used = name.clone().into());
            } else {
                self.graph.nodes.push(Node::new("Identity", &[&top.name], name, []));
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
        self.graph.outputs.append(&mut self.states);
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
        if origins & extent::DATA != 0 {
            bail!(BadModel, "it needs a fixed size, but that of its bottom depends on the data");
        }
        self.pinned |= if origins & !self.batches == 0 { origins } else { origins & !self.batches };
        bail!(Internal, "an axis that must be fixed is free")
    }

    /// An extent that stands for several of one declared size, which every run must give equal sizes. They are
    /// fixed unless they are known to be equal.
    pub fn common(&mut self, extents: &[Extent]) -> Result<Extent> {
        if !extents.iter().all(|extent| extent.always_equals(&extents[0])) {
            self.fixed(extents)?;
        }
        Ok(extents[0].clone())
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

    /// Builds the body of a loop. Its inputs and outputs are matrices, and `build` returns the outputs.
    pub fn body(&mut self, inputs: usize, build: impl FnOnce(&mut Self, &[String]) -> Vec<String>) -> Graph {
        let first_node = self.graph.nodes.len();
        let inputs: Vec<String> = (0..inputs).map(|_| self.fresh("argument")).collect();
        let outputs = build(self, &inputs);
        let port = |name: &String| Port::new(name, DType::Float32, &[Dim::Any, Dim::Any]);
        Graph {
            name: self.fresh("body").into(),
            nodes: self.graph.nodes.split_off(first_node),
            inputs: inputs.iter().map(port).collect(),
            outputs: outputs.iter().map(port).collect(),
            ..Graph::default()
        }
    }

    /// Adds an optional input for the layer's initial state. It defaults to zeros, with 1 for each free size.
    pub fn state_input(&mut self, role: &str, dims: &[Extent]) -> Result<String> {
        let state = Value { name: self.fresh(role), dims: dims.to_vec() };
        let shape: Vec<i64> = dims.iter().map(|axis| if axis.is_free() { 1 } else { axis.size }).collect();
        let zeros = vec![0_f32; fillers::bounded_count(&shape)?];
        self.graph.initializers.push(Tensor::new(&state.name, &shape, &zeros));
        self.graph.inputs.push(state.port());
        Ok(state.name)
    }

    /// Adds an output for the layer's final state.
    pub fn state_output(&mut self, role: &str, state: &Value) {
        let output = state.like(self.fresh(role));
        self.graph.nodes.push(Node::new("Identity", &[&state.name], &output.name, []));
        self.states.push(output.port());
    }

    pub fn constant<T: Element>(&mut self, dims: &[i64], elements: &[T]) -> String {
        let name = self.fresh("constant");
        self.graph.initializers.push(Tensor::new(&name, dims, elements));
        name
    }

    pub fn integers(&mut self, list: &[i64]) -> String {
        self.constant(&[list.len() as i64], list)
    }

    /// Whether an `initializer` option gives one of the layer's first `count` weights. Such a weight must be taken
    /// with [`Self::weight`].
    pub fn has_supplied_weight(&self, count: usize) -> bool {
        (0..count).any(|position| self.weights.supplied(self.layer, position).is_some())
    }

    /// The values of the layer's next weight, which must have the shape `dims`.
    pub fn weight_values(&mut self, dims: &[i64]) -> Result<Cow<'a, [f32]>> {
        self.weights_taken += 1;
        self.weights.get(self.layer, self.weights_taken - 1, dims)
    }

    /// The layer's next weight as an initializer, with `ones` axes of size 1 after `dims` for broadcasting.
    pub fn weight(&mut self, dims: &[i64], ones: usize) -> Result<String> {
        let position = self.weights_taken;
        let key = (
            self.layer.param.get(position).map_or("", |param| param.name()),
            [dims, &vec![1; ones]].concat(),
        );
        if let Some(name) = self.shared.get(&key).filter(|_| !key.0.is_empty()) {
            self.weights_taken += 1;
            return Ok(name.clone());
        }
        let values = self.weight_values(dims)?;
        let mut name = unused_name(&initializer_name(self.layer, position), &mut self.taken);
        // A supplied weight keeps its own shape, so that the option also fits the graph in a package.
        let shape = self.weights.supplied(self.layer, position).map_or(&key.1[..], |blob| blob.shape());
        self.graph.initializers.push(Tensor::new(&name, shape, &values));
        if shape != key.1 {
            name = self.op_with_lists("Reshape", &name, &[&key.1]);
        }
        self.shared.insert(key, name.clone());
        Ok(name)
    }
}
