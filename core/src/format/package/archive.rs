//! Reading a folder or a zip into memory, within limits.

use std::collections::BTreeMap;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use zip::ZipArchive;

use super::config::MAX_JSON_BYTES;
use crate::error::{Error, Result, bail, error};
use crate::files::{self, ModelReader};
use crate::format::onnx;
use crate::options::SessionConfig;

/// Contents by relative path. A path has `/` between its parts, and no part is empty, `.` or `..`.
pub(crate) type Files = BTreeMap<String, Bytes>;

const MAX_ENTRIES: usize = 100_000;
const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    bytes: u64,
    follow_outer_links: bool,
}

impl Limits {
    pub const NONE: Self = Self { bytes: u64::MAX, follow_outer_links: true };

    pub fn of_package(config: &SessionConfig) -> Self {
        Self { bytes: config.max_package_size, follow_outer_links: config.trust_package }
    }

    /// Checks each file by its name and size, and then their total.
    fn check_sizes<'a>(self, files: impl Iterator<Item = (&'a str, u64)>) -> Result<()> {
        let mut total = 0_u64;
        for (name, size) in files {
            check_size(name, size)?;
            total = total.saturating_add(size);
        }
        if total > self.bytes {
            bail!(
                Limit,
                "its files take {total} bytes, and the limit \"max_package_size\" is {}",
                self.bytes
            );
        }
        Ok(())
    }
}

/// Refuses a file that is too large to parse, before it is read.
pub(super) fn check_size(name: &str, size: u64) -> Result<()> {
    let limit = match name {
        "config.json" | "manifest.json" | "0/config.json" => MAX_JSON_BYTES,
        "0/data/model.onnx" | "0/data/model.pb" | "saved_model.pb" | "0/data/savedmodel/saved_model.pb" => {
            onnx::MAX_BYTES
        }
        _ => return Ok(()),
    };
    if size > limit as u64 {
        bail!(Limit, "{name}: it has {size} bytes, and the limit is {limit}");
    }
    Ok(())
}

fn check_count(entries: usize) -> Result<()> {
    if entries > MAX_ENTRIES {
        bail!(Limit, "it has more than {MAX_ENTRIES} files and folders");
    }
    Ok(())
}

/// Whether a name is one that file managers or version control add, and that is no part of a package.
pub(super) fn is_system_clutter(name: &str) -> bool {
    matches!(name, "__MACOSX" | ".DS_Store" | "Thumbs.db" | ".git") || name.starts_with("._")
}

/// A path in the form that [`Files`] uses. Zips made on Windows may use backslashes.
pub(super) fn normalize(path: &str) -> Result<String> {
    let parts: Vec<&str> = path.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    if path.starts_with(['/', '\\']) || path.contains('\0') || parts.contains(&"..") {
        bail!(BadModel, "the path {path:?} leads outside the package");
    }
    if parts.len() > MAX_DEPTH {
        bail!(Limit, "the path {path:?} is more than {MAX_DEPTH} folders deep");
    }
    Ok(parts.join("/"))
}

/// The files in one folder of `files`, by their paths in it.
pub(super) fn under(files: &Files, prefix: &str) -> Files {
    files
        .iter()
        .filter_map(|(name, bytes)| Some((name.strip_prefix(prefix)?.into(), bytes.clone())))
        .collect()
}

pub(super) fn only_folder_in(folder: &Path) -> Option<PathBuf> {
    let entries = folder.read_dir().ok()?.flatten();
    let mut entries = entries.filter(|entry| !is_system_clutter(&entry.file_name().to_string_lossy()));
    let only = entries.next()?.path();
    (entries.next().is_none() && only.is_dir()).then_some(only)
}

/// The relative path, full path and size of each file in `root`.
pub(super) fn list_folder(root: &Path, limits: Limits) -> Result<Vec<(String, PathBuf, u64)>> {
    let real = |path: &Path| dunce::canonicalize(path).map_err(|cause| Error::io("read", path, &cause));
    let home = real(root)?;
    let (mut found, mut folders, mut entries) = (Vec::new(), vec![(String::new(), home.clone())], 0);
    while let Some((prefix, folder)) = folders.pop() {
        let failed = |cause| Error::io("read", &folder, &cause);
        for entry in folder.read_dir().map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if is_system_clutter(&name) {
                continue;
            }
            entries += 1;
            check_count(entries)?;
            let (name, path) = (normalize(&format!("{prefix}{name}"))?, real(&entry.path())?);
            if !files::is_within(&home, &path) && !limits.follow_outer_links {
                let target = path.display();
                bail!(
                    BadModel,
                    "{name} is a link to \"{target}\", outside it; set \"trust_package\" to follow it"
                );
            }
            let metadata = path.metadata().map_err(|cause| Error::io("read", &path, &cause))?;
            if metadata.is_dir() {
                folders.push((format!("{name}/"), entry.path()));
            } else if metadata.is_file() {
                found.push((name, entry.path(), metadata.len()));
            } else {
                bail!(BadModel, "{name} is not a regular file");
            }
        }
    }
    Ok(found)
}

pub(super) fn read_folder(root: &Path, limits: Limits, reader: &ModelReader) -> Result<Files> {
    let mut found = list_folder(root, limits)?;
    found.sort();
    limits.check_sizes(found.iter().map(|(name, _, size)| (name.as_str(), *size)))?;
    found.into_iter().map(|(name, path, _)| Ok((name, reader.read(&path)?))).collect()
}

/// The whole of an archive that is itself the model, as PyTorch's files are.
pub(super) fn read_again(mut archive: impl Read + Seek, config: &SessionConfig) -> Result<Bytes> {
    let failed = |cause| error!(Io, "cannot read it: {cause}");
    let size = archive.seek(std::io::SeekFrom::End(0)).map_err(failed)?;
    Limits::of_package(config).check_sizes([("", size)].into_iter())?;
    let mut contents = Vec::new();
    contents
        .try_reserve_exact(size as usize)
        .map_err(|_| error!(OutOfMemory, "cannot allocate {size} bytes"))?;
    archive.rewind().and_then(|()| archive.take(size).read_to_end(&mut contents)).map_err(failed)?;
    Ok(contents.into())
}

/// A zip whose directory has been read.
pub(super) struct Zip<R> {
    archive: ZipArchive<R>,
    /// The position and expanded size of each file.
    entries: BTreeMap<String, (usize, u64)>,
}

impl<R: Read + Seek> Zip<R> {
    pub fn open(contents: R) -> Result<Self> {
        let damaged =
            |cause| error!(BadModel, "the zip archive is cut off or damaged ({cause}); copy it again");
        let archive = ZipArchive::new(contents).map_err(damaged)?;
        check_count(archive.len())?;
        if archive.has_duplicate_names() {
            bail!(BadModel, "the zip archive holds two files of one name");
        }
        let mut entries = BTreeMap::new();
        for position in 0..archive.len() {
            let entry = archive.by_index_data(position).map_err(damaged)?;
            let name = normalize(&entry.name().map_err(damaged)?)?;
            if entry.is_dir() || name.is_empty() || name.split('/').any(is_system_clutter) {
                continue;
            }
            if entry.is_symlink() {
                bail!(BadModel, "{name} is a link; zip the file that it points to instead");
            }
            if entries.insert(name.clone(), (position, entry.size())).is_some() {
                bail!(BadModel, "the zip archive holds {name} twice");
            }
        }
        Ok(Self { archive, entries })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.entries.keys().map(String::as_str)
    }

    /// The outermost folder that holds one of `markers`, as a prefix of names.
    pub fn root(&self, markers: &[&str]) -> Result<Option<String>> {
        let folder_of = |name| markers.iter().find_map(|marker| str::strip_suffix(name, marker));
        let mut roots: Vec<&str> = self.names().filter_map(folder_of).collect();
        roots.retain(|root| root.is_empty() || root.ends_with('/'));
        let depth = |root: &str| root.matches('/').count();
        roots.sort_by_key(|root| depth(root));
        roots.dedup();
        match roots[..] {
            [first, second, ..] if depth(first) == depth(second) => {
                bail!(BadModel, "the zip archive holds more than one model: {first} and {second}")
            }
            _ => Ok(roots.first().map(|&root| root.into())),
        }
    }

    pub fn read(mut self, root: &str, limits: Limits) -> Result<Files> {
        self.entries.retain(|name, _| name.starts_with(root));
        limits.check_sizes(self.entries.iter().map(|(name, (_, size))| (&name[root.len()..], *size)))?;
        let mut files = Files::new();
        for (name, (position, size)) in self.entries {
            let damaged =
                |cause: &dyn std::fmt::Display| error!(BadModel, "{name} cannot be unzipped: {cause}");
            let entry = self.archive.by_index(position).map_err(|cause| damaged(&cause))?;
            let mut contents = Vec::new();
            (contents.try_reserve_exact(size as usize))
                .map_err(|_| error!(OutOfMemory, "cannot allocate {size} bytes for {name}"))?;
            // Asking for one more byte reaches the end, where the checksum is tested, or shows that the size is wrong.
            entry.take(size + 1).read_to_end(&mut contents).map_err(|cause| damaged(&cause))?;
            if contents.len() as u64 != size {
                return Err(damaged(&format_args!("it does not have its stated size of {size} bytes")));
            }
            files.insert(name[root.len()..].into(), contents.into());
        }
        Ok(files)
    }
}
