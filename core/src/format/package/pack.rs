//! Writing a package for an ONNX or Caffe model.

use std::path::Path;

use crate::error::{Result, bail};
use crate::{ImageTransform, Options};

/// Writes an ONNX or Caffe model as a package: a zip if `destination` ends in `.zip`, and else a folder.
pub fn pack(
    _model: &Path,
    _destination: &Path,
    _package: &Options,
    _session: &Options,
    _image: Option<&ImageTransform>,
) -> Result<()> {
    bail!(Unsupported, "this build cannot write packages")
}
