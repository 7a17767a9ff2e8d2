//! Caffe nets, translated to ONNX graphs.

mod alignment;
mod builder;
mod extent;
mod fillers;
mod hdf5;
mod inputs;
mod layers;
mod layout;
mod plan;
mod shorthand;
mod text;
mod transform;
mod weights;

mod proto {
    include!(concat!(env!("OUT_DIR"), "/caffe.rs"));
}

use std::path::Path;

use builder::Builder;
use inputs::Input;
use plan::Plan;
use weights::Weights;
pub(super) use weights::is_snapshot;
pub(crate) use weights::mean_image;

use super::onnx::proto::Model;
use super::onnx::{self, Document};
use super::{FormatInfo, OnnxCode, RowIndependence, sniff};
use crate::error::{Result, error};
use crate::files::ModelReader;
use crate::options::SessionConfig;
use crate::{Error, log};

/// Whether a file seems intended as a `.prototxt`, even a malformed one, so that a syntax error can be
/// reported with its line.
pub(super) fn claims(bytes: &[u8], path: Option<&Path>, config: &SessionConfig) -> bool {
    let is_named = path.and_then(Path::extension).is_some_and(|ending| ending == "prototxt");
    let is_meant = is_named || config.weights.is_some();
    text::is_net(bytes) || (is_meant && sniff::is_text(bytes) && sniff::describe(bytes).is_none())
}

/// Translates the net in a `.prototxt`, whose mean file may be beside `path`.
pub(super) fn load(
    prototxt: &[u8],
    path: Option<&Path>,
    config: &SessionConfig,
    reader: &ModelReader,
) -> Result<(OnnxCode, FormatInfo)> {
    let mut net = text::parse(prototxt)?;
    net.state.get_or_insert_default().stage.extend_from_slice(&config.stages);
    let plan = Plan::new(&net, &config.expose)?;
    let inputs = inputs::resolve(&plan, path, config, reader)?;
    let file = config.weights.as_ref().map(|file| reader.read_option(file)).transpose()?;
    let weights = Weights::new(&net, file, &config.initializers)?;
    let builder = translate(&plan, &inputs, &weights)?;
    for warning in [plan.warnings.clone(), weights.warnings(), alignment::warnings(&plan)].concat() {
        log::warn(config.log_threshold, warning);
    }
    let image = inputs.iter().find_map(|input| Some((input, input.transform.as_ref()?)));
    let image =
        image.map(|(input, transform)| transform.options(&input.shape, builder.has_fixed_size(input.blob)));
    let image = image.transpose()?.flatten();
    let (graph, row_mixer) = builder.finish(net.name());
    drop(weights);
    let document = Document::encode(&Model::new(graph))?;
    let (code, format) = onnx::load_with_inner_names(document, plan.inner_names(), None, config, reader)?;
    // The builder's reason names the layer. But a later layer may put back rows that one has moved, which only
    // the whole graph shows.
    let row_mixer = row_mixer.filter(|_| format.rows != RowIndependence::Independent);
    let rows = row_mixer.map_or(format.rows, RowIndependence::Dependent);
    Ok((code, FormatInfo { image, rows, ..format }))
}

/// Translates the layers. The batch, height and width of every input start out dynamic. Whenever a layer
/// needs some of them fixed, they are fixed and the translation restarts.
fn translate<'a>(plan: &'a Plan<'a>, inputs: &[Input], weights: &'a Weights<'a>) -> Result<Builder<'a>> {
    let mut pinned = 0;
    loop {
        let mut builder = Builder::new(plan, weights, inputs, pinned);
        let outcome = plan.steps.iter().try_for_each(|step| {
            builder.add(step, layers::translate).map_err(|error| in_layer(step.layer, error))
        });
        match outcome {
            Err(_) if builder.pinned() != pinned => pinned = builder.pinned(),
            outcome => return outcome.map(|()| builder),
        }
    }
}

fn in_layer(layer: &proto::Layer, error: Error) -> Error {
    error.context(format_args!("layer \"{}\" ({})", layer.name(), layer.r#type()))
}

fn unknown_type(kind: &str) -> Error {
    let known: Vec<&str> = layers::types().collect();
    error!(
        BadModel,
        "the layer type \"{kind}\" is unknown. The option \"expose\" opens the net up to a blob before it. The types \
         that run are {}",
        known.join(", ")
    )
}
