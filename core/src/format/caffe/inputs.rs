//! The inputs that data layers become, and their shapes.

use std::path::Path;

use super::in_layer;
use super::layout::{self, Layout};
use super::plan::{BlobId, BlobVersion, Plan, is_data};
use super::proto::cos_data::Top;
use super::transform::Transform;
use crate::element_count;
use crate::error::{Result, error, suggest};
use crate::files::ModelReader;
use crate::options::SessionConfig;

pub struct Input {
    pub blob: BlobId,
    pub shape: Vec<i64>,
    pub layout: Layout,
    pub transform: Option<Transform>,
}

pub fn resolve(
    plan: &Plan<'_>,
    path: Option<&Path>,
    config: &SessionConfig,
    reader: &ModelReader,
) -> Result<Vec<Input>> {
    let names = || plan.blobs.iter().filter(|blob| is_data(blob.layer)).map(|blob| blob.name);
    if let Some(name) = config.input_shapes.keys().find(|name| !names().any(|known| known == *name)) {
        let error = error!(NotFound, "the net has no such input; {}", suggest(name, names()));
        return Err(error.in_option(&option_key(name)));
    }
    let layouts = layout::infer(plan);
    let resolve = |id: BlobId| {
        let blob = &plan.blobs[id];
        let name = blob.name;
        let transform = Transform::of(blob.layer, blob.top, path, reader)?;
        let shape = match config.input_shapes.get(name) {
            Some(items) => from_option(name, items, transform.is_some())?,
            None => stated(blob).or_else(|| transform.as_ref()?.shape()).ok_or_else(|| {
                error!(
                    BadModel,
                    "the net does not state the shape of input \"{name}\"; give it with the option \
                     \"input_shape.{name}\", such as 1,3,224,224"
                )
                .with_name("input", name)
                .with_option(&option_key(name))
            })?,
        };
        if shape.iter().any(|&size| size < 1 || size > i32::MAX.into()) || element_count(&shape).is_err() {
            return Err(
                error!(BadModel, "input \"{name}\" cannot have the shape {shape:?}").with_name("input", name)
            );
        }
        Ok(Input { blob: id, shape, layout: layouts.get(&id).copied().unwrap_or_default(), transform })
    };
    plan.inputs.iter().map(|&id| resolve(id).map_err(|error| in_layer(plan.blobs[id].layer, error))).collect()
}

fn option_key(input: &str) -> String {
    format!("input_shape.{input}")
}

fn from_option(name: &str, items: &[String], is_image: bool) -> Result<Vec<i64>> {
    let key = option_key(name);
    let size = |(axis, item): (usize, &String)| match item.parse::<i64>() {
        Ok(size @ 1..) => Ok(size),
        // The batch axis is dynamic anyway, so any text may stand for its size.
        _ if axis == 0 => Ok(1),
        _ => Err(error!(BadArgument, "\"{item}\" is not a size").in_option(&key)),
    };
    let mut shape = items.iter().enumerate().map(size).collect::<Result<Vec<_>>>()?;
    if shape.is_empty() || (items.len() == 1 && items[0].parse::<i64>().is_err()) {
        return Err(error!(BadArgument, "option \"{key}\" takes sizes between commas, such as 1,3,224,224")
            .with_option(&key));
    }
    if is_image && shape.len() == 3 {
        shape.insert(0, 1);
    }
    Ok(shape)
}

/// The shape that the layer's own settings give.
fn stated(blob: &BlobVersion<'_>) -> Option<Vec<i64>> {
    /// A list has one item for each top, or one for all.
    fn pick<T>(list: &[T], top: usize) -> Option<&T> {
        list.get(if list.len() == 1 { 0 } else { top })
    }
    let (layer, top) = (blob.layer, blob.top);
    if let Some(input) = &layer.input_param {
        return Some(pick(&input.shape, top)?.dim.clone());
    }
    if let Some(data) = &layer.cos_data_param {
        return cos_shape(data.top.get(top)?, data.batch_size().max(1));
    }
    if let Some(dummy) = &layer.dummy_data_param {
        let legacy = [&dummy.num, &dummy.channels, &dummy.height, &dummy.width];
        let legacy = || legacy.iter().map(|sizes| pick(sizes, top).copied()).collect();
        return pick(&dummy.shape, top).map(|shape| shape.dim.clone()).or_else(legacy);
    }
    if top == 0 {
        let memory = layer.memory_data_param.as_ref()?;
        let shape = [memory.batch_size().max(1), memory.channels?, memory.height?, memory.width?];
        return Some(shape.map(i64::from).to_vec());
    }
    // The second top of these holds one label for each image.
    matches!(layer.r#type(), "Data" | "ImageData" | "WindowData" | "MemoryData").then(|| vec![1])
}

/// The shape of a top of CaffeOnSpark's CoSData. Its `out_` sizes are those after the transform.
fn cos_shape(top: &Top, batch: u32) -> Option<Vec<i64>> {
    let crop = top.transform_param.as_ref().map_or(0, |transform| transform.crop_size());
    let first_set = |sizes: &[u32]| sizes.iter().copied().find(|&size| size > 0).unwrap_or(0);
    let shape = [
        batch,
        first_set(&[top.out_channels(), top.channels()]),
        first_set(&[top.out_height(), crop, top.height()]),
        first_set(&[top.out_width(), crop, top.width()]),
    ]
    .map(i64::from);
    Some(if top.transpose() {
        vec![shape[1], shape[0]]
    } else {
        shape.get(..=top.sample_num_axes() as usize)?.to_vec()
    })
}
