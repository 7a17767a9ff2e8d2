//! The rules of the operators, by family. Each gives the shapes of a node's outputs and where their rows are.

pub mod classic;
pub mod elementwise;
pub mod images;
pub mod indexing;
pub mod layout;
pub mod products;
pub mod reductions;
pub mod sequences;
pub mod shapes;

use super::size::{Size, Symbols};
use super::step::{Outcome, Step, Stop, require};
use super::tensor::Tensor;
use super::{size, step, tensor};

/// The result of broadcasting tensors against each other, if each row meets only itself.
fn broadcast<'a>(symbols: &mut Symbols, operands: impl IntoIterator<Item = &'a Tensor>) -> Outcome<Tensor> {
    let mut result = Tensor::default();
    for operand in operands {
        let rank = result.rank().max(operand.rank());
        let (left, right) = (result.widened(rank)?, operand.widened(rank)?);
        if let (Some(a), Some(b)) = (left.rows, right.rows) {
            if a.axis != b.axis && result.has_data && operand.has_data {
                return Err(Stop::MovesRows);
            }
            require(left.row_layout() == right.row_layout())?;
        }
        let (has_data, rows) = (result.has_data || operand.has_data, left.rows.or(right.rows));
        result = Tensor { rows, has_data, ..Tensor::default() };
        for axis in 0..rank {
            // A shared operand that varies along the rows would treat each row differently.
            let fits = |side: &Tensor| side.rows.is_some() || side.shape[axis] == Size::ONE;
            require(!result.has_rows_on(axis) || (fits(&left) && fits(&right)))?;
            result.shape.push(symbols.broadcast(left.shape[axis], right.shape[axis]));
        }
    }
    Ok(result)
}

/// The first input of an operator that treats each index of axis 0 by itself. The inputs in `batched` have
/// that axis too, and all others are weights.
fn batch_first<'a>(step: &Step<'a>, batched: &[usize]) -> Outcome<&'a Tensor> {
    let x = step.input(0)?;
    require(x.rank() >= 1 && x.rows.is_none_or(|rows| rows.axis == 0))?;
    step.rows_only_in(&[&[0], batched].concat())?;
    for &input in batched.iter().filter(|&&input| step.has(input)) {
        require(step.input(input)?.row_layout() == x.row_layout())?;
    }
    Ok(x)
}
