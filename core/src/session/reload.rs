//! Replacing a session's model while it serves.

use std::sync::Arc;
use std::time::Duration;

use super::{Key, Request, Session};
use crate::error::{Result, bail};
use crate::model::{Model, Work};
use crate::serving::{QueueConfig, batch};
use crate::waiting::lock;
use crate::{Options, Scope, Source, Status};

/// Made-up inputs may send a model into a loop, so their warm-up is cut short after this.
const WARM_UP_TIMEOUT: Duration = Duration::from_secs(2);

impl Session {
    /// Loads and warms up another model, then swaps it in; runs go on meanwhile. A broken or incompatible
    /// model is refused, and the old one stays. `options` are laid over the session's own. Without `warm_up`,
    /// inputs are made from the specs.
    pub fn reload(&self, source: Source<'_>, options: &Options, warm_up: Option<&Request<'_>>) -> Result<()> {
        options.expect_scope(Scope::Session)?;
        self.0.served.current()?;
        let mut kept = lock(&self.0.options);
        let old = Arc::clone(&*self.0.served.current()?);
        if let Some(key) = QueueConfig::KEYS
            .iter()
            .find(|key| options.is_set(key) && options.count(key) != old.face.options.count(key))
        {
            bail!(
                BadArgument,
                "option \"{key}\" is fixed when the session opens, and a reload cannot change it"
            );
        }
        let mut merged = kept.clone();
        merged.overlay(options);
        let new = Arc::new(Model::load(source, &merged, Some(&old.face))?);
        if self.0.config.max_batch > 0 {
            batch::check_model(&new.face)?;
        }
        let warmed = match warm_up {
            Some(request) => try_out(&new, request),
            None => warm_up_blindly(&new, &old),
        };
        warmed.map_err(|error| error.context("the new model failed its warm-up, so the old one stays"))?;

        let replaced = self.0.served.model.compare_and_swap(&old, Some(new.clone()));
        if replaced.is_none() {
            bail!(Closed, "the session was closed during the reload");
        }
        self.0.face.store(new.face.clone());
        *kept = merged.without_side_files();
        Ok(())
    }
}

fn try_out(model: &Model, request: &Request<'_>) -> Result<()> {
    let mut work = Work::default();
    model.check(request.inputs.iter().cloned(), request.outputs.as_deref(), &mut work)?;
    request.limits.apply(|control| model.run(&mut work.feeds, &work.outputs, control)).map(drop)
}

/// Made-up inputs need not suit a model, so a failure counts only if the old model does better on them.
fn warm_up_blindly(new: &Model, old: &Model) -> Result<()> {
    let mut request = Request::new();
    for (position, spec) in old.face.inputs.list.iter().enumerate().filter(|(_, spec)| !spec.optional) {
        let Ok(sample) = spec.ty.sample(&|_| 1) else { return Ok(()) };
        request.input(Key::Position(position), sample);
    }
    match try_out(new, request.timeout(WARM_UP_TIMEOUT)) {
        Err(error) if error.status() != Status::Deadline && try_out(old, &request).is_ok() => {
            bail!(BadModel, "{error}")
        }
        _ => Ok(()),
    }
}
