//! The run options, parsed. The option table says what each field means.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{LogThreshold, Options, Prompt};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct RunConfig {
    pub tag: Option<String>,
    /// `None` leaves that of the session.
    pub log_threshold: Option<LogThreshold>,
    pub log_verbosity: usize,
    /// ONNX Runtime's own config entries.
    pub runtime_entries: BTreeMap<String, String>,
    pub adapters: Vec<PathBuf>,
    /// `None` leaves that of the session.
    pub prompt: Option<Prompt>,
}

impl RunConfig {
    /// The key of the switch that stops runs. It is not a setting, because it also acts on runs under way.
    pub const TERMINATE: &str = "terminate";
    /// The key whose files are read each time that it is set.
    pub const ADAPTERS: &str = "adapters";

    pub fn parse(options: &Options) -> Self {
        Self {
            tag: options.text("tag"),
            log_threshold: options.log_threshold(),
            log_verbosity: options.count("log_verbosity"),
            runtime_entries: options.text_family("config."),
            adapters: options.paths(Self::ADAPTERS),
            prompt: Prompt::parse(options),
        }
    }

    /// Parses a value of [`Self::TERMINATE`].
    pub fn parse_terminate(text: &str) -> crate::Result<bool> {
        Ok(Options::new(super::Scope::Run).with(Self::TERMINATE, text)?.flag(Self::TERMINATE))
    }
}
