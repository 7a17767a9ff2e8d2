//! Custom operator libraries: those of the `custom_ops` option, and those that a package carries as bytes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bytes::Bytes;
use sha2::{Digest, Sha256};

use crate::error::{Error, Result, error};
use crate::options::SessionConfig;
use crate::sync::Mutex;
use crate::sys;

pub(super) struct Library {
    /// What messages call it: the caller's path, or its place in the package.
    name: String,
    pub path: PathBuf,
}

impl Library {
    /// The error for an engine's failure to load it.
    pub fn load_error(&self, cause: &Error) -> Error {
        if let Err(missing) = self.path.metadata() {
            return Error::io("open the operator library", &self.path, &missing);
        }
        let cause = cause.message().replace(&*self.path.to_string_lossy(), &self.name);
        error!(Unsupported, "cannot load custom operators from \"{}\": {cause}", self.name)
            .with_file(&self.name)
    }
}

/// The `carried` libraries, each with its place in the package, and then those of the `custom_ops` option.
pub(super) fn resolve(carried: &[(String, Bytes)], config: &SessionConfig) -> Result<Vec<Library>> {
    let carried =
        carried.iter().map(|(name, bytes)| Ok(Library { name: name.clone(), path: path_of(bytes)? }));
    let named = config
        .custom_ops
        .iter()
        .map(|path| Ok(Library { name: path.display().to_string(), path: path.clone() }));
    carried.chain(named).collect()
}

/// Equal bytes get one path for the life of the process, since an operator can be registered only once.
fn path_of(library: &Bytes) -> Result<PathBuf> {
    static PATHS: Mutex<BTreeMap<[u8; 32], PathBuf>> = Mutex::new(BTreeMap::new());
    let _no_fork = sys::postpone_forks()?;
    let (checksum, mut paths) = (Sha256::digest(library).into(), PATHS.lock());
    if let Some(path) = paths.get(&checksum) {
        return Ok(PathBuf::clone(path));
    }
    let path = sys::library_from_bytes(library)
        .map_err(|cause| error!(Io, "cannot unpack a custom operator library: {cause}"))?;
    paths.insert(checksum, path.clone());
    Ok(path)
}
