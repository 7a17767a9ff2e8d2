//! Layers that change the height and width of images.

use super::{Builder, Layer, Value, expect_alike, expect_images, positive};
use crate::error::{Result, bail};
use crate::format::caffe::extent::{Extent, sizes};
use crate::format::caffe::proto::Upsample;
use crate::format::onnx::proto::Attribute;

/// A new height and width: as a list of integers in the graph, and as extents.
struct Size(String, Vec<Extent>);

impl Size {
    fn fixed(b: &mut Builder<'_>, size: [i64; 2]) -> Self {
        Self(b.integers(&size), size.map(Extent::fixed).to_vec())
    }

    /// The size of `x`, with each side turned into `(side + before) / divisor * factor + after`.
    fn scaled(
        b: &mut Builder<'_>,
        x: &Value,
        before: i64,
        divisor: i64,
        factors: [i64; 2],
        after: [i64; 2],
    ) -> Self {
        let mut name = b.shape(&x.name, 2..4);
        for (operator, operand) in
            [("Add", [before; 2]), ("Div", [divisor; 2]), ("Mul", factors), ("Add", after)]
        {
            name = b.op_with_lists(operator, &name, &[&operand]);
        }
        let extent = |at: usize| {
            let side = &x.dims[2 + at];
            Extent::derived((side.size + before) / divisor * factors[at] + after[at], [side])
        };
        Self(name, vec![extent(0), extent(1)])
    }

    /// The shape of `x` with this height and width, in the graph and as extents.
    fn apply(self, b: &mut Builder<'_>, x: &Value) -> (String, Vec<Extent>) {
        let planes = b.shape(&x.name, 0..2);
        (b.concat(&[&planes, &self.0], 0), [&x.dims[..2], &self.1].concat())
    }
}

/// DeepLab's bilinear resize, in which the corner pixels stay where they are.
pub fn interp(b: &mut Builder<'_>, layer: &Layer, bottoms: &[Value]) -> Result<Value> {
    let p = layer.interp_param.unwrap_or_default();
    bottoms.iter().try_for_each(expect_images)?;
    let x = &bottoms[0];
    let (start, end) = (-i64::from(p.pad_beg()), -i64::from(p.pad_end()));
    if start < 0 || end < 0 || x.dims[2..].iter().any(|side| side.size <= start + end) {
        bail!(BadModel, "`pad_beg` and `pad_end` can only crop, and must leave some of {:?}", sizes(&x.dims));
    }
    let size = match (bottoms.get(1), p.height.zip(p.width), p.zoom_factor, p.shrink_factor) {
        (Some(model), ..) => Size(b.shape(&model.name, 2..4), model.dims[2..].to_vec()),
        // One factor overrides a stated size, but two do not.
        (_, Some((height, width)), zoom, shrink) if zoom.is_some() == shrink.is_some() => {
            Size::fixed(b, [positive("height", height)?, positive("width", width)?])
        }
        (_, _, None, None) => {
            bail!(
                BadModel,
                "it needs `zoom_factor`, `shrink_factor`, `height` and `width`, or a second bottom"
            )
        }
        _ => {
            let zoom = positive("zoom_factor", p.zoom_factor())?;
            let shrink = positive("shrink_factor", p.shrink_factor())?;
            Size::scaled(b, x, -1 - start - end, shrink, [zoom; 2], [1; 2])
        }
    };
    let source = match (start, end) {
        (0, 0) => x.name.clone(),
        _ => b.op_with_lists(
            "Slice",
            &x.name,
            &[&[start; 2], &[if end == 0 { i64::MAX } else { -end }; 2], &[2, 3]],
        ),
    };
    let (shape, dims) = size.apply(b, x);
    let attributes = [
        Attribute::of_text("mode", "linear"),
        Attribute::of_text("coordinate_transformation_mode", "align_corners"),
    ];
    Ok(Value { name: b.op("Resize", &[&source, "", "", &shape], attributes), dims })
}

/// With one bottom, this repeats each pixel, as in YOLO. With two, it is SegNet's inverse of max pooling.
pub fn upsample(b: &mut Builder<'_>, layer: &Layer, bottoms: &[Value]) -> Result<Value> {
    let p = layer.upsample_param.unwrap_or_default();
    let x = &bottoms[0];
    expect_images(x)?;
    expect_alike(bottoms, None)?;
    let factor = |own: Option<i32>| positive("scale", own.unwrap_or(p.scale()));
    let factors = [factor(p.scale_h)?, factor(p.scale_w)?];
    if let Some(mask) = bottoms.get(1) {
        return unpool(b, &p, factors, x, mask);
    }
    // Forks differ in the default scale.
    let has_scale = p.scale.is_some() || p.scale_h.and(p.scale_w).is_some();
    if !has_scale || p.upsample_h.or(p.upsample_w).is_some() || p.pad_out_h() || p.pad_out_w() {
        bail!(BadModel, "without a mask as its second bottom, it needs `scale` and takes no other size");
    }
    let scales = b.constant(&[4], &[1.0, 1.0, factors[0] as f32, factors[1] as f32]);
    let attributes = [
        Attribute::of_text("coordinate_transformation_mode", "asymmetric"),
        Attribute::of_text("nearest_mode", "floor"),
    ];
    let sides =
        x.dims[2..].iter().zip(factors).map(|(side, factor)| Extent::derived(side.size * factor, [side]));
    let dims = x.dims[..2].iter().cloned().chain(sides).collect();
    Ok(Value { name: b.op("Resize", &[&x.name, "", &scales], attributes), dims })
}

/// Puts each value at the position in its plane that `mask` gives, among zeros.
fn unpool(b: &mut Builder<'_>, p: &Upsample, factors: [i64; 2], x: &Value, mask: &Value) -> Result<Value> {
    let size = match p.upsample_h.zip(p.upsample_w) {
        Some((height, width)) => {
            // The mask's positions mean something only in a plane of the size that was pooled.
            b.fixed(&mask.dims[2..])?;
            Size::fixed(b, [positive("upsample_h", height)?, positive("upsample_w", width)?])
        }
        None => {
            Size::scaled(b, x, 0, 1, factors, [p.pad_out_h(), p.pad_out_w()].map(|is_odd| -i64::from(is_odd)))
        }
    };
    let (shape, dims) = size.apply(b, x);
    let (zeros, positions) = (b.fill(&shape, 0.0), b.indices(&mask.name, i32::MAX.into()));
    let [zeros, positions, values] =
        [&zeros, &positions, &x.name].map(|name| b.op_with_lists("Reshape", name, &[&[0, 0, -1]]));
    let planes = b.op("ScatterElements", &[&zeros, &positions, &values], [Attribute::integer("axis", 2)]);
    Ok(Value { name: b.op("Reshape", &[&planes, &shape], []), dims })
}
