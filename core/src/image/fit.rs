//! Whether a transform gives the shape that a model takes.

use super::ImageTransform;
use super::geometry::Size;
use crate::error::{Result, bail};
use crate::{DType, Dim, Spec, Type};

impl ImageTransform {
    /// Whether an input can take the batches as they are.
    pub(crate) fn fits(&self, input: &Spec) -> bool {
        let dims = match &input.ty {
            Type::Tensor(DType::String | DType::Bool, _) => return false,
            Type::Tensor(_, None) => return true,
            Type::Tensor(_, Some(dims)) if dims.len() == 4 => dims,
            _ => return false,
        };
        let size = |axis: usize| if let Dim::Size(size) = dims[axis] { Some(size as usize) } else { None };
        let [channels, height, width] = self.normalizer.axes().map(size);
        channels.is_none_or(|channels| channels == self.normalizer.channel_count())
            && self.geometry.can_give(width, height)
    }

    /// Fails if it is certain that none of a model's inputs can take the batches.
    pub(crate) fn check_fits<'a>(&self, inputs: impl Iterator<Item = &'a Spec> + Clone) -> Result<()> {
        let is_rank_4 = |spec: &&Spec| spec.ty.dims().is_some_and(|dims| dims.len() == 4);
        let (likeliest, fits) = match inputs.clone().find(is_rank_4) {
            Some(first) => (Some(first), inputs.filter(is_rank_4).any(|spec| self.fits(spec))),
            None => (inputs.clone().next(), inputs.clone().any(|spec| self.fits_reshaped(spec))),
        };
        match likeliest.filter(|_| !fits) {
            Some(Spec { name, ty, .. }) => {
                bail!(BadArgument, "it gives {}, but input \"{name}\" is {ty}", self.describe_result())
            }
            None => Ok(()),
        }
    }

    /// Whether an input of another rank could take an image that its caller has reshaped, as a flat row for example.
    fn fits_reshaped(&self, input: &Spec) -> bool {
        let (Some(size), Some(dims)) = (self.geometry.fixed_size(), input.ty.dims()) else { return true };
        let count = (size.pixels() * self.normalizer.channel_count()) as i64;
        // The values of one row, or fewer if an axis is free.
        let sizes =
            dims.iter().skip(1).filter_map(|dim| if let Dim::Size(size) = dim { Some(*size) } else { None });
        count.checked_rem(sizes.fold(1, i64::saturating_mul)) == Some(0)
    }

    fn describe_result(&self) -> String {
        let Size { width, height } = self.geometry.fixed_sides();
        let mut dims = ["batch".to_owned(), String::new(), String::new(), String::new()];
        for (axis, size) in
            self.normalizer.axes().into_iter().zip([self.normalizer.channel_count(), height, width])
        {
            dims[axis] = if size == 0 { "?".into() } else { size.to_string() };
        }
        let shape = format!("[{}]", dims.join(", "));
        match self.geometry.shorter_side().filter(|_| width == 0 && height == 0) {
            Some(side) => format!("{shape} with a shorter side of {side}"),
            None => shape,
        }
    }
}
