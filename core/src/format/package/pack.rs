//! Writing a package for an ONNX or Caffe model.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::additions::{Additions, Extras};
use super::archive::{Files, normalize};
use super::config::{CONFIG, Config, Entry, to_json};
use super::platform::{DATA, ONNX_MODEL, OPS};
use super::{manifest, store};
use crate::error::{Result, bail, error, suggest};
use crate::format::{self, Code, Declared, TestCase, onnx};
use crate::options::Value;
use crate::spec::compare::covers;
use crate::{Blob, Dim, ImageTransform, Options, Scope, Session, Source, Spec, Type, files};

/// Writes an ONNX or Caffe model as a package: a zip if `destination` ends in `.zip`, and else a folder.
///
/// `session` says how to open the model, and those of its options that do not name this machine's files
/// become the package's defaults. Without `image`, a Caffe net keeps its own transform. The test cases must
/// pass. The write is atomic, and the same arguments give the same bytes.
pub fn pack(
    model: &Path,
    destination: &Path,
    package: &Options,
    session: &Options,
    image: Option<&ImageTransform>,
) -> Result<()> {
    package.expect_scope(Scope::Package)?;
    session.expect_scope(Scope::Session)?;
    let (mut files, own_image) = model_files(model, session)?;
    let own_image = own_image.filter(|_| image.is_none()).as_ref().map(ImageTransform::new).transpose()?;
    let image = image.or(own_image.as_ref()).map(ImageTransform::self_contained_options).transpose()?;
    let custom_ops = add_libraries(session, &mut files)?;

    let bare = Session::open(Source::Path(model), session)?;
    let declared = declare(&bare, package)?;
    let tests = test_cases(&bare, &declared, package)?;
    drop(bare);

    let mut options = session.clone();
    options.retain(is_default);
    let extras = Extras { options, image, tests };
    let renamed = declared.inputs.iter().chain(&declared.outputs).filter(|(spec, own)| spec.name != *own);
    let names = renamed.map(|(spec, own)| (spec.name.clone(), own.clone())).collect();
    let entries = |side: &[(Spec, String)]| side.iter().map(|(spec, _)| Entry::of_spec(spec)).collect();
    let config = Config {
        name: package
            .text("name")
            .unwrap_or_else(|| model.file_stem().unwrap_or_default().display().to_string()),
        platform: "onnx".into(),
        platform_version_semver: None,
        input_spec: entries(&declared.inputs),
        output_spec: entries(&declared.outputs),
        custom_ops: Some(custom_ops),
        ferrule: Additions::write(&extras, names, &mut files)?,
    };
    files.insert(CONFIG.into(), to_json(&config)?);
    manifest::add(&mut files)?;

    // Whether or not it has test cases, a package that does not open is not written.
    let mut trusting = session.clone().with("trust_package", true)?;
    trusting.retain(|key| matches!(key, "trust_package" | "plugins" | "max_package_size"));
    Session::open(Source::Bytes(&store::zip(&files)?), &trusting)?.check()?;
    if destination.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("zip")) {
        files::write_atomically(destination, &store::zip(&files)?)
    } else {
        store::write_folder(&files, destination)
    }
}

/// Whether a session option means the same wherever the package is opened.
fn is_default(key: &str) -> bool {
    match key.split_once('.') {
        Some(("config" | "provider", _)) => true,
        Some(("input_shape", _)) => false,
        _ => key != "signature" && Scope::Session.lookup(key).is_ok_and(|info| !info.reaches_out),
    }
}

/// The graph with its external weights, and the options of the model's own image transform.
fn model_files(model: &Path, session: &Options) -> Result<(Files, Option<Options>)> {
    // These edits are made when the package is opened, so the graph is stored without them.
    let mut plain = session.clone();
    plain.retain(|key| !matches!(key, "expose" | "dense_maps" | "save_onnx"));
    let loaded = format::read(Source::Path(model), &plain)?;
    let code = match loaded.code {
        Code::Onnx(code) if loaded.facts.declared.is_none() && !onnx::is_ort_format(&code.model) => code,
        _ => bail!(Unsupported, "cannot pack \"{}\": give an .onnx file or a Caffe net", model.display()),
    };
    let mut files = Files::from([(ONNX_MODEL.into(), code.model)]);
    for (name, bytes) in code.files {
        add(&mut files, format!("{DATA}{name}"), bytes)?;
    }
    Ok((files, loaded.facts.image))
}

fn add(files: &mut Files, path: String, bytes: bytes::Bytes) -> Result<()> {
    if normalize(&path)? != path || files.insert(path.clone(), bytes).is_some() {
        bail!(BadArgument, "a package cannot hold {path}, or cannot hold it twice; rename that file");
    }
    Ok(())
}

fn add_libraries(session: &Options, files: &mut Files) -> Result<Vec<String>> {
    let library = |path: &String| {
        let name = Path::new(path).file_name().unwrap_or_default().display().to_string();
        add(files, format!("{OPS}{name}"), files::read(Path::new(path))?).map(|()| name)
    };
    session.list("custom_ops").iter().map(library).collect()
}

/// The model's specs under the `rename.` and `dims.` options.
fn declare(bare: &Session, package: &Options) -> Result<Declared> {
    let side = |specs: Vec<Spec>| {
        let mut seen = HashSet::new();
        let mut side = Vec::new();
        for own in specs {
            let name = package.text(&format!("rename.{}", own.name)).unwrap_or_else(|| own.name.clone());
            if !seen.insert(name.clone()) {
                bail!(BadArgument, "after renaming, two inputs or two outputs are called \"{name}\"");
            }
            let key = format!("dims.{name}");
            let ty = match package.is_set(&key) {
                true => tighten(&own.ty, &package.list(&key)),
                false => Ok(own.ty),
            };
            let ty = ty.map_err(|error| error.context(format_args!("option \"{key}\"")))?;
            side.push((Spec::new(name, ty), own.name));
        }
        Ok(side)
    };
    let declared = Declared { inputs: side(bare.inputs())?, outputs: side(bare.outputs())? };
    let all = || declared.inputs.iter().chain(&declared.outputs);
    check_names(package, "rename.", all().map(|(_, own)| own.as_str()))?;
    check_names(package, "dims.", all().map(|(spec, _)| spec.name.as_str()))?;
    let mut meanings = BTreeMap::new();
    if let Some((spec, _)) = all().find(|(spec, own)| *meanings.entry(&spec.name).or_insert(own) != own) {
        bail!(BadArgument, "after renaming, an input and another output are both called \"{}\"", spec.name);
    }
    Ok(declared)
}

fn check_names<'a>(
    package: &Options,
    family: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Result<()> {
    match package.family(family).find(|(name, _)| !known.clone().any(|known| known == *name)) {
        Some((name, _)) => {
            bail!(BadArgument, "option \"{family}{name}\" names no input or output; {}", suggest(name, known))
        }
        None => Ok(()),
    }
}

fn tighten(own: &Type, words: &[String]) -> Result<Type> {
    let dim = |word: &String| match word.parse::<i64>() {
        _ if word == "?" => Ok(Dim::Any),
        Ok(size @ 1..) => Ok(Dim::Size(size)),
        Ok(size) => bail!(BadArgument, "{size} is not a positive size; write ? for any size"),
        Err(_) => Ok(Dim::Symbol(word.clone())),
    };
    let dims = || words.iter().map(dim).collect::<Result<_>>().map(Some);
    let tight = match own {
        Type::Tensor(dtype, _) => Type::Tensor(*dtype, dims()?),
        Type::Sparse(dtype, _) => Type::Sparse(*dtype, dims()?),
        Type::Optional(inner) => Type::Optional(Box::new(tighten(inner, words)?)),
        _ => bail!(BadArgument, "{own} has no dims"),
    };
    if !covers(own, &tight) {
        bail!(BadArgument, "{tight} does not fit the model's {own}");
    }
    Ok(tight)
}

/// The cases that the options give. One without outputs gets those of the model.
fn test_cases(bare: &Session, declared: &Declared, package: &Options) -> Result<Vec<TestCase>> {
    let tolerance = package.number("tolerance");
    if tolerance < 0.0 {
        bail!(BadArgument, "option \"tolerance\" is {tolerance}, but cannot be negative");
    }
    let mut cases = BTreeMap::new();
    for (family, specs) in [("test_input.", &declared.inputs), ("test_output.", &declared.outputs)] {
        for (member, value) in package.family(family) {
            let (Some((case, name)), Value::Blob(blob)) = (member.split_once('.'), value) else {
                bail!(
                    BadArgument,
                    "option \"{family}{member}\" lacks its case, as in \"{family}0.{member}\""
                );
            };
            own_name(specs, name)
                .map_err(|error| error.context(format_args!("option \"{family}{member}\"")))?;
            let blank = || TestCase { name: case.into(), inputs: Vec::new(), outputs: Vec::new(), tolerance };
            let case = cases.entry(case).or_insert_with(blank);
            let side = if family == "test_input." { &mut case.inputs } else { &mut case.outputs };
            side.push((name.to_owned(), blob.clone()));
        }
    }
    for case in cases.values_mut().filter(|case| case.outputs.is_empty()) {
        let inputs = case.inputs.iter().map(|(name, blob)| Ok((own_name(&declared.inputs, name)?, blob)));
        let results = bare.run(&inputs.collect::<Result<Vec<(&str, &Blob)>>>()?);
        let results = results.map_err(|error| error.context(format_args!("test case \"{}\"", case.name)))?;
        case.outputs = declared.outputs.iter().map(|(spec, _)| spec.name.clone()).zip(results).collect();
    }
    Ok(cases.into_values().collect())
}

fn own_name<'a>(specs: &'a [(Spec, String)], name: &str) -> Result<&'a str> {
    specs.iter().find(|(spec, _)| spec.name == name).map(|(_, own)| own.as_str()).ok_or_else(|| {
        let hint = suggest(name, specs.iter().map(|(spec, _)| spec.name.as_str()));
        error!(BadArgument, "the package has no \"{name}\" there; {hint}")
    })
}
