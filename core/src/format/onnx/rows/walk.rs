//! Visits the nodes that a graph's outputs need, and applies the rule of each.

use std::collections::HashMap;
use std::rc::Rc;

use bytes::Bytes;

use super::operators::{self, Kind};
use super::size::{Size, Symbols};
use super::step::{Rule, Step, Stop};
use super::tensor::{Content, Tensor};
use super::value::{Dependence, Loss, Value, describe, worst_loss};
use crate::format::onnx::proto::{Graph, Node, text};

/// The values of one graph by name, inside those of the graphs around it.
#[derive(Default)]
pub struct Scope<'a> {
    values: HashMap<&'a Bytes, Value>,
    outer: Option<&'a Scope<'a>>,
}

impl Scope<'_> {
    fn get(&self, name: &Bytes) -> Value {
        match (self.values.get(name), self.outer) {
            (Some(value), _) => value.clone(),
            (None, Some(outer)) => outer.get(name),
            (None, None) => {
                Value::lost(Dependence::Unknown, format!("\"{}\", which no node makes", text(name)))
            }
        }
    }
}

pub struct Walker {
    /// The version of the standard operator set.
    pub opset: i64,
    /// The number of rows: [`Size::BATCH`], or a constant if the model fixes it.
    pub batch: Size,
    pub symbols: Symbols,
}

impl Walker {
    /// The values of a graph's outputs, given those of its inputs.
    pub fn graph<'a>(
        &mut self,
        graph: &'a Graph,
        inputs: impl IntoIterator<Item = (&'a Bytes, Value)>,
        outer: Option<&'a Scope<'a>>,
    ) -> Vec<Value> {
        let mut scope = Scope { values: HashMap::new(), outer };
        for stored in &graph.initializers {
            scope.values.insert(&stored.name, Tensor::stored(stored).map_or(Value::Opaque, Value::from));
        }
        let sparse = graph.sparse_initializers.iter().flat_map(|sparse| &sparse.values);
        scope.values.extend(sparse.map(|stored| (&stored.name, Value::Opaque)));
        scope.values.extend(inputs);
        for node in needed_nodes(graph) {
            let inputs: Vec<_> =
                node.inputs.iter().map(|name| (!name.is_empty()).then(|| scope.get(name))).collect();
            let outputs = match node.subgraphs().next() {
                Some(_) => self.control_flow(node, &inputs, &scope),
                None => self.node(node, &inputs),
            };
            let left_out = (outputs.len() < node.outputs.len()).then(|| Value::unfollowed(node));
            scope
                .values
                .extend(node.outputs.iter().zip(outputs.into_iter().chain(left_out.into_iter().cycle())));
        }
        graph.outputs.iter().map(|port| scope.get(&port.name)).collect()
    }

    fn node(&mut self, node: &Node, inputs: &[Option<Value>]) -> Vec<Value> {
        let given = || inputs.iter().flatten();
        let for_all_outputs = |value: Value| vec![value; node.outputs.len()];
        let is_shared = given().all(Value::is_shared);
        let loss = worst_loss(given());
        let is_mixed = loss.is_some_and(|loss| loss.dependence == Dependence::Certain);
        if !is_shared
            && !is_mixed
            && let Some(behaviour) = operators::batch_statistics(node)
        {
            return for_all_outputs(Value::lost(Dependence::Certain, describe(node, behaviour)));
        }
        let (kind, rule) = operators::find(node).unzip();
        let reads_known_shape =
            kind == Some(Kind::ReadsShape) && given().all(|value| value.shape().is_some());
        if !reads_known_shape && let Some(loss) = loss {
            return for_all_outputs(loss.passed_on(inherited_dependence(loss, kind, inputs)));
        }
        let stop = match rule.map(|rule| self.apply(rule, node, inputs)) {
            Some(Ok(outputs)) => return outputs,
            Some(Err(stop)) => stop,
            None => Stop::Unfollowed,
        };
        // Rows of constants are all alike, so mixing them may change nothing.
        let has_data = given().filter_map(Value::tensor).any(|tensor| tensor.has_data);
        let lost = |dependence| Value::lost(dependence, describe(node, "works across axis 0"));
        for_all_outputs(match stop {
            _ if is_shared && operators::is_deterministic(node) => Value::Opaque,
            Stop::CombinesRows if has_data => lost(Dependence::Certain),
            Stop::MovesRows if has_data => lost(Dependence::Reversible),
            _ => Value::unfollowed(node),
        })
    }

    /// Runs a rule, and checks what the rule itself need not think of.
    fn apply(&mut self, rule: Rule, node: &Node, inputs: &[Option<Value>]) -> Result<Vec<Value>, Stop> {
        let (opset, batch, accounted) = (self.opset, self.batch, vec![false; inputs.len()]);
        let mut step = Step { node, opset, batch, symbols: &mut self.symbols, inputs, accounted };
        let outputs = rule(&mut step)?;
        let unaccounted: Vec<&Tensor> = (0..inputs.len())
            .filter(|&input| !step.accounted[input])
            .flat_map(|input| step.input(input))
            .collect();
        let is_padded = unaccounted.iter().any(|input| matches!(input.content, Content::Padded(_)));
        if is_padded || !outputs.iter().all(|output| output.is_well_formed(batch)) {
            return Err(Stop::Unfollowed);
        }
        let uses_row_numbers = unaccounted.iter().any(|input| input.content.depends_on_batch());
        let uses_batch_size = unaccounted.iter().any(|input| input.holds_batch_size());
        let has_data = unaccounted.iter().any(|input| input.has_data);
        let finish = |output: Tensor| {
            let behaviour = if uses_row_numbers {
                "computes with a row's place in the batch"
            } else if uses_batch_size && output.elements.is_none() {
                "computes with the number of rows"
            } else {
                return Tensor { has_data: output.rows.is_some() && (has_data || output.has_data), ..output }
                    .into();
            };
            let (dependence, reason) = (Dependence::Reversible, describe(node, behaviour).into());
            Value::Lost(Rc::new(Loss { dependence, reason, shape: Some(output.shape) }))
        };
        Ok(outputs.into_iter().map(finish).collect())
    }
}

/// How sure it is that a node's outputs depend on other rows, when `loss` is the worst among its inputs.
fn inherited_dependence(loss: &Loss, kind: Option<Kind>, inputs: &[Option<Value>]) -> Dependence {
    // Two uses of the batch size may cancel out, as in `x / n * n`.
    let may_cancel = |value: &Value| match value {
        Value::Followed(tensor) => tensor.holds_batch_size() || tensor.content.depends_on_batch(),
        Value::Opaque => false,
        Value::Lost(other) => other.dependence != loss.dependence || !Rc::ptr_eq(&other.reason, &loss.reason),
    };
    match (loss.dependence, kind) {
        (_, Some(Kind::ReadsShape)) => Dependence::Unknown,
        (Dependence::Certain, _) => Dependence::Certain,
        (dependence, Some(Kind::Computes)) if !inputs.iter().flatten().any(may_cancel) => dependence,
        _ => Dependence::Unknown,
    }
}

/// The nodes that the outputs need, each after those that it reads. The order in the file says nothing,
/// because the runtime sorts nodes itself. In a cycle, some node comes before its input, which is then
/// unknown.
fn needed_nodes(graph: &Graph) -> Vec<&Node> {
    let producers: HashMap<&Bytes, usize> = (graph.nodes.iter().enumerate())
        .flat_map(|(position, node)| node.outputs.iter().map(move |name| (name, position)))
        .collect();
    let to_visit = |name: &Bytes| Some((*producers.get(name)?, false));
    let mut stack: Vec<(usize, bool)> =
        graph.outputs.iter().filter_map(|port| to_visit(&port.name)).collect();
    let (mut is_seen, mut sorted) = (vec![false; graph.nodes.len()], Vec::new());
    while let Some((position, has_its_inputs)) = stack.pop() {
        if has_its_inputs {
            sorted.push(&graph.nodes[position]);
        } else if !std::mem::replace(&mut is_seen[position], true) {
            stack.push((position, true));
            stack.extend(graph.nodes[position].reads().into_iter().filter_map(to_visit));
        }
    }
    sorted
}
