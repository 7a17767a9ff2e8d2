//! What callers see of a model: its specs under their public names, and what is known about it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::zipper::Zipper;
use crate::engine::Description;
use crate::error::{Result, bail, error, suggest};
use crate::format::Facts;
use crate::spec::Specs;
use crate::spec::compare::covers;
use crate::{Dim, Options, Spec, Type};

pub(crate) struct Face {
    pub inputs: Specs,
    pub outputs: Specs,
    /// The engine's port for each position.
    pub input_ports: Vec<usize>,
    pub output_ports: Vec<usize>,
    /// The ports of outputs whose maps are made here.
    pub zippers: Vec<(usize, Zipper)>,
    pub facts: Facts,
    /// The options in force, a package's defaults included.
    pub options: Options,
    pub metadata: BTreeMap<String, String>,
    pub providers: Vec<String>,
    pub threads: usize,
    pub generation: u64,
    /// Whether a package declared the specs. They are then enforced, on outputs too.
    pub is_declared: bool,
    pub has_strict_symbols: bool,
    pub logs_debug: bool,
}

/// Specs, each with its port.
type Ported = Vec<(Spec, usize)>;

impl Face {
    /// With `previous`, the specs take its order, and the model is refused if its callers would break.
    pub fn new(
        engine: &Description,
        mut facts: Facts,
        options: Options,
        previous: Option<&Self>,
    ) -> Result<Self> {
        check_fixed_symbols(&facts, &options)?;
        let declared = facts.declared.take();
        let is_declared = declared.is_some();
        let (inputs, outputs) = declared.map(|declared| (declared.inputs, declared.outputs)).unzip();
        let mut inputs = publish("input", &engine.inputs, inputs, &options)?;
        let (mut own_outputs, mut zippers) = (engine.outputs.clone(), Vec::new());
        for (port, spec) in own_outputs.iter_mut().enumerate().filter(|_| facts.defers_maps) {
            if let Some(zipper) = facts.labels.get(&spec.name).map(Zipper::new) {
                spec.ty = zipper.ty();
                zippers.push((port, zipper));
            }
        }
        let mut outputs = publish("output", &own_outputs, outputs, &options)?;
        for (spec, port) in &mut outputs {
            spec.labels = facts.labels.get(&engine.outputs[*port].name).cloned().or(spec.labels.take());
        }
        if let Some(previous) = previous {
            let refused =
                |error: crate::Error| error.context("the new model is incompatible, so the old one stays");
            inputs = align(&previous.inputs, inputs).map_err(refused)?;
            outputs = align(&previous.outputs, outputs).map_err(refused)?;
            if previous.facts.classes != facts.classes {
                return Err(refused(error!(BadModel, "its class labels differ")));
            }
        }
        let ((inputs, input_ports), (outputs, output_ports)) =
            (inputs.into_iter().unzip(), outputs.into_iter().unzip());
        let mut metadata = engine.metadata.clone();
        metadata.append(&mut facts.metadata);
        Ok(Self {
            inputs: Specs::new("input", inputs),
            outputs: Specs::new("output", outputs),
            input_ports,
            output_ports,
            zippers,
            facts,
            metadata,
            providers: engine.providers.clone(),
            threads: engine.threads,
            generation: previous.map_or(1, |previous| previous.generation + 1),
            is_declared,
            has_strict_symbols: is_declared || options.flag("strict_symbols"),
            logs_debug: crate::process::log_level(&options) == "debug",
            options,
        })
    }
}

/// The engine would ignore a misspelt `dim.<symbol>`.
fn check_fixed_symbols(facts: &Facts, options: &Options) -> Result<()> {
    let Some(own) = &facts.symbols else { return Ok(()) };
    let declared = facts
        .declared
        .iter()
        .flat_map(|declared| &declared.inputs)
        .flat_map(|(spec, _)| spec.ty.dims())
        .flatten();
    let declared = declared.filter_map(|dim| if let Dim::Symbol(symbol) = dim { Some(symbol) } else { None });
    let known: BTreeSet<&str> = own.iter().chain(declared).map(String::as_str).collect();
    match options.family("dim.").find(|(symbol, _)| !known.contains(symbol)) {
        Some((symbol, _)) => bail!(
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
    options: &Options,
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
        fix_dims(&mut spec.ty, options);
        spec.optional |= own[port].optional;
        published.push((spec, port));
    }
    // Inner blobs that the caller asked for are offered beside the declared outputs.
    for name in options.list("expose").iter().filter(|_| noun == "output") {
        if let Some(&port) =
            ports.get(name.as_str()).filter(|&&port| published.iter().all(|taken| taken.1 != port))
        {
            published.push((own[port].clone(), port));
        }
    }
    Ok(published)
}

/// Applies the `dim.<symbol>` options to a declared type, whose symbols the engine does not know.
fn fix_dims(ty: &mut Type, options: &Options) {
    let Type::Tensor(_, Some(dims)) = ty else { return };
    for dim in dims {
        if let Dim::Symbol(symbol) = dim
            && let key = format!("dim.{symbol}")
            && options.is_set(&key)
        {
            *dim = Dim::Size(options.count(&key) as i64);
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
