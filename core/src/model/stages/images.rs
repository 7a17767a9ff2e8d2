//! The stage that lets an input take images in place of the tensor that the model's transform makes of them.

use super::Stage;
use crate::blob::ReadGuard;
use crate::engine::{Control, Description, Engine, Feed, Results};
use crate::error::{Result, error};
use crate::format::FormatInfo;
use crate::image::{self, Image};
use crate::model::Feeds;
use crate::options::SessionConfig;
use crate::spec::check;
use crate::{Blob, DType, ImageTransform, Kind, Spec, Status};

pub(super) struct Images {
    transform: ImageTransform,
    /// The port of each input that takes images, and its spec as callers see it.
    inputs: Vec<(usize, Spec)>,
}

impl Images {
    /// Lays the session's `image.<key>` options over the model's own transform, and finds the inputs that
    /// the result fits.
    ///
    /// Those options must work. If only the model's own transform does not, the session still takes tensors,
    /// and `format.image_fault` says why it takes no images.
    pub fn new(
        engine: &Description,
        format: &mut FormatInfo,
        config: &SessionConfig,
    ) -> Result<Option<Self>> {
        let inputs = public_inputs(engine, format);
        if let Some(options) = &config.image {
            let first = inputs.iter().find_map(|(_, spec)| spec.ty.dims().filter(|dims| dims.len() == 4));
            format.image = Some(options.for_image_input(format.image.as_ref(), first.unwrap_or_default())?);
            format.image_fault = None;
        }
        let Some(options) = &format.image else { return Ok(None) };
        let stage = ImageTransform::logging_at(options, config.log_threshold)
            .and_then(|transform| Self::fit(transform, inputs));
        match stage {
            Ok(stage) if stage.inputs.is_empty() && config.image.is_some() => {
                Err(error!(BadArgument, "images need an input of rank 4, and the model has none")
                    .in_option("image"))
            }
            Ok(stage) => Ok(Some(stage).filter(|stage| !stage.inputs.is_empty())),
            Err(cause) if config.image.is_some() => Err(cause.context("option \"image\"")),
            Err(cause) => {
                format.image_fault =
                    Some(cause.context("the model's image transform").with_status(Status::BadModel));
                Ok(None)
            }
        }
    }

    fn fit(transform: ImageTransform, mut inputs: Vec<(usize, Spec)>) -> Result<Self> {
        transform.check_fits(inputs.iter().map(|(_, spec)| spec))?;
        let has_rank_4 = |spec: &Spec| spec.ty.dims().is_some_and(|dims| dims.len() == 4);
        // An input of unknown rank counts only when none is known to have the rank of a batch of images.
        let rank_4_only = inputs.iter().any(|(_, spec)| has_rank_4(spec));
        inputs.retain(|(_, spec)| transform.fits(spec) && has_rank_4(spec) == rank_4_only);
        Ok(Self { transform, inputs })
    }

    fn to_tensor(&self, images: &Blob, spec: &Spec, threads: usize, control: Control<'_>) -> Result<Blob> {
        let apply = |images: Vec<Image<'_>>| self.transform.convert_all(&images, threads, control.interrupt);
        let batch = match images.kind() {
            Kind::Sequence => apply(images.parts().iter().map(Image::Tensor).collect()),
            _ => apply(images.strings()?.iter().map(Image::File).collect()),
        };
        let batch = batch.and_then(|batch| match spec.ty.dtype() {
            None | Some(DType::Float32) => Ok(batch),
            Some(dtype) => batch.cast(dtype),
        });
        let batch = batch.map_err(|error| match error.status() {
            Status::Deadline | Status::Cancelled => error,
            _ => error.in_input(&spec.name),
        })?;
        check::value("input", spec, &batch).map(|()| batch)
    }
}

/// The inputs with their ports. A package's are those that it declares, whose dims may be tighter.
fn public_inputs(engine: &Description, format: &FormatInfo) -> Vec<(usize, Spec)> {
    let Some(declared) = &format.declared else { return engine.inputs.iter().cloned().enumerate().collect() };
    let port_of = |name: &String| engine.inputs.iter().position(|spec| spec.name == *name);
    declared.inputs.iter().filter_map(|(spec, own_name)| Some((port_of(own_name)?, spec.clone()))).collect()
}

impl Stage for Images {
    fn rewrite(&self, description: &mut Description) {
        self.inputs.iter().for_each(|(port, _)| description.inputs[*port].takes_images = true);
    }

    fn run(
        &self,
        inner: &dyn Engine,
        inputs: &[Feed],
        outputs: &[usize],
        control: Control<'_>,
        results: &mut Results,
    ) -> Result<()> {
        let convert = |&Feed { position, port, ref blob }: &Feed| {
            let blob = match self.inputs.iter().find(|input| input.0 == port && image::is_batch(blob)) {
                Some((_, spec)) => self.to_tensor(blob, spec, inner.description().threads, control)?,
                None => Blob::clone(blob),
            };
            Ok(Feed { position, port, blob: ReadGuard::new(blob)? })
        };
        if !inputs.iter().any(|feed| image::is_batch(&feed.blob)) {
            return inner.run(inputs, outputs, control, results);
        }
        inner.run(&inputs.iter().map(convert).collect::<Result<Feeds>>()?, outputs, control, results)
    }

    /// Bound buffers are always tensors of numbers.
    fn leaves_alone(&self, _: &[(usize, Blob)], _: &[(usize, Blob)]) -> bool {
        true
    }
}
