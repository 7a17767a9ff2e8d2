//! The one description of a loaded model: its specs under their public names, and all that is known about it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use crate::engine::Description;
use crate::error::{Result, bail, error, suggest};
use crate::format::FormatInfo;
use crate::options::SessionConfig;
use crate::spec::Specs;
use crate::spec::compare::covers;
use crate::{Dim, RowIndependence, Spec, Type};

pub(crate) struct ModelInfo {
    pub inputs: Specs,
    pub outputs: Specs,
    /// The engine's port for each position.
    pub input_ports: Vec<usize>,
    pub output_ports: Vec<usize>,
    pub format: FormatInfo,
    /// The options in force, a package's defaults included.
    pub config: SessionConfig,
    /// The files that it was read from.
    pub files: Vec<PathBuf>,
    /// What the graph shows, unless the caller has set `assume_independent_rows`.
    pub rows: RowIndependence,
    pub metadata: BTreeMap<String, String>,
    pub providers: Vec<String>,
    pub threads: usize,
    pub generation: u64,
    /// Whether a package declared the specs. They are then enforced, on outputs too.
    pub is_declared: bool,
    pub has_strict_symbols: bool,
}

/// Specs, each with its port.
type Ported = Vec<(Spec, usize)>;

impl ModelInfo {
    /// With `previous`, the specs take its order, and the model is refused if its callers would break.
    pub fn new(
        engine: &Description,
        mut format: FormatInfo,
        config: SessionConfig,
        files: Vec<PathBuf>,
        previous: Option<&Self>,
    ) -> Result<Self> {
        check_fixed_symbols(&format, &config)?;
        let declared = format.declared.take();
        let is_declared = declared.is_some();
        let (inputs, outputs) = declared.map(|declared| (declared.inputs, declared.outputs)).unzip();
        let mut inputs = publish("input", &engine.inputs, inputs, &config)?;
        let mut outputs = publish("output", &engine.outputs, outputs, &config)?;
        for (spec, port) in &mut outputs {
            spec.labels = format.labels.get(&engine.outputs[*port].name).cloned().or(spec.labels.take());
        }
        if let Some(previous) = previous {
            let refused =
                |error: crate::Error| error.context("the new model is incompatible, so the old one stays");
            inputs = align(&previous.inputs, inputs).map_err(refused)?;
            outputs = align(&previous.outputs, outputs).map_err(refused)?;
            if previous.format.classes != format.classes {
                return Err(refused(error!(BadModel, "its class labels differ")));
            }
        }
        let ((inputs, input_ports), (outputs, output_ports)) =
            (inputs.into_iter().unzip(), outputs.into_iter().unzip());
        let mut metadata = engine.metadata.clone();
        metadata.append(&mut format.metadata);
        Ok(Self {
            inputs: Specs::new("input", inputs),
            outputs: Specs::new("output", outputs),
            input_ports,
            output_ports,
            rows: if config.assume_independent_rows {
                RowIndependence::Independent
            } else {
                format.rows.clone()
            },
            files,
            format,
            metadata,
            providers: engine.providers.clone(),
            threads: engine.threads,
            generation: previous.map_or(1, |previous| previous.generation + 1),
            is_declared,
            has_strict_symbols: is_declared || config.strict_symbols,
            config,
        })
    }
}

/// The engine would ignore a misspelt `dim.<symbol>`.
fn check_fixed_symbols(format: &FormatInfo, config: &SessionConfig) -> Result<()> {
    let Some(own) = &format.symbols else { return Ok(()) };
    let declared = format
        .declared
        .iter()
        .flat_map(|declared| &declared.inputs)
        .flat_map(|(spec, _)| spec.ty.dims())
        .flatten();
    let declared = declared.filter_map(|dim| if let Dim::Symbol(symbol) = dim { Some(symbol) } else { None });
    let known: BTreeSet<&str> = own.iter().chain(declared).map(String::as_str).collect();
    match config.dims.keys().find(|symbol| !known.contains(symbol.as_str())) {
        Some(symbol) => bail!(
            NotFound,
            "option \"dim.{symbol}\": no input has the symbol \"{symbol}\"; {}",
            suggest(symbol, known)
        ),
        None => Ok(()),
    }
}

/// The engine's specs, or the declared ones in their place.
fn publish(
    noun: &str,
    own: &[Spec],
    declared: Option<Vec<(Spec, String)>>,
    config: &SessionConfig,
) -> Result<Ported> {
    let Some(declared) = declared else { return Ok(own.iter().cloned().zip(0..).collect()) };
    let ports: HashMap<&str, usize> = own.iter().map(|spec| spec.name.as_str()).zip(0..).collect();
    let mut published = Ported::new();
    for (mut spec, target) in declared {
        let Some(&port) = ports.get(target.as_str()) else {
            let hint = suggest(&target, own.iter().map(|spec| spec.name.as_str()));
            bail!(
                BadModel,
                "the package declares {noun} \"{}\", but its model has no \"{target}\"; {hint}",
                spec.name
            );
        };
        if (spec.ty.kind(), spec.ty.dtype()) != (own[port].ty.kind(), own[port].ty.dtype()) {
            bail!(
                BadModel,
                "the package declares {noun} \"{}\" as {}, but its model has {}",
                spec.name,
                spec.ty,
                own[port].ty
            );
        }
        fix_dims(&mut spec.ty, config);
        spec.optional |= own[port].optional;
        published.push((spec, port));
    }
    // Inner blobs that the caller asked for are offered beside the declared outputs.
    for name in config.expose.iter().filter(|_| noun == "output") {
        if let Some(&port) =
            ports.get(name.as_str()).filter(|&&port| published.iter().all(|taken| taken.1 != port))
        {
            published.push((own[port].clone(), port));
        }
    }
    Ok(published)
}

/// Applies the `dim.<symbol>` options to a declared type, whose symbols the engine does not know.
fn fix_dims(ty: &mut Type, config: &SessionConfig) {
    let Type::Tensor(_, Some(dims)) = ty else { return };
    for dim in dims {
        if let Dim::Symbol(symbol) = dim
            && let Some(&size) = config.dims.get(symbol)
        {
            *dim = Dim::Size(size);
        }
    }
}

/// The new specs in the order of the old. Extra outputs and extra optional inputs are not offered.
fn align(old: &Specs, new: Ported) -> Result<Ported> {
    let (noun, is_input) = (old.noun, old.noun == "input");
    let mut by_name: BTreeMap<String, (Spec, usize)> =
        new.into_iter().map(|pair| (pair.0.name.clone(), pair)).collect();
    let mut aligned = Ported::new();
    for before in &old.list {
        let name = &before.name;
        let Some((after, port)) = by_name.remove(name) else {
            bail!(BadModel, "it has no {noun} \"{name}\"")
        };
        // An input must take all that it took, and an output give nothing that it could not.
        let (wide, narrow) = if is_input { (&after.ty, &before.ty) } else { (&before.ty, &after.ty) };
        if !covers(wide, narrow) {
            bail!(BadModel, "{noun} \"{name}\" is {}, not {}", after.ty, before.ty);
        }
        if is_input && before.optional && !after.optional {
            bail!(BadModel, "input \"{name}\" is no longer optional");
        }
        if after.labels != before.labels {
            bail!(BadModel, "the class labels of {noun} \"{name}\" differ");
        }
        aligned.push((after, port));
    }
    match by_name.values().find(|(spec, _)| is_input && !spec.optional) {
        Some((spec, _)) => bail!(BadModel, "it needs a new input \"{}\"", spec.name),
        None => Ok(aligned),
    }
}
