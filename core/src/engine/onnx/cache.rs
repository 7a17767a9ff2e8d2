//! The `cache_dir` option: optimised models with prepacked weights, kept on disk.
//!
//! An entry is a folder named by the hash of all that shaped it. It appears by one rename, is checked against
//! its own checksum at every load, and is only ever unlinked, never rewritten: sessions have its weights mapped.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use ort::sys;
use xxhash_rust::xxh3::Xxh3Default;

use super::api::Owned;
use super::runtime::Runtime;
use super::settings::Settings;
use crate::error::{Error, Result};
use crate::format::OnnxCode;
use crate::{Options, files};

const MODEL: &str = "model.onnx";
const WEIGHTS: &str = "weights.bin";
const CHECKSUM: &str = "checksum";

/// The options that can change the optimised model, as keys or the prefixes of families.
const SHAPING: [&str; 5] = ["optimization", "deterministic", "execution_mode", "dim.", "config."];

pub(super) fn load(
    runtime: &Runtime,
    code: &OnnxCode,
    options: &Options,
    folder: &Path,
) -> Result<Owned<sys::OrtSession>> {
    let key = key(runtime, code, options)?;
    let entry = folder.join(&key);
    if entry.exists() {
        if let Some(session) = load_entry(runtime, options, &entry, &key) {
            return Ok(session);
        }
        crate::log::warn(
            options,
            format!("the cache entry \"{}\" is damaged, and is rebuilt", entry.display()),
        );
        _ = fs::remove_dir_all(&entry).or_else(|_| fs::remove_file(&entry));
    }
    let failed = |cause| Error::io("write to the cache_dir", folder, &cause);
    fs::create_dir_all(folder).map_err(failed)?;
    let draft = tempfile::Builder::new().prefix(".draft").tempdir_in(folder).map_err(failed)?;
    let settings = Settings::new(runtime, options)?;
    settings.save_optimized(&draft.path().join(MODEL))?;
    settings.config("session.save_model_format", "ONNX")?;
    settings.config("session.optimized_model_external_initializers_file_name", WEIGHTS)?;
    settings.config("session.optimized_model_external_initializers_min_size_in_bytes", "1024")?;
    settings.config("session.save_external_prepacked_constant_initializers", "1")?;
    let session = settings.load(runtime, code)?;
    let checksums =
        [seal(draft.path(), &key).map_err(failed)?, checksum(&draft.path().join(WEIGHTS)).map_err(failed)?];
    fs::write(draft.path().join(CHECKSUM), checksums.join("\n")).map_err(failed)?;
    // This fails if another process got there first, and its entry is as good.
    _ = fs::rename(draft.path(), &entry);
    Ok(session)
}

fn key(runtime: &Runtime, code: &OnnxCode, options: &Options) -> Result<String> {
    let mut hash = Xxh3Default::new();
    let mut add = |bytes: &[u8]| {
        hash.update(&bytes.len().to_le_bytes());
        hash.update(bytes);
    };
    for part in [env!("CARGO_PKG_VERSION"), &runtime.version, ort::info(), &cpu_description()] {
        add(part.as_bytes());
    }
    add(&code.model);
    for (name, bytes) in &code.files {
        add(name.as_bytes());
        add(bytes);
    }
    for (key, value) in
        options.entries().filter(|(key, _)| SHAPING.iter().any(|prefix| key.starts_with(prefix)))
    {
        add(key.as_bytes());
        add(value.as_bytes());
    }
    for library in options.list("custom_ops") {
        add(&files::read(Path::new(&library))?);
    }
    Ok(format!("{:032x}", hash.digest128()))
}

/// Prepacked weights are laid out for the instructions of one kind of CPU.
fn cpu_description() -> String {
    let lines = File::open("/proc/cpuinfo")
        .into_iter()
        .flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
    let telling = |line: &String| {
        ["vendor_id", "cpu family", "model", "flags", "Features"].iter().any(|key| line.starts_with(key))
    };
    lines.take_while(|line| !line.is_empty()).filter(telling).collect()
}

/// `None` if the entry is damaged. Its weights are hashed while the runtime loads, which takes about as long;
/// all that could mislead the runtime meanwhile is under the seal, which is checked first.
fn load_entry(
    runtime: &Runtime,
    options: &Options,
    entry: &Path,
    key: &str,
) -> Option<Owned<sys::OrtSession>> {
    let noted = fs::read_to_string(entry.join(CHECKSUM)).ok()?;
    let (_, weights) =
        noted.split_once('\n').filter(|(noted, _)| seal(entry, key).is_ok_and(|found| found == *noted))?;
    let settings = Settings::new(runtime, options).ok()?;
    settings.optimize("none").ok()?;
    std::thread::scope(|scope| {
        let hashing =
            std::thread::Builder::new().spawn_scoped(scope, || checksum(&entry.join(WEIGHTS))).ok()?;
        let session = settings.load_path(runtime, &entry.join(MODEL));
        session.ok().filter(|_| matches!(hashing.join(), Ok(Ok(found)) if found == weights))
    })
}

/// Stands for the entry's name, its graph and the size of its weights.
fn seal(entry: &Path, key: &str) -> io::Result<String> {
    let size = fs::metadata(entry.join(WEIGHTS)).map_or(0, |metadata| metadata.len());
    Ok(format!("{key} {} {size}", checksum(&entry.join(MODEL))?))
}

/// Empty for a missing file: a model without large weights has no file of them.
fn checksum(path: &Path) -> io::Result<String> {
    if !path.exists() {
        return Ok(String::new());
    }
    let mut hash = Xxh3Default::new();
    io::copy(&mut BufReader::with_capacity(256 << 10, File::open(path)?), &mut hash)?;
    Ok(format!("{:032x}", hash.digest128()))
}
