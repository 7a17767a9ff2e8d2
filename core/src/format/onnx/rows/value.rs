//! A value of the graph: either followed, or lost at some node for a reason.

use std::rc::Rc;

use super::size::Size;
use super::tensor::Tensor;
use crate::format::onnx::proto::{Node, text};

#[derive(Clone)]
pub enum Value {
    Followed(Rc<Tensor>),
    /// It does not depend on the rows, but not even its rank is known.
    Opaque,
    Lost(Rc<Loss>),
}

/// How sure it is that a lost value depends on other rows, in ascending order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependence {
    Unknown,
    /// It does, through the order or number of the rows. A later node that rearranges elements may undo that.
    Reversible,
    /// Several rows were combined into it.
    Certain,
}

pub struct Loss {
    pub dependence: Dependence,
    /// Completes "because of ...".
    pub reason: Rc<str>,
    /// Known if only the elements were lost.
    pub shape: Option<Vec<Size>>,
}

impl Loss {
    /// The same loss, in a value that was computed from the lost one.
    pub fn passed_on(&self, dependence: Dependence) -> Value {
        Value::Lost(Rc::new(Self { dependence, reason: self.reason.clone(), shape: None }))
    }
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Self::Followed(Rc::new(tensor))
    }
}

impl Value {
    pub fn lost(dependence: Dependence, reason: String) -> Self {
        Self::Lost(Rc::new(Loss { dependence, reason: reason.into(), shape: None }))
    }

    pub fn unfollowed(node: &Node) -> Self {
        Self::lost(Dependence::Unknown, describe(node, "Ferrule cannot follow"))
    }

    pub fn tensor(&self) -> Option<&Tensor> {
        if let Self::Followed(tensor) = self { Some(tensor) } else { None }
    }

    pub fn loss(&self) -> Option<&Loss> {
        if let Self::Lost(loss) = self { Some(loss) } else { None }
    }

    pub fn shape(&self) -> Option<&[Size]> {
        match self {
            Self::Followed(tensor) => Some(&tensor.shape),
            Self::Opaque => None,
            Self::Lost(loss) => loss.shape.as_deref(),
        }
    }

    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Opaque) || self.tensor().is_some_and(Tensor::is_shared)
    }
}

/// The first of the losses whose dependence is the most certain.
pub fn worst_loss<'a>(values: impl IntoIterator<Item = &'a Value>) -> Option<&'a Loss> {
    values.into_iter().filter_map(Value::loss).min_by_key(|loss| std::cmp::Reverse(loss.dependence))
}

/// Names a node, and says what it does.
pub fn describe(node: &Node, behaviour: &str) -> String {
    let name = [&node.name].into_iter().chain(&node.outputs).find(|name| !name.is_empty());
    format!("{} (node \"{}\"), which {behaviour}", node.op(), name.map(|name| text(name)).unwrap_or_default())
}
