//! One generation of a model: its engine behind its specs. Every run goes through here.

mod buffers;
mod face;
mod zipper;

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Instant;

pub(crate) use buffers::Buffers;
pub(crate) use face::Face;
use smallvec::SmallVec;

use crate::blob::Reading;
use crate::engine::{self, Control, Engine, Feed, Results};
use crate::error::{Error, Result, bail, error};
use crate::log::{self, LogLevel, LogRecord};
use crate::spec::check;
use crate::sys::{self, ProcessMark};
use crate::{Blob, Key, Kind, Options, Source, Status, arena, format};

/// Walking the host's heap to give its free pages back is worth it only for weights of this size.
const LARGE_MODEL: usize = 1 << 20;

pub(crate) type Feeds = SmallVec<[Feed; 2]>;
pub(crate) type Positions = SmallVec<[usize; 4]>;

/// Checked inputs, and the positions of the outputs to give.
#[derive(Default)]
pub(crate) struct Work {
    pub feeds: Feeds,
    pub outputs: Positions,
}

pub(crate) struct Model {
    pub face: Arc<Face>,
    engine: ManuallyDrop<Box<dyn Engine>>,
    mark: ProcessMark,
    survives_fork: bool,
}

impl Model {
    /// Loads a model, as the successor of `previous` if there is one.
    pub fn load(source: Source<'_>, options: &Options, previous: Option<&Face>) -> Result<Self> {
        let (used_before, _) = arena::usage();
        let model = arena::without_reuse(|| Self::assemble(source, options, previous));
        if arena::usage().0 >= used_before + LARGE_MODEL {
            // The runtime parses a model on the heap, which would stay resident.
            sys::release_free_heap();
        }
        model
    }

    fn assemble(source: Source<'_>, options: &Options, previous: Option<&Face>) -> Result<Self> {
        let loaded = format::load(source, options)?;
        let engine = engine::open(&loaded.code, &loaded.options).map_err(|error| match source {
            Source::Path(path) if error.status() == Status::BadModel => {
                error.context(format_args!("\"{}\"", path.display()))
            }
            _ => error,
        })?;
        let face =
            Face::new(engine.description(), loaded.facts, loaded.options.without_side_files(), previous)?;
        let survives_fork = engine.description().survives_fork && face.options.count("max_batch") <= 1;
        Ok(Self {
            face: Arc::new(face),
            engine: ManuallyDrop::new(engine),
            mark: ProcessMark::current(),
            survives_fork,
        })
    }

    #[inline]
    pub fn check_process(&self) -> Result<()> {
        if !self.survives_fork && !self.mark.is_current() {
            bail!(
                Forked,
                "the session was opened before a fork, and its threads or its worker stayed in the parent; \
                 open it in the child, or before the fork with threads = 1 and neither max_batch nor isolated"
            );
        }
        Ok(())
    }

    /// Resolves names and checks everything that can be checked before a run. `outputs` of `None` is all.
    #[inline]
    pub fn check<'a>(
        &self,
        inputs: impl Iterator<Item = (Key<'a>, Blob)>,
        outputs: Option<&[Key<'_>]>,
        work: &mut Work,
    ) -> Result<()> {
        let face = &*self.face;
        for (key, blob) in inputs {
            let position = key.position_in(&face.inputs, work.feeds.len())?;
            let spec = &face.inputs.list[position];
            if !(spec.optional && blob.kind() == Kind::Optional) {
                check::value("input", spec, &blob)?;
            }
            let blob =
                Reading::new(blob).map_err(|error| error.context(format_args!("input \"{}\"", spec.name)))?;
            work.feeds.push(Feed { position, port: 0, blob });
        }
        // A package's input may be left out if its model runs without it, which only the engine knows.
        check::positions(&face.inputs, work.feeds.iter().map(|feed| feed.position), !face.is_declared)?;
        if face.has_strict_symbols {
            self.check_symbols(&work.feeds)?;
        }
        match outputs {
            None => work.outputs.extend(0..face.outputs.list.len()),
            Some([]) => bail!(BadArgument, "a run must ask for at least one output"),
            Some(keys) => {
                for key in keys {
                    work.outputs.push(key.position_in(&face.outputs, work.outputs.len())?);
                }
                check::positions(&face.outputs, work.outputs.iter().copied(), false)?;
            }
        }
        Ok(())
    }

    fn check_symbols(&self, feeds: &[Feed]) -> Result<()> {
        check::symbols(&self.face.inputs, feeds.iter().map(|feed| (feed.position, &*feed.blob)))
    }

    /// Runs work that this model, or an earlier generation of it, has checked.
    #[inline]
    pub fn run(&self, feeds: &mut [Feed], outputs: &[usize], control: Control<'_>) -> Result<Results> {
        let face = &*self.face;
        feeds.iter_mut().for_each(|feed| feed.port = face.input_ports[feed.position]);
        let ports: Positions = outputs.iter().map(|&position| face.output_ports[position]).collect();
        let mut results = Results::new();
        let logged = control.settings.and_then(|settings| self.debug_tag(&settings.options));
        let outcome = self.engine.run(feeds, &ports, control, &mut results);
        if let Some((tag, start)) = logged {
            let message = format!("the run took {:?} on generation {}", start.elapsed(), face.generation);
            log::emit(LogRecord { level: LogLevel::Debug, tag, message });
        }
        outcome
            .map_err(|error| self.explain(error, feeds.iter().map(|feed| (feed.position, &*feed.blob))))?;
        for (port, zipper) in &face.zippers {
            if let Some(at) = ports.iter().position(|asked| asked == port) {
                results[at] = zipper.zip(&results[at])?;
            }
        }
        if face.is_declared {
            let results = || outputs.iter().copied().zip(&results);
            results().try_for_each(|(position, blob)| {
                check::value("output", &face.outputs.list[position], blob)
            })?;
            check::symbols(&face.outputs, results())?;
        }
        results.iter_mut().for_each(|blob| blob.set_generation(face.generation));
        Ok(results)
    }

    /// The tag to log a run under, and the time now, if its options or the session's ask for debug messages.
    fn debug_tag(&self, run: &Options) -> Option<(String, Instant)> {
        let is_debug = if run.is_set("log_level") {
            run.text("log_level").as_deref() == Some("debug")
        } else {
            self.face.logs_debug
        };
        is_debug.then(|| (run.text("tag").unwrap_or_default(), Instant::now()))
    }

    /// Leads an engine's failure with the mismatch that probably caused it.
    #[cold]
    fn explain<'a>(&self, error: Error, inputs: impl Iterator<Item = (usize, &'a Blob)> + Clone) -> Error {
        let specs = &self.face.inputs;
        let cause = match error.status() {
            Status::Engine => check::symbols(specs, inputs).err(),
            Status::SpecMismatch => check::positions(specs, inputs.map(|(position, _)| position), true).err(),
            _ => None,
        };
        cause.map_or(error.clone(), |cause| error!(SpecMismatch, "{cause}. The engine then failed: {error}"))
    }

    pub fn end_profiling(&self) -> Result<()> {
        self.engine.end_profiling()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        // In a forked child, dropping the engine would wait for threads that are not there.
        if self.check_process().is_ok() {
            // SAFETY: the engine is not used again.
            unsafe { ManuallyDrop::drop(&mut self.engine) };

            if arena::release_idle() >= LARGE_MODEL {
                sys::release_free_heap();
            }
        }
    }
}
