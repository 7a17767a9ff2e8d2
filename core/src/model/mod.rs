//! One generation of a model: its engine and stages behind its specs. Every run goes through here.

mod buffers;
mod columns;
mod info;
mod labels;
mod row_probe;
mod shape_probe;
mod stages;

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

pub(crate) use buffers::Buffers;
pub use columns::ColumnMatch;
pub(crate) use info::ModelInfo;
pub(crate) use row_probe::JointRun;
use smallvec::SmallVec;

use crate::blob::ReadGuard;
use crate::engine::{self, Control, Engine, Feed, Results};
use crate::error::{Error, Result, bail};
use crate::log::{self, LogLevel, LogRecord};
use crate::options::{LogThreshold, RunConfig, SessionConfig};
use crate::spec::check;
use crate::sys::{self, ForkEpoch};
use crate::{Blob, DType, Key, Kind, Options, RowIndependence, Source, Spec, Status, arena, format, image};

/// Walking the host's heap to give its free pages back is worth it only for weights of this size.
const LARGE_MODEL: usize = 1 << 20;

pub(crate) type Feeds = SmallVec<[Feed; 2]>;
pub(crate) type Positions = SmallVec<[usize; 4]>;

/// Checked inputs, and the positions of the outputs to give.
#[derive(Default)]
pub(crate) struct CheckedRun {
    pub feeds: Feeds,
    pub outputs: Positions,
    /// The model that must run them even after a reload, because they follow its features and categories.
    pub pinned: Option<Arc<Model>>,
}

pub(crate) struct Model {
    pub info: Arc<ModelInfo>,
    engine: ManuallyDrop<Box<dyn Engine>>,
    account: arena::Account,
    epoch: ForkEpoch,
    survives_fork: bool,
}

impl Model {
    /// Loads a model, as the successor of `previous` if there is one.
    pub fn load(source: Source<'_>, options: &Options, previous: Option<&ModelInfo>) -> Result<Self> {
        let (used_before, _) = arena::usage();
        let model = arena::without_reuse(|| Self::assemble(source, options, previous));
        if arena::usage().0 >= used_before + LARGE_MODEL {
            // The runtime parses a model on the heap, which would stay resident.
            sys::release_free_heap();
        }
        model
    }

    fn assemble(source: Source<'_>, options: &Options, previous: Option<&ModelInfo>) -> Result<Self> {
        let format::Loaded { code, mut format, config, reader } = format::load(source, options)?;
        let account = arena::Account::open();
        let engine = account.charge(|| engine::open(&code, &config)).map_err(|error| match source {
            Source::Path(path) if error.status() == Status::BadModel => {
                error.context(format_args!("\"{}\"", path.display()))
            }
            _ => error,
        });
        let engine = reader.check_not_rewritten().and(engine)?;
        // The built-in engine gives scores as tensors even where the graph has kept its ZipMap.
        format.defers_maps |= engine.description().engine == engine::BUILTIN && !config.dense_maps;
        shape_probe::probe(&*engine, &code, &mut format, &config);
        labels::take_options(&mut format, &config)?;
        let engine = stages::around(engine, &mut format, &config)?;
        labels::place(engine.description(), &mut format, &config)?;
        let mut config = SessionConfig::parse(config.options.without_side_files());
        if matches!(code, format::Code::Python(_)) {
            // The queue executes as many runs at once as there are workers, which is one by default.
            config.queue.concurrency.get_or_insert(1);
        }
        let info = ModelInfo::new(engine.description(), format, config, reader.paths(), previous)?;
        let survives_fork = engine.description().survives_fork && info.config.queue.max_batch.is_none();
        Ok(Self {
            info: Arc::new(info),
            engine: ManuallyDrop::new(engine),
            account,
            epoch: ForkEpoch::current(),
            survives_fork,
        })
    }

    #[inline]
    pub fn check_process(&self) -> Result<()> {
        if !self.survives_fork && !self.epoch.is_current() {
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
        run: &mut CheckedRun,
    ) -> Result<()> {
        let info = &*self.info;
        for (key, mut blob) in inputs {
            let position = key.position_in(&info.inputs, run.feeds.len())?;
            let spec = &info.inputs.list[position];
            if !(spec.optional && blob.kind() == Kind::Optional)
                && let Err(mismatch) = check::value("input", spec, &blob)
            {
                blob = self.images_instead(spec, &blob, mismatch)?;
            }
            let blob = ReadGuard::new(blob).map_err(|error| error.in_input(&spec.name))?;
            run.feeds.push(Feed { position, port: 0, blob });
        }
        // A package's input may be left out if its model runs without it, which only the engine knows.
        check::positions(&info.inputs, run.feeds.iter().map(|feed| feed.position), !info.is_declared)?;
        if info.has_strict_symbols {
            self.check_symbols(&run.feeds)?;
        }
        match outputs {
            None => run.outputs.extend(0..info.outputs.list.len()),
            Some([]) => bail!(BadArgument, "a run must ask for at least one output"),
            Some(keys) => {
                for key in keys {
                    run.outputs.push(key.position_in(&info.outputs, run.outputs.len())?);
                }
                check::positions(&info.outputs, run.outputs.iter().copied(), false)?;
            }
        }
        Ok(())
    }

    /// The batch of images that a value is, for an input that takes them. Otherwise it fails with `mismatch`.
    #[cold]
    fn images_instead(&self, spec: &Spec, blob: &Blob, mismatch: Error) -> Result<Blob> {
        if spec.takes_images {
            let batch = image::as_batch(blob).map_err(|error| error.in_input(&spec.name))?.ok_or(mismatch)?;
            self.info.has_taken_images.store(true, Ordering::Relaxed);
            return Ok(batch);
        }
        let could_be_files = blob.shape().len() < 2
            && matches!(blob.dtype(), Some(DType::String | DType::Uint8 | DType::Int8));
        if !could_be_files || spec.ty.dims().is_none_or(|dims| dims.len() != 4) {
            return Err(mismatch);
        }
        Err(match &self.info.format.image_fault {
            Some(fault) => {
                mismatch.followed_by(format_args!(". It takes no image files, because of {fault}"))
            }
            None => mismatch.followed_by(". To pass image files, give the session \"image\" options"),
        })
    }

    fn check_symbols(&self, feeds: &[Feed]) -> Result<()> {
        check::symbols(&self.info.inputs, feeds.iter().map(|feed| (feed.position, &*feed.blob)))
    }

    /// Runs inputs that this model, or an earlier generation of it, has checked.
    #[inline]
    pub fn run(&self, feeds: &mut [Feed], outputs: &[usize], control: Control<'_>) -> Result<Results> {
        let info = &*self.info;
        feeds.iter_mut().for_each(|feed| feed.port = info.input_ports[feed.position]);
        let ports: Positions = outputs.iter().map(|&position| info.output_ports[position]).collect();
        let mut results = Results::new();
        let logged = control.settings.and_then(|settings| self.debug_tag(&settings.config));
        let outcome = self.account.charge(|| self.engine.run(feeds, &ports, control, &mut results));
        if let Some((tag, start)) = logged {
            let message = format!("the run took {:?} on generation {}", start.elapsed(), info.generation);
            log::emit(LogRecord { level: LogLevel::Debug, tag, message });
        }
        outcome
            .map_err(|error| self.explain(error, feeds.iter().map(|feed| (feed.position, &*feed.blob))))?;
        if info.is_declared {
            let results = || outputs.iter().copied().zip(&results);
            results().try_for_each(|(position, blob)| {
                check::value("output", &info.outputs.list[position], blob)
            })?;
            check::symbols(&info.outputs, results())?;
        }
        results.iter_mut().for_each(|blob| blob.set_generation(info.generation));
        Ok(results)
    }

    /// The tag to log a run under, and the time now, if its options or the session's ask for debug messages.
    fn debug_tag(&self, run: &RunConfig) -> Option<(String, Instant)> {
        let is_debug = run.log_threshold.unwrap_or(self.info.config.log_threshold) == LogThreshold::Debug;
        is_debug.then(|| (run.tag.clone().unwrap_or_default(), Instant::now()))
    }

    /// Puts the mismatch that probably caused an engine's failure at the start of its message.
    #[cold]
    fn explain<'a>(&self, error: Error, inputs: impl Iterator<Item = (usize, &'a Blob)> + Clone) -> Error {
        let specs = &self.info.inputs;
        let cause = match error.status() {
            Status::Engine => check::symbols(specs, inputs.clone()).err().or_else(|| {
                let uneven = check::row_counts(specs, inputs).err()?;
                // Only the graph can show that the inputs are meant to have equal numbers of rows.
                let is_certain = self.info.format.rows == RowIndependence::Independent;
                Some(if is_certain { uneven } else { uneven.with_status(Status::Engine) })
            }),
            Status::SpecMismatch => check::positions(specs, inputs.map(|(position, _)| position), true).err(),
            _ => None,
        };
        cause.map_or(error.clone(), |cause| {
            cause.followed_by(format_args!(". The engine then failed: {error}"))
        })
    }

    pub fn end_profiling(&self) -> Result<()> {
        self.engine.end_profiling()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        // In a forked child, dropping the engine would wait for threads that are not there.
        if self.check_process().is_ok() {
            let (used_before, _) = arena::usage();
            // SAFETY: the engine is not used again.
            unsafe { ManuallyDrop::drop(&mut self.engine) };
            let weights = used_before.saturating_sub(arena::usage().0);
            // Operators that run in parallel allocate on the engine's threads, which the account does not see.
            let released = self.account.close(!self.info.config.parallel_operators);
            if weights + released >= LARGE_MODEL {
                sys::release_free_heap();
            }
        }
    }
}
