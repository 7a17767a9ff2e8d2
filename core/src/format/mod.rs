//! Model formats: each turns files into something that an engine loads.

mod boosted;
pub(crate) mod caffe;
mod hub;
pub(crate) mod onnx;
mod output_shape;
pub(crate) mod package;
pub(crate) mod python;
mod sniff;
pub(crate) mod tensorflow;

use std::collections::BTreeMap;
use std::io::{BufReader, Cursor};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
pub(crate) use hub::TextSettings;
pub(crate) use output_shape::{InferredDim, OutputShape};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, bail};
use crate::files::{ModelReader, OpenFile};
use crate::options::SessionConfig;
use crate::{Blob, Labels, Options, Spec, files, log};

/// Where a model comes from.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Source<'a> {
    /// A file or folder.
    Path(&'a Path),
    /// The contents of a file.
    Bytes(&'a [u8]),
}

/// A model in the form that an engine loads. In an isolated session all of it is in memory, so that a worker can
/// be restarted whatever has happened to the files.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Code {
    Onnx(OnnxCode),
    TensorFlow(tensorflow::TensorFlowCode),
    Python(python::PythonCode),
    SpecsOnly(SpecsOnly),
}

impl Code {
    /// Whether the graph computes all of these values. It is true of any code that is not an ONNX graph.
    pub fn can_expose(&self, names: &[String]) -> bool {
        match self {
            Self::Onnx(code) if !names.is_empty() => onnx::has_values(code, names),
            _ => true,
        }
    }
}

/// A package whose specs can be shown, but whose model cannot run here.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SpecsOnly {
    pub inputs: Vec<Spec>,
    pub outputs: Vec<Spec>,
    /// What each run fails with.
    pub error: Error,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct OnnxCode {
    /// A `ModelProto`, or a model in the ORT format.
    pub model: Bytes,
    /// The external weights of the main graph's initializers, by the location that the model gives.
    pub files: Vec<(String, Bytes)>,
    /// The outputs that `expose` added.
    pub exposed: Vec<String>,
    /// A package's custom operator libraries, by their places in it.
    pub libraries: Vec<(String, Bytes)>,
    /// The versions of ONNX Runtime that a package asks for.
    pub versions: Option<String>,
    /// Whether the shapes of the outputs are known to follow from the shapes of the inputs.
    pub has_static_shapes: bool,
    /// `None` for the ORT format.
    pub outline: Option<onnx::Outline>,
    /// Set in place of `model` when the engine is to read the file itself. See [`onnx::leave_in_file`].
    #[serde(skip)]
    pub file: Option<Arc<OpenFile>>,
}

/// A package's own specs, each with the name that the engine knows it by.
pub(crate) struct Declared {
    pub inputs: Vec<(Spec, String)>,
    pub outputs: Vec<(Spec, String)>,
}

/// All that a stage is built from, in the form that a package stores.
#[derive(Clone, Default)]
pub(crate) struct StoredStage {
    pub settings: serde_json::Value,
    pub files: package::Files,
}

/// Inputs and expected outputs that a package carries for its self-check.
#[derive(Default)]
pub(crate) struct TestCase {
    pub name: String,
    pub inputs: Vec<(String, Blob)>,
    /// One row of a table, as text by column, which feeds the inputs that are not given.
    pub row: BTreeMap<String, String>,
    pub outputs: Vec<(String, Blob)>,
    pub tolerance: f64,
}

/// Whether each row of a model's outputs depends on the same row of its inputs alone, so that rows may be batched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RowIndependence {
    /// It does.
    Independent,
    /// Rows affect each other, for this reason.
    Dependent(String),
    /// Ferrule cannot tell, for this reason.
    Unknown(String),
}

impl Default for RowIndependence {
    fn default() -> Self {
        Self::Unknown("Ferrule does not follow rows through a graph of this format".into())
    }
}

/// What a format knows of a model beyond what the engine will say. Each default is the safe answer for a
/// format that knows nothing.
#[derive(Default)]
pub(crate) struct FormatInfo {
    pub declared: Option<Declared>,
    /// Class labels, by the engine's name for the output that holds the scores.
    pub labels: BTreeMap<String, Labels>,
    /// The same, for outputs that are a tensor of scores in the graph itself.
    pub score_labels: BTreeMap<String, Labels>,
    /// Whether the engine gives the outputs in `labels` as tensors, so that a stage must make their maps.
    pub defers_maps: bool,
    /// The class labels of a model folder. They go to the output `logits`, or to the only output, if it fits them.
    pub logit_labels: Option<Labels>,
    /// The class labels of every node, even those that reach no output, so that a reload notices a change.
    pub classes: Vec<Labels>,
    pub rows: RowIndependence,
    /// Whether optional inputs have a row for each row of the others, rather than replace a default for all rows.
    pub optional_inputs_have_rows: bool,
    /// The true shapes of outputs, by the engine's names, where they are known.
    pub output_shapes: BTreeMap<String, OutputShape>,
    /// Whether the graph is known to have no loop, random operator or custom operator.
    pub is_pure: bool,
    /// Whether the graph is known to have no loop, in which an input could make a run endless.
    pub is_loop_free: bool,
    /// Whether the values of the inputs, and not only their shapes, can decide how large the graph's tensors are.
    pub is_sized_by_data: bool,
    /// Whether the graph needs a locale that is not installed.
    pub lacks_locale: bool,
    /// The names that `expose` takes, in the order of the graph.
    pub inner_names: Vec<String>,
    /// The symbols that `dim.<symbol>` can fix, where the format knows them.
    pub symbols: Option<Vec<String>>,
    /// The options of the model's own image transform.
    pub image: Option<Options>,
    /// Why the model takes no images, though its files describe a transform.
    pub image_fault: Option<Error>,
    /// The model's other stages, by their kinds.
    pub stages: BTreeMap<String, StoredStage>,
    /// Class names that come from outside the graph, by the engine's name for the output that holds the scores.
    pub named_classes: BTreeMap<String, Labels>,
    pub metadata: BTreeMap<String, String>,
    pub tests: Vec<TestCase>,
}

pub(crate) struct Loaded {
    pub code: Code,
    pub format: FormatInfo,
    /// The caller's session options, over any defaults that the model carries.
    pub config: SessionConfig,
    /// What the files were read through.
    pub reader: ModelReader,
}

/// What a format gives.
type Parsed = (Code, FormatInfo);

/// Reads a model in any format, and readies it for a session.
pub(crate) fn load(source: Source<'_>, options: &Options) -> Result<Loaded> {
    let mut loaded = read(source, options, true)?;
    if let Code::Onnx(code) = &mut loaded.code {
        if let Some(Err(cause)) = loaded.config.save_onnx.as_ref().map(|target| onnx::save(code, target)) {
            log::warn(
                loaded.config.log_threshold,
                format!("option \"save_onnx\": {cause}; the model is loaded without it"),
            );
        }
        onnx::adapt(code, &mut loaded.format, &loaded.config)?;
    }
    Ok(loaded)
}

/// Does what the option `save_onnx` does, but fails if the file cannot be written.
pub fn save_onnx(source: Source<'_>, options: &Options, target: &Path) -> Result<()> {
    match read_whole(source, options)?.code {
        Code::Onnx(code) => onnx::save(&code, target),
        Code::TensorFlow(_) => bail!(Unsupported, "a TensorFlow model cannot be saved as ONNX"),
        _ => bail!(Unsupported, "only an ONNX, Caffe, XGBoost or LightGBM model can be saved as ONNX"),
    }
}

/// The model in memory, with only the changes that `options` ask for.
pub(crate) fn read_whole(source: Source<'_>, options: &Options) -> Result<Loaded> {
    read(source, options, false)
}

fn read(source: Source<'_>, options: &Options, may_skim: bool) -> Result<Loaded> {
    // A package replaces this with one that has its defaults.
    let mut config = SessionConfig::parse(options.clone().with_absolute_paths());
    let (reader, parsed) = match source {
        Source::Path(named) => {
            let (reader, path) = ModelReader::for_path(named)?;
            let subject = format!("\"{}\"", named.display());
            let parsed = load_path(&path, &subject, may_skim, &mut config, &reader);
            (reader, parsed)
        }
        Source::Bytes(bytes) => {
            let reader = ModelReader::default();
            let subject = "the data given";
            if !package::is_zip(bytes) {
                sniff::check_large_file(subject, bytes, bytes.len())?;
            }
            let parsed = load_file(Bytes::copy_from_slice(bytes), None, subject, &mut config, &reader);
            (reader, parsed)
        }
    };
    // The engine loads these itself, but they are files of the model too. It reports one that is missing.
    config.custom_ops.iter().for_each(|library| _ = reader.open(library));
    let (code, mut format) = reader.check_one_version().and(parsed)?;
    format.image = format.image.map(Options::with_absolute_paths);
    Ok(Loaded { code, format, config, reader })
}

/// Reads a model from a file or folder. `subject` names it in messages.
fn load_path(
    path: &Path,
    subject: &str,
    may_skim: bool,
    config: &mut SessionConfig,
    reader: &ModelReader,
) -> Result<Parsed> {
    if path.is_dir() {
        return load_folder(path, may_skim, config, reader);
    }
    if path.ends_with(tensorflow::SAVED_MODEL) {
        return load_folder(files::folder_of(path), may_skim, config, reader);
    }
    let file = Arc::new(reader.open(path)?);
    let head = file.head()?;
    if package::is_zip(&head) {
        let parsed = package::load_zip(BufReader::new(file.file()), subject, config, reader);
        return file.check_unchanged().and(parsed);
    }
    sniff::check_large_file(subject, &head, file.size())?;
    if may_skim && let Some((code, format)) = onnx::leave_in_file(&file, config) {
        return Ok((Code::Onnx(code), format));
    }
    load_file(file.read()?, Some(path), subject, config, reader)
}

fn load_folder(
    path: &Path,
    may_skim: bool,
    config: &mut SessionConfig,
    reader: &ModelReader,
) -> Result<Parsed> {
    match package::load_folder(path, config, reader).transpose() {
        Some(parsed) => parsed,
        None if hub::claims(path) => hub::load(path, may_skim, config, reader),
        None => Err(sniff::refuse_folder(path)),
    }
}

/// Reads a model from the contents of one file. Files that it refers to are looked for beside `path`.
fn load_file(
    bytes: Bytes,
    path: Option<&Path>,
    subject: &str,
    config: &mut SessionConfig,
    reader: &ModelReader,
) -> Result<Parsed> {
    if package::is_zip(&bytes) {
        return package::load_zip(Cursor::new(bytes), subject, config, reader);
    }
    if boosted::claims(&bytes) {
        let (code, format) = boosted::load(&bytes, config, reader).map_err(|error| error.context(subject))?;
        return Ok((Code::Onnx(code), format));
    }
    let is_ort_format = onnx::is_ort_format(&bytes);
    let document = if is_ort_format { None } else { onnx::Document::parse(bytes.clone()) };
    if config.weights.is_some() && (is_ort_format || document.is_some()) {
        bail!(
            BadArgument,
            "option \"weights\" is for Caffe nets, but {subject} is an ONNX model; leave it out, or at a \
             reload make it empty"
        );
    }
    let loaded = match document {
        Some(document) => onnx::load(document, path, config, reader),
        None if is_ort_format => onnx::load_ort_format(bytes, config),
        None if caffe::claims(&bytes, path, config) => caffe::load(&bytes, path, config, reader),
        None => {
            let graph = tensorflow::Model::frozen(&bytes).ok_or_else(|| sniff::refuse(subject, &bytes))?;
            return graph.load(config).map_err(|error| error.context(subject));
        }
    };
    let (code, format) = loaded.map_err(|error| error.context(subject))?;
    Ok((Code::Onnx(code), format))
}
