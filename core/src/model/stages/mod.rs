//! Stages: the steps between a caller's values and the engine's.
//!
//! A stage turns one kind of value into another, and rewrites the specs to match. Each wraps the engine and is
//! itself an [`Engine`], so checks, deadlines, batching, streams and reload work on it with no further code.

mod class_maps;
mod images;
mod text;

use crate::Blob;
use crate::engine::{Binding, Control, Description, Engine, Feed, Results};
use crate::error::Result;
use crate::format::FormatInfo;
use crate::options::SessionConfig;

trait Stage: Send + Sync + 'static {
    /// Turns the inner engine's description into the one that callers see.
    fn rewrite(&self, description: &mut Description);

    /// Runs `inner`, and converts values on the way in or out. Otherwise as [`Engine::run`].
    fn run(
        &self,
        inner: &dyn Engine,
        inputs: &[Feed],
        outputs: &[usize],
        control: Control<'_>,
        results: &mut Results,
    ) -> Result<()>;

    /// Whether a run on these ports passes through unchanged, so that the inner engine can bind its buffers.
    fn leaves_alone(&self, _inputs: &[(usize, Blob)], _outputs: &[(usize, Blob)]) -> bool {
        false
    }
}

/// Wraps `engine` in the stages that the model needs.
pub(super) fn around(
    mut engine: Box<dyn Engine>,
    format: &mut FormatInfo,
    config: &SessionConfig,
) -> Result<Box<dyn Engine>> {
    if let Some(stage) = text::Text::new(engine.description(), format, config)? {
        engine = Staged::wrap(stage, engine);
    }
    if let Some(stage) = class_maps::ClassMaps::new(engine.description(), format) {
        engine = Staged::wrap(stage, engine);
    }
    if let Some(stage) = images::Images::new(engine.description(), format, config)? {
        engine = Staged::wrap(stage, engine);
    }
    Ok(engine)
}

struct Staged<S> {
    stage: S,
    inner: Box<dyn Engine>,
    description: Description,
}

impl<S: Stage> Staged<S> {
    fn wrap(stage: S, inner: Box<dyn Engine>) -> Box<dyn Engine> {
        let mut description = inner.description().clone();
        stage.rewrite(&mut description);
        Box::new(Self { stage, inner, description })
    }
}

impl<S: Stage> Engine for Staged<S> {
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
        self.stage.run(&*self.inner, inputs, outputs, control, results)
    }

    fn bind(&self, inputs: &[(usize, Blob)], outputs: &[(usize, Blob)]) -> Result<Option<Binding>> {
        if self.stage.leaves_alone(inputs, outputs) { self.inner.bind(inputs, outputs) } else { Ok(None) }
    }

    fn run_bound(&self, binding: &mut Binding, control: Control<'_>) -> Result<()> {
        self.inner.run_bound(binding, control)
    }

    fn end_profiling(&self) -> Result<()> {
        self.inner.end_profiling()
    }
}
