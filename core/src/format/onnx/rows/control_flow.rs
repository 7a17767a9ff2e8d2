//! `If`, `Loop` and `Scan`. Each subgraph is visited once, so nesting adds no more than its own nodes.

use super::tensor::{Element, Tensor, position};
use super::value::{Dependence, Value, worst_loss};
use super::walk::{Scope, Walker};
use crate::format::onnx::proto::{Graph, Node};

impl Walker {
    /// The outputs of a node that has subgraphs.
    pub fn control_flow(&mut self, node: &Node, inputs: &[Option<Value>], scope: &Scope<'_>) -> Vec<Value> {
        let mut results = Vec::new();
        let followed = match node.op() {
            _ if !node.is_default_domain() => None,
            "If" => self.branch(node, inputs, scope, &mut results),
            // In operator set 8, `Scan` has an axis of its own for the batch.
            "Scan" if self.opset < 9 => None,
            "Loop" | "Scan" => self.iterate(node, inputs, scope, &mut results),
            _ => None,
        };
        followed.unwrap_or_else(|| {
            let value = match worst_loss(inputs.iter().flatten().chain(&results)) {
                Some(loss) if loss.dependence == Dependence::Certain => loss.passed_on(Dependence::Certain),
                _ => Value::unfollowed(node),
            };
            vec![value; node.outputs.len()]
        })
    }

    /// Follows an `If`. The outputs of the branches go to `results` even when that fails.
    fn branch(
        &mut self,
        node: &Node,
        inputs: &[Option<Value>],
        scope: &Scope<'_>,
        results: &mut Vec<Value>,
    ) -> Option<Vec<Value>> {
        let condition = inputs.first()?.as_ref()?;
        let branches = [subgraph(node, "else_branch")?, subgraph(node, "then_branch")?];
        if let Some([only]) = condition.tensor().and_then(|tensor| tensor.elements.as_deref())
            && let Some(constant) = only.constant()
        {
            return Some(self.graph(branches[usize::from(constant != 0)], [], Some(scope)));
        }
        let [first, second] = branches.map(|branch| self.graph(branch, [], Some(scope)));
        results.extend(first.iter().chain(&second).cloned());
        condition.is_shared().then_some(())?;
        first.iter().zip(&second).map(|(a, b)| self.either(a, b)).collect()
    }

    /// What is known of a value that is one of two.
    fn either(&mut self, a: &Value, b: &Value) -> Option<Value> {
        let alike =
            plain(a).zip(plain(b)).filter(|(a, b)| a.rank() == b.rank() && a.row_layout() == b.row_layout());
        let Some((mut merged, other)) = alike else {
            return (a.is_shared() && b.is_shared()).then_some(Value::Opaque);
        };
        for (size, _) in merged.shape.iter_mut().zip(other.shape).filter(|(size, other)| **size != *other) {
            *size = self.symbols.fresh();
        }
        Some(merged.into())
    }

    /// Follows a `Loop` or `Scan` whose number of steps does not depend on the rows, and whose state keeps
    /// its shape. The outputs of the body go to `results` even when that fails.
    fn iterate(
        &mut self,
        node: &Node,
        inputs: &[Option<Value>],
        scope: &Scope<'_>,
        results: &mut Vec<Value>,
    ) -> Option<Vec<Value>> {
        let body = subgraph(node, "body")?;
        let is_loop = node.op() == "Loop";
        let arguments = if is_loop { loop_arguments(inputs) } else { scan_arguments(node, inputs) };
        let unfollowed = Value::unfollowed(node);
        let values = arguments.iter().flat_map(|(all, _)| all).map(|argument| argument.clone().into());
        let values = values.chain(std::iter::repeat(unfollowed));
        *results = self.graph(body, body.inputs.iter().map(|port| &port.name).zip(values), Some(scope));

        let (arguments, state_count) = arguments?;
        // A loop's body takes the step's number and the condition first, and gives the condition first.
        let (state, outputs) = if is_loop {
            let (condition, outputs) = results.split_first()?;
            (&arguments[2..], Some(outputs).filter(|_| condition.is_shared())?)
        } else {
            (&arguments[..state_count], &results[..])
        };
        let outputs: Vec<Tensor> = outputs.iter().map(plain).collect::<Option<_>>()?;
        let (next_state, collected) = outputs.split_at_checked(state_count)?;
        let is_stable = state.iter().zip(next_state).all(|(a, b)| a.shape == b.shape && a.rows == b.rows);
        let steps = self.symbols.fresh();
        let stack = |(output, slice): (usize, &Tensor)| {
            let axis = position(listed_axis(node, "scan_output_axes", output), slice.rank() + 1).ok()?;
            let sources = (0..axis).map(Some).chain([None]).chain((axis..slice.rank()).map(Some));
            let stacked = slice.with_axes(sources).ok()?.resized(axis, steps).ok()?;
            stacked.is_well_formed(self.batch).then_some(Tensor { has_data: slice.has_data, ..stacked })
        };
        let all = next_state.iter().cloned().map(Some).chain(collected.iter().enumerate().map(stack));
        all.map(|output| output.filter(|_| is_stable).map(Value::from)).collect()
    }
}

/// The inputs of a loop's body, and how many of them are state.
fn loop_arguments(inputs: &[Option<Value>]) -> Option<(Vec<Tensor>, usize)> {
    let (limits, state) = inputs.split_at_checked(2)?;
    limits.iter().flatten().all(Value::is_shared).then_some(())?;
    // The step's number and the condition have the shapes of the limits, which may be `[]` or `[1]`.
    let counter = |limit: &Option<Value>| limit.as_ref().map_or(Some(Tensor::scalar(Element::Other)), plain);
    let arguments = limits.iter().map(counter).chain(state.iter().map(|value| plain(value.as_ref()?)));
    Some((arguments.collect::<Option<_>>()?, state.len()))
}

/// The inputs of a scan's body, and how many of them are state.
fn scan_arguments(node: &Node, inputs: &[Option<Value>]) -> Option<(Vec<Tensor>, usize)> {
    let state_count = inputs.len().checked_sub(usize::try_from(node.integer("num_scan_inputs")?).ok()?)?;
    let argument = |(input, value): (usize, &Option<Value>)| {
        let whole = plain(value.as_ref()?)?;
        let Some(scanned) = input.checked_sub(state_count) else { return Some(whole) };
        let axis = whole.axis(listed_axis(node, "scan_input_axes", scanned)).ok()?;
        let slice = whole.with_axes((0..whole.rank()).filter(|&other| other != axis).map(Some)).ok()?;
        Some(Tensor { has_data: whole.has_data, ..slice })
    };
    Some((inputs.iter().enumerate().map(argument).collect::<Option<_>>()?, state_count))
}

fn subgraph<'a>(node: &'a Node, name: &str) -> Option<&'a Graph> {
    node.attribute(name)?.graph.as_ref()
}

fn listed_axis(node: &Node, attribute: &str, item: usize) -> i64 {
    node.attribute(attribute).and_then(|axes| axes.ints.get(item).copied()).unwrap_or(0)
}

/// The shape and rows of a value, if its elements can be forgotten without hiding a use of the batch.
fn plain(value: &Value) -> Option<Tensor> {
    let tensor =
        value.tensor().filter(|tensor| !tensor.holds_batch_size() && !tensor.content.depends_on_batch())?;
    Some(Tensor { has_data: tensor.has_data, ..tensor.like() })
}
