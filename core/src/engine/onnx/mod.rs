//! The ONNX Runtime engine. Nothing outside this module names `ort`.
//!
//! It calls the C API through `ort::sys`, because `ort`'s safe layer allows one run at a time, rejects strings
//! that are not UTF-8 and cannot tell an unknown rank from a scalar.

mod allocator;
mod api;
mod cache;
mod control;
mod describe;

mod load;
mod logging;
mod providers;
mod runtime;
mod settings;
mod small_runs;
mod values;
mod wrapped;

use std::collections::HashSet;
use std::ffi::CString;
use std::ptr;
use std::time::Duration;

use crate::format::package::check_version;
use crate::options::SessionConfig;
use crate::sync::{Mutex, MutexGuard};
use ort::sys;
pub use providers::providers;
pub(crate) use providers::register as register_plugins;
pub(crate) use runtime::reconfigure;
pub use runtime::{runtime_path, runtime_version};
use smallvec::SmallVec;

use self::api::{Owned, c_text, call};
use self::settings::Settings;
use self::small_runs::Frames;
use self::values::Value;
use self::wrapped::Wrapped;
use super::{Binding, Control, Description, Engine, Feed, Results};
use crate::error::{Result, bail, error};
use crate::format::OnnxCode;
use crate::{Blob, Kind, Spec};

struct Onnx {
    session: Owned<sys::OrtSession>,
    /// Memory that `session` reads, and so dropped after it.
    _lent: Option<OnnxCode>,
    description: Description,
    names: Names,
    frames: Frames,
    /// Only the CPU provider is known to bear concurrent runs, so the others take turns.
    turn: Option<Mutex<()>>,
    trace: Mutex<Option<load::Draft>>,
}

struct Names {
    inputs: Vec<CString>,
    outputs: Vec<CString>,
    /// The ports of outputs that are also inputs.
    passed_through: Vec<usize>,
    /// Those, and the ports of optional outputs. The runtime may leave a buffer for one unwritten, and succeed.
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

pub(super) fn open(code: &OnnxCode, config: &SessionConfig) -> Result<Box<dyn Engine>> {
    // A load takes several of the runtime's global locks.
    let _no_fork = crate::sys::postpone_forks()?;
    let runtime = runtime::get()?;
    if let Some(range) = &code.versions {
        check_version(range, "ONNX Runtime", &runtime.version)?;
    }
    let libraries = super::libraries::resolve(&code.libraries, config)?;
    let settings = Settings::new(runtime, config, &libraries)?;
    let (session, trace) = load::session(runtime, &settings, code, config, &libraries)?;
    let (inputs, outputs) = describe::specs(&session)?;
    // A custom operator may have effects that a repeated run would double, or own threads.
    let is_plain = settings.is_cpu_only() && libraries.is_empty() && trace.is_none();
    Ok(Box::new(Onnx {
        names: Names::new(&inputs, &outputs)?,
        description: Description {
            inputs,
            outputs,
            metadata: describe::metadata(&session)?,
            providers: providers::in_use(session.0, &settings.providers)?,
            threads: settings.threads,
            survives_fork: settings.is_cpu_only() && settings.is_threadless && trace.is_none(),
        },
        frames: Frames::new(is_plain),
        turn: (!settings.is_cpu_only()).then(Mutex::default),
        trace: trace.into(),
        _lent: settings::borrows(code, config).then(|| code.clone()),
        session,
    }))
}

impl Onnx {
    #[inline]
    fn take_turn(&self, control: Control<'_>) -> Result<Option<MutexGuard<'_, ()>>> {
        let Some(turn) = &self.turn else { return Ok(None) };
        let Some(interrupt) = control.interrupt else { return Ok(Some(turn.lock())) };
        loop {
            interrupt.check()?;
            if let Some(guard) = turn.try_lock() {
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
            // Such an output is the input's own memory, or the model's default for it.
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
        let _turn = self.take_turn(control)?;
        control::apply(control, |options| {
            // An adapter changes the weights, and perhaps the shapes with them.
            let is_adapted = control.settings.is_some_and(|settings| !settings.adapters.is_empty());
            let Some(mut slot) = self.frames.slot().filter(|_| !is_adapted) else {
                return self.run_ordinary(options, inputs, outputs, results);
            };
            let Some(frame) = slot.frame_for(inputs, outputs) else {
                self.run_ordinary(options, inputs, outputs, results)?;
                slot.observe(&self.names, inputs, outputs, results);
                return Ok(());
            };
            // SAFETY: the frame fits the inputs, and the session and the options are live.
            unsafe { frame.run(self.session.0, options, inputs, results) }.or_else(|_| {
                results.clear();
                self.run_ordinary(options, inputs, outputs, results).inspect(|()| self.frames.disable())
            })
        })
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
        let _turn = self.take_turn(control)?;
        // SAFETY: the session and the options are live, and the caller has claimed the buffers.
        control::apply(control, |options| unsafe { wrapped.run(self.session.0, options) })
    }

    fn end_profiling(&self) -> Result<()> {
        let trace = self.trace.lock().take();
        trace
            .ok_or_else(|| {
                error!(BadArgument, "no trace is being recorded; open the session with the profile option")
            })?
            .publish_trace(&self.session)
    }
}

impl Drop for Onnx {
    fn drop(&mut self) {
        if let Some(trace) = self.trace.lock().take() {
            _ = trace.publish_trace(&self.session);
        }
    }
}
