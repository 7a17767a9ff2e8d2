//! The structs of `proto/onnx.proto`, with ways to build and query them.

use bytes::Bytes;

use crate::{DType, Dim, Element};

include!(concat!(env!("OUT_DIR"), "/onnx.rs"));

/// The operator set of the graphs that Ferrule writes.
pub const OPSET: i64 = 17;

/// A name as text.
pub fn text(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into_owned()
}

fn owned(name: impl AsRef<[u8]>) -> Bytes {
    Bytes::copy_from_slice(name.as_ref())
}

impl Model {
    pub fn new(graph: Graph) -> Self {
        Self {
            ir_version: 8,
            producer: Some("ferrule".into()),
            graph: Some(graph),
            opsets: vec![Opset { domain: Bytes::new(), version: OPSET }],
            ..Self::default()
        }
    }

    /// Every node: of the graph, of functions and of all their subgraphs.
    pub fn all_nodes(&self) -> Vec<&Node> {
        let of_functions = self.functions.iter().flat_map(|function| &function.nodes);
        with_nested(self.graph.iter().flat_map(|graph| &graph.nodes).chain(of_functions))
    }
}

/// `nodes`, then the nodes of their subgraphs to any depth.
pub fn with_nested<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Vec<&'a Node> {
    let mut all: Vec<&Node> = nodes.into_iter().collect();
    let mut next = 0;
    while let Some(&node) = all.get(next) {
        all.extend(node.subgraphs().flat_map(|graph| &graph.nodes));
        next += 1;
    }
    all
}

impl Node {
    pub fn new(
        operator: &'static str,
        inputs: &[&str],
        output: impl AsRef<[u8]>,
        attributes: impl IntoIterator<Item = Attribute>,
    ) -> Self {
        Self {
            operator: operator.into(),
            inputs: inputs.iter().map(owned).collect(),
            outputs: vec![owned(output)],
            attributes: attributes.into_iter().collect(),
            ..Self::default()
        }
    }

    pub fn op(&self) -> &str {
        str::from_utf8(&self.operator).unwrap_or_default()
    }

    /// Whether its operator is from ONNX's default domain.
    pub fn is_default_domain(&self) -> bool {
        self.domain.is_empty() || self.domain == "ai.onnx"
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    pub fn integer(&self, name: &str) -> Option<i64> {
        self.attribute(name).map(Attribute::int)
    }

    pub fn float(&self, name: &str) -> Option<f32> {
        self.attribute(name).map(Attribute::float)
    }

    pub fn text(&self, name: &str) -> Option<&[u8]> {
        self.attribute(name).map(Attribute::text)
    }

    /// Empty if the node lacks the attribute, as are the two below.
    pub fn integers(&self, name: &str) -> &[i64] {
        self.attribute(name).map_or(&[], |attribute| &attribute.ints)
    }

    pub fn floats(&self, name: &str) -> &[f32] {
        self.attribute(name).map_or(&[], |attribute| &attribute.floats)
    }

    pub fn texts(&self, name: &str) -> &[Bytes] {
        self.attribute(name).map_or(&[], |attribute| &attribute.texts)
    }

    pub fn subgraphs(&self) -> impl Iterator<Item = &Graph> {
        self.attributes.iter().flat_map(|attribute| attribute.graph.iter().chain(&attribute.graphs))
    }

    /// The names that it reads, with those that its subgraphs take from the graph around them.
    pub fn reads(&self) -> Vec<&Bytes> {
        let mut names: Vec<&Bytes> = self.inputs.iter().filter(|name| !name.is_empty()).collect();
        for graph in self.subgraphs() {
            let own: std::collections::HashSet<&Bytes> = (graph.inputs.iter().map(|port| &port.name))
                .chain(graph.initializers.iter().map(|tensor| &tensor.name))
                .chain(graph.nodes.iter().flat_map(|node| &node.outputs))
                .collect();
            let read =
                graph.nodes.iter().flat_map(Node::reads).chain(graph.outputs.iter().map(|port| &port.name));
            names.extend(read.filter(|name| !own.contains(name)));
        }
        names
    }
}

impl Attribute {
    fn new(name: &'static str, kind: i32) -> Self {
        Self { name: name.into(), kind, ..Self::default() }
    }

    pub fn number(name: &'static str, value: f32) -> Self {
        Self { float: Some(value), ..Self::new(name, 1) }
    }

    pub fn integer(name: &'static str, value: i64) -> Self {
        Self { int: Some(value), ..Self::new(name, 2) }
    }

    pub fn of_text(name: &'static str, value: &'static str) -> Self {
        Self { text: Some(value.into()), ..Self::new(name, 3) }
    }

    pub fn of_graph(name: &'static str, value: Graph) -> Self {
        Self { graph: Some(value), ..Self::new(name, 5) }
    }

    pub fn of_tensor(name: &'static str, value: Tensor) -> Self {
        Self { tensor: Some(value), ..Self::new(name, 4) }
    }

    pub fn integers(name: &'static str, values: &[i64]) -> Self {
        Self { ints: values.to_vec(), ..Self::new(name, 7) }
    }
}

impl Tensor {
    pub fn new<T: Element>(name: &str, dims: &[i64], elements: &[T]) -> Self {
        let raw = Some(owned(bytemuck::cast_slice::<T, u8>(elements)));
        Self { name: owned(name), dims: dims.to_vec(), dtype: T::DTYPE as i32, raw, ..Self::default() }
    }

    pub fn is_external(&self) -> bool {
        self.storage() == 1
    }

    /// The elements of a short integer tensor, such as a list of axes.
    pub fn integers(&self) -> Option<Vec<i64>> {
        match (DType::from_code(self.dtype), self.raw()) {
            (_, raw) if raw.len() > 512 || self.is_external() => None,
            (Ok(DType::Int64), []) => Some(self.int64s.clone()),
            (Ok(DType::Int64), raw) => {
                Some(raw.as_chunks().0.iter().map(|&b| i64::from_le_bytes(b)).collect())
            }
            (Ok(DType::Int32), raw @ [_, ..]) => {
                Some(raw.as_chunks().0.iter().map(|&b| i32::from_le_bytes(b).into()).collect())
            }
            _ => None,
        }
    }
}

impl ValueType {
    pub fn of_tensor(dtype: DType, dims: Option<&[Dim]>) -> Self {
        let axis = |dim: &Dim| match dim {
            Dim::Size(size) => Axis { size: Some(*size), symbol: None },
            Dim::Symbol(symbol) => Axis { size: None, symbol: Some(owned(symbol)) },
            Dim::Any => Axis::default(),
        };
        let shape = dims.map(|dims| Shape { axes: dims.iter().map(axis).collect() });
        Self { tensor: Some(TensorType { dtype: dtype as i32, shape }), sequence: None }
    }
}

impl Axis {
    /// Some exporters write -1 for a free size.
    pub fn fixed_size(&self) -> Option<i64> {
        self.size.filter(|&size| size >= 0)
    }
}

impl Port {
    pub fn new(name: impl AsRef<[u8]>, dtype: DType, dims: &[Dim]) -> Self {
        Self { name: owned(name), value_type: Some(ValueType::of_tensor(dtype, Some(dims))) }
    }

    /// The axes of a tensor whose rank is declared.
    pub fn axes(&self) -> Option<&[Axis]> {
        Some(&self.value_type.as_ref()?.tensor.as_ref()?.shape.as_ref()?.axes)
    }

    /// Those axes as a spec shows them.
    pub fn dims(&self) -> Option<Vec<Dim>> {
        let dim = |axis: &Axis| match (axis.fixed_size(), axis.symbol()) {
            (Some(size), _) => Dim::Size(size),
            (None, []) => Dim::Any,
            (None, symbol) => Dim::Symbol(text(symbol)),
        };
        Some(self.axes()?.iter().map(dim).collect())
    }
}
