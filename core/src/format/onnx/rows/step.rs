//! One node as its rule sees it: its attributes, and what is known of its inputs.

use super::size::{Size, Symbols};
use super::tensor::{Content, Element, MAX_ELEMENTS, Tensor, small_count};
use super::value::Value;
use crate::format::onnx::proto::Node;

/// Why a rule gives no outputs.
#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    /// The rule cannot tell what the node does with the rows.
    Unfollowed,
    /// The node computes one result from several rows.
    CombinesRows,
    /// The node picks, reorders or pairs rows. Unlike combining, a later node may undo that.
    MovesRows,
}

pub type Outcome<T> = Result<T, Stop>;

/// Computes what is known of a node's outputs. Outputs that it leaves out are not followed.
pub type Rule = fn(&mut Step<'_>) -> Outcome<Vec<Tensor>>;

/// Stops a rule unless a condition that it rests on holds.
pub fn require(condition: bool) -> Outcome<()> {
    if condition { Ok(()) } else { Err(Stop::Unfollowed) }
}

/// For `?` on a fact that a rule needs.
pub fn known<T>(fact: Option<T>) -> Outcome<T> {
    fact.ok_or(Stop::Unfollowed)
}

pub struct Step<'a> {
    pub node: &'a Node,
    /// The version of the standard operator set.
    pub opset: i64,
    /// The number of rows: [`Size::BATCH`], or a constant if the model fixes it.
    pub batch: Size,
    pub symbols: &'a mut Symbols,
    /// `None` for an optional input that is left out.
    pub inputs: &'a [Option<Value>],
    /// For each input, whether the rule has allowed for its elements depending on the batch. If it has not,
    /// and they do, its outputs are discarded. So a rule is safe without thinking of that case.
    pub accounted: Vec<bool>,
}

impl<'a> Step<'a> {
    pub fn has(&self, input: usize) -> bool {
        matches!(self.inputs.get(input), Some(Some(_)))
    }

    pub fn input(&self, input: usize) -> Outcome<&'a Tensor> {
        known(self.inputs.get(input).and_then(|value| value.as_ref()?.tensor()))
    }

    /// The inputs that are not left out.
    pub fn all_inputs(&self) -> Outcome<Vec<&'a Tensor>> {
        (0..self.inputs.len()).filter(|&input| self.has(input)).map(|input| self.input(input)).collect()
    }

    /// Requires that no input has rows, except those listed.
    pub fn rows_only_in(&self, allowed: &[usize]) -> Outcome<()> {
        let has_rows = |input| self.input(input).is_ok_and(|tensor| tensor.rows.is_some());
        require((0..self.inputs.len()).all(|input| allowed.contains(&input) || !has_rows(input)))
    }

    /// The first input, when all others are weights or settings.
    pub fn data(&self) -> Outcome<&'a Tensor> {
        self.rows_only_in(&[0])?;
        self.input(0)
    }

    /// Declares that the rule has allowed for what the elements of an input depend on.
    pub fn account_for(&mut self, input: usize) {
        self.accounted[input] = true;
    }

    /// The content of the first input, for an output that holds the same elements in other places.
    pub fn moved_content(&mut self) -> Content {
        match self.input(0).map(|tensor| &tensor.content) {
            Ok(content @ Content::Index { .. }) => {
                self.account_for(0);
                content.clone()
            }
            _ => Content::Plain,
        }
    }

    /// The elements of an input that gives sizes. They may hold the batch size, as a factor.
    pub fn sizes(&mut self, input: usize) -> Outcome<Vec<Element>> {
        let tensor = self.input(input)?;
        let count = known(small_count(&tensor.shape).filter(|_| tensor.rows.is_none()))?;
        let elements = tensor.elements.clone().unwrap_or_else(|| vec![Element::Other; count]);
        require(!elements.contains(&Element::FromBatch))?;
        self.account_for(input);
        Ok(elements)
    }

    /// A list that is an attribute in old operator sets and an input in new ones. `None` if it is neither.
    pub fn list(&mut self, name: &str, input: usize) -> Outcome<Option<Vec<Element>>> {
        match self.attribute_list(name)? {
            Some(list) => Ok(Some(list.iter().map(|&item| Element::of(item)).collect())),
            None => self.has(input).then(|| self.sizes(input)).transpose(),
        }
    }

    /// Like [`Self::list`], for a list that must be constant.
    pub fn constants(&mut self, name: &str, input: usize) -> Outcome<Option<Vec<i64>>> {
        let constants = |list: Vec<Element>| list.iter().map(|item| known(item.constant())).collect();
        self.list(name, input)?.map(constants).transpose()
    }

    /// An attribute that is a short list of integers.
    pub fn attribute_list(&self, name: &str) -> Outcome<Option<&'a [i64]>> {
        let list = self.node.attribute(name).map(|attribute| &attribute.ints[..]);
        require(list.is_none_or(|list| list.len() <= MAX_ELEMENTS))?;
        Ok(list)
    }

    pub fn integer(&self, name: &str, default: i64) -> i64 {
        self.node.integer(name).unwrap_or(default)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.integer(name, 0) != 0
    }

    /// An attribute that is a string. It is empty if the node has none.
    pub fn text(&self, name: &str) -> &'a [u8] {
        self.node.attribute(name).map_or(&[], |attribute| attribute.text())
    }

    /// The size if it is known and can be one, or else a new symbol.
    pub fn size_or_fresh(&mut self, size: Option<Size>) -> Size {
        // A symbol must not hide the batch size. A negative size is refused after the rule.
        size.filter(|size| !size.is_negative() || size.has_batch()).unwrap_or_else(|| self.symbols.fresh())
    }
}
