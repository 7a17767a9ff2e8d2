//! Reads a `.caffemodel.h5`, in which the dataset `data/<layer>/<position>` holds each weight.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use hdf5_reader::{Dataset, Datatype, Hdf5File, OpenOptions};

use super::proto::{Shape, Weight};
use crate::error::{Error, Result, bail, error};

/// How many times the file's size its weights may take, in all. Caffe does not compress them, but tools may.
const MAX_EXPANSION: usize = 64;
/// The most weights of one layer. RNN has six.
const MAX_WEIGHTS: usize = 64;

pub fn is_hdf5(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x89HDF")
}

fn damaged(cause: hdf5_reader::error::Error) -> Error {
    error!(BadModel, "the HDF5 file is cut off or damaged: {cause}")
}

/// The weights of each layer that has some, by its name.
pub fn read(bytes: Bytes) -> Result<HashMap<String, Vec<Weight>>> {
    let mut room = bytes.len().saturating_mul(MAX_EXPANSION);
    let options = OpenOptions { chunk_cache_bytes: 0, max_chunk_bytes: room, ..OpenOptions::default() };
    let file = Hdf5File::from_owner(bytes, options).map_err(damaged)?;
    let groups = file.root_group().and_then(|root| root.groups()).map_err(damaged)?;
    let Some(data) = groups.into_iter().find(|group| group.name() == "data") else {
        bail!(
            BadModel,
            "the HDF5 file has no group \"data\", so it is no .caffemodel.h5; it may be a solver's state"
        );
    };
    let (mut saved, mut visited) = (HashMap::new(), HashSet::new());
    // A slash in a layer's name nests its group in another.
    let mut pending = vec![(String::new(), data)];
    while let Some((path, group)) = pending.pop() {
        if !visited.insert(group.address()) {
            bail!(BadModel, "the HDF5 file links to the group \"data{path}\" twice");
        }
        let (groups, datasets) = group.members().map_err(damaged)?;
        pending.extend(groups.into_iter().map(|inner| (format!("{path}/{}", inner.name()), inner)));
        let mut numbered: Vec<(usize, &Dataset)> =
            datasets.iter().filter_map(|dataset| Some((dataset.name().parse().ok()?, dataset))).collect();
        numbered.sort_unstable_by_key(|&(position, _)| position);
        let mut weights = Vec::new();
        for (position, dataset) in numbered {
            let in_dataset = |error: Error| error.context(format_args!("\"data{path}/{position}\""));
            if position >= MAX_WEIGHTS {
                return Err(in_dataset(error!(BadModel, "no layer has so many weights")));
            }
            // A shared weight is saved only with its first layer, which leaves a gap in the others.
            weights.resize_with(position, Weight::default);
            weights.push(weight(dataset, &mut room).map_err(in_dataset)?);
        }
        if !weights.is_empty() {
            saved.insert(path.trim_start_matches('/').to_owned(), weights);
        }
    }
    Ok(saved)
}

/// Reads a dataset, and takes its size from the `room` in bytes that is left.
fn weight(dataset: &Dataset, room: &mut usize) -> Result<Weight> {
    let Some(left) = room.checked_sub(dataset.raw_byte_len().map_err(damaged)?) else {
        bail!(
            BadModel,
            "the weights take over {MAX_EXPANSION} times the file's size; save them uncompressed"
        );
    };
    *room = left;
    let data = match dataset.dtype() {
        Datatype::FloatingPoint { size: 4, .. } => {
            dataset.read_array::<f32>().map_err(damaged)?.into_iter().collect()
        }
        Datatype::FloatingPoint { size: 8, .. } => {
            dataset.read_array::<f64>().map_err(damaged)?.iter().map(|&value| value as f32).collect()
        }
        _ => bail!(BadModel, "a weight must be float32 or float64"),
    };
    let dim = dataset.shape().iter().map(|&size| size as i64).collect();
    Ok(Weight { shape: Some(Shape { dim }), data, ..Weight::default() })
}
