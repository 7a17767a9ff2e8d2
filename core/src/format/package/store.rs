//! Putting a package's files on disk, all at once or not at all.

use std::fs;
use std::io::{self, Cursor, Write};
use std::path::Path;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::archive::{Files, Limits, list_folder};
use super::manifest::{self, MANIFEST};
use crate::error::{Error, Result, error};
use crate::{files, sys};

/// Entries are sorted, undated and not compressed, so the bytes depend on nothing but `files`.
pub(crate) fn zip(files: &Files) -> Result<Vec<u8>> {
    let mut room = Vec::new();
    let size = files.iter().map(|(name, bytes)| bytes.len() + 2 * name.len() + 256).sum();
    room.try_reserve_exact(size).map_err(|_| error!(OutOfMemory, "cannot allocate {size} bytes"))?;
    let write = || {
        let mut writer = ZipWriter::new(Cursor::new(room));
        for (name, bytes) in files {
            let options = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored);
            writer.start_file(name, options.large_file(bytes.len() >= u32::MAX as usize))?;
            writer.write_all(bytes)?;
        }
        writer.finish()
    };
    write().map(Cursor::into_inner).map_err(|cause| error!(Internal, "cannot make the zip archive: {cause}"))
}

/// Writes `files` under `root`, and with `durable` waits until each is on the disk.
pub(crate) fn unpack(files: &Files, root: &Path, durable: bool) -> io::Result<()> {
    for (name, bytes) in files {
        let path = root.join(name);
        fs::create_dir_all(files::folder_of(&path))?;
        let file = files::write_new(&path, bytes)?;
        if durable {
            file.sync_all()?;
        }
    }
    Ok(())
}

pub(crate) fn write_folder(files: &Files, destination: &Path) -> Result<()> {
    let failed = |cause| Error::io("write", destination, &cause);
    let replaces = destination.exists();
    let target =
        if replaces { dunce::canonicalize(destination).map_err(failed)? } else { destination.into() };
    if replaces {
        check_replaceable(destination)?;
    }
    // After the exchange the draft holds the old package, which is removed with it.
    let draft = files::Draft::new_in(files::folder_of(&target)).map_err(failed)?;
    let staged = draft.path().join("package");
    unpack(files, &staged, true).map_err(failed)?;
    if replaces { sys::exchange(&staged, &target) } else { fs::rename(&staged, &target) }.map_err(failed)
}

/// A folder may be replaced only if its manifest lists every file in it, so that no other file is lost.
fn check_replaceable(folder: &Path) -> Result<()> {
    let refuse = |why: &str| {
        error!(
            BadArgument,
            "will not replace \"{}\": {why}; remove it or choose another path",
            folder.display()
        )
    };
    if !folder.is_dir() {
        return Err(refuse("it is a file, and a zip's name ends in .zip"));
    }
    if folder.join(".git").exists() {
        return Err(refuse("it is a Git repository"));
    }
    let listed = files::read(&folder.join(MANIFEST)).and_then(|bytes| manifest::parse(&bytes));
    let is_listed =
        |name: &str| listed.as_ref().is_ok_and(|listed| name == MANIFEST || listed.contains_key(name));
    match list_folder(folder, Limits::NONE)?
        .into_iter()
        .map(|file| file.0)
        .filter(|name| !is_listed(name))
        .min()
    {
        Some(name) => Err(refuse(&format!("it holds {name}, which is not part of a package"))),
        None => Ok(()),
    }
}
