//! A compiled model's specs and metadata, as ONNX Runtime would report them.

use std::collections::BTreeMap;

use super::compile::Compiled;
use super::plan::Port;
use crate::engine::{BUILTIN, Description};
use crate::format::onnx::proto::{Model, text};
use crate::{Dim, Spec, Type};

pub(super) fn model(model: &Model, compiled: &Compiled, threads: usize) -> Description {
    let spec = |(port, batch): (&Port, &Dim)| {
        let mut dims: Vec<Dim> = port.dims.iter().map(|&size| Dim::Size(size)).collect();
        dims[port.batch_axis] = batch.clone();
        Spec::new(&port.name, Type::Tensor(port.dtype, Some(dims)))
    };
    Description {
        inputs: compiled.plan.inputs.iter().zip(&compiled.input_rows).map(spec).collect(),
        outputs: compiled.plan.outputs.iter().zip(&compiled.output_rows).map(spec).collect(),
        metadata: metadata(model),
        engine: BUILTIN.into(),
        engine_reason: String::new(),
        providers: vec!["cpu".into()],
        threads,
        survives_fork: true,
    }
}

fn metadata(model: &Model) -> BTreeMap<String, String> {
    let graph = model.graph.as_ref();
    let fields = [
        ("producer", text(model.producer())),
        ("graph_name", graph.map(|graph| text(&graph.name)).unwrap_or_default()),
        ("domain", text(model.domain())),
        ("description", text(model.description())),
        ("graph_description", graph.map(|graph| text(graph.description())).unwrap_or_default()),
        ("version", model.version.map(|version| version.to_string()).unwrap_or_default()),
    ];
    let custom =
        model.metadata.iter().map(|entry| (format!("custom.{}", text(&entry.key)), text(&entry.value)));
    fields.into_iter().map(|(key, value)| (key.into(), value)).chain(custom).collect()
}
