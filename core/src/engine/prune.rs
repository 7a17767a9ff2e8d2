//! Runs only the layers that exposed blobs need. ONNX Runtime executes the whole graph whichever outputs
//! are asked for, so such runs go to another engine over the graph pruned to them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use crate::options::SessionConfig;
use crate::sync::Mutex;
use smallvec::SmallVec;

use super::{Binding, Control, Description, Engine, Feed, Results};
use crate::blob::ReadGuard;
use crate::error::{Result, error};
use crate::format::{OnnxCode, onnx};
use crate::{Blob, Spec};

/// How many pruned graphs a session keeps. Each has its own copy of the weights that it needs.
pub(super) const MAX_PRUNED_GRAPHS: usize = 8;
/// How many of those may be kept for bound calls. Further bound calls run and copy their outputs.
const MAX_PINNED: usize = MAX_PRUNED_GRAPHS / 2;

type Open = Box<dyn Fn(&OnnxCode, &SessionConfig) -> Result<Box<dyn Engine>> + Send + Sync>;
type Ports = SmallVec<[usize; 4]>;

/// Opens `code` with `open`, which also opens the pruned graphs when they are first needed.
pub(crate) fn open(code: &OnnxCode, config: &SessionConfig, open: Open) -> Result<Box<dyn Engine>> {
    let whole = open(code, config)?;
    if code.exposed.is_empty() {
        return Ok(whole);
    }
    let exposed = whole.description().outputs.iter().map(|spec| code.exposed.contains(&spec.name)).collect();
    // A saved copy and a trace are of the whole model. The plugins are registered, and their files may be gone.
    let mut config = config.clone();
    config.plugins.clear();
    (config.save_optimized, config.profile) = (None, None);
    Ok(Box::new(Pruning { whole, exposed, code: code.clone(), config, open, slots: Mutex::default() }))
}

struct Pruning {
    whole: Box<dyn Engine>,
    /// Whether `expose` added each output.
    exposed: Vec<bool>,
    code: OnnxCode,
    config: SessionConfig,
    open: Open,
    /// The most recently used comes last.
    slots: Mutex<Vec<Arc<Slot>>>,
}

struct Slot {
    /// The outputs that it was pruned to, sorted.
    outputs: Ports,
    pruned: OnceLock<Result<Pruned>>,
    /// Whether buffers were bound to it, so that it must not be evicted.
    pinned: AtomicBool,
}

struct Pruned {
    engine: Box<dyn Engine>,
    /// Its own port for each input and output of the whole model, where it has one.
    inputs: Vec<Option<usize>>,
    outputs: Vec<Option<usize>>,
}

struct PrunedBinding {
    slot: Weak<Slot>,
    inner: Binding,
}

impl Pruning {
    /// The cache slot of the graph that is pruned to these outputs; `None` when it needs the whole model.
    fn slot(&self, outputs: impl Iterator<Item = usize>) -> Option<Arc<Slot>> {
        let mut outputs: Ports = outputs.collect();
        if outputs.is_empty() || !outputs.iter().all(|&port| self.exposed[port]) {
            return None;
        }
        outputs.sort_unstable();
        // Declared first, so that an evicted engine is dropped after the lock is released.
        let mut _evicted = None;
        let mut slots = self.slots.lock();
        let slot = match slots.iter().position(|slot| slot.outputs == outputs) {
            Some(position) => slots.remove(position),
            None => Arc::new(Slot { outputs, pruned: OnceLock::new(), pinned: AtomicBool::new(false) }),
        };
        if slots.len() >= MAX_PRUNED_GRAPHS {
            let oldest = slots.iter().position(|slot| !slot.pinned.load(Ordering::Relaxed));
            _evicted = oldest.map(|position| slots.remove(position));
        }
        slots.push(slot.clone());
        Some(slot)
    }

    /// The slot's engine, which the first caller builds. A failure is not cached, because it may be a passing lack
    /// of memory.
    fn pruned<'a>(&self, slot: &'a Arc<Slot>) -> Result<&'a Pruned> {
        slot.pruned.get_or_init(|| self.build(&slot.outputs)).as_ref().map_err(|error| {
            self.slots.lock().retain(|other| !Arc::ptr_eq(other, slot));
            error.clone()
        })
    }

    fn build(&self, outputs: &[usize]) -> Result<Pruned> {
        let whole = self.whole.description();
        let names: Vec<&str> = outputs.iter().map(|&port| whole.outputs[port].name.as_str()).collect();
        let (code, config) = onnx::prune(&self.code, &self.config, &names)?;
        let engine = (self.open)(&code, &config)
            .map_err(|error| error.context(format_args!("pruning the graph to {names:?}")))?;
        let ports = |all: &[Spec], kept: &[Spec]| -> Vec<_> {
            all.iter().map(|spec| kept.iter().position(|other| other.name == spec.name)).collect()
        };
        let inputs = ports(&whole.inputs, &engine.description().inputs);
        let outputs = ports(&whole.outputs, &engine.description().outputs);
        Ok(Pruned { engine, inputs, outputs })
    }

    /// Keeps the slot for the engine's life, if there is room.
    fn pin(&self, slot: &Arc<Slot>) -> bool {
        let slots = self.slots.lock();
        let others =
            slots.iter().filter(|other| !Arc::ptr_eq(other, slot) && other.pinned.load(Ordering::Relaxed));
        let stays = others.count() < MAX_PINNED && slots.iter().any(|other| Arc::ptr_eq(other, slot));
        slot.pinned.fetch_or(stays, Ordering::Relaxed);
        stays
    }
}

impl Engine for Pruning {
    fn description(&self) -> &Description {
        self.whole.description()
    }

    fn run(
        &self,
        inputs: &[Feed],
        outputs: &[usize],
        control: Control<'_>,
        results: &mut Results,
    ) -> Result<()> {
        let Some(slot) = self.slot(outputs.iter().copied()) else {
            return self.whole.run(inputs, outputs, control, results);
        };
        let pruned = self.pruned(&slot)?;
        let mut feeds: SmallVec<[Feed; 4]> = SmallVec::new();
        for feed in inputs {
            if let Some(port) = pruned.inputs[feed.port] {
                feeds.push(Feed {
                    position: feed.position,
                    port,
                    blob: ReadGuard::new(Blob::clone(&feed.blob))?,
                });
            }
        }
        let outputs: Ports = outputs.iter().filter_map(|&port| pruned.outputs[port]).collect();
        pruned.engine.run(&feeds, &outputs, control, results)
    }

    fn prepare(&self, outputs: &[usize]) -> Result<()> {
        self.slot(outputs.iter().copied()).map_or(Ok(()), |slot| self.pruned(&slot).map(drop))
    }

    fn bind(&self, inputs: &[(usize, Blob)], outputs: &[(usize, Blob)]) -> Result<Option<Binding>> {
        let Some(slot) = self.slot(outputs.iter().map(|(port, _)| *port)) else {
            return self.whole.bind(inputs, outputs);
        };
        let pruned = self.pruned(&slot)?;
        if !self.pin(&slot) {
            return Ok(None);
        }
        let renumber = |blobs: &[(usize, Blob)], ports: &[Option<usize>]| -> Vec<_> {
            blobs.iter().filter_map(|(port, blob)| Some((ports[*port]?, blob.clone()))).collect()
        };
        let inner =
            pruned.engine.bind(&renumber(inputs, &pruned.inputs), &renumber(outputs, &pruned.outputs))?;
        Ok(inner.map(|inner| Box::new(PrunedBinding { slot: Arc::downgrade(&slot), inner }) as Binding))
    }

    fn run_bound(&self, binding: &mut Binding, control: Control<'_>) -> Result<()> {
        let Some(PrunedBinding { slot, inner }) = binding.downcast_mut() else {
            return self.whole.run_bound(binding, control);
        };
        let slot = slot.upgrade().ok_or_else(|| error!(Internal, "a bound graph was dropped"))?;
        self.pruned(&slot)?.engine.run_bound(inner, control)
    }

    fn end_profiling(&self) -> Result<()> {
        self.whole.end_profiling()
    }
}
