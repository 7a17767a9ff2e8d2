//! Packages in Neuropod's format, and the other models that come as a folder or a zip.

mod additions;
mod archive;
mod config;
pub(crate) mod declaration;
mod manifest;

mod platform;
mod python;
mod stages;
mod store;
mod version;
mod writer;

use std::io::{Read, Seek};
use std::path::Path;

pub(crate) use additions::Extras;
pub(crate) use archive::Files;
use archive::{Limits, Zip};

pub(super) use config::from_json;
use config::{CONFIG, Config};
pub(crate) use config::{check_version, version_mismatch};
pub(super) use platform::untrusted;
pub(crate) use store::{unpack, write_folder, zip};
pub(crate) use writer::assemble;

use super::python::Platform;
use super::tensorflow::{self, SAVED_MODEL};
use super::{FormatInfo, Parsed, sniff};
use crate::error::{Result, bail};
use crate::files::ModelReader;
use crate::options::SessionConfig;
use crate::{DType, Dim, Kind, Type};

/// Reads a package or a SavedModel, from `path` or from the one folder in it. A package adds its defaults to
/// `session`. `None` if the folder is neither.
pub(super) fn load_folder(
    path: &Path,
    session: &mut SessionConfig,
    reader: &ModelReader,
) -> Result<Option<Parsed>> {
    let enclosed = archive::only_folder_in(path);
    for folder in std::iter::once(path).chain(enclosed.as_deref()) {
        let config = folder.join(CONFIG);
        let size = config.metadata().map_or(0, |found| found.len());
        archive::check_size(CONFIG, size)
            .map_err(|error| error.context(format_args!("\"{}\"", folder.display())))?;
        // Check before reading the folder: a model hub's folder has a `config.json` too, and may be huge.
        if config.is_file()
            && (folder.join("0").is_dir() || config::is_package_config(&reader.read(&config)?))
        {
            let files = archive::read_folder(folder, Limits::of_package(session), reader);
            return files
                .and_then(|files| load_package(files, session, reader).map(Some))
                .map_err(|error| error.context(format_args!("package \"{}\"", folder.display())));
        }
        if folder.join(SAVED_MODEL).is_file() {
            return archive::read_folder(folder, Limits::NONE, reader)
                .and_then(|files| tensorflow::Model::saved(files, session)?.load(session).map(Some))
                .map_err(|error| error.context(format_args!("\"{}\"", folder.display())));
        }
    }
    if path.join("0/data").is_dir() {
        bail!(BadModel, "package \"{}\": {CONFIG} is missing", path.display());
    }
    Ok(None)
}

pub(super) fn is_zip(bytes: &[u8]) -> bool {
    matches!(bytes, [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..])
}

/// Reads a zipped package or SavedModel. `subject` names the zip.
pub(super) fn load_zip(
    mut contents: impl Read + Seek,
    subject: &str,
    session: &mut SessionConfig,
    reader: &ModelReader,
) -> Result<Parsed> {
    let named = |error: crate::Error| error.context(subject);
    let zip = Zip::open(&mut contents).map_err(named)?;
    if let Some(platform) = Platform::of_archive(zip.names()).filter(|_| !zip.names().any(is_package_file)) {
        return super::python::load(platform, session, || archive::read_again(contents, session))
            .map_err(named);
    }
    let Some(root) = zip.root(&[CONFIG, SAVED_MODEL]).map_err(named)? else {
        return Err(sniff::refuse_zip(subject, zip.names()));
    };
    let files = zip.read(&root, Limits::of_package(session)).map_err(named)?;
    let has_data = files.keys().any(|name| name.starts_with("0/"));
    if files.get(CONFIG).is_some_and(|config| has_data || config::is_package_config(config)) {
        load_package(files, session, reader).map_err(|error| error.context(format_args!("package {subject}")))
    } else if files.contains_key(SAVED_MODEL) {
        // A caller cannot tell a zipped SavedModel from a zipped package, so it needs the same trust.
        let mut model = tensorflow::Model::saved(files, session).map_err(named)?;
        model.apply_options(session).and_then(|()| platform::check_trust(&model, session)).map_err(named)?;
        Ok(model.finish())
    } else if files.contains_key("model.weights.h5") {
        bail!(BadModel, "{subject} is a Keras archive; write a SavedModel with `model.export(folder)`")
    } else {
        bail!(BadModel, "{subject} is no package: its {root}{CONFIG} has no \"platform\" and no specs")
    }
}

/// Whether a file in a zip shows it to be a package, with or without an enclosing folder.
fn is_package_file(name: &str) -> bool {
    name == CONFIG || name.split_once('/').is_some_and(|(_, rest)| rest == CONFIG)
}

fn load_package(files: Files, session: &mut SessionConfig, reader: &ModelReader) -> Result<Parsed> {
    let in_config = |error: crate::Error| error.context(CONFIG);
    let Some(text) = files.get(CONFIG) else { bail!(BadModel, "{CONFIG} is missing") };
    version::check_format(text)?;
    manifest::verify(&files)?;
    let config = Config::parse(text).map_err(in_config)?;
    let extras = config.ferrule.read(&files, &session.options).map_err(in_config)?;
    *session = SessionConfig::parse(extras.options);
    let declared = config.declared().map_err(in_config)?;
    let (code, mut format) = platform::load(&config, &declared, &files, session, reader)?;
    (format.declared, format.image, format.tests) = (Some(declared), extras.image, extras.tests);
    (format.stages, format.named_classes) = (extras.stages, extras.labels);
    if session.dense_maps {
        make_dense(&mut format);
    }
    format.metadata.insert("package_name".into(), config.name);
    format.metadata.insert("package_platform".into(), config.platform);
    Ok((code, format))
}

/// Carries the `dense_maps` option over to the specs and test cases of a package that was written without it.
fn make_dense(format: &mut FormatInfo) {
    for (spec, own_name) in format.declared.iter_mut().flat_map(|declared| &mut declared.outputs) {
        let Some(labels) = format.labels.get(own_name).filter(|_| spec.ty.kind() == Kind::Sequence) else {
            continue;
        };
        spec.ty = Type::Tensor(DType::Float32, Some(vec![Dim::Any, Dim::Size(labels.count() as i64)]));
        // The recorded maps have their keys in another order than the columns, so they cannot be compared.
        format.tests.iter_mut().for_each(|case| case.outputs.retain(|(name, _)| *name != spec.name));
    }
}
