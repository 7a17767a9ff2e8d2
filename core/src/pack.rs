//! Packing: opening a model to learn its specs and to test it, and then writing it as a package.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use crate::error::{Result, bail, suggest};
use crate::format::package::{self, Extras, Files};
use crate::format::{self, Code, Declared, Loaded, TestCase, onnx};
use crate::options::{PackageConfig, SessionConfig};
use crate::spec::compare::covers;
use crate::{Dim, ImageTransform, Options, Scope, Session, Source, Spec, Type, files};

/// Writes an ONNX, XGBoost, LightGBM, Caffe, PyTorch or Python model as a package: a zip if `destination` ends in
/// `.zip`, and else a folder.
///
/// `session` says how to open the model, and those of its options that do not name this machine's files
/// become the package's defaults. Without `image`, the model keeps its own transform. The test cases must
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
    let (config, session_config) = (PackageConfig::parse(package), SessionConfig::parse(session.clone()));
    let Loaded { code, format, config: in_force, .. } = read_unedited(model, session)?;

    let unpacked = Session::open(Source::Path(model), session)?;
    let own_image = if image.is_none() { unpacked.transform()? } else { None };
    let image = image.or(own_image.as_ref()).map(ImageTransform::self_contained_options).transpose()?;
    let mut declared = declare(&unpacked, &config)?;
    let labels = unpacked.named_classes();
    drop(unpacked);

    let mut tests = test_cases(&declared, &config)?;
    if let Some(earlier) = &format.declared {
        if tests.is_empty() {
            tests = renamed_cases(format.tests, &declared);
        }
        keep_model_names(&mut declared, earlier);
    }
    let name = config.name.or_else(|| format.metadata.get("package_name").cloned());
    let name = name.unwrap_or_else(|| model.file_stem().unwrap_or_default().display().to_string());
    // A Python package that is packed again keeps its defaults.
    let options = if matches!(code, Code::Python(_)) { &in_force.options } else { session }.for_package();
    let mut extras = Extras { options, image, stages: format.stages, labels, tests: Vec::new() };
    let assemble = |extras: &Extras| {
        package::assemble(name.clone(), code.clone(), &session_config.custom_ops, &declared, extras)
    };
    let open =
        |files: &Files| Session::open(Source::Bytes(&package::zip(files)?), &session.to_open_package());
    if tests.iter().any(|case| case.outputs.is_empty()) {
        // The package itself gives the outputs, because only it has all the stages that a case goes through.
        record_outputs(&open(&assemble(&extras)?)?, &mut tests)?;
    }
    extras.tests = tests;
    let files = assemble(&extras)?;

    // Whether or not it has test cases, a package that does not open is not written.
    open(&files)?.check()?;
    if destination.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("zip")) {
        files::write_atomically(destination, &package::zip(&files)?)
    } else {
        package::write_folder(&files, destination)
    }
}

/// The model with its external weights, and the stages around it.
fn read_unedited(model: &Path, session: &Options) -> Result<Loaded> {
    let exposed = SessionConfig::parse(session.clone()).expose;
    // These edits are made when the package is opened, so the graph is stored without them.
    let exposing = session.clone().with("dense_maps", false)?;
    let loaded = match format::read_whole(Source::Path(model), &exposing.clone().with("expose", "")?) {
        Ok(loaded) if loaded.code.can_expose(&exposed) => loaded,
        Err(error) if exposed.is_empty() => return Err(error),
        // But `expose` can decide which layers of a Caffe net are translated at all.
        _ => format::read_whole(Source::Path(model), &exposing)?,
    };
    match &loaded.code {
        Code::Onnx(code) if loaded.format.declared.is_none() && !onnx::is_ort_format(&code.model) => {
            Ok(loaded)
        }
        Code::Python(_) => Ok(loaded),
        Code::SpecsOnly(untrusted) => Err(untrusted.error.clone()),
        _ => bail!(
            Unsupported,
            "cannot pack \"{}\": give an ONNX, Caffe, XGBoost or LightGBM model, or one of PyTorch or Python",
            model.display()
        ),
    }
}

/// The model's specs under the `rename.` and `dims.` options.
fn declare(unpacked: &Session, config: &PackageConfig) -> Result<Declared> {
    let side = |specs: Vec<Spec>| {
        let mut seen = HashSet::new();
        let mut side = Vec::new();
        for own in specs {
            let name =
                config.renames.get(&own.name).filter(|name| !name.is_empty()).unwrap_or(&own.name).clone();
            if !seen.insert(name.clone()) {
                bail!(BadArgument, "after renaming, two inputs or two outputs are called \"{name}\"");
            }
            let ty = match config.dims.get(&name) {
                Some(dims) => {
                    tighten(&own.ty, dims).map_err(|error| error.in_option(&format!("dims.{name}")))?
                }
                None => own.ty,
            };
            side.push((Spec { takes_any_dtype: own.takes_any_dtype, ..Spec::new(name, ty) }, own.name));
        }
        Ok(side)
    };
    let declared = Declared { inputs: side(unpacked.inputs())?, outputs: side(unpacked.outputs())? };
    let all = || declared.inputs.iter().chain(&declared.outputs);
    check_names(config.renames.keys(), "rename.", all().map(|(_, own)| own.as_str()))?;
    check_names(config.dims.keys(), "dims.", all().map(|(spec, _)| spec.name.as_str()))?;
    let mut meanings = BTreeMap::new();
    if let Some((spec, _)) = all().find(|(spec, own)| *meanings.entry(&spec.name).or_insert(own) != own) {
        bail!(BadArgument, "after renaming, an input and another output are both called \"{}\"", spec.name);
    }
    Ok(declared)
}

/// Makes `declared`, whose own names are those that the `earlier` package shows, name the model's values.
fn keep_model_names(declared: &mut Declared, earlier: &Declared) {
    for (side, earlier) in
        [(&mut declared.inputs, &earlier.inputs), (&mut declared.outputs, &earlier.outputs)]
    {
        for (_, own) in side {
            if let Some((_, of_model)) = earlier.iter().find(|(spec, _)| spec.name == *own) {
                own.clone_from(of_model);
            }
        }
    }
}

/// The test cases of an earlier package, under the new names.
fn renamed_cases(mut cases: Vec<TestCase>, declared: &Declared) -> Vec<TestCase> {
    for case in &mut cases {
        for (name, _) in case.inputs.iter_mut().chain(&mut case.outputs) {
            if let Some((spec, _)) =
                declared.inputs.iter().chain(&declared.outputs).find(|(_, own)| own == name)
            {
                name.clone_from(&spec.name);
            }
        }
    }
    cases
}

fn check_names<'a>(
    mut given: impl Iterator<Item = &'a String>,
    family: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Result<()> {
    match given.find(|name| !known.clone().any(|known| known == *name)) {
        Some(name) => {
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

/// The test cases that the options give.
fn test_cases(declared: &Declared, config: &PackageConfig) -> Result<Vec<TestCase>> {
    let tolerance = config.tolerance;
    if tolerance < 0.0 {
        bail!(BadArgument, "option \"tolerance\" is {tolerance}, but cannot be negative");
    }
    let mut cases = BTreeMap::new();
    let sides = [
        ("test_input.", &config.test_inputs, &declared.inputs),
        ("test_output.", &config.test_outputs, &declared.outputs),
    ];
    for (family, blobs, specs) in sides {
        for (member, blob) in blobs {
            let (case, name) = case_of(&mut cases, family, member, tolerance)?;
            check_declared(specs, name).map_err(|error| error.in_option(&format!("{family}{member}")))?;
            let side = if family == "test_input." { &mut case.inputs } else { &mut case.outputs };
            side.push((name.to_owned(), blob.clone()));
        }
    }
    for (member, cell) in &config.test_rows {
        let (case, column) = case_of(&mut cases, "test_row.", member, tolerance)?;
        case.row.insert(column.into(), cell.clone());
    }
    Ok(cases.into_values().collect())
}

/// The case that a `member` of an option's `family` names, which is added if it is new, and the rest of that name.
fn case_of<'a, 'b>(
    cases: &'a mut BTreeMap<&'b str, TestCase>,
    family: &str,
    member: &'b str,
    tolerance: f64,
) -> Result<(&'a mut TestCase, &'b str)> {
    let Some((name, rest)) = member.split_once('.') else {
        bail!(BadArgument, "option \"{family}{member}\" lacks its case, as in \"{family}0.{member}\"");
    };
    Ok((
        cases.entry(name).or_insert_with(|| TestCase { name: name.into(), tolerance, ..TestCase::default() }),
        rest,
    ))
}

/// Gives each case that expects no outputs those that the model gives now.
fn record_outputs(packed: &Session, cases: &mut [TestCase]) -> Result<()> {
    // Without test cases, this checks only that the package's parts fit together.
    packed.check()?;
    for case in cases.iter_mut().filter(|case| case.outputs.is_empty()) {
        case.outputs = packed.outputs().into_iter().map(|spec| spec.name).zip(packed.replay(case)?).collect();
    }
    Ok(())
}

fn check_declared(specs: &[(Spec, String)], name: &str) -> Result<()> {
    let names = specs.iter().map(|(spec, _)| spec.name.as_str());
    if !names.clone().any(|known| known == name) {
        bail!(BadArgument, "the package has no \"{name}\" there; {}", suggest(name, names));
    }
    Ok(())
}
