//! Finding out by experiment whether an output's declared shape is wrong, where the graph cannot tell.
//!
//! Exporters often write the shape that an output had for their example. So a fixed axis 0 is suspect in a
//! model whose inputs take any number of rows.

use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use super::Feeds;
use crate::blob::ReadGuard;
use crate::engine::{self, Control, Description, Engine, Feed, Results, RunSettings};
use crate::error::{Result, bail};
use crate::format::{Code, FormatInfo, InferredDim, OutputShape, onnx};
use crate::interrupt::Interrupt;
use crate::options::{LogThreshold, RunConfig, SessionConfig};
use crate::{Dim, Options, Scope, Spec, Status, Type, element_count, sys};

/// The numbers of rows in the two trial runs.
const ROWS: [i64; 2] = [2, 3];
/// The size of other free axes. An image must be this large to pass through the usual five halvings.
const FREE_SIZE: i64 = 32;
/// Larger inputs are not made up, so that a probe takes little memory.
const MAX_ELEMENTS: usize = 1 << 24;
/// For both runs together. The engine stops after the operator that it is in.
const TIMEOUT: Duration = Duration::from_secs(2);

/// Adds to `format` the shapes of suspect outputs. Made-up inputs need not suit a model, so any failure
/// leaves the declared shapes as they are.
pub(super) fn probe(engine: &dyn Engine, code: &Code, format: &mut FormatInfo, config: &SessionConfig) {
    let description = engine.description();
    let suspects = suspects(description, format);
    if suspects.is_empty() || !has_no_side_effects(code, format, config) {
        return;
    }
    let results = if config.profile.is_some() {
        // The trace is for the caller's runs alone.
        let untraced = SessionConfig { profile: None, save_optimized: None, ..config.clone() };
        engine::open(code, &untraced).and_then(|engine| run_twice(&*engine, &suspects))
    } else {
        run_twice(engine, &suspects)
    };
    let Ok([first, second]) = results else { return };
    let batch = match &required_inputs(description).collect::<Vec<_>>()[..] {
        [(_, lead), others @ ..] if others.iter().all(|(_, spec)| first_dim(spec) == first_dim(lead)) => {
            InferredDim::OfInput { name: lead.name.clone(), axis: 0 }
        }
        _ => InferredDim::Varies,
    };
    for ((&port, first), second) in suspects.iter().zip(&first).zip(&second) {
        let spec = &description.outputs[port];
        let infer =
            |(axis, (&a, &b)): (usize, (&i64, &i64))| match spec.ty.dims().and_then(|dims| dims.get(axis)) {
                _ if [a, b] == ROWS => batch.clone(),
                Some(&Dim::Size(size)) if [a, b] != [size; 2] => InferredDim::Varies,
                // A size that both runs gave may still depend on the data.
                _ => InferredDim::Unknown,
            };
        if first.shape().len() == second.shape().len() {
            let dims = first.shape().iter().zip(second.shape()).enumerate().map(infer).collect();
            format.output_shapes.insert(spec.name.clone(), OutputShape { dims, wrong_declaration: None });
        }
    }
}

fn required_inputs(description: &Description) -> impl Iterator<Item = (usize, &Spec)> {
    description.inputs.iter().enumerate().filter(|(_, spec)| !spec.optional)
}

fn first_dim(spec: &Spec) -> Option<&Dim> {
    spec.ty.dims()?.first()
}

/// The ports of the outputs that are declared without a free axis 0, though every input has one, and for
/// which the graph does not show the truth.
fn suspects(description: &Description, format: &FormatInfo) -> Vec<usize> {
    let takes_rows = |spec: &Spec| matches!(first_dim(spec), Some(Dim::Any | Dim::Symbol(_)));
    let mut inputs = required_inputs(description).peekable();
    if inputs.peek().is_none() || !inputs.all(|(_, spec)| takes_rows(spec)) {
        return Vec::new();
    }
    let is_suspect = |spec: &Spec| {
        let inferred = format.output_shapes.get(&spec.name);
        matches!(spec.ty, Type::Tensor(_, Some(_)))
            && !takes_rows(spec)
            && inferred.is_none_or(|shape| shape.dims.first() == Some(&InferredDim::Unknown))
    };
    (0..description.outputs.len()).filter(|&port| is_suspect(&description.outputs[port])).collect()
}

/// Whether a run is known to end, and to leave later runs as they would have been.
fn has_no_side_effects(code: &Code, format: &FormatInfo, config: &SessionConfig) -> bool {
    let Code::Onnx(code) = code else { return false };
    let has_custom_ops = !code.libraries.is_empty() || !config.custom_ops.is_empty();
    !has_custom_ops && (format.is_pure || onnx::is_pure_ort_format(&code.model))
}

fn run_twice(engine: &dyn Engine, outputs: &[usize]) -> Result<[Results; 2]> {
    let interrupt = Arc::new(Interrupt::new(Some(Instant::now() + TIMEOUT)));
    let (finished, alarm) = (mpsc::channel::<()>(), interrupt.clone());
    let watchdog = sys::spawn("ferrule-probe", move || {
        _ = finished.1.recv_timeout(TIMEOUT);
        alarm.fire(Status::Deadline);
    })?;
    // The engine would log a failure on inputs that the caller never gave.
    let config =
        RunConfig { log_threshold: Some(LogThreshold::Off), ..RunConfig::parse(&Options::new(Scope::Run)) };
    let settings = RunSettings { config, adapters: Vec::new(), prepared: OnceLock::new() };
    let run = |rows: i64| -> Result<Results> {
        let mut results = Results::new();
        let control = Control { settings: Some(&settings), interrupt: Some(&interrupt) };
        engine.run(&made_up_inputs(engine.description(), rows)?, outputs, control, &mut results)?;
        Ok(results)
    };
    let results = run(ROWS[0]).and_then(|first| Ok([first, run(ROWS[1])?]));
    drop(finished.0);
    _ = watchdog.join();
    results
}

fn made_up_inputs(description: &Description, rows: i64) -> Result<Feeds> {
    let mut total = 0_usize;
    let feed = |(port, spec): (usize, &Spec)| {
        let size = |(axis, dim): (usize, &Dim)| match dim {
            Dim::Size(size) => *size,
            _ if axis == 0 => rows,
            _ => FREE_SIZE,
        };
        let shape: Vec<i64> = spec.ty.dims().unwrap_or_default().iter().enumerate().map(size).collect();
        total = total.saturating_add(element_count(&shape)?);
        let (Type::Tensor(dtype, _), ..=MAX_ELEMENTS) = (&spec.ty, total) else {
            bail!(Unsupported, "no input of type {} is made up", spec.ty)
        };
        let fixed = Type::Tensor(*dtype, Some(shape.into_iter().map(Dim::Size).collect()));
        Ok(Feed { position: port, port, blob: ReadGuard::new(fixed.sample(&|_| 1)?)? })
    };
    required_inputs(description).map(feed).collect()
}
