//! The `cache_dir` option: optimised models with prepacked weights, kept on disk.
//!
//! An entry is a folder named by the hash of all that shaped it. It appears by one rename, is checked against
//! its own checksum at every load, and is only ever unlinked, never rewritten: sessions have its weights mapped.

mod digest;

use std::fs::{self, File};
use std::io;
use std::path::Path;

use ort::sys;
use twox_hash::XxHash3_128;

use super::api::Owned;
use super::runtime::Runtime;
use super::settings::Settings;
use crate::engine::libraries::Library;
use crate::error::{Error, Result};
use crate::format::OnnxCode;
use crate::options::Optimization;
use crate::options::SessionConfig;
use crate::sys::{cpu_identity, usable_cpus};
use crate::{Status, arena, files};

const MODEL: &str = "model.onnx";
const WEIGHTS: &str = "weights.bin";
const CHECKSUM: &str = "checksum";

pub(super) fn load(
    runtime: &Runtime,
    code: &OnnxCode,
    config: &SessionConfig,
    libraries: &[Library],
    folder: &Path,
) -> Result<Owned<sys::OrtSession>> {
    let key = key(runtime, code, config, libraries)?;
    let entry = folder.join(&key);
    if entry.exists() {
        if let Some(session) = load_entry(runtime, config, libraries, &entry, &key)? {
            return Ok(session);
        }
        crate::log::warn(
            config.log_threshold,
            format!("the cache entry \"{}\" is damaged, and is rebuilt", entry.display()),
        );
        _ = fs::remove_dir_all(&entry).or_else(|_| fs::remove_file(&entry));
    }
    let failed = |cause| Error::io("write to the cache_dir", folder, &cause);
    fs::create_dir_all(folder).map_err(failed)?;
    let draft = tempfile::Builder::new().prefix(".draft").tempdir_in(folder).map_err(failed)?;
    let settings = Settings::new(runtime, config, libraries)?;
    settings.save_optimized(&draft.path().join(MODEL))?;
    settings.config("session.save_model_format", "ONNX")?;
    settings.config("session.optimized_model_external_initializers_file_name", WEIGHTS)?;
    settings.config("session.optimized_model_external_initializers_min_size_in_bytes", "1024")?;
    settings.config("session.save_external_prepacked_constant_initializers", "1")?;
    let session = settings.load(runtime, code)?;
    let weights = checksum(&draft.path().join(WEIGHTS), usable_cpus());
    let checksums = [seal(draft.path(), &key).map_err(failed)?, weights.map_err(failed)?];
    fs::write(draft.path().join(CHECKSUM), checksums.join("\n")).map_err(failed)?;
    // This fails if another process got there first, and its entry is as good.
    _ = fs::rename(draft.path(), &entry);
    Ok(session)
}

fn key(runtime: &Runtime, code: &OnnxCode, config: &SessionConfig, libraries: &[Library]) -> Result<String> {
    let mut hash = XxHash3_128::new();
    let mut add = |bytes: &[u8]| {
        hash.write(&bytes.len().to_le_bytes());
        hash.write(bytes);
    };
    for part in [env!("CARGO_PKG_VERSION"), &runtime.version, ort::info()] {
        add(part.as_bytes());
    }
    // Prepacked weights are laid out for the instructions of one kind of CPU.
    add(bytemuck::cast_slice(&cpu_identity()));
    let threads = usable_cpus();
    let model = match &code.file {
        Some(file) => {
            let found = digest::of_file(file.file(), threads);
            file.check_unchanged().and(found.map_err(|cause| Error::io("read", file.path(), &cause)))?
        }
        None => digest::of_bytes(&code.model, threads),
    };
    add(&model.to_le_bytes());
    for (name, bytes) in &code.files {
        add(name.as_bytes());
        add(&digest::of_bytes(bytes, threads).to_le_bytes());
    }
    for (key, value) in &config.cache_key {
        add(key.as_bytes());
        add(value.as_bytes());
    }
    for library in libraries {
        add(&files::read(&library.path)?);
    }
    Ok(format!("{:032x}", hash.finish_128()))
}

/// `None` if the entry is damaged. Its weights are hashed while the runtime loads, which takes about as long;
/// all that could mislead the runtime meanwhile is under the seal, which is checked first.
fn load_entry(
    runtime: &Runtime,
    config: &SessionConfig,
    libraries: &[Library],
    entry: &Path,
    key: &str,
) -> Result<Option<Owned<sys::OrtSession>>> {
    let noted = fs::read_to_string(entry.join(CHECKSUM)).unwrap_or_default();
    let is_sealed = |noted: &str| seal(entry, key).is_ok_and(|found| found == noted);
    let Some((_, weights)) = noted.split_once('\n').filter(|(seal, _)| is_sealed(seal)) else {
        return Ok(None);
    };
    let settings = Settings::new(runtime, config, libraries)?;
    settings.optimize(Optimization::None)?;
    let are_whole = || checksum(&entry.join(WEIGHTS), usable_cpus() - 1).is_ok_and(|found| found == weights);
    let (session, are_whole) = std::thread::scope(|scope| {
        let checking = std::thread::Builder::new().name("ferrule-hash".into()).spawn_scoped(scope, are_whole);
        // The runtime packs each weight again only to find its stored form, and then frees it.
        let session = arena::with_reuse(|| settings.load_path(runtime, &entry.join(MODEL)));
        (session, checking.map_or_else(|_| are_whole(), |checking| checking.join().unwrap_or(false)))
    });
    match session {
        // That is no fault of the entry's.
        Err(error) if are_whole && error.status() == Status::OutOfMemory => Err(error),
        session => Ok(session.ok().filter(|_| are_whole)),
    }
}

/// Stands for the entry's name, its graph and the size of its weights.
fn seal(entry: &Path, key: &str) -> io::Result<String> {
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
