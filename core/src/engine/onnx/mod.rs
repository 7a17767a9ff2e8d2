//! The ONNX Runtime engine. Nothing outside this module names `ort`.
//!
//! It calls the C API through `ort::sys`, because `ort`'s safe layer allows one run at a time, rejects strings
//! that are not UTF-8 and cannot tell an unknown rank from a scalar.

mod allocator;
mod api;
mod cache;
mod control;
mod describe;
mod forests;
mod load;
mod logging;
mod output_file;
mod pool_threads;
mod provider_settings;
mod providers;
mod runtime;
mod settings;
mod small_runs;
mod values;
mod wrapped;

use std::collections::HashSet;
use std::ffi::CString;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::format::package::check_version;
use crate::options::SessionConfig;
use crate::spec::check;
use crate::sync::{Mutex, MutexGuard};
use ort::sys;
pub use providers::providers;
pub(crate) use providers::register as register_plugins;
pub(crate) use runtime::reconfigure;
pub use runtime::{runtime_path, runtime_version};
use smallvec::SmallVec;

use self::api::{Owned, c_text, call};
use self::forests::Forests;
use self::load::Load;
use self::output_file::OutputFile;
use self::small_runs::SmallRuns;
use self::values::Value;
use self::wrapped::Wrapped;
use super::{Binding, Control, Description, Engine, Feed, Results};
use crate::error::{Result, bail, error};
use crate::format::OnnxCode;
use crate::{Blob, Kind, Spec, Status};

struct Onnx {
    session: Owned<sys::OrtSession>,
    /// Memory that `session` reads, and so dropped after it.
    _borrowed_code: Option<OnnxCode>,
    /// Likewise, the operators that it calls.
    _forests: Option<Forests>,
    description: Description,
    names: Names,
    small_runs: SmallRuns,
    /// Whether a fork must wait for a run. The first run initialises statics of the runtime, each under a lock that
    /// a child would inherit. It is false from the start for a model whose runs may never end.
    delays_forks: AtomicBool,
    /// Only the CPU provider is known to allow concurrent runs, so with any other they hold this lock.
    run_lock: Option<Mutex<()>>,
    trace: Mutex<Option<Result<OutputFile>>>,
}

struct Names {
    inputs: Vec<CString>,
    outputs: Vec<CString>,
    /// The ports of outputs that are also inputs.
    passed_through: Vec<usize>,
    /// Those, and the ports of outputs that are not tensors. The runtime may succeed without writing a buffer
    /// that is bound to such an output.
    unbindable: Vec<usize>,
}

impl Names {
    fn new(inputs: &[Spec], outputs: &[Spec]) -> Result<Self> {
        let names = |specs: &[Spec]| specs.iter().map(|spec| c_text(&spec.name)).collect::<Result<Vec<_>>>();
        let taken: HashSet<&String> = inputs.iter().map(|spec| &spec.name).collect();
        let ports =
            |test: &dyn Fn(&Spec) -> bool| (0..outputs.len()).filter(|&port| test(&outputs[port])).collect();
        let passed_through = ports(&|spec| taken.contains(&spec.name));
        let unbindable = ports(&|spec| taken.contains(&spec.name) || spec.ty.kind() != Kind::Tensor);
        Ok(Self { inputs: names(inputs)?, outputs: names(outputs)?, passed_through, unbindable })
    }

    fn can_bind(&self, outputs: &[usize]) -> bool {
        !outputs.iter().any(|port| self.unbindable.contains(port))
    }
}

/// `reason` says why the built-in engine does not run the whole graph. It runs the trees if `may_run_trees`.
pub(super) fn open(
    code: &OnnxCode,
    config: &SessionConfig,
    reason: &str,
    may_run_trees: bool,
) -> Result<Box<dyn Engine>> {
    if may_run_trees && let Some((forests, edited)) = Forests::extract(code, config)? {
        match load(&edited, config, format!("{reason}; it runs the trees alone"), Some(forests)) {
            // The edit may have the wrong dtype for an input that the graph does not declare.
            Err(error) if matches!(error.status(), Status::BadModel | Status::Unsupported) => {}
            outcome => return outcome,
        }
    }
    load(code, config, reason.into(), None)
}

fn load(
    code: &OnnxCode,
    config: &SessionConfig,
    engine_reason: String,
    forests: Option<Forests>,
) -> Result<Box<dyn Engine>> {
    // A load takes several of the runtime's global locks.
    let _no_fork = crate::sys::postpone_forks()?;
    let runtime = runtime::get()?;
    if let Some(range) = &code.versions {
        check_version(range, "ONNX Runtime", &runtime.version, config)?;
    }
    let libraries = super::libraries::resolve(&code.libraries, config)?;
    let config = &mut config.clone();
    provider_settings::refuse_graph_capture(config)?;
    provider_settings::name_tensorrt_engines(config, || cache::model_digest(code))?;
    let load = Load { runtime, code, config, libraries: &libraries };
    let settings = load.settings()?;
    forests.iter().try_for_each(|forests| settings.add_operators(&forests.domain))?;
    let (session, trace) = load.session(&settings)?;
    let (inputs, outputs) = describe::specs(&session)?;

    Ok(Box::new(Onnx {
        names: Names::new(&inputs, &outputs)?,
        description: Description {
            inputs,
            outputs,
            metadata: describe::metadata(&session)?,
            engine: "onnxruntime".into(),
            engine_reason,
            providers: providers::in_use(session.0, &settings.providers)?,
            threads: settings.threads,
            survives_fork: settings.is_cpu_only() && settings.is_threadless && trace.is_none(),
        },
        small_runs: SmallRuns::new(code.has_static_shapes && settings.is_cpu_only() && libraries.is_empty()),
        delays_forks: code.has_static_shapes.into(),
        run_lock: (!settings.is_cpu_only()).then(Mutex::default),
        trace: trace.into(),
        _borrowed_code: settings::borrows(code, config).then(|| code.clone()),
        _forests: forests,
        session,
    }))
}

impl Onnx {
    #[inline]
    fn lock_if_needed(&self, control: Control<'_>) -> Result<Option<MutexGuard<'_, ()>>> {
        let Some(lock) = &self.run_lock else { return Ok(None) };
        let Some(interrupt) = control.interrupt else { return Ok(Some(lock.lock())) };
        loop {
            interrupt.check()?;
            if let Some(guard) = lock.try_lock() {
                return Ok(Some(guard));
            }
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    /// Wraps the inputs where they are, and lets the runtime allocate the outputs.
    fn run_ordinary(
        &self,
        options: *const sys::OrtRunOptions,
        inputs: &[Feed],
        outputs: &[usize],
        results: &mut Results,
    ) -> Result<()> {
        let (mut names, mut values) = (SmallVec::<[_; 8]>::new(), SmallVec::<[Value; 8]>::new());
        for feed in inputs.iter().filter(|feed| feed.blob.kind() != Kind::Optional) {
            let spec = &self.description.inputs[feed.port];
            names.push(self.names.inputs[feed.port].as_ptr());
            let value = values::from_blob(&feed.blob, &spec.ty);
            values.push(value.map_err(|error| error.in_input(&spec.name))?);
        }
        let wanted: SmallVec<[_; 8]> =
            outputs.iter().map(|&port| self.names.outputs[port].as_ptr()).collect();
        let mut made: SmallVec<[Value; 8]> = outputs.iter().map(|_| Owned(ptr::null_mut())).collect();
        // SAFETY: the arrays have the lengths that are passed, and the feeds outlive the values over them.
        unsafe {
            call!(Run(
                self.session.0,
                options,
                names.as_ptr(),
                values.as_ptr().cast(),
                values.len(),
                wanted.as_ptr(),
                wanted.len(),
                made.as_mut_ptr().cast()
            ))?;
        }
        for (value, &port) in made.into_iter().zip(outputs) {
            let blob = values::into_blob(value, &self.description.outputs[port].ty)?;
            // An output that is also an input shares the caller's memory or the model's, so it is copied.
            results.push(if self.names.passed_through.contains(&port) { blob.deep_copy()? } else { blob });
        }
        Ok(())
    }
}

impl Engine for Onnx {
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
        let _lock = self.lock_if_needed(control)?;
        let no_fork = self.delays_forks.load(Relaxed).then(crate::sys::postpone_forks);
        let outcome = control::apply(control, |options| {
            // An adapter changes the weights, and perhaps the shapes with them.
            let is_adapted = control.settings.is_some_and(|settings| !settings.adapters.is_empty());
            let Some(mut slot) = self.small_runs.slot().filter(|_| !is_adapted) else {
                return self.run_ordinary(options, inputs, outputs, results);
            };
            if let Some(buffers) = slot.buffers_for(inputs, outputs) {
                // SAFETY: the buffers fit the inputs, and the session and the options are live.
                match unsafe { buffers.run(self.session.0, options, inputs, results) } {
                    // An output has another shape, which only an operator that is newer than our list could cause.
                    Err(error) if error.status() == Status::SpecMismatch => *slot = Default::default(),
                    outcome => return outcome,
                }
            }
            self.run_ordinary(options, inputs, outputs, results)?;
            // The runtime refuses an output buffer that differs from the declared shape, even if that is wrong.
            if results
                .iter()
                .zip(outputs)
                .all(|(blob, &port)| check::has_declared_shape(&self.description.outputs[port], blob))
            {
                slot.observe(&self.names, inputs, outputs, results);
            }
            Ok(())
        });
        if no_fork.is_some() {
            self.delays_forks.store(false, Relaxed);
        }
        outcome
    }

    fn bind(&self, inputs: &[(usize, Blob)], outputs: &[(usize, Blob)]) -> Result<Option<Binding>> {
        if !self.names.can_bind(&outputs.iter().map(|(port, _)| *port).collect::<Vec<_>>()) {
            return Ok(None);
        }
        Ok(Some(Box::new(Wrapped::new(&self.names, inputs, outputs)?)))
    }

    fn run_bound(&self, binding: &mut Binding, control: Control<'_>) -> Result<()> {
        let Some(wrapped) = binding.downcast_mut::<Wrapped>() else {
            bail!(Internal, "the binding is another engine's")
        };
        let _lock = self.lock_if_needed(control)?;
        // SAFETY: the session and the options are live, and the caller has claimed the buffers.
        control::apply(control, |options| unsafe { wrapped.run(self.session.0, options) })
    }

    fn end_profiling(&self) -> Result<()> {
        let trace = self.trace.lock().take();
        trace
            .ok_or_else(|| {
                error!(BadArgument, "no trace is being recorded; open the session with the profile option")
            })??
            .publish_trace(&self.session)
    }
}

impl Drop for Onnx {
    fn drop(&mut self) {
        if let Some(Ok(trace)) = self.trace.lock().take() {
            _ = trace.publish_trace(&self.session);
        }
    }
}
