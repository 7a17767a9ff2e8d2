//! Run options and interruption. Each run that can be stopped gets its own `OrtRunOptions`, because
//! stopping a run sets a flag there that would stop every run that shared them.

use std::ptr;

use ort::sys;

use super::api::{Owned, c_text, call, create};
use super::logging;
use crate::engine::{Control, RunSettings};
use crate::error::{Result, error};

type Adapters = Vec<Owned<sys::OrtLoraAdapter>>;

/// Calls `run` with the runtime's form of `control`, which is null when there is nothing to control.
#[inline]
pub(super) fn apply(
    control: Control<'_>,
    run: impl FnOnce(*const sys::OrtRunOptions) -> Result<()>,
) -> Result<()> {
    if control.settings.is_none() && control.interrupt.is_none() {
        return run(ptr::null());
    }
    let options = translate(control.settings)?;
    let shared = &options;
    // SAFETY: the options outlive the guard, and this function is meant to be called during a run.
    let terminate = move || _ = unsafe { call!(RunOptionsSetTerminate(shared.0)) };
    match control.interrupt {
        Some(interrupt) => interrupt.guard(&terminate, || run(options.0)),
        None => run(options.0),
    }
}

fn translate(settings: Option<&RunSettings>) -> Result<Owned<sys::OrtRunOptions>> {
    // SAFETY: the runtime copies the strings, and the settings keep the adapters alive for the run.
    unsafe {
        let raw = create!(CreateRunOptions())?;
        let Some(settings) = settings else { return Ok(raw) };
        let config = &settings.config;
        if let Some(tag) = &config.tag {
            call!(RunOptionsSetRunTag(raw.0, c_text(tag)?.as_ptr()))?;
        }
        if let Some(threshold) = config.log_threshold {
            call!(RunOptionsSetRunLogSeverityLevel(raw.0, logging::severity(threshold) as i32))?;
        }
        call!(RunOptionsSetRunLogVerbosityLevel(raw.0, config.log_verbosity as i32))?;
        for (key, value) in &config.runtime_entries {
            call!(AddRunConfigEntry(raw.0, c_text(key)?.as_ptr(), c_text(value)?.as_ptr()))?;
        }
        if !settings.adapters.is_empty() {
            let prepared = settings.prepared.get_or_init(|| Ok(Box::new(load_adapters(settings)?)));
            for adapter in
                prepared.as_ref().map_err(Clone::clone)?.downcast_ref::<Adapters>().into_iter().flatten()
            {
                call!(RunOptionsAddActiveLoraAdapter(raw.0, adapter.0))?;
            }
        }
        Ok(raw)
    }
}

fn load_adapters(settings: &RunSettings) -> Result<Adapters> {
    let load = |(bytes, path): (&bytes::Bytes, &std::path::PathBuf)| {
        // SAFETY: the runtime copies the bytes.
        unsafe { create!(CreateLoraAdapterFromArray(bytes.as_ptr().cast(), bytes.len(), ptr::null_mut())) }
            .map_err(|cause| {
                error!(BadModel, "\"{}\" is not a LoRA adapter: {cause}", path.display()).with_file(path)
            })
    };
    settings.adapters.iter().zip(&settings.config.adapters).map(load).collect()
}
