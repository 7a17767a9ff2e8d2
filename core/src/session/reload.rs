//! Replacing a session's model while it serves.

use std::sync::Arc;
use std::time::Duration;

use super::{Request, Session};
use crate::error::{Result, bail};
use crate::model::{CheckedRun, Model};
use crate::serving::check_batchable;
use crate::sync::Mutex;
use crate::{Key, Options, Scope, Source, Status};

/// Made-up inputs may send a model into a loop, so their warm-up is cut short after this.
const WARM_UP_TIMEOUT: Duration = Duration::from_secs(2);

impl Session {
    /// Loads and warms up another model, then swaps it in; runs go on meanwhile. A broken or incompatible
    /// model is refused, and the old one stays. `options` are laid over the session's own. Without `warm_up`,
    /// inputs are made from the specs.
    pub fn reload(&self, source: Source<'_>, options: &Options, warm_up: Option<&Request<'_>>) -> Result<()> {
        let outcome = self.replace_model(source, options, warm_up);
        self.0.shared.stats.note_reload(outcome.is_ok());
        outcome
    }

    fn replace_model(
        &self,
        source: Source<'_>,
        options: &Options,
        warm_up: Option<&Request<'_>>,
    ) -> Result<()> {
        options.expect_scope(Scope::Session)?;
        self.0.shared.current()?;
        let _one_at_a_time = self.0.reloading.get_or_init(Mutex::default).lock();
        let old = Arc::clone(&*self.0.shared.current()?);
        options.check_reload(&old.info.config.options)?;
        let merged = Options::clone(&self.0.options.load()).overlaid_with(options).with_absolute_paths();
        let new = Arc::new(Model::load(source, &merged, Some(&old.info))?);
        if self.0.config.max_batch > 0 {
            check_batchable(&new.info)?;
        }
        let warmed = match warm_up {
            Some(request) => warm_up_on(&new, request),
            None => warm_up_on_samples(&new, &old),
        };
        warmed.map_err(|error| error.context("the new model failed its warm-up, so the old one stays"))?;

        let replaced = self.0.shared.model.compare_and_swap(&old, Some(new.clone()));
        if replaced.is_none() {
            bail!(Closed, "the session was closed during the reload");
        }
        self.0.shared.tiny_runs.forget();
        self.0.info.store(new.info.clone());
        self.0.options.store(Arc::new(merged.without_side_files()));
        Ok(())
    }
}

fn warm_up_on(model: &Arc<Model>, request: &Request<'_>) -> Result<()> {
    let mut run = CheckedRun::default();
    let limits = request.check(model, &mut run)?;
    limits.apply(|control| model.run(&mut run.feeds, &run.outputs, control)).map(drop)
}

/// A healthy model may reject made-up inputs, so a failure counts only if the old model accepts them.
fn warm_up_on_samples(new: &Arc<Model>, old: &Arc<Model>) -> Result<()> {
    let mut request = Request::new();
    for (position, spec) in old.info.inputs.list.iter().enumerate().filter(|(_, spec)| !spec.optional) {
        let Ok(sample) = spec.ty.sample(&|_| 1) else { return Ok(()) };
        request.input(Key::Position(position), sample);
    }
    match warm_up_on(new, request.timeout(WARM_UP_TIMEOUT)) {
        Err(error) if error.status() != Status::Deadline && warm_up_on(old, &request).is_ok() => {
            bail!(BadModel, "{error}")
        }
        _ => Ok(()),
    }
}
