//! Models that run in Python: TorchScript files, `torch.export` files, and the code of a Python package.
//!
//! They are programs, so nothing here looks inside one. The worker's PyTorch reads a file's specs.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::package::{Files, untrusted};
use super::{Code, FormatInfo, Parsed, RowIndependence};
use crate::Spec;
use crate::error::Result;
use crate::options::SessionConfig;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Platform {
    TorchScript,
    TorchExport,
    Python,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PythonCode {
    pub platform: Platform,
    /// The model's files, by their places in a package.
    pub files: Files,
    /// PyTorch's custom operator libraries, by their places in a package.
    pub libraries: Vec<(String, Bytes)>,
    /// The inputs and outputs that a package declares, by the model's names. `None` for a bare file.
    pub specs: Option<(Vec<Spec>, Vec<Spec>)>,
    /// The inputs that stay on the CPU whatever the device is.
    pub cpu_inputs: Vec<String>,
    /// The versions of PyTorch, or for [`Platform::Python`] of Python, that a package asks for.
    pub versions: Option<String>,
}

impl Platform {
    pub const ALL: [Self; 3] = [Self::TorchScript, Self::TorchExport, Self::Python];

    /// The value of `platform` in a package's `config.json`.
    pub fn key(self) -> &'static str {
        ["torchscript", "torch_export", "python"][self as usize]
    }

    /// What messages call it.
    pub fn title(self) -> &'static str {
        ["TorchScript", "torch.export", "Python"][self as usize]
    }

    /// The file that a package of this platform must have.
    pub fn main_file(self) -> &'static str {
        ["0/data/model.pt", "0/data/model.pt2", "0/config.json"][self as usize]
    }

    /// Which of PyTorch's formats a zip archive with these files is in. A checkpoint is in neither.
    pub fn of_archive<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<Self> {
        names.find_map(|name| match name.split_once('/') {
            // The second is that of the oldest TorchScript files.
            Some((_, "constants.pkl" | "libs.py")) => Some(Self::TorchScript),
            Some((_, "archive_format")) => Some(Self::TorchExport),
            _ => (name == "serialized_exported_program.json").then_some(Self::TorchExport),
        })
    }
}

impl PythonCode {
    pub fn finish(self) -> Parsed {
        let rows = RowIndependence::Unknown("Ferrule does not follow rows through Python or PyTorch".into());
        (Code::Python(self), FormatInfo { rows, ..FormatInfo::default() })
    }
}

/// A bare file of PyTorch. `read` gives its contents, and is called only if the caller trusts it.
pub(super) fn load(
    platform: Platform,
    config: &SessionConfig,
    read: impl FnOnce() -> Result<Bytes>,
) -> Result<Parsed> {
    if !config.trust_package {
        return Err(untrusted(format_args!("a {} file is a program", platform.title())));
    }
    let files = [(platform.main_file().into(), read()?)].into();
    let (libraries, specs, cpu_inputs, versions) = Default::default();
    Ok(PythonCode { platform, files, libraries, specs, cpu_inputs, versions }.finish())
}
