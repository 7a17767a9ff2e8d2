//! Reads a `.prototxt`, and brings its older forms up to date.

use miette::Diagnostic;
use prost::Message;
use prost_reflect::text_format::ParseError;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};

use super::proto::{Input, Layer, Net, OldLayer, Param, Shape, old_layer::Kind};
use super::{in_layer, layers, plan, unknown_type};
use crate::error::{Error, Result, bail, error};
use crate::sys::PerProcess;

/// The limit on unknown blocks of settings. Removing each one costs another pass over the text.
const MAX_UNKNOWN_BLOCKS: usize = 64;

/// Blocks of settings that come from forks, and to which other forks add fields of their own.
const FORK_BLOCKS: [&str; 10] = [
    "bn_param",
    "detection_output_param",
    "interp_param",
    "norm_param",
    "permute_param",
    "prior_box_param",
    "psroi_pooling_param",
    "relu6_param",
    "roi_pooling_param",
    "upsample_param",
];

fn net_descriptor() -> MessageDescriptor {
    static NET: PerProcess<MessageDescriptor> = PerProcess::new();
    let decode = || {
        let descriptors = include_bytes!(concat!(env!("OUT_DIR"), "/caffe.descriptors"));
        let pool = DescriptorPool::decode(&descriptors[..]).expect("the build compiled the schema");
        pool.get_message_by_name("caffe.Net").expect("the schema has this message")
    };
    NET.get_or_init(decode).clone()
}

/// The text with `\n` at each line's end. Bytes that are not UTF-8, as in many old comments, are replaced.
fn decode(bytes: &[u8]) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().map(|&pair| unit(pair)).collect::<Vec<_>>())
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    };
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Whether the first thing after any comments is a field of a net.
pub fn is_net(bytes: &[u8]) -> bool {
    let text = decode(&bytes[..bytes.len().min(1 << 20)]);
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    let field = first.and_then(|line| line.split([':', '{', '<', '#']).next());
    field.is_some_and(|field| net_descriptor().get_field_by_name(field.trim()).is_some())
}

/// The net, with its inputs and V1 layers turned into entries of `layer`.
pub fn parse(bytes: &[u8]) -> Result<Net> {
    let mut text = decode(bytes);
    let mut attempts = 0..MAX_UNKNOWN_BLOCKS;
    let mut net = loop {
        match parse_text(&text) {
            Ok(net) => break net,
            Err(cause) => {
                let retry = attempts.next().and_then(|_| remove_unknown_block(&text, &cause));
                text = retry.ok_or_else(|| explain(&text, &cause))?;
            }
        }
    };
    if !net.layers.is_empty() && !net.layer.is_empty() {
        bail!(BadModel, "the net mixes `layer` with the older `layers`; use one of them");
    }
    net.layer.extend(net.layers.drain(..).map(upgrade));
    if !net.input.is_empty() {
        if !net.input_dim.is_empty() && net.input_dim.len() != 4 * net.input.len() {
            let (dims, inputs) = (net.input_dim.len(), net.input.len());
            bail!(BadModel, "each input takes 4 `input_dim` fields, but there are {dims} for {inputs}");
        }
        let mut shape = net.input_shape.clone();
        shape.extend(net.input_dim.chunks(4).map(|dim| Shape { dim: dim.to_vec() }));
        let (name, r#type) = (Some("input".into()), Some("Input".into()));
        let input_param = Some(Input { shape });
        net.layer.insert(0, Layer { name, r#type, top: net.input.clone(), input_param, ..Layer::default() });
    }
    Ok(net)
}

fn parse_text(text: &str) -> Result<Net, ParseError> {
    let message = DynamicMessage::parse_text_format(net_descriptor(), text)?;
    Ok(message.transcode_to().expect("both follow one schema"))
}

/// Removes the block of settings that `cause` finds fault with, if it is unknown, such as a fork's
/// `center_loss_param { ... }`, or one of [`FORK_BLOCKS`]. A marker field replaces it, so that it is an error only if
/// the layer has to run.
fn remove_unknown_block(text: &str, cause: &ParseError) -> Option<String> {
    let label = cause.labels()?.next()?;
    let (before, rest) = text.split_at_checked(label.offset())?;
    let fault = rest.get(..label.len())?.replace(|c: char| !c.is_alphanumeric() && !"_.-".contains(c), "");
    let (start, name_length) = if cause.to_string().ends_with("message 'caffe.Layer'") {
        (label.offset(), label.len())
    } else {
        let is_word = |&at: &usize| !before[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_');
        FORK_BLOCKS.iter().filter_map(|name| Some((before.rfind(name).filter(is_word)?, name.len()))).max()?
    };
    let after = after_block(&text[start + name_length..])?;
    let end = Some(text.len() - after.len()).filter(|&end| end > label.offset())?;
    let line = before.matches('\n').count() + 1;
    let line_ends = "\n".repeat(text[start..end].matches('\n').count());
    Some(format!("{}set_aside: 'line {line}: `{fault}`'{line_ends}{after}", &text[..start]))
}

/// What follows the block in braces that `text` starts with.
fn after_block(text: &str) -> Option<&str> {
    let body = text.trim_start_matches(|c: char| c == ':' || c.is_whitespace()).strip_prefix('{')?;
    // Inside a string or a comment, `until` is the character that ends it.
    let (mut depth, mut until, mut is_escaped) = (1, None, false);
    let end = body.bytes().position(|byte| {
        match (until, byte) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some(b'"' | b'\''), b'\\') => is_escaped = true,
            (Some(last), _) => until = until.filter(|_| byte != last),
            (None, b'"' | b'\'') => until = Some(byte),
            (None, b'#') => until = Some(b'\n'),
            (None, b'{') => depth += 1,
            (None, b'}') => depth -= 1,
            (None, _) => {}
        }
        depth == 0
    })?;
    Some(&body[end + 1..])
}

fn upgrade(old: OldLayer) -> Layer {
    let mut layer = Layer::decode(&old.encode_to_vec()[..]).expect("their shared fields have equal numbers");
    let kind = match old.r#type() {
        Kind::SoftmaxLoss => "SoftmaxWithLoss".into(),
        Kind::Hdf5Data => "HDF5Data".into(),
        Kind::Hdf5Output => "HDF5Output".into(),
        // The others differ from today's names only in their case and underscores.
        kind => {
            let name = format!("{kind:?}");
            layers::types().find(|known| known.eq_ignore_ascii_case(&name)).map_or(name, String::from)
        }
    };
    layer.r#type = Some(kind);
    let param = |(at, name): (usize, String)| Param {
        name: Some(name),
        share_mode: old.blob_share_mode.get(at).copied(),
        ..Param::default()
    };
    layer.param = old.param.into_iter().enumerate().map(param).collect();
    layer
}

/// The error with its line and, where it is inside one, its layer.
fn explain(text: &str, cause: &ParseError) -> Error {
    let label = cause.labels().and_then(|mut labels| labels.next());
    let before = label.and_then(|label| text.get(..label.offset())).unwrap_or(text.trim_end());
    let line = before.matches('\n').count() + 1;
    if text.lines().any(|line| line.starts_with("base_lr")) {
        return error!(BadModel, "this seems to be a Caffe solver; give the net that its `net` field names");
    }
    let error = error!(BadModel, "{cause}");
    let error = match open_layer(before) {
        // A layer type from a Caffe fork has its own fields, so report the unknown type and not the unknown
        // field.
        Some(layer) if layer.r#type.is_some() && !plan::is_known(&layer) => {
            in_layer(&layer, unknown_type(layer.r#type()))
        }
        Some(layer) if layer.name.is_some() => error.context(format_args!("layer \"{}\"", layer.name())),
        _ => error,
    };
    error.context(format_args!("line {line}"))
}

/// Parses the unfinished layer at the end of `text`, as far as it goes, by closing its braces.
fn open_layer(text: &str) -> Option<Layer> {
    // An error in a value leaves its field's name at the end.
    let without_field =
        text.trim_end().trim_end_matches(':').trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
    let closed = [text, without_field].into_iter().flat_map(|text| (1..=4).map(move |depth| (text, depth)));
    let mut net = closed
        .into_iter()
        .find_map(|(text, depth)| parse_text(&format!("{text}\n{}", "}".repeat(depth))).ok())?;
    let old = net.layers.pop().map(|old| Layer { r#type: None, ..upgrade(old) });
    net.layer.pop().or(old)
}
