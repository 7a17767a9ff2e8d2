//! The graph's inputs, and filling them with the tokens of a group of rows.

use tokenizers::pipeline::Encoding;

use crate::blob::ReadGuard;
use crate::engine::{Description, Feed};
use crate::error::{Result, bail};
use crate::model::Feeds;
use crate::{Blob, DType, Dim};

const IDS: &str = "input_ids";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Ids,
    Mask,
    TypeIds,
    Positions,
}

pub(super) struct TokenInputs {
    ports: Vec<(usize, Role, DType)>,
    /// The only number of rows, and the only number of tokens, that the graph takes.
    pub fixed_rows: Option<usize>,
    pub fixed_length: Option<usize>,
}

impl TokenInputs {
    /// `None` if the graph takes no tokens, as the image half of a model for both text and images does not.
    pub fn of(engine: &Description) -> Result<Option<Self>> {
        let Some(ids) = engine.inputs.iter().find(|spec| spec.name == IDS) else { return Ok(None) };
        let mut ports = Vec::new();
        for (port, spec) in engine.inputs.iter().enumerate() {
            let role = match spec.name.as_str() {
                IDS => Some(Role::Ids),
                "attention_mask" => Some(Role::Mask),
                "token_type_ids" => Some(Role::TypeIds),
                "position_ids" => Some(Role::Positions),
                _ => None,
            };
            let is_matrix = spec.ty.dims().is_none_or(|dims| dims.len() == 2);
            match role.zip(spec.ty.dtype()) {
                Some((role, dtype)) if is_matrix => ports.push((port, role, dtype)),
                _ if spec.optional => {}
                _ => bail!(
                    Unsupported,
                    "the model needs the input \"{}\", {}, which a tokenizer does not give; open its ONNX file \
                     itself to pass tensors",
                    spec.name,
                    spec.ty
                ),
            }
        }
        let fixed = |axis: usize| match ids.ty.dims()?.get(axis)? {
            &Dim::Size(size @ 1..) => Some(size as usize),
            _ => None,
        };
        Ok(Some(Self { ports, fixed_rows: fixed(0), fixed_length: fixed(1) }))
    }

    /// Whether the graph can be told which tokens are padding.
    pub fn has_mask(&self) -> bool {
        self.ports.iter().any(|&(_, role, _)| role == Role::Mask)
    }

    /// The inputs for `rows`, each padded on the right to `length` tokens. Where the graph needs more rows than
    /// these, they are repeated.
    pub fn feeds(&self, rows: &[&Encoding], length: usize, pad_id: u32) -> Result<Feeds> {
        let shape = [self.fixed_rows.unwrap_or(rows.len()), self.fixed_length.unwrap_or(length.max(1))];
        let feed = |&(port, role, dtype): &(usize, Role, DType)| {
            let blob = Blob::zeros(DType::Int64, &shape.map(|size| size as i64))?;
            for (slots, row) in blob.elements_mut::<i64>()?.chunks_mut(shape[1]).zip(rows.iter().cycle()) {
                let (tokens, padding) = slots.split_at_mut(row.len());
                match role {
                    Role::Ids => {
                        fill(tokens, row.ids().iter().map(|token| token.id().into()));
                        padding.fill(pad_id.into());
                    }
                    Role::Mask => tokens.fill(1),
                    Role::TypeIds => {
                        fill(tokens, row.type_ids().unwrap_or_default().iter().map(|&id| id.into()))
                    }
                    Role::Positions => fill(tokens, 0..),
                }
            }
            let blob = if dtype == DType::Int64 { blob } else { blob.cast(dtype)? };
            Ok(Feed { position: port, port, blob: ReadGuard::new(blob)? })
        };
        self.ports.iter().map(feed).collect()
    }
}

fn fill(slots: &mut [i64], values: impl Iterator<Item = i64>) {
    slots.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
}
