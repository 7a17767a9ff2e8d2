//! `manifest.json`: the checksum of each file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::archive::{Files, is_system_clutter, normalize};
use super::config::{from_json, to_json};
use crate::error::{Result, bail};

pub(super) const MANIFEST: &str = "manifest.json";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(expecting = "an object with manifest_version and files")]
struct Manifest<T = BTreeMap<String, String>> {
    manifest_version: u64,
    files: T,
}

fn checksum(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// The checksums that a manifest lists, by path.
pub(super) fn parse(bytes: &[u8]) -> Result<BTreeMap<String, String>> {
    let version = from_json::<Manifest<Option<serde::de::IgnoredAny>>>(bytes)?.manifest_version;
    if version != VERSION {
        bail!(Unsupported, "manifest_version is {version}, and this release of Ferrule reads only {VERSION}");
    }
    from_json::<Manifest>(bytes)?.files.into_iter().map(|(name, sum)| Ok((normalize(&name)?, sum))).collect()
}

pub(super) fn verify(files: &Files) -> Result<()> {
    let Some(manifest) = files.get(MANIFEST) else { return Ok(()) };
    for (name, expected) in parse(manifest).map_err(|error| error.context(MANIFEST))? {
        match files.get(&name) {
            _ if name.split('/').any(is_system_clutter) => {}
            None => bail!(BadModel, "{name} is missing, though {MANIFEST} lists it"),
            Some(bytes) if checksum(bytes).eq_ignore_ascii_case(&expected) => {}
            Some(_) => {
                bail!(BadModel, "{name} is damaged or was edited: its SHA-256 is not the one in {MANIFEST}")
            }
        }
    }
    Ok(())
}

pub(super) fn add(files: &mut Files) -> Result<()> {
    let sums: BTreeMap<_, _> = files.iter().map(|(name, bytes)| (name, checksum(bytes))).collect();
    let manifest = to_json(&Manifest { manifest_version: VERSION, files: sums })?;
    files.insert(MANIFEST.into(), manifest);
    Ok(())
}
