//! Matrix products. Each is a broadcast of its operands, after the summed axes are shrunk to size 1.

use super::broadcast;
use super::size::Size;
use super::step::{Outcome, Step, known, require};
use super::tensor::{MAX_RANK, Tensor};

/// `x` as one side of a product: `[..., m, 1]` on the left, and `[..., 1, n]` on the right.
fn operand(x: &Tensor, is_left: bool, is_transposed: bool) -> Outcome<Tensor> {
    let stacked = x.rank().saturating_sub(2);
    let kept = (x.rank() >= 2).then_some(stacked + usize::from(is_left == is_transposed));
    let matrix = if is_left { [kept, None] } else { [None, kept] };
    Ok(Tensor { has_data: x.has_data, ..x.with_axes((0..stacked).map(Some).chain(matrix))? })
}

/// The positions of the two factors. In the quantised operators, a scale and a zero point follow each.
fn factors(step: &Step<'_>) -> [usize; 2] {
    if step.node.op().starts_with('Q') { [0, 3] } else { [0, 1] }
}

fn multiply(step: &mut Step<'_>) -> Outcome<Tensor> {
    let [left, right] = factors(step);
    let (a, b) = (step.input(left)?, step.input(right)?);
    let sides = [operand(a, true, step.flag("transA"))?, operand(b, false, step.flag("transB"))?];
    let product = broadcast(step.symbols, &sides)?;
    // A vector adds no axis to the result.
    let rank = product.rank();
    let is_kept = |&axis: &usize| !(a.rank() < 2 && axis + 2 == rank || b.rank() < 2 && axis + 1 == rank);
    Ok(Tensor { has_data: product.has_data, ..product.with_axes((0..rank).filter(is_kept).map(Some))? })
}

pub fn matmul(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    require(!step.flag("transBatchA") && !step.flag("transBatchB"))?;
    step.rows_only_in(&factors(step))?;
    Ok(vec![multiply(step)?])
}

pub fn gemm(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let [left, right] = factors(step);
    let bias = 2 * right;
    step.rows_only_in(&[left, right, bias])?;
    let product = multiply(step)?;
    let bias = step.has(bias).then(|| step.input(bias)).transpose()?;
    Ok(vec![broadcast(step.symbols, [&product].into_iter().chain(bias))?])
}

/// A product with weights of a few bits each, whose number of columns is the attribute `N`.
pub fn packed_matmul(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.data()?;
    require(step.integer("transB", 1) == 1)?;
    Ok(vec![x.resized(x.axis(-1)?, Size::of(known(step.node.integer("N"))?))?])
}

/// `CDist`: the distance of each row of one matrix to each row of another.
pub fn distances(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let sides = [operand(step.input(0)?, true, false)?, operand(step.input(1)?, false, true)?];
    Ok(vec![broadcast(step.symbols, &sides)?])
}

pub fn einsum(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let operands = step.all_inputs()?;
    let equation = known(str::from_utf8(step.text("equation")).ok())?.replace(' ', "");
    let (terms, result) = known(equation.split_once("->"))?;
    require(terms.split(',').count() == operands.len())?;
    // The axes that an ellipsis stands for are labelled with their distance from its end.
    let labels_of = |term: &str, rank: usize| -> Vec<u8> {
        let Some((before, after)) = term.split_once("...") else { return term.into() };
        let unnamed = rank.saturating_sub(before.len() + after.len()) as u8;
        before.bytes().chain((0..unnamed).rev()).chain(after.bytes()).collect()
    };
    let terms: Vec<Vec<u8>> =
        terms.split(',').zip(&operands).map(|(term, x)| labels_of(term, x.rank())).collect();
    let mut labels = terms.concat();
    labels.sort_unstable();
    labels.dedup();
    require(labels.len() <= MAX_RANK)?;
    let mut aligned = Vec::new();
    for (term, x) in terms.iter().zip(operands) {
        let sources: Vec<_> = labels.iter().map(|label| term.iter().position(|own| own == label)).collect();
        // A label that is repeated within a term takes a diagonal.
        require(term.len() == x.rank() && sources.iter().flatten().count() == x.rank())?;
        aligned.push(Tensor { has_data: x.has_data, ..x.with_axes(sources)? });
    }
    let unnamed = labels.iter().filter(|&&label| usize::from(label) < MAX_RANK).count();
    let result = labels_of(result, result.len().saturating_sub("...".len()) + unnamed);
    let sources = result.iter().map(|label| known(labels.iter().position(|own| own == label)).map(Some));
    Ok(vec![broadcast(step.symbols, &aligned)?.with_axes(sources.collect::<Outcome<Vec<_>>>()?)?])
}
