//! Paths for the custom operator libraries that a package carries as bytes.

use std::collections::BTreeMap;

use bytes::Bytes;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::error::{Result, error};
use crate::{Options, sys};

/// The libraries of the `custom_ops` option, after those in `carried`.
pub(super) fn paths(carried: &[Bytes], options: &Options) -> Result<Vec<String>> {
    carried.iter().map(path_of).chain(options.list("custom_ops").into_iter().map(Ok)).collect()
}

/// Equal bytes get one path for the life of the process, since an operator can be registered only once.
fn path_of(library: &Bytes) -> Result<String> {
    static PATHS: Mutex<BTreeMap<[u8; 32], String>> = Mutex::new(BTreeMap::new());
    let (checksum, mut paths) = (Sha256::digest(library).into(), PATHS.lock());
    if let Some(path) = paths.get(&checksum) {
        return Ok(String::clone(path));
    }
    let path = sys::lasting_file(library)
        .map_err(|cause| error!(Io, "cannot unpack a custom operator library: {cause}"))?;
    paths.insert(checksum, path.clone());
    Ok(path)
}
