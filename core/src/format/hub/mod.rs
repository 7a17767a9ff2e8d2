//! Model folders as Hugging Face and sentence-transformers save them: an ONNX file, and JSON files that say how to
//! prepare its inputs and read its outputs.

mod folder;
mod preprocessor;
mod text;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use folder::Folder;
use preprocessor::{PREPROCESSOR, Preprocessor};
use serde::Deserialize;
pub(crate) use text::TextSettings;

use super::Parsed;
use crate::Labels;
use crate::error::{Result, bail, error, suggest};
use crate::files::ModelReader;
use crate::options::SessionConfig;

const CONFIG: &str = "config.json";
const MODULES: &str = "modules.json";
/// A folder that is no package is a model folder if it has one of these.
const MARKERS: [&str; 4] = [CONFIG, MODULES, text::TOKENIZER, PREPROCESSOR];
/// Where exporters put ONNX files, in order of preference.
const ONNX_FOLDERS: [&str; 2] = ["", "onnx/"];

/// The parts of Transformers' `config.json` that matter here.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct ModelConfig {
    id2label: Option<BTreeMap<usize, String>>,
    model_type: Option<String>,
}

pub(super) fn claims(path: &Path) -> bool {
    MARKERS.iter().any(|name| path.join(name).is_file())
}

pub(super) fn load(
    path: &Path,
    may_skim: bool,
    config: &mut SessionConfig,
    reader: &ModelReader,
) -> Result<Parsed> {
    let folder = Folder { path, reader };
    let named = |error: crate::Error| error.context(format_args!("\"{}\"", path.display()));
    let model = choose_onnx_file(path, config).map_err(named)?;
    let model_config: ModelConfig = folder.json(CONFIG).map_err(named)?.unwrap_or_default();
    let text_stage = text::read(&folder).map_err(named)?;
    let subject = format!("\"{}\"", model.display());
    let (code, mut format) = super::load_path(&model, &subject, may_skim, config, reader)?;
    format.logit_labels = model_config.labels();
    format.stages.extend(text_stage.map(|stage| (TextSettings::STAGE.into(), stage)));
    // The model still takes tensors if this file is of no use, as that of a speech model is.
    let preprocessor = folder.json::<Preprocessor>(PREPROCESSOR).transpose();
    let model_type = model_config.model_type.as_deref();
    match preprocessor
        .map(|read| read?.image_options(model_type).map_err(|cause| cause.context(PREPROCESSOR)))
    {
        Some(Ok(options)) => format.image = Some(options),
        Some(Err(cause)) => format.image_fault = Some(cause.followed_by("; set the image options yourself")),
        None => {}
    }
    Ok((code, format))
}

impl ModelConfig {
    /// The labels in the order of their ids. An id that is left out has the name that Transformers would give it.
    fn labels(&self) -> Option<Labels> {
        let names = self.id2label.as_ref().filter(|names| !names.is_empty())?;
        let name = |id| names.get(&id).cloned().unwrap_or_else(|| format!("LABEL_{id}"));
        Some(Labels::Strings((0..names.len()).map(name).collect()))
    }
}

/// The file that the option `model_file` names, or else `model.onnx`, or else the only ONNX file.
fn choose_onnx_file(folder: &Path, config: &SessionConfig) -> Result<PathBuf> {
    let found = onnx_files(folder);
    let find = |name: &str| {
        let mut places = ONNX_FOLDERS.iter().map(|place| format!("{place}{name}"));
        places.find(|place| folder.join(place).is_file())
    };
    let chosen = match (&config.model_file, &found[..]) {
        (Some(name), _) => find(name).ok_or_else(|| {
            let hint = suggest(name, found.iter().map(String::as_str));
            error!(NotFound, "the folder has no ONNX file \"{name}\"; {hint}").in_option("model_file")
        })?,
        (None, []) => bail!(
            BadModel,
            "the folder has no ONNX file; download its onnx folder too, or export the model with \
             `optimum-cli export onnx`"
        ),
        (None, [only]) => only.clone(),
        (None, _) => find("model.onnx").ok_or_else(|| {
            let names = found.join(", ");
            error!(BadArgument, "the folder has several ONNX files; set \"model_file\" to one of {names}")
                .with_option("model_file")
        })?,
    };
    Ok(folder.join(chosen))
}

/// The relative paths of the folder's ONNX files, sorted.
fn onnx_files(folder: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for place in ONNX_FOLDERS {
        let entries = folder.join(place).read_dir().into_iter().flatten().flatten();
        let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
        // macOS leaves a hidden twin of each file on other file systems.
        let models = names.filter(|name| name.ends_with(".onnx") && !name.starts_with('.'));
        found.extend(models.map(|name| format!("{place}{name}")));
    }
    found.sort();
    found
}
