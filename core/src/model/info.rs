//! The one description of a loaded model: its specs under their public names, and all that is known about it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use super::columns::Columns;
use super::row_probe::ProbeRecord;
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
    pub columns: Columns,
    /// The engine's port for each position.
    pub input_ports: Vec<usize>,
    pub output_ports: Vec<usize>,
    /// The positions of the outputs whose shapes the engine has wrong, so that it would refuse their buffers.
    pub misdeclared_outputs: Vec<usize>,
    pub format: FormatInfo,
    /// The options in force, a package's defaults included.
    pub config: SessionConfig,
    /// The files that it was read from.
    pub files: Vec<PathBuf>,
    /// What the graph shows, unless the caller has set `assume_independent_rows`.
    pub rows: RowIndependence,
    /// What probes have shown, if the graph leaves `rows` unknown.
    pub probes: ProbeRecord,
    pub metadata: BTreeMap<String, String>,
    pub engine: String,
    pub engine_reason: String,
    pub providers: Vec<String>,
    pub threads: usize,
    pub generation: u64,
    /// Whether a package declared the specs. They are then enforced, on outputs too.
    pub is_declared: bool,
    pub has_strict_symbols: bool,
    /// Whether a caller has passed images to this generation or an earlier one, so that the next must take them.
    pub has_taken_images: AtomicBool,
}

type SpecsWithPorts = Vec<(Spec, usize)>;

impl ModelInfo {
    /// Whether the engine takes about equally long on inputs of equal shapes, and waits for no other process.
    #[inline]
    pub fn is_predictable(&self) -> bool {
        self.format.is_loop_free && !self.format.is_sized_by_data && !self.config.isolated
    }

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
            let own = &engine.outputs[*port];
            let labels = format.named_classes.get(&own.name).or_else(|| format.labels.get(&own.name));
            spec.labels = labels.or(own.labels.as_ref()).or(format.score_labels.get(&own.name)).cloned();
        }
        let misdeclared_ports = correct_shapes(&mut outputs, &inputs, engine, &format, is_declared);
        let has_taken_images =
            previous.is_some_and(|previous| previous.has_taken_images.load(Ordering::Relaxed));
        if let Some(previous) = previous {
            let refused =
                |error: crate::Error| error.context("the new model is incompatible, so the old one stays");
            inputs = align(&previous.inputs, inputs).map_err(refused)?;
            outputs = align(&previous.outputs, outputs).map_err(refused)?;
            let mut pairs = previous.inputs.list.iter().zip(&inputs).filter(|_| has_taken_images);
            if let Some((lost, _)) =
                pairs.find(|(before, (after, _))| before.takes_images && !after.takes_images)
            {
                return Err(refused(error!(BadModel, "input \"{}\" no longer takes images", lost.name)));
            }
            if previous.format.classes != format.classes {
                return Err(refused(error!(BadModel, "its class labels differ")));
            }
        }
        let misdeclared_outputs =
            (0..outputs.len()).filter(|&at| misdeclared_ports.contains(&outputs[at].1)).collect();
        let probes = ProbeRecord::new(outputs.len());
        let ((inputs, input_ports), (outputs, output_ports)) =
            (inputs.into_iter().unzip(), outputs.into_iter().unzip());
        let mut metadata = engine.metadata.clone();
        metadata.append(&mut format.metadata);
        let inputs = Specs::new("input", inputs);
        Ok(Self {
            columns: Columns::new(&inputs.list, &metadata, &config.table)?,
            inputs,
            outputs: Specs::new("output", outputs),
            input_ports,
            output_ports,
            misdeclared_outputs,
            probes,
            rows: if config.assume_independent_rows {
                RowIndependence::Independent
            } else {
                format.rows.clone()
            },
            files,
            format,
            metadata,
            engine: engine.engine.clone(),
            engine_reason: engine.engine_reason.clone(),
            providers: engine.providers.clone(),
            threads: engine.threads,
            generation: previous.map_or(1, |previous| previous.generation + 1),
            is_declared,
            has_strict_symbols: is_declared || config.strict_symbols,
            has_taken_images: has_taken_images.into(),
            config,
        })
    }

    /// What the graph shows of the rows, or else that a probe has found them to be dependent.
    pub fn row_independence(&self) -> RowIndependence {
        self.probes.disagreement().cloned().map_or_else(|| self.rows.clone(), RowIndependence::Dependent)
    }
}

/// Refuses a `dim.<symbol>` option for a symbol that no input has. The engine would ignore a misspelt one.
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

/// The specs that callers see: those that a package declares, or else the engine's `own`.
fn publish(
    noun: &str,
    own: &[Spec],
    declared: Option<Vec<(Spec, String)>>,
    config: &SessionConfig,
) -> Result<SpecsWithPorts> {
    let Some(declared) = declared else { return Ok(own.iter().cloned().zip(0..).collect()) };
    let ports: HashMap<&str, usize> = own.iter().map(|spec| spec.name.as_str()).zip(0..).collect();
    let mut published = SpecsWithPorts::new();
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
        (spec.takes_images, spec.takes_any_dtype) = (own[port].takes_images, own[port].takes_any_dtype);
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

/// Gives each output that the model misdeclares its true shape, and returns the ports that the engine has
/// wrong.
///
/// A package's declaration is corrected too, because packing copies the model's. For any other output, a
/// package may declare what it likes, and that is enforced.
fn correct_shapes(
    outputs: &mut SpecsWithPorts,
    inputs: &SpecsWithPorts,
    engine: &Description,
    format: &FormatInfo,
    is_declared: bool,
) -> BTreeSet<usize> {
    let by_own_name: HashMap<&str, &Spec> =
        inputs.iter().map(|(spec, port)| (engine.inputs[*port].name.as_str(), spec)).collect();
    let input_dims = |name: &str| by_own_name.get(name)?.ty.dims().map(<[Dim]>::to_vec);
    let mut misdeclared_ports = BTreeSet::new();
    for (spec, port) in outputs {
        let own = &engine.outputs[*port];
        let (Some(shape), Type::Tensor(_, dims)) = (format.output_shapes.get(&own.name), &mut spec.ty) else {
            continue;
        };
        let correct = |dims: Option<&[Dim]>| shape.correct(dims?, input_dims);
        let of_engine = correct(own.ty.dims());
        misdeclared_ports.extend(of_engine.is_some().then_some(*port));
        // The engine forgets a declared size or rank that its own inference contradicts.
        let Some(true_dims) = of_engine.or_else(|| correct(shape.wrong_declaration.as_deref())) else {
            continue;
        };
        *dims = if is_declared { correct(dims.as_deref()).or(dims.take()) } else { Some(true_dims) };
    }
    misdeclared_ports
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
fn align(old: &Specs, new: SpecsWithPorts) -> Result<SpecsWithPorts> {
    let (noun, is_input) = (old.noun, old.noun == "input");
    let mut by_name: BTreeMap<String, (Spec, usize)> =
        new.into_iter().map(|pair| (pair.0.name.clone(), pair)).collect();
    let mut aligned = SpecsWithPorts::new();
    for before in &old.list {
        let name = &before.name;
        let Some((after, port)) = by_name.remove(name) else {
            bail!(BadModel, "it has no {noun} \"{name}\"")
        };
        // The new input must accept every value that the old one did, and the new output must fit the old
        // spec.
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
