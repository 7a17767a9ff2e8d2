//! The stages in a package: the settings of each are in `config.json`, and its files in a folder of its own.

use std::collections::BTreeMap;

use super::archive::{Files, under};
use super::writer::add;
use crate::error::{Result, bail};
use crate::format::StoredStage;

/// A reader that left a stage out would give wrong results, so a package with any other is refused.
const KNOWN_STAGES: [&str; 2] = ["table", "text"];

/// The settings of each stage, by its kind.
pub(super) type StageSettings = BTreeMap<String, serde_json::Value>;

fn folder_of(kind: &str) -> String {
    format!("0/ferrule/{kind}/")
}

pub(super) fn write(stages: &BTreeMap<String, StoredStage>, files: &mut Files) -> Result<StageSettings> {
    for (kind, stage) in stages {
        for (name, bytes) in &stage.files {
            add(files, folder_of(kind) + name, bytes.clone())?;
        }
    }
    Ok(stages.iter().map(|(kind, stage)| (kind.clone(), stage.settings.clone())).collect())
}

pub(super) fn read(settings: &StageSettings, files: &Files) -> Result<BTreeMap<String, StoredStage>> {
    let stage = |(kind, settings): (&String, &serde_json::Value)| {
        if !KNOWN_STAGES.contains(&kind.as_str()) {
            bail!(
                Unsupported,
                "the package has a stage \"{kind}\", which this release lacks; upgrade Ferrule"
            );
        }
        Ok((kind.clone(), StoredStage { settings: settings.clone(), files: under(files, &folder_of(kind)) }))
    };
    settings.iter().map(stage).collect()
}
