//! Model formats: each turns files into something that an engine loads.

pub(crate) mod caffe;
pub(crate) mod onnx;
pub(crate) mod package;
mod sniff;
pub(crate) mod tensorflow;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::error::{Result, bail};
use crate::files::OpenFile;
use crate::{Blob, Labels, Options, Spec, files};

/// Where a model comes from.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Source<'a> {
    /// A file or folder.
    Path(&'a Path),
    /// The contents of a file.
    Bytes(&'a [u8]),
}

/// A model as an engine takes it. For a worker it is all in memory, so that the worker can be restarted from it
/// whatever has happened to the files.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Code {
    Onnx(OnnxCode),
    TensorFlow(tensorflow::TensorFlowCode),
    Refused(crate::engine::Refusal),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct OnnxCode {
    /// A `ModelProto`, or a model in the ORT format.
    pub model: Bytes,
    /// The external weights of the main graph's initializers, by the location that the model gives.
    pub files: Vec<(String, Bytes)>,
    /// The outputs that `expose` added.
    pub exposed: Vec<String>,
    /// A package's custom operator libraries.
    pub libraries: Vec<Bytes>,
    /// Set in place of `model` when the engine is to read the file itself. See [`onnx::leave_in_file`].
    #[serde(skip)]
    pub file: Option<Arc<OpenFile>>,
}

/// A package's own specs, each with the name that the engine knows it by.
pub(crate) struct Declared {
    pub inputs: Vec<(Spec, String)>,
    pub outputs: Vec<(Spec, String)>,
}

/// Inputs and expected outputs that a package carries for its self-check.
pub(crate) struct TestCase {
    pub name: String,
    pub inputs: Vec<(String, Blob)>,
    pub outputs: Vec<(String, Blob)>,
    pub tolerance: f64,
}

/// What a format knows of a model beyond what the engine will say.
#[derive(Default)]
pub(crate) struct Facts {
    pub declared: Option<Declared>,
    /// Class labels, by the engine's name for the output that holds the scores.
    pub labels: BTreeMap<String, Labels>,
    /// Whether the engine gives those outputs as tensors, and the session is to make their maps.
    pub defers_maps: bool,
    /// All class labels that the model holds, wherever they go, so that a reload notices a change.
    pub classes: Vec<Labels>,
    /// Describes an operator that makes one row's result depend on other rows.
    pub row_mixer: Option<String>,
    /// False only if the graph is known to have no loop, by which inputs could make a run endless.
    pub may_loop: bool,
    /// The names that `expose` takes, in the order of the graph.
    pub inner_names: Vec<String>,
    /// The symbols that `dim.<symbol>` can fix, where the format knows them.
    pub symbols: Option<Vec<String>>,
    /// The options of the model's own image transform.
    pub image: Option<Options>,
    pub metadata: BTreeMap<String, String>,
    pub tests: Vec<TestCase>,
}

pub(crate) struct Loaded {
    pub code: Code,
    pub facts: Facts,
    /// The caller's session options, over any defaults that the model carries.
    pub options: Options,
}

/// Reads a model in any format, and readies it for a session.
pub(crate) fn load(source: Source<'_>, options: &Options) -> Result<Loaded> {
    if let Source::Path(path) = source
        && let Some((code, facts)) = onnx::leave_in_file(path, options)
    {
        return Ok(Loaded { code: Code::Onnx(code), facts, options: options.clone() });
    }
    let mut loaded = read(source, options)?;
    if let Code::Onnx(code) = &mut loaded.code {
        onnx::defer_maps(code, &mut loaded.facts, &loaded.options);
    }
    Ok(loaded)
}

/// The model in memory, with only the changes that `options` ask for.
fn read(source: Source<'_>, options: &Options) -> Result<Loaded> {
    match source {
        Source::Path(path) if path.is_dir() => package::load_folder(path, options),
        Source::Path(path) if path.ends_with(tensorflow::SAVED_MODEL) && path.exists() => {
            package::load_folder(files::folder_of(path), options)
        }
        Source::Path(path) => load_file(files::read(path)?, Some(path), options),
        Source::Bytes(bytes) => load_file(Bytes::copy_from_slice(bytes), None, options),
    }
}

/// Reads a model from the contents of one file. Files that it refers to are looked for beside `path`.
fn load_file(bytes: Bytes, path: Option<&Path>, options: &Options) -> Result<Loaded> {
    let subject = path.map_or("the data given".into(), |path| format!("\"{}\"", path.display()));
    if package::is_zip(&bytes) {
        return package::load_zip(&bytes, &subject, options);
    }
    let is_ort_format = onnx::is_ort_format(&bytes);
    let document = if is_ort_format { None } else { onnx::Document::parse(bytes.clone()) };
    if options.has_file("weights") && (is_ort_format || document.is_some()) {
        bail!(
            BadArgument,
            "option \"weights\" is for Caffe nets, but {subject} is an ONNX model; leave it out, or at a \
             reload make it empty"
        );
    }
    let loaded = match document {
        Some(document) => onnx::load(document, path, options),
        None if is_ort_format => onnx::load_ort_format(bytes, options),
        None if caffe::claims(&bytes, path, options) => caffe::load(&bytes, path, options),
        None => {
            let graph = tensorflow::Model::frozen(&bytes).ok_or_else(|| sniff::refuse(&subject, &bytes))?;
            return graph.load(options).map_err(|error| error.context(subject));
        }
    };
    let (code, facts) = loaded.map_err(|error| error.context(subject))?;
    Ok(Loaded { code: Code::Onnx(code), facts, options: options.clone() })
}
