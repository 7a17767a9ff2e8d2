//! Writes a booster as an ONNX graph: the columns that its splits read, its trees, and its objective.

use std::mem::take;

use super::forest::View;
use super::lightgbm::ZERO_THRESHOLD;
use super::xgboost::EPSILON;
use super::{Booster, Link};
use crate::error::{Result, bail};
use crate::format::onnx::proto::{Attribute, Entry, Graph, Model, Node, Opset, Port, Tensor};
use crate::{DType, Dim};

const ML_DOMAIN: &str = "ai.onnx.ml";
/// Sorting takes a round of nodes for each output.
const MAX_QUANTILES: usize = 1000;

/// A list of numbers in the precision `dtype`.
pub fn tensor(name: &str, dtype: DType, values: &[f64]) -> Tensor {
    let dims = [values.len() as i64];
    match dtype {
        DType::Float32 => Tensor::new(name, &dims, &values.iter().map(|&x| x as f32).collect::<Vec<_>>()),
        _ => Tensor::new(name, &dims, values),
    }
}

pub fn build(mut booster: Booster) -> Result<Model> {
    let (dtype, outputs) = (booster.dtype, booster.forest.outputs);
    let mut graph =
        Builder { dtype, outputs, graph: Graph { name: booster.library.into(), ..Graph::default() } };
    graph.graph.inputs.push(Port::new("x", dtype, &[batch(), Dim::Size(booster.forest.features as i64)]));

    let columns = graph.columns(&booster.forest.derived_columns());
    let trees =
        Node::new("TreeEnsemble", &[&columns], "trees", take(&mut booster.forest).into_attributes(dtype)?);
    graph.graph.nodes.push(Node { domain: ML_DOMAIN.into(), ..trees });
    let margin = match &booster.base_margins[..] {
        [] => "trees".into(),
        base => graph.op_with("Add", "trees", base),
    };
    let score = match booster.averaged_trees {
        Some(trees) => graph.op_with("Div", &margin, &[trees as f64]),
        None => margin.clone(),
    };
    let (prediction, label) = graph.link(booster.link, &score)?;

    let picks_class = matches!(booster.link, Link::Softmax | Link::OneVersusRest(_) | Link::BestClass);
    graph.output("prediction", &prediction, dtype, if booster.link == Link::BestClass { 1 } else { outputs });
    graph.output("margin", &margin, dtype, outputs);
    if let Some(label) = label {
        graph.output("label", &label, DType::Int64, if picks_class { 1 } else { outputs });
    }
    let mut model = Model { ir_version: 10, metadata: metadata(booster), ..Model::new(graph.graph) };
    model.opsets.push(Opset { domain: ML_DOMAIN.into(), version: 5 });
    Ok(model)
}

fn batch() -> Dim {
    Dim::Symbol("batch".into())
}

fn metadata(booster: Booster) -> Vec<Entry> {
    let entry = |key: &'static str, value: String| Entry { key: key.into(), value: value.into() };
    let mut entries = vec![entry("objective", booster.objective)];
    if !booster.feature_names.is_empty() {
        entries.push(entry("feature_names", serde_json::Value::from(booster.feature_names).to_string()));
    }
    if booster.categories.iter().any(Option::is_some) {
        entries.push(entry("categories", serde_json::Value::from(booster.categories).to_string()));
    }
    entries
}

/// Adds nodes whose values are all `[batch, columns]`. A method returns the name of its result.
struct Builder {
    graph: Graph,
    dtype: DType,
    outputs: usize,
}

impl Builder {
    fn node(&mut self, operator: &'static str, inputs: &[&str], attribute: Option<Attribute>) -> String {
        let result = format!("{operator}_{}", self.graph.nodes.len());
        self.graph.nodes.push(Node::new(operator, inputs, &result, attribute));
        result
    }

    fn op(&mut self, operator: &'static str, inputs: &[&str]) -> String {
        self.node(operator, inputs, None)
    }

    /// A node whose second input is a number, or one for each column.
    fn op_with(&mut self, operator: &'static str, input: &str, numbers: &[f64]) -> String {
        let numbers = self.numbers(numbers);
        self.op(operator, &[input, &numbers])
    }

    fn constant(&mut self, tensor: Tensor) -> String {
        let name = format!("constant_{}", self.graph.initializers.len());
        self.graph.initializers.push(Tensor { name: name.clone().into(), ..tensor });
        name
    }

    fn numbers(&mut self, values: &[f64]) -> String {
        self.constant(tensor("", self.dtype, values))
    }

    fn integers(&mut self, values: &[i64]) -> String {
        self.constant(Tensor::new("", &[values.len() as i64], values))
    }

    fn gather(&mut self, input: &str, columns: impl Iterator<Item = usize>) -> String {
        let columns = self.integers(&columns.map(|column| column as i64).collect::<Vec<_>>());
        self.node("Gather", &[input, &columns], along_columns())
    }

    fn concat(&mut self, parts: &[String]) -> String {
        match parts {
            [only] => only.clone(),
            _ => self.node("Concat", &parts.iter().map(String::as_str).collect::<Vec<_>>(), along_columns()),
        }
    }

    fn cast(&mut self, input: &str, dtype: DType) -> String {
        self.node("Cast", &[input], Some(Attribute::integer("to", dtype as i64)))
    }

    /// Makes `value` an output, without the axis of columns if it has only one.
    fn output(&mut self, name: &str, value: &str, dtype: DType, columns: usize) {
        let (node, dims) = if columns == 1 {
            (Node::new("Squeeze", &[value, &self.integers(&[1])], name, []), vec![batch()])
        } else {
            (Node::new("Identity", &[value], name, []), vec![batch(), Dim::Size(columns as i64)])
        };
        self.graph.nodes.push(node);
        self.graph.outputs.push(Port::new(name, dtype, &dims));
    }

    /// The input, followed by the columns that are derived from it.
    fn columns(&mut self, derived: &[(View, u32)]) -> String {
        let mut parts = vec!["x".to_owned()];
        for group in derived.chunk_by(|a, b| a.0 == b.0) {
            let values = self.gather("x", group.iter().map(|column| column.1 as usize));
            parts.push(self.view(group[0].0, &values));
        }
        self.concat(&parts)
    }

    fn view(&mut self, view: View, values: &str) -> String {
        match view {
            View::Plain => values.into(),
            View::Floored => self.op("Floor", &[values]),
            View::Truncated => {
                let is_code = self.op_with("Greater", values, &[-1.0]);
                let size = self.op("Abs", &[values]);
                let (code, invalid) = (self.op("Floor", &[&size]), self.numbers(&[-1.0]));
                self.op("Where", &[&is_code, &code, &invalid])
            }
            View::ZeroAsMissing => {
                let size = self.op("Abs", &[values]);
                let is_zero = self.op_with("LessOrEqual", &size, &[ZERO_THRESHOLD]);
                let missing = self.numbers(&[f64::NAN]);
                self.op("Where", &[&is_zero, &missing, values])
            }
        }
    }

    /// The prediction, and a classifier's label.
    fn link(&mut self, link: Link, score: &str) -> Result<(String, Option<String>)> {
        let prediction = match link {
            Link::Identity | Link::BinaryMargin => score.into(),
            Link::Exp => self.op("Exp", &[score]),
            Link::Softplus => self.softplus(score),
            Link::SignedSquare => {
                let size = self.op("Abs", &[score]);
                self.op("Mul", &[score, &size])
            }
            Link::Sigmoid => self.sigmoid(score, 1.0),
            Link::Binary(scale) | Link::OneVersusRest(scale) => self.sigmoid(score, scale),
            Link::Softmax => self.node("Softmax", &[score], along_columns()),
            Link::Sorted | Link::Gaps if self.outputs > MAX_QUANTILES => {
                bail!(
                    Limit,
                    "it has {} quantiles or expectiles, and the limit is {MAX_QUANTILES}",
                    self.outputs
                )
            }
            Link::Sorted => self.sort(score),
            Link::Gaps => self.add_gaps(score),
            Link::Hinge => {
                let label = self.is_above(score, 0.0);
                self.cast(&label, self.dtype)
            }
            Link::BestClass => {
                let label = self.node("ArgMax", &[score], along_columns());
                return Ok((self.cast(&label, self.dtype), Some(label)));
            }
        };
        // The rules of the libraries' scikit-learn classes.
        let label = match link {
            Link::Binary(_) | Link::BinaryMargin | Link::Hinge => {
                let is_positive = self.is_above(&prediction, 0.5);
                Some(self.cast(&is_positive, DType::Int64))
            }
            Link::Softmax | Link::OneVersusRest(_) => {
                Some(self.node("ArgMax", &[&prediction], along_columns()))
            }
            _ => None,
        };
        Ok((prediction, label))
    }

    fn is_above(&mut self, values: &str, bound: f64) -> String {
        self.op_with("Greater", values, &[bound])
    }

    /// Spelt out, because ONNX Runtime's own `Sigmoid` loses the digits of a small probability.
    fn sigmoid(&mut self, score: &str, scale: f64) -> String {
        let negated = self.op_with("Mul", score, &[-scale]);
        let odds = self.op("Exp", &[&negated]);
        let (one, total) = (self.numbers(&[1.0]), self.op_with("Add", &odds, &[1.0]));
        self.op("Div", &[&one, &total])
    }

    /// `log(1 + exp(x))`, as `max(x, 0) + log(1 + exp(-|x|))`, which does not overflow.
    fn softplus(&mut self, score: &str) -> String {
        let size = self.op("Abs", &[score]);
        let negated = self.op("Neg", &[&size]);
        let power = self.op("Exp", &[&negated]);
        let total = self.op_with("Add", &power, &[1.0]);
        let rest = self.op("Log", &[&total]);
        let (is_positive, sum) = (self.is_above(score, 0.0), self.op("Add", &[score, &rest]));
        self.op("Where", &[&is_positive, &sum, &rest])
    }

    /// Sorts each row by odd-even transposition: in each round, pairs of neighbours swap if out of order.
    fn sort(&mut self, score: &str) -> String {
        let (mut values, count) = (score.to_owned(), self.outputs);
        for round in 0..if count > 1 { count } else { 0 } {
            let is_first = |column: usize| column % 2 == round % 2;
            let partner =
                |at: usize| if is_first(at) { (at + 1).min(count - 1) } else { at.saturating_sub(1) };
            let partners = self.gather(&values, (0..count).map(partner));
            let signs: Vec<f64> = (0..count).map(|at| if is_first(at) { 1.0 } else { -1.0 }).collect();
            let difference = self.op("Sub", &[&values, &partners]);
            let excess = self.op_with("Mul", &difference, &signs);
            let swaps = self.is_above(&excess, 0.0);
            values = self.op("Where", &[&swaps, &partners, &values]);
        }
        values
    }

    /// The first column, and then for each other one its softplus added to the result before it.
    fn add_gaps(&mut self, score: &str) -> String {
        let mut parts = vec![self.gather(score, 0..1)];
        for column in 1..self.outputs {
            let margin = self.gather(score, column..column + 1);
            let gap = self.softplus(&margin);
            let gap = self.op_with("Add", &gap, &[EPSILON.into()]);
            parts.push(self.op("Add", &[&parts[column - 1], &gap]));
        }
        self.concat(&parts)
    }
}

fn along_columns() -> Option<Attribute> {
    Some(Attribute::integer("axis", 1))
}
