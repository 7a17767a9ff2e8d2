//! Operators on a batch of sequences: recurrence, embedding and attention.

use super::batch_first;
use super::size::Size;
use super::step::{Outcome, Step, Stop, known, require};
use super::tensor::{RowAxis, Tensor};

/// `RNN`, `GRU` and `LSTM`, whose input is `[time, batch, features]`.
pub fn recurrent(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.input(0)?;
    require(x.rank() == 3 && !step.flag("layout"))?;
    if x.has_rows_on(0) {
        return Err(Stop::CombinesRows);
    }
    require(!x.has_rows_on(2))?;
    let with_rows_on = |axis| x.rows.map(|rows| RowAxis { axis, ..rows });
    // The lengths of the sequences, and the initial states.
    step.rows_only_in(&[0, 4, 5, 6])?;
    for (input, axis) in [(4, 0), (5, 1), (6, 1)].into_iter().filter(|&(input, _)| step.has(input)) {
        require(step.input(input)?.row_layout() == with_rows_on(axis).map(|rows| (rows, x.shape[1])))?;
    }
    let directions = Size::of(if step.text("direction") == b"bidirectional" { 2 } else { 1 });
    let hidden = Size::of(known(step.node.integer("hidden_size"))?);
    let state = Tensor::new(vec![directions, x.shape[1], hidden], with_rows_on(1));
    Ok(vec![
        Tensor::new(vec![x.shape[0], directions, x.shape[1], hidden], with_rows_on(2)),
        state.clone(),
        state,
    ])
}

/// Like [`batch_first`], with one more input that is broadcast to `rank` axes, and so may be shared.
fn batch_first_or_shared<'a>(
    step: &Step<'a>,
    batched: &[usize],
    (input, rank): (usize, usize),
) -> Outcome<&'a Tensor> {
    if !step.has(input) {
        return batch_first(step, batched);
    }
    let extra = step.input(input)?;
    if extra.rows.is_none() && extra.widened(rank)?.shape[0] == Size::ONE {
        return batch_first(step, batched);
    }
    require(extra.rank() == rank)?;
    batch_first(step, &[batched, &[input]].concat())
}

/// `EmbedLayerNormalization`: the embeddings, the number of tokens in each row, and the sum before
/// normalising.
pub fn embed(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let ids = batch_first_or_shared(step, &[1, 7], (8, 2))?;
    let width = *known(step.input(2)?.shape.get(1))?;
    let embedded = Tensor::new([&ids.shape[..], &[width]].concat(), ids.rows);
    Ok(vec![embedded.clone(), ids.with_axes([Some(0)])?, embedded])
}

/// The standard `Attention`, and ONNX Runtime's `Attention` and `MultiHeadAttention`.
pub fn attention(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let is_packed = step.node.op() == "Attention" && !step.node.is_default_domain();
    // The inputs for each row are keys, values, padding masks and caches. The other one is added to the
    // scores.
    let query = match step.node.op() {
        "MultiHeadAttention" => batch_first_or_shared(step, &[1, 2, 4, 6, 7], (5, 4))?,
        // Its cache has the batch on axis 1.
        _ if is_packed => require(!step.has(4)).and_then(|()| batch_first_or_shared(step, &[3], (5, 4)))?,
        _ => batch_first_or_shared(step, &[1, 2, 4, 5, 6], (3, 4))?,
    };
    require(query.rank() == 3 || (query.rank() == 4 && step.node.is_default_domain()))?;
    let width = match step.attribute_list("qkv_hidden_sizes")? {
        Some(sizes) => sizes.get(2).map(|&size| Size::of(size)),
        None if is_packed => step.input(1)?.shape.get(1).and_then(|size| size.over(Size::of(3))),
        None => None,
    };
    let result = query.resized(query.rank() - 1, step.size_or_fresh(width))?;
    let mut cache = || {
        let shape = [query.shape[0]].into_iter().chain((0..3).map(|_| step.symbols.fresh()));
        Tensor::new(shape.collect(), query.rows)
    };
    Ok(if is_packed { vec![result] } else { vec![result, cache(), cache()] })
}
