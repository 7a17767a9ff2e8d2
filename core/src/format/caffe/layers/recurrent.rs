//! LSTM and RNN.
//!
//! Their bottoms are the sequence `[steps, batch, ...]`, the markers `[steps, batch]`, which are 0 where a new
//! sequence starts, and perhaps an input `[batch, ...]` that is the same at every step. ONNX's own recurrent
//! operators cannot start anew within a run, so the steps are a Scan.

use super::{Builder, Layer, Value, positive};
use crate::error::{Result, bail};
use crate::format::caffe::extent::{Extent, sizes};
use crate::format::onnx::proto::Attribute;

/// What sets a type of recurrent layer apart.
struct Cell {
    /// Caffe's names for the parts of the state. The first is the hidden vector, which is also each step's result.
    state: &'static [&'static str],
    /// How many vectors of the hidden size the weights produce.
    gates: i64,
    /// Gives the next state from the gates' inputs, the state and the hidden size.
    step: fn(&mut Builder<'_>, &str, &[String], i64) -> Vec<String>,
}

pub fn lstm(b: &mut Builder<'_>, layer: &Layer, bottoms: &[Value], _: usize) -> Result<Vec<Value>> {
    fn step(b: &mut Builder<'_>, gates: &str, state: &[String], size: i64) -> Vec<String> {
        let [input, forget, output, candidate] =
            [(0, "Sigmoid"), (1, "Sigmoid"), (2, "Sigmoid"), (3, "Tanh")].map(|(at, activation)| {
                let gate = b.slice(gates, 1, at * size..(at + 1) * size);
                b.op(activation, &[&gate], [])
            });
        let (kept, added) = (b.op("Mul", &[&forget, &state[1]], []), b.op("Mul", &[&input, &candidate], []));
        let memory = b.op("Add", &[&kept, &added], []);
        let squashed = b.op("Tanh", &[&memory], []);
        vec![b.op("Mul", &[&output, &squashed], []), memory]
    }
    unroll(b, layer, bottoms, &Cell { state: &["h", "c"], gates: 4, step })
}

pub fn rnn(b: &mut Builder<'_>, layer: &Layer, bottoms: &[Value], _: usize) -> Result<Vec<Value>> {
    let cell = Cell { state: &["h"], gates: 1, step: |b, gates, _, _| vec![b.op("Tanh", &[gates], [])] };
    let mut tops = unroll(b, layer, bottoms, &cell)?;
    let size = tops[0].dims[2].size;
    let (product, bias) = (project(b, &tops[0], 2, size)?, b.weight(&[size], 0)?);
    let sum = b.op("Add", &[&product, &bias], []);
    tops[0].name = b.op("Tanh", &[&sum], []);
    Ok(tops)
}

/// Multiplies the axes of `x` from `axis` on by the layer's next weight.
fn project(b: &mut Builder<'_>, x: &Value, axis: usize, outputs: i64) -> Result<String> {
    let inputs = b.fixed(&x.dims[axis..])?.iter().product();
    let flat = b.reshape(x, [&x.dims[..axis], &[Extent::fixed(inputs)]].concat())?;
    let weight = b.weight(&[outputs, inputs], 0)?;
    let weight = b.transpose(&weight, &[1, 0]);
    Ok(b.op("MatMul", &[&flat.name, &weight], []))
}

/// The hidden vectors of all steps and, with `expose_hidden`, the final state. Without that setting, Caffe keeps the
/// state from one run to the next, so it becomes further inputs and outputs of the graph, for a stream to connect.
fn unroll(b: &mut Builder<'_>, layer: &Layer, bottoms: &[Value], cell: &Cell) -> Result<Vec<Value>> {
    let settings = layer.recurrent_param.clone().unwrap_or_default();
    let size = positive("num_output", i32::try_from(settings.num_output()).unwrap_or(0))?;
    let exposed = if settings.expose_hidden() { cell.state.len() } else { 0 };
    let (data, given) = bottoms.split_at(bottoms.len().saturating_sub(exposed));
    let ([x, markers] | [x, markers, _]) = data else {
        bail!(BadModel, "it has {} bottoms, but takes {} or {}", bottoms.len(), 2 + exposed, 3 + exposed)
    };
    let constant = data.get(2);
    let [steps, batch] = common_axes(b, x, markers, constant, given, size)?;
    b.mixes_rows();

    // All that does not depend on the state is computed for every step at once.
    let width = cell.gates * size;
    let (product, mut bias) = (project(b, x, 2, width)?, b.weight(&[width], 0)?);
    if let Some(constant) = constant {
        let product = project(b, constant, 1, width)?;
        bias = b.op("Add", &[&product, &bias], []);
    }
    let driven = b.op("Add", &[&product, &bias], []);
    let feedback = b.weight(&[width, size], 0)?;

    let state_dims = vec![Extent::fixed(1), batch.clone(), Extent::fixed(size)];
    let (rows, columns) = (b.shape(&x.name, 1..2), b.integers(&[size]));
    let shape = b.concat(&[&rows, &columns], 0);
    let mut operands = Vec::new();
    for (at, part) in cell.state.iter().enumerate() {
        let initial = match given.get(at) {
            Some(bottom) => bottom.name.clone(),
            None => b.state_input(&format!("{part}_0"), &state_dims)?,
        };
        // A state of one row, such as the default, serves the whole batch.
        let initial = b.op("Expand", &[&initial, &shape], []);
        operands.push(b.op_with_lists("Squeeze", &initial, &[&[0]]));
    }
    operands.extend([driven, b.op_with_lists("Unsqueeze", &markers.name, &[&[2]])]);

    let body = b.body(operands.len(), |b, arguments| {
        let (state, step) = arguments.split_at(cell.state.len());
        let (driven, marker) = (&step[0], &step[1]);
        let state: Vec<String> = state.iter().map(|part| b.op("Mul", &[part, marker], [])).collect();
        let gates = b.op("Gemm", &[&state[0], &feedback, driven], [Attribute::integer("transB", 1)]);
        let mut results = (cell.step)(b, &gates, &state, size);
        results.push(b.op("Identity", &[&results[0]], []));
        results
    });
    let operands: Vec<&str> = operands.iter().map(String::as_str).collect();
    let attributes = [Attribute::of_graph("body", body), Attribute::integer("num_scan_inputs", 2)];
    let mut finals = vec![b.op("Scan", &operands, attributes)];
    finals.extend(cell.state[1..].iter().map(|_| b.extra_output()));

    let mut tops = vec![Value { name: b.extra_output(), dims: vec![steps, batch, Extent::fixed(size)] }];
    for (part, name) in cell.state.iter().zip(finals) {
        let state = Value { name: b.op_with_lists("Unsqueeze", &name, &[&[0]]), dims: state_dims.clone() };
        if given.is_empty() {
            b.state_output(&format!("{part}_T"), &state);
        } else {
            tops.push(state);
        }
    }
    Ok(tops)
}

/// The steps and the batch, on which all bottoms must agree.
fn common_axes(
    b: &mut Builder<'_>,
    x: &Value,
    markers: &Value,
    constant: Option<&Value>,
    state: &[Value],
    size: i64,
) -> Result<[Extent; 2]> {
    let (shape, found) = (sizes(&x.dims), sizes(&markers.dims));
    if found.len() != 2 || !shape.starts_with(&found) {
        bail!(
            BadModel,
            "its bottoms have shapes {shape:?} and {found:?}, but must have [steps, batch, ...] and [steps, batch]"
        );
    }
    let mut batches = vec![x.dims[1].clone(), markers.dims[1].clone()];
    if let Some(constant) = constant {
        let found = sizes(&constant.dims);
        if found.first() != Some(&shape[1]) {
            bail!(BadModel, "its third bottom has shape {found:?}, but must have {} rows", shape[1]);
        }
        batches.push(constant.dims[0].clone());
    }
    for part in state {
        let (found, needed) = (sizes(&part.dims), [1, shape[1], size]);
        if found != needed {
            bail!(BadModel, "its initial state has shape {found:?}, but must have {needed:?}");
        }
        batches.push(part.dims[1].clone());
    }
    Ok([b.common(&[x.dims[0].clone(), markers.dims[0].clone()])?, b.common(&batches)?])
}
