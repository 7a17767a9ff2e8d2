//! What a package says about itself, read without loading its model or trusting it.

use std::io::Cursor;
use std::path::Path;

use super::archive::{self, Limits, Zip};
use super::config::{CONFIG, Config};
use super::{manifest, version};
use crate::error::{Result, error};
use crate::files::ModelReader;
use crate::options::SessionConfig;
use crate::{Options, Spec};

/// The parts of a package's `config.json` that describe it.
pub struct PackageDeclaration {
    /// The package's name.
    pub name: String,
    /// What runs its model, such as `onnx`.
    pub platform: String,
    /// The declared inputs.
    pub inputs: Vec<Spec>,
    /// The declared outputs.
    pub outputs: Vec<Spec>,
}

impl PackageDeclaration {
    /// Reads the package at `path`, a folder or a zip, within the limits of the session `options`. The manifest
    /// is verified, but only `config.json` is interpreted, and the options in it are not applied.
    pub fn read(path: &Path, options: &Options) -> Result<Self> {
        let limits = Limits::of_package(&SessionConfig::parse(options.clone()));
        let (reader, path) = ModelReader::for_path(path)?;
        let missing = || error!(BadModel, "{CONFIG} is missing");
        let files = if path.is_dir() {
            let enclosed = archive::only_folder_in(&path).filter(|_| !path.join(CONFIG).is_file());
            archive::read_folder(&enclosed.unwrap_or(path), limits, &reader)?
        } else {
            let zip = Zip::open(Cursor::new(reader.read(&path)?))?;
            let root = zip.root(&[CONFIG])?.ok_or_else(missing)?;
            zip.read(&root, limits)?
        };
        let text = files.get(CONFIG).ok_or_else(missing)?;
        version::check_format(text)?;
        manifest::verify(&files)?;
        let config = Config::parse(text)?;
        let declared = config.declared()?;
        let [inputs, outputs] =
            [declared.inputs, declared.outputs].map(|side| side.into_iter().map(|(spec, _)| spec).collect());
        Ok(Self { name: config.name, platform: config.platform, inputs, outputs })
    }
}
