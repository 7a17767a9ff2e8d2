//! Entry points into Ferrule's own decoders, for the targets in `fuzz/`. None of them loads ONNX Runtime.

use crate::{
    Blob, Dim, ImageTransform, Key, OPTIONS, Options, Request, Scope, Session, Source, element_count,
};

/// The messages between a host and its worker.
pub fn wire(bytes: &[u8]) {
    crate::engine::isolated::wire::decode_anything(bytes);
}

/// Every model format. The first byte chooses options, and the second where a Caffe net's weights begin.
pub fn model(bytes: &[u8]) {
    let [choice, split, bytes @ ..] = bytes else { return };
    let (model, weights) = bytes.split_at((usize::from(*split) * 8).min(bytes.len()));
    let mut options = Options::default();
    _ = options.set("max_package_size", "1000000");
    _ = options.set("dense_maps", if choice & 1 == 0 { "false" } else { "true" });
    _ = options.set("expose", if choice & 2 == 0 { "" } else { "hidden1" });
    let has_weights = choice & 4 != 0;
    if has_weights && let Ok(weights) = Blob::from_slice(&[weights.len() as i64], weights) {
        _ = options.set_blob("weights", &weights);
    }
    _ = crate::format::load(Source::Bytes(if has_weights { model } else { bytes }), &options);
}

/// Graphs and forests on the built-in engine: compiling, then one row and a block of rows.
pub fn builtin(bytes: &[u8]) {
    let options = Options::default().with("engine", "builtin").and_then(|options| options.with("threads", 1));
    let Ok(session) = Session::open(Source::Bytes(bytes), &options.expect("the options are valid")) else {
        return;
    };
    for rows in [1, 100] {
        let mut request = Request::new();
        for (position, spec) in session.inputs().iter().enumerate() {
            let dims = spec.ty.dims().unwrap_or_default().iter();
            let shape: Vec<i64> =
                dims.map(|dim| if let Dim::Size(size) = dim { *size } else { rows }).collect();
            let (Some(dtype), Ok(..10_000)) = (spec.ty.dtype(), element_count(&shape)) else { return };
            let Ok(zeros) = Blob::zeros(dtype, &shape) else { return };
            request.input(Key::Position(position), zeros);
        }
        _ = session.execute(&request);
    }
}

/// Encoded images.
pub fn image(bytes: &[u8]) {
    let settings = [("width", "8"), ("height", "8"), ("max_pixels", "65536"), ("threads", "1")];
    let options = settings
        .iter()
        .try_fold(Options::new(Scope::Image), |options, (key, value)| options.with(key, value));
    let transform = options.and_then(|options| ImageTransform::new(&options)).expect("the options are valid");
    _ = Blob::from_slice(&[bytes.len() as i64], bytes).and_then(|image| transform.apply(&[image]));
}

/// The text of any option. A value that is accepted must survive being read back and set again.
pub fn option(bytes: &[u8]) {
    let Some((&row, Ok(text))) = bytes.split_first().map(|(row, text)| (row, str::from_utf8(text))) else {
        return;
    };
    let info = &OPTIONS[usize::from(row) % OPTIONS.len()];
    let echo =
        |text: &str| Options::new(info.scope).with(info.key, text).and_then(|options| options.get(info.key));
    if let Ok(shown) = echo(text) {
        assert_eq!(echo(&shown).ok(), Some(shown));
    }
}
