//! What a session says about its model. All of it stays available after a close.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Request, Session};
use crate::error::Result;
use crate::model::CheckedRun;
use crate::options::LogThreshold;
use crate::{Dim, ImageTransform, Key, Labels, Options, RowIndependence, Scope, Spec, Status};

impl Session {
    /// The specs of the inputs.
    pub fn inputs(&self) -> Vec<Spec> {
        self.0.info.load().inputs.list.clone()
    }

    /// The specs of the outputs.
    pub fn outputs(&self) -> Vec<Spec> {
        self.0.info.load().outputs.list.clone()
    }

    /// How many inputs there are. No reload changes it.
    #[inline]
    pub fn input_count(&self) -> usize {
        self.0.input_count
    }

    /// How many outputs there are. No reload changes it.
    #[inline]
    pub fn output_count(&self) -> usize {
        self.0.output_count
    }

    /// The spec of one input.
    pub fn input(&self, position: usize) -> Result<Spec> {
        self.0.info.load().inputs.at(position).cloned()
    }

    /// The spec of one output.
    pub fn output(&self, position: usize) -> Result<Spec> {
        self.0.info.load().outputs.at(position).cloned()
    }

    /// The position of a named input.
    pub fn input_position(&self, name: &str) -> Result<usize> {
        self.0.info.load().inputs.position(name.as_bytes(), 0)
    }

    /// The position of a named output.
    pub fn output_position(&self, name: &str) -> Result<usize> {
        self.0.info.load().outputs.position(name.as_bytes(), 0)
    }

    /// The generation of the model that serves new runs: 1 at open, plus 1 a reload.
    pub fn generation(&self) -> u64 {
        self.0.info.load().generation
    }

    /// Whether runs on inputs of equal shapes take about equally long.
    #[doc(hidden)]
    pub fn is_predictable(&self) -> bool {
        self.0.info.load().is_predictable() && self.0.config.max_batch == 0
    }

    /// The model's metadata. The entries that its author added are under `custom.<key>`.
    pub fn metadata(&self) -> BTreeMap<String, String> {
        self.0.info.load().metadata.clone()
    }

    /// The engine that runs the model: `builtin`, `onnxruntime`, `tensorflow` or `python`, or `none` for a
    /// package that is not trusted to run.
    pub fn engine(&self) -> String {
        self.0.info.load().engine.clone()
    }

    /// Why the built-in engine does not run the model; empty if it does. It is for people to read.
    pub fn engine_reason(&self) -> String {
        self.0.info.load().engine_reason.clone()
    }

    /// The providers that execute the model's operators.
    pub fn providers(&self) -> Vec<String> {
        self.0.info.load().providers.clone()
    }

    /// The names of the inner blobs that the `expose` option takes.
    pub fn inner_names(&self) -> Vec<String> {
        self.0.info.load().format.inner_names.clone()
    }

    /// The options in force: the caller's over a package's defaults, with those of each reload merged in and
    /// every path absolute. They leave out `external_data`, and `weights` that were given as bytes.
    pub fn options(&self) -> Options {
        self.0.info.load().config.options.clone()
    }

    /// The absolute paths of the files that the model was read from, its own first.
    pub fn files(&self) -> Vec<PathBuf> {
        self.0.info.load().files.clone()
    }

    /// Whether each row's result depends on that row alone, so that rows may be batched. If the graph leaves
    /// that unknown, a few rows of `sample` are run alone and together, and compared. Once they disagree,
    /// here or in a batch, the model's rows count as dependent.
    pub fn row_independence(&self, sample: Option<&Request<'_>>) -> Result<RowIndependence> {
        let known = self.0.info.load().row_independence();
        let (RowIndependence::Unknown(_), Some(sample)) = (&known, sample) else { return Ok(known) };
        let (model, mut run) = (self.0.shared.current()?, CheckedRun::default());
        let limits = sample.check(&model, &mut run)?;
        Ok(limits.apply(|control| model.probe_rows(&run, control))?.unwrap_or(known))
    }

    /// The class names that the graph does not hold, by the model's name for the output.
    pub(crate) fn named_classes(&self) -> BTreeMap<String, Labels> {
        self.0.info.load().format.named_classes.clone()
    }

    /// The transform that came with the model, from a package or a Caffe data layer.
    pub fn transform(&self) -> Result<Option<ImageTransform>> {
        // The not-found status would read as "the model has no transform" when its mean file is missing.
        // Any warning about it was logged at the open.
        let quietly = |options| ImageTransform::logging_at(options, LogThreshold::Off);
        let info = self.0.info.load();
        let transform = info.format.image.as_ref().map(quietly).transpose();
        transform.map_err(|cause| cause.context("the model's image transform").with_status(Status::BadModel))
    }

    /// The transform that feeds an input, or without one the first of rank 4. The image `options` are laid
    /// over the model's own transform, or else over the layout, colours and size that the input's spec implies.
    pub fn input_transform(&self, input: Option<Key<'_>>, options: &Options) -> Result<ImageTransform> {
        let info = self.0.info.load();
        let spec = match input {
            Some(key) => Some(&info.inputs.list[key.position_in(&info.inputs, 0)?]),
            None => info.inputs.list.iter().find(|spec| spec.ty.dims().is_some_and(|dims| dims.len() == 4)),
        };
        self.transform_for_dims(spec.and_then(|spec| spec.ty.dims()).unwrap_or_default(), options)
    }

    /// Like [`Self::input_transform`], for any value with these dims, such as the expected output of a test case.
    #[doc(hidden)]
    pub fn transform_for_dims(&self, dims: &[Dim], options: &Options) -> Result<ImageTransform> {
        options.expect_scope(Scope::Image)?;
        let format = &self.0.info.load().format;
        match (&format.image, &format.image_fault) {
            // What the spec implies would silently stand in for steps that Ferrule could not read.
            (None, Some(fault)) if options.entries().next().is_none() => Err(fault.clone()),
            (own, _) => ImageTransform::new(&options.for_image_input(own.as_ref(), dims)?),
        }
    }
}
