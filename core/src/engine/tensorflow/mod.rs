//! The TensorFlow engine, over a C library that the user has installed.

mod api;
mod locate;
mod session;
mod tensor;

use std::time::Instant;

use self::api::Api;
use self::session::{Endpoint, Session};
use super::threads::ThreadReserve;
use super::{Control, Description, Engine, Feed, Results, libraries};
use crate::error::{Error, Result, error};
use crate::format::package::check_version;
use crate::format::tensorflow::proto;
use crate::format::tensorflow::{Port, Stored, TensorFlowCode};
use crate::options::SessionConfig;
use crate::{Spec, Status, Type, log, sys};

/// A margin for threads that TensorFlow starts outside its pools.
const SPARE_THREADS: usize = 4;

struct TensorFlow {
    session: Session,
    description: Description,
    /// Each input's endpoint, and the name of its node.
    inputs: Vec<(Endpoint, String)>,
    outputs: Vec<Endpoint>,
    /// Why table initialisers failed, for the error of a run that needs such a table.
    table_faults: Vec<String>,
}

pub(super) fn open(code: &TensorFlowCode, config: &SessionConfig) -> Result<Box<dyn Engine>> {
    check_options(config)?;
    let api = Api::get(config.log_threshold)?;
    let version = api.version_text();
    if let Some(range) = &code.versions {
        check_version(range, "TensorFlow", &version, config)?;
    }
    for library in libraries::resolve(&code.libraries, config)? {
        session::load_operators(api, &library.path)
            .map_err(|cause| library.load_error(&cause).with_status(Status::BadArgument))?;
    }
    let threads = config.threads.unwrap_or_else(sys::usable_cpus);
    let inter_threads = config.inter_threads.unwrap_or_else(sys::usable_cpus);
    check_threads_can_start(&code.stored, threads, inter_threads)?;
    let session_config = proto::SessionConfig {
        device_counts: [("GPU".into(), 0)].into(),
        intra_op_threads: threads as i32,
        inter_op_threads: inter_threads as i32,
        // A graph that was trained on a GPU may still assign its nodes to that device.
        allow_soft_placement: true,
        // With a thread pool for each session, a stuck run cannot block other sessions.
        use_per_session_threads: true,
    };
    let session = Session::open(api, &code.stored, &session_config).map_err(suggest_custom_ops)?;
    let table_faults = initialize(&session, code)?;
    table_faults.iter().for_each(|fault| log::warn(config.log_threshold, fault.clone()));

    let metadata = [("tensorflow_version".into(), version)].into();
    let description = Description {
        metadata,
        engine: "tensorflow".into(),
        engine_reason: "it is a TensorFlow model".into(),
        providers: vec!["cpu".into()],
        threads,
        ..Description::default()
    };
    let mut engine =
        TensorFlow { session, description, inputs: Vec::new(), outputs: Vec::new(), table_faults };
    for port in &code.inputs {
        let (at, mut spec) = engine.resolve("input", port)?;
        spec.optional = engine.session.has_default(at);
        engine.inputs.push((at, port.tensor.split(':').next().unwrap_or_default().into()));
        engine.description.inputs.push(spec);
    }
    for port in engine.sink_ports(&code.sinks)?.iter().chain(&code.outputs) {
        let (at, spec) = engine.resolve("output", port)?;
        engine.outputs.push(at);
        engine.description.outputs.push(spec);
    }
    Ok(Box::new(engine))
}

/// Runs the table initialisers and the init operators, and returns why any of the former failed.
fn initialize(session: &Session, code: &TensorFlowCode) -> Result<Vec<String>> {
    let run = |name: &str| session.run(&[], &[], &[session.find(name)?], 0);
    let failed: Vec<&String> = code.table_initializers.iter().filter(|name| run(name).is_err()).collect();
    for name in &code.init_ops {
        run(name).map_err(|cause| suggest_custom_ops(error!(BadModel, "init op \"{name}\": {cause}")))?;
    }
    // A table may be filled from a variable that an init operator has only now set.
    let fault = |name: &String| Some(format!("table initialiser \"{name}\" failed: {}", run(name).err()?));
    Ok(failed.into_iter().filter_map(fault).collect())
}

/// TensorFlow aborts the process if one of its threads cannot start, and has no way to be handed threads. So as
/// many as it will need are started and stopped first, which turns a limit into an error.
fn check_threads_can_start(stored: &Stored, threads: usize, inter_threads: usize) -> Result<()> {
    // Besides the session's two pools, TensorFlow starts one to restore a SavedModel's variables, and about a
    // thread for each CPU while it optimises the graph.
    let restore_threads = if matches!(stored, Stored::Saved { .. }) { threads } else { 0 };
    let reserve =
        ThreadReserve::new(threads + inter_threads + restore_threads + sys::usable_cpus() + SPARE_THREADS);
    reserve.map(drop).map_err(|error| error.followed_by(". For TensorFlow, lower \"inter_threads\" too"))
}

/// Adds advice to TensorFlow's error for an operator that it does not have. The C API gives that error no code of
/// its own, so only the wording tells it apart.
fn suggest_custom_ops(error: Error) -> Error {
    if !error.message().contains("Op type not registered") {
        return error;
    }
    let advice = " If it is a custom operator, set the option \"custom_ops\" to the library that defines it";
    error.followed_by(advice).with_option("custom_ops")
}

/// Refuses the ONNX Runtime options that a caller would wrongly assume to have taken effect. Those that only tune
/// speed are ignored.
fn check_options(config: &SessionConfig) -> Result<()> {
    let foreign = [
        config.save_onnx.as_ref().map(|_| "save_onnx".into()),
        config.save_optimized.as_ref().map(|_| "save_optimized".into()),
        config.initializers.keys().next().map(|name| format!("initializer.{name}")),
    ];
    if let Some(key) = foreign.into_iter().flatten().next() {
        return Err(
            error!(Unsupported, "option \"{key}\" does not work on a TensorFlow model").with_option(&key)
        );
    }
    if !config.providers.iter().any(|provider| provider == "cpu") {
        return Err(error!(Unsupported, "TensorFlow models run on \"cpu\" only; list it as a fallback")
            .in_option("provider"));
    }
    Ok(())
}

impl TensorFlow {
    fn resolve(&self, noun: &str, port: &Port) -> Result<(Endpoint, Spec)> {
        let named = |error: Error| {
            error
                .context(format_args!("{noun} \"{}\" ({})", port.name, port.tensor))
                .with_name(noun, &port.name)
        };
        let at = self.session.find(&port.tensor).map_err(named)?;
        let ty = match self.session.type_of(at).map_err(named)? {
            Type::Tensor(dtype, inferred) => Type::Tensor(dtype, port.dims.clone().or(inferred)),
            other => other,
        };
        Ok((at, Spec::new(&port.name, ty)))
    }

    /// The outputs of these nodes whose dtypes a blob can hold. Output 0 is named after its node, and the
    /// others `node:index`.
    fn sink_ports(&self, sinks: &[String]) -> Result<Vec<Port>> {
        let mut ports = Vec::new();
        for node in sinks {
            for index in 0..self.session.output_count(self.session.find(node)?) {
                let name = if index == 0 { node.clone() } else { format!("{node}:{index}") };
                ports.push(Port::new(&name, &name));
            }
        }
        ports.retain(|port| self.resolve("output", port).is_ok());
        Ok(ports)
    }

    /// Rewrites TensorFlow's errors in Ferrule's terms. Above all, an unfed placeholder becomes a missing
    /// input.
    fn explain(&self, error: Error, given: &[Feed]) -> Error {
        let is_missed = |&port: &usize| {
            given.iter().all(|feed| feed.port != port)
                && error.message().contains(&format!("placeholder tensor '{}'", self.inputs[port].1))
        };
        match (0..self.inputs.len()).find(is_missed).map(|port| &self.description.inputs[port]) {
            Some(spec) => error!(SpecMismatch, "missing input \"{}\"; expected {}", spec.name, spec.ty)
                .with_name("input", &spec.name),
            None if error.status() == Status::Deadline => {
                error!(Deadline, "the run did not finish within its timeout")
            }
            None if error.message().contains("Table not initialized") => match self.table_faults.first() {
                Some(fault) => error.followed_by(format_args!(" When the model opened, {fault}")),
                None => error.followed_by(" Name the operator that fills it in the option \"init_ops\""),
            },
            None => suggest_custom_ops(error),
        }
    }
}

impl Engine for TensorFlow {
    fn description(&self) -> &Description {
        &self.description
    }

    fn run(
        &self,
        inputs: &[Feed],
        outputs: &[usize],
        control: Control<'_>,
        results: &mut Results,
    ) -> Result<()> {
        if control.settings.is_some_and(|settings| !settings.adapters.is_empty()) {
            return Err(error!(Unsupported, "option \"adapters\" does not work on a TensorFlow model")
                .with_option("adapters"));
        }
        let check_interrupt = || control.interrupt.map_or(Ok(()), |interrupt| interrupt.check());
        check_interrupt()?;
        let feeds: Vec<_> = inputs.iter().map(|feed| (self.inputs[feed.port].0, &feed.blob)).collect();
        // TensorFlow refuses to fetch a tensor that is also fed, so such an output is copied from the input.
        let fed = |at: Endpoint| feeds.iter().find(|feed| feed.0 == at).map(|feed| feed.1);
        let wanted = || outputs.iter().map(|&port| self.outputs[port]);
        let fetches: Vec<_> = wanted().filter(|&at| fed(at).is_none()).collect();
        // The C API stops a run only by its timeout, so a cancel takes effect when the run ends.
        let timeout_ms = control.interrupt.and_then(|interrupt| interrupt.deadline()).map_or(0, |deadline| {
            deadline.saturating_duration_since(Instant::now()).as_millis().min(i32::MAX as u128) as i64 + 1
        });
        let fetched = if fetches.is_empty() {
            Ok(Vec::new())
        } else {
            self.session.run(&feeds, &fetches, &[], timeout_ms)
        };
        check_interrupt()?;
        let mut fetched = fetched.map_err(|error| self.explain(error, inputs))?.into_iter();
        for at in wanted() {
            results.extend(fed(at).map(|blob| blob.deep_copy()).transpose()?.or_else(|| fetched.next()));
        }
        Ok(())
    }
}
