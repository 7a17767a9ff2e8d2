//! The `cache_dir` option: optimised models with prepacked weights, kept on disk.
//!
//! An entry is a folder that is named by a hash of the model, its options, the runtime and the CPU. It appears by
//! one rename, and is checked against its checksum at every load. It may be removed but is never rewritten,
//! because sessions have its weights mapped.

mod digest;

use std::fs::{self, File};
use std::io;
use std::path::Path;

use ort::sys;
use twox_hash::XxHash3_128;

use super::api::Owned;
use super::load::Load;
use crate::error::{Error, Result};
use crate::files::{self, Draft};
use crate::format::OnnxCode;
use crate::options::Optimization;
use crate::sys::{cpu_identity, usable_cpus};
use crate::{Status, arena};

const MODEL: &str = "model.onnx";
const WEIGHTS: &str = "weights.bin";
const CHECKSUM: &str = "checksum";

/// Loads from the model's entry in `folder`, or else loads the model and writes its entry.
pub(super) fn load(load: &Load<'_>, folder: &Path) -> Result<Owned<sys::OrtSession>> {
    Draft::clean_cache(folder);
    let key = key(load)?;
    let entry = folder.join(&key);
    if entry.exists() {
        if let Some(session) = load_entry(load, &entry, &key)? {
            return Ok(session);
        }
        load.warn(format!("the cache entry \"{}\" is damaged, and is rebuilt", entry.display()));
        _ = fs::remove_dir_all(&entry).or_else(|_| fs::remove_file(&entry));
    }
    let failed = |cause| Error::io("write to", folder, &cause);
    let draft = fs::create_dir_all(folder).and_then(|()| Draft::new_in(folder)).map_err(failed)?;
    let settings = load.settings()?;
    settings.save_optimized(&draft.path().join(MODEL))?;
    settings.config("session.save_model_format", "ONNX")?;
    settings.config("session.optimized_model_external_initializers_file_name", WEIGHTS)?;
    settings.config("session.optimized_model_external_initializers_min_size_in_bytes", "1024")?;
    settings.config("session.save_external_prepacked_constant_initializers", "1")?;
    let session = settings.load(load.runtime, load.code);
    let session = session.map_err(|error| draft.find_write_error().map_or(error, failed))?;
    let weights = checksum(&draft.path().join(WEIGHTS), usable_cpus());
    let checksums = [header_checksum(draft.path(), &key).map_err(failed)?, weights.map_err(failed)?];
    fs::write(draft.path().join(CHECKSUM), checksums.join("\n")).map_err(failed)?;
    // This fails if another process got there first, and its entry is as good.
    _ = fs::rename(draft.path(), &entry);
    Ok(session)
}

/// A hash of several parts, each with its length, so that no two lists of parts run together.
fn hash_parts<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut hash = XxHash3_128::new();
    for part in parts {
        hash.write(&part.len().to_le_bytes());
        hash.write(part);
    }
    format!("{:032x}", hash.finish_128())
}

/// A hash of the graph and all its weights.
pub(super) fn model_digest(code: &OnnxCode) -> Result<String> {
    let threads = usable_cpus();
    let mut digests = vec![match &code.file {
        Some(file) => {
            let found = digest::of_file(file.file(), threads);
            file.check_unchanged().and(found.map_err(|cause| Error::io("read", file.path(), &cause)))?
        }
        None => digest::of_bytes(&code.model, threads),
    }];
    digests.extend(code.files.iter().map(|(_, bytes)| digest::of_bytes(bytes, threads)));
    let names = code.files.iter().map(|(name, _)| name.as_bytes());
    Ok(hash_parts(names.chain([bytemuck::cast_slice(&digests)])))
}

/// The name of the model's entry.
fn key(load: &Load<'_>) -> Result<String> {
    let libraries =
        load.libraries.iter().map(|library| files::read(&library.path)).collect::<Result<Vec<_>>>()?;
    // Prepacked weights are laid out for the instructions of one kind of CPU.
    let (model, cpu) = (model_digest(load.code)?, cpu_identity());
    let options = load.config.cache_key.iter().flat_map(|(key, value)| [key.as_str(), value]);
    let texts =
        [env!("CARGO_PKG_VERSION"), &load.runtime.version, ort::info(), &model].into_iter().chain(options);
    let libraries = libraries.iter().map(|bytes| &bytes[..]);
    Ok(hash_parts(texts.map(str::as_bytes).chain([bytemuck::cast_slice(&cpu)]).chain(libraries)))
}

/// `None` if the entry is damaged. The graph and the size of the weights are checked first, because damage there
/// could mislead the runtime. The weights are hashed while the runtime loads, which takes about as long.
fn load_entry(load: &Load<'_>, entry: &Path, key: &str) -> Result<Option<Owned<sys::OrtSession>>> {
    let noted = fs::read_to_string(entry.join(CHECKSUM)).unwrap_or_default();
    let is_header_whole = |noted: &str| header_checksum(entry, key).is_ok_and(|found| found == noted);
    let Some((_, weights)) = noted.split_once('\n').filter(|(header, _)| is_header_whole(header)) else {
        return Ok(None);
    };
    let settings = load.settings()?;
    settings.optimize(Optimization::None)?;
    let are_whole = || checksum(&entry.join(WEIGHTS), usable_cpus() - 1).is_ok_and(|found| found == weights);
    let (session, are_whole) = std::thread::scope(|scope| {
        let checking = std::thread::Builder::new().name("ferrule-hash".into()).spawn_scoped(scope, are_whole);
        // The runtime prepacks each weight again, only to look up its cached form, and then frees it.
        let session = arena::with_reuse(|| settings.load_path(load.runtime, &entry.join(MODEL)));
        (session, checking.map_or_else(|_| are_whole(), |checking| checking.join().unwrap_or(false)))
    });
    match session {
        // A lack of memory or threads does not mean that the entry is damaged.
        Err(error) if are_whole && matches!(error.status(), Status::OutOfMemory | Status::Limit) => {
            Err(error)
        }
        session => Ok(session.ok().filter(|_| are_whole)),
    }
}

/// Covers the entry's name, its graph and the size of its weights.
fn header_checksum(entry: &Path, key: &str) -> io::Result<String> {
    let size = fs::metadata(entry.join(WEIGHTS)).map_or(0, |metadata| metadata.len());
    Ok(format!("{key} {} {size}", checksum(&entry.join(MODEL), 1)?))
}

/// Empty for a missing file: a model without large weights has no file of them.
fn checksum(path: &Path, threads: usize) -> io::Result<String> {
    if !path.exists() {
        return Ok(String::new());
    }
    Ok(format!("{:032x}", digest::of_file(&File::open(path)?, threads)?))
}
