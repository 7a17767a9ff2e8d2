//! Which models can be batched.

use crate::error::{Result, bail};
use crate::model::ModelInfo;
use crate::{Dim, RowIndependence, Type};

/// Refuses a model whose runs cannot be joined, with the reason.
pub(crate) fn check_batchable(info: &ModelInfo) -> Result<()> {
    let mixer = match &info.rows {
        RowIndependence::Independent => None,
        RowIndependence::Dependent(reason) => Some(match misplaced_batch(info) {
            Some(output) => format!("{reason}, and of {output}"),
            None => reason.clone(),
        }),
        RowIndependence::Unknown(_) => misplaced_batch(info),
    };
    if let Some(mixer) = mixer {
        bail!(
            Unsupported,
            "max_batch: one caller's results would depend on the others' rows, because of {mixer}; \
             set assume_independent_rows to batch anyway"
        );
    }
    let inputs = info.inputs.list.iter().filter(|spec| !spec.optional).map(|spec| ("input", spec));
    if inputs.clone().next().is_none() {
        bail!(Unsupported, "max_batch: the model has no input to join");
    }
    for (noun, spec) in inputs.chain(info.outputs.list.iter().map(|spec| ("output", spec))) {
        let reason = match &spec.ty {
            Type::Tensor(dtype, _) if dtype.is_packed() => "its elements share bytes",
            Type::Tensor(_, Some(dims)) => match dims.first() {
                None => "it has no axis 0",
                Some(Dim::Size(_)) => "its axis 0 has a fixed size",
                Some(_) => continue,
            },
            // The rows of outputs are checked in every batch.
            Type::Tensor(_, None) if noun == "output" => continue,
            Type::Sequence(element) if noun == "output" && matches!(**element, Type::Map(..)) => continue,
            Type::Tensor(_, None) => "its rank is unknown",
            _ => "it is not a dense tensor",
        };
        bail!(
            Unsupported,
            "max_batch: {noun} \"{}\" is {} and cannot be batched: {reason}",
            spec.name,
            spec.ty
        );
    }
    Ok(())
}

/// Describes an output that has a value for each input row on another axis than its first.
fn misplaced_batch(info: &ModelInfo) -> Option<String> {
    let firsts =
        info.inputs.list.iter().filter(|spec| !spec.optional).filter_map(|spec| spec.ty.dims()?.first());
    let batches: Vec<&Dim> = firsts.filter(|dim| matches!(dim, Dim::Symbol(_))).collect();
    info.outputs.list.iter().find_map(|spec| {
        let dim = spec.ty.dims()?.iter().skip(1).find(|dim| batches.contains(dim))?;
        Some(format!(
            "output \"{}\", {}, in which the inputs' rows ({dim}) are not axis 0",
            spec.name, spec.ty
        ))
    })
}
