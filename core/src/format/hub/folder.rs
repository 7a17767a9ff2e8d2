//! Reading the small files of a model folder.

use std::path::Path;

use bytes::Bytes;
use serde::de::DeserializeOwned;

use crate::error::{Result, bail};
use crate::files::ModelReader;
use crate::format::package::from_json;

/// The largest tokenizers, with a million entries, take a quarter of this.
const MAX_FILE_BYTES: usize = 256 << 20;

pub(super) struct Folder<'a> {
    pub path: &'a Path,
    pub reader: &'a ModelReader,
}

impl Folder<'_> {
    /// Whether the folder has this entry. A broken link counts, so that a download that was cut short is an
    /// error, and does not change the model's results.
    pub fn has(&self, name: &str) -> bool {
        self.path.join(name).symlink_metadata().is_ok()
    }

    /// The contents of a file, or `None` if the folder lacks it.
    pub fn read(&self, name: &str) -> Result<Option<Bytes>> {
        if !self.has(name) {
            return Ok(None);
        }
        let file = self.reader.open(&self.path.join(name))?;
        if file.size() > MAX_FILE_BYTES {
            bail!(Limit, "{name}: it has {} bytes, and the limit is {MAX_FILE_BYTES}", file.size());
        }
        file.read().map(Some)
    }

    /// A JSON file, or `None` if the folder lacks it.
    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.read(name)?.map(|bytes| from_json(&bytes).map_err(|error| error.context(name))).transpose()
    }
}
