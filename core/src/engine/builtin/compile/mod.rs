//! Compiles an ONNX graph into a plan, node by node.
//!
//! Axis 0 of every input has the rows, and no operator may mix them. A new operator is a line in the `operator`
//! function of the file for its kind.

mod arithmetic;
mod builder;
mod elementwise;
mod encoders;
mod followers;
mod layout;
mod linear;
mod operation;
mod ports;
mod reductions;
mod scores;
mod trees;
mod value;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use bytes::Bytes;
use foldhash::{HashMap, HashSet};

use self::builder::Builder;
use self::followers::{Followers, Readers};
use self::operation::Operation;
use self::value::{MAX_CELLS, Value};
use super::block::Word;
use super::kernels::{Kernels, SCAN_LANES, WIDEST_VECTOR};
use super::plan::{Plan, Port};
use crate::error::{Result, bail, error};
use crate::format::onnx::forest::Forest;
use crate::format::onnx::operator_name;
use crate::format::onnx::proto::{Graph, Model, Node, text};
use crate::{DType, Dim};

/// The versions of ONNX's two domains whose operators are known to mean what is compiled here.
const OPSETS: RangeInclusive<i64> = 7..=28;
const ML_OPSETS: RangeInclusive<i64> = 1..=5;
/// The most cells in all values together, which bounds the time and memory of compiling.
const MAX_TOTAL_CELLS: usize = 4 * MAX_CELLS;

/// Translates an operator that has one result.
type Translate = fn(&mut Builder, &Operation<'_>) -> Result<Value>;

/// What decides whether a plan is faster than ONNX Runtime.
#[derive(Default)]
pub(crate) struct Profile {
    /// Whether it has a forest or a dense layer.
    pub has_model: bool,
    /// The multiplications in the dense layers, for one row.
    pub products: usize,
    /// The calls of functions that are not vectorised here, for one row.
    pub slow_calls: usize,
    /// Whether the graph would also take inputs with different numbers of rows, which a plan cannot.
    pub rows_may_differ: bool,
}

pub(super) struct Compiled {
    pub plan: Plan,
    /// The size of each port's batch axis, as its spec shows it.
    pub input_rows: Vec<Dim>,
    pub output_rows: Vec<Dim>,
    pub profile: Profile,
}

fn with_one_result(name: &str) -> Option<Translate> {
    let tables =
        [elementwise::operator, layout::operator, reductions::operator, encoders::operator, linear::operator];
    tables.into_iter().find_map(|table| table(name))
}

/// Whether the compiler knows an operator, named as by [`operator_name`].
pub(crate) fn has_operator(name: &str) -> bool {
    let others = ["TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor", "LinearClassifier"];
    let is_other =
        name == "Split" || name.strip_prefix("ai.onnx.ml.").is_some_and(|name| others.contains(&name));
    is_other || with_one_result(name).is_some()
}

fn translate(builder: &mut Builder, op: &Operation<'_>) -> Result<Vec<Value>> {
    match operator_name(op.node).as_str() {
        name if let Some(translate) = with_one_result(name) => Ok(vec![translate(builder, op)?]),
        "Split" => layout::split(op),
        "ai.onnx.ml.LinearClassifier" => linear::classifier(builder, op),
        _ if Forest::is_in(op.node) => {
            trees::translate(builder, op, &Forest::read(op.node, trees::working_dtype(op.x()?.dtype))?)
        }
        _ => bail!(Unsupported, "the operator is unknown"),
    }
}

/// The version of the default domain, after checking both domains' versions.
fn opset(model: &Model, graph: &Graph) -> Result<i64> {
    let mut default = 0;
    for (domains, known) in [(&["", "ai.onnx"][..], OPSETS), (&["ai.onnx.ml"], ML_OPSETS)] {
        let is_own = |domain: &Bytes| domains.iter().any(|own| domain == own);
        let version =
            model.opsets.iter().rfind(|opset| is_own(&opset.domain)).map_or(0, |opset| opset.version);
        if !known.contains(&version) && graph.nodes.iter().any(|node| is_own(&node.domain)) {
            bail!(
                Unsupported,
                "the graph has version {version} of the operators of {}",
                domains[domains.len() - 1]
            );
        }
        default = if domains[0].is_empty() { version } else { default };
    }
    Ok(default)
}

/// Compiles a model that has its tensors' data. `fixed` are the sizes of the `dim.<symbol>` options.
pub(super) fn model(model: &Model, fixed: &BTreeMap<String, i64>, kernels: Kernels) -> Result<Compiled> {
    let graph = model.graph.as_ref().ok_or_else(|| error!(Unsupported, "there is no graph"))?;
    let (mut builder, mut values) = (Builder::new(kernels), HashMap::default());
    for tensor in &graph.initializers {
        values.insert(&tensor.name, builder.tensor(tensor)?);
    }
    let read: HashSet<&Bytes> = graph
        .nodes
        .iter()
        .flat_map(|node| &node.inputs)
        .chain(graph.outputs.iter().map(|port| &port.name))
        .collect();
    let (mut inputs, mut input_rows) = (Vec::new(), Vec::new());
    for declared in &graph.inputs {
        let name = text(&declared.name);
        // Before version 4, a graph had to list its constants as inputs too.
        match (values.contains_key(&declared.name), model.ir_version) {
            (true, ..4) => continue,
            (true, _) => bail!(Unsupported, "input \"{name}\" has a default value"),
            _ => {}
        }
        let Some((dtype, dims)) = ports::declared_dtype(declared).zip(ports::declared_dims(declared, fixed))
        else {
            bail!(Unsupported, "input \"{name}\" is not a tensor of known rank");
        };
        let (port, value) = ports::input(&mut builder, &declared.name, dtype, &dims)?;
        inputs.push(Port { slot: port.slot.filter(|_| read.contains(&declared.name)), ..port });
        input_rows.push(dims[0].clone());
        values.insert(&declared.name, value);
    }
    let used: Vec<usize> = (0..inputs.len()).filter(|&at| inputs[at].slot.is_some()).collect();
    let Some(rows) = used.first().map(|&first| &input_rows[first]) else {
        bail!(Unsupported, "the graph reads no input")
    };
    let is_fixed = |at: &usize| matches!(input_rows[*at], Dim::Size(_));
    if used.iter().any(is_fixed) && used.iter().any(|&at| input_rows[at] != *rows) {
        bail!(Unsupported, "the inputs have different numbers of rows");
    }
    let fixed_rows = if let Dim::Size(size) = rows { Some(*size) } else { None };

    compile_nodes(&mut builder, graph, &mut values, opset(model, graph)?, fixed_rows)?;

    let (mut outputs, mut output_rows) = (Vec::new(), Vec::new());
    for declared in &graph.outputs {
        let value = values.get(&declared.name);
        let Some(value) =
            value.filter(|value| ports::declared_dtype(declared).is_none_or(|own| own == value.dtype))
        else {
            bail!(Unsupported, "output \"{}\" is not as it is declared", text(&declared.name));
        };
        let port = ports::output(&mut builder, &declared.name, value)?;
        let dims = ports::declared_dims(declared, fixed).filter(|dims| dims.len() == port.dims.len());
        output_rows.push(match dims.map(|mut dims| dims.swap_remove(port.batch_axis)) {
            Some(symbol @ Dim::Symbol(_)) if fixed_rows.is_none() => symbol,
            _ => rows.clone(),
        });
        outputs.push(port);
    }
    let is_tied = |&at: &usize| builder.equal_rows[at] == builder.equal_rows[used[0]];
    builder.profile.rows_may_differ = fixed_rows.is_none() && !used.iter().all(is_tied);
    Ok(finish(builder, inputs, outputs, input_rows, output_rows))
}

fn compile_nodes<'a>(
    builder: &mut Builder,
    graph: &'a Graph,
    values: &mut HashMap<&'a Bytes, Value>,
    opset: i64,
    fixed_rows: Option<i64>,
) -> Result<()> {
    let readers = Readers::new(graph);
    let producers: HashMap<&Bytes, usize> =
        graph.nodes.iter().enumerate().filter_map(|(at, node)| Some((node.outputs.first()?, at))).collect();
    let (mut absorbed, mut total_cells) = (vec![false; graph.nodes.len()], 0);
    for (at, node) in graph.nodes.iter().enumerate() {
        if absorbed[at] {
            continue;
        }
        let mut compile = || {
            let input = |name: &Bytes| match values.get(name) {
                None if !name.is_empty() => {
                    bail!(Unsupported, "it comes before its input \"{}\"", text(name))
                }
                value => Ok(value),
            };
            let inputs = node.inputs.iter().map(input).collect::<Result<Vec<_>>>()?;
            let (first_step, first_place) = (builder.steps.len(), builder.places);
            let is_constant = inputs.iter().flatten().all(|value| value.batch.is_none());
            let op = Operation {
                node,
                inputs,
                opset,
                fixed_rows,
                followers: Followers::new(node, &readers, values),
            };
            let mut results = translate(builder, &op)?;
            if is_constant {
                builder.fold(first_step, first_place, &mut results)?;
            }
            total_cells += results.iter().map(|value| value.cells.len() + 1).sum::<usize>();
            if total_cells > MAX_TOTAL_CELLS {
                bail!(Unsupported, "the graph is too large");
            }
            Ok((results, op.followers.absorbed().iter().map(|name| producers[name]).collect::<Vec<_>>()))
        };
        let (results, chain) = compile().map_err(|error| error.context(describe(node)))?;
        chain.iter().for_each(|&follower| absorbed[follower] = true);
        let names = &graph.nodes[chain.last().copied().unwrap_or(at)].outputs;
        for (name, value) in names.iter().zip(results).filter(|(name, _)| !name.is_empty()) {
            if values.insert(name, value).is_some() {
                bail!(Unsupported, "two values are called \"{}\"", text(name));
            }
        }
    }
    Ok(())
}

fn describe(node: &Node) -> String {
    if node.name.is_empty() {
        format!("a {} node", node.op())
    } else {
        format!("{} node \"{}\"", node.op(), text(&node.name))
    }
}

/// Compiles one tree ensemble node. The plan's input has as many columns as the trees read.
pub(super) fn lone_forest(node: &Node, dtype: DType, kernels: Kernels) -> Result<Compiled> {
    let compile = || {
        let (forest, mut builder) = (Forest::read(node, trees::working_dtype(dtype))?, Builder::new(kernels));
        let dims = [Dim::Any, Dim::Size(forest.features().max(1) as i64)];
        let (input, x) =
            ports::input(&mut builder, node.inputs.first().map_or(&[], |name| name), dtype, &dims)?;
        let (readers, values) = (Readers::default(), HashMap::default());
        let followers = Followers::new(node, &readers, &values);
        let op = Operation { node, inputs: vec![Some(&x)], opset: 0, fixed_rows: None, followers };
        let results = trees::translate(&mut builder, &op, &forest)?;
        let output = |(name, value): (&Bytes, &Value)| ports::output(&mut builder, name, value);
        let outputs = node.outputs.iter().zip(&results).map(output).collect::<Result<Vec<_>>>()?;
        let output_rows = vec![Dim::Any; outputs.len()];
        Ok(finish(builder, vec![input], outputs, vec![Dim::Any], output_rows))
    };
    compile().map_err(|error: crate::Error| error.context(describe(node)))
}

fn finish(
    builder: Builder,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    input_rows: Vec<Dim>,
    output_rows: Vec<Dim>,
) -> Compiled {
    let Builder { kernels, steps, dictionary, places, temporary, forest_cost, profile, .. } = builder;
    // A forest gains much from the largest blocks. Other steps do best if their block stays in the nearest caches.
    let row_size = places * size_of::<Word>() + temporary.per_lane;
    let (wanted, least) =
        if forest_cost > 0 { (16 << 20, WIDEST_VECTOR) } else { (48 << 10, 4 * WIDEST_VECTOR) };
    let least = if row_size * least > 16 << 20 { WIDEST_VECTOR } else { least };
    let block_rows = (wanted / row_size / least * least).clamp(least, SCAN_LANES);
    // If steps are wide and light, a row fills the vectors by itself, and turning rows into columns would not pay.
    let is_wide = forest_cost == 0 && places >= 128 * steps.len() && profile.products <= 4 * places;
    let least_block_rows = if is_wide { usize::MAX } else { 8 };
    let cost = 1 + places / 16 + profile.products / 100 + forest_cost;
    let places = places.next_multiple_of(2);
    let plan = Plan {
        kernels,
        inputs,
        outputs,
        steps,
        dictionary,
        places,
        temporary,
        least_block_rows,
        block_rows,
        cost,
    };
    Compiled { plan, input_rows, output_rows, profile }
}
