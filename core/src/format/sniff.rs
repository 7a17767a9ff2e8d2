//! Says what a file that is no model seems to be, and what to do about it.

use std::path::Path;

use super::onnx::MAX_BYTES;
use crate::error::{Error, Result, bail, error};

const CONVERT_PICKLE: &str = "load it in Python, and write it with `save_model` for XGBoost and LightGBM, skl2onnx for \
                              scikit-learn, or torch.onnx.export for PyTorch";
const SAVE_XGBOOST: &str = "write the model with XGBoost's `save_model(\"model.ubj\")`";
const SAVE_LIGHTGBM: &str = "write the model with LightGBM's `Booster.save_model(\"model.txt\")`";
const COMPRESSED_PICKLE: &str = "a compressed Python pickle, as joblib saves";
/// No Caffe net in text is this large, and a file of this size is worth a look before it is read.
const LARGE_FILE: usize = 64 << 20;

/// XGBoost's old binary format has no signature, but names its booster after that name's length.
const OLD_XGBOOST_NAMES: [&[u8]; 3] =
    [b"\x06\0\0\0\0\0\0\0gbtree", b"\x04\0\0\0\0\0\0\0dart", b"\x08\0\0\0\0\0\0\0gblinear"];

/// What files that start with these bytes are, and the advice for them.
const SIGNATURES: &[(&[u8], &str, &str)] = &[
    (
        b"\x89HDF\r\n",
        "an HDF5 file, such as a Keras model",
        "load it in Keras and write a SavedModel with `model.export(folder)`",
    ),
    (b"CBM1", "a CatBoost model", "write it with `save_model(path, format=\"onnx\")`"),
    (b"GGUF", "a GGUF file", "use an ONNX export of the model that it was made from"),
    (b"\x78\x01", COMPRESSED_PICKLE, CONVERT_PICKLE),
    (b"\x78\x5e", COMPRESSED_PICKLE, CONVERT_PICKLE),
    (b"\x78\x9c", COMPRESSED_PICKLE, CONVERT_PICKLE),
    (b"\x78\xda", COMPRESSED_PICKLE, CONVERT_PICKLE),
    (b"\x5d\x00\x00", COMPRESSED_PICKLE, CONVERT_PICKLE),
    (b"\x04\x22\x4d\x18", "an LZ4 archive", "unpack it first"),
    (b"\x93NUMPY", "a NumPy array", "give the model's file"),
    (b"\x1f\x8b", "a gzip archive", "unpack it first"),
    (b"BZh", "a bzip2 archive", "unpack it first"),
    (b"\xfd7zXZ", "an xz archive", "unpack it first"),
    (b"\x28\xb5\x2f\xfd", "a Zstandard archive", "unpack it first"),
    (b"\x7fELF", "a program or library", "give the model's file"),
    (b"\x89PNG", "a PNG image", "give the model's file"),
    (b"\xff\xd8\xff", "a JPEG image", "give the model's file"),
    (b"%PDF", "a PDF document", "give the model's file"),
];

pub(super) fn contains(bytes: &[u8], part: &[u8]) -> bool {
    memchr::memmem::find(bytes, part).is_some()
}

/// What `bytes` seem to be, with advice, when they are of a kind that is easy to tell.
pub(super) fn describe(bytes: &[u8]) -> Option<String> {
    let head = &bytes[..bytes.len().min(4096)];
    let has_at = |offset: usize, part: &[u8]| head.get(offset..).is_some_and(|rest| rest.starts_with(part));
    let text = String::from_utf8_lossy(head).to_ascii_lowercase();
    let text = text.trim_start_matches('\u{feff}').trim_start();
    // A pickle starts with the module of its outermost object.
    let names_module = |name: &str| contains(&head[..head.len().min(32)], name.as_bytes());
    let (kind, advice) = match head {
        [] => ("empty", "download or export it again"),
        _ if text.starts_with("version https://git-lfs") => {
            ("a Git LFS pointer", "fetch the real file with `git lfs pull`")
        }
        _ if text.starts_with("/annex/objects/") => {
            ("a git-annex pointer", "fetch the real file with `git annex get`")
        }
        _ if text.starts_with('<') && (text.contains("<html") || text.contains("<!doctype html")) => {
            ("an HTML page", "download the raw file, not the page that shows it")
        }
        [b'P', b'K', 3, 4, ..] => ("a zip archive", "unpack it first"),
        [0x80, 2..=5, ..] if names_module("xgboost.") => {
            ("a Python pickle of an XGBoost model", SAVE_XGBOOST)
        }
        [0x80, 2..=5, ..] if names_module("lightgbm.") => {
            ("a Python pickle of a LightGBM model", SAVE_LIGHTGBM)
        }
        [0x80, 2..=5, ..] => ("a Python pickle, as PyTorch and scikit-learn save", CONVERT_PICKLE),
        _ if OLD_XGBOOST_NAMES.iter().any(|name| contains(head, name)) => (
            "in XGBoost's old binary format",
            "load it in XGBoost 3.0 or earlier, and write it with `save_model(\"model.ubj\")`",
        ),
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => (
            "a safetensors file, which holds weights but no graph",
            "export the model to ONNX with torch.onnx.export",
        ),
        _ if text.starts_with("booster[0]")
            || text.starts_with(['[', '{']) && text.contains("\"nodeid\"") =>
        {
            ("a dump from XGBoost, which lacks the objective and the base score", SAVE_XGBOOST)
        }
        _ if text.starts_with('{') && text.contains("\"max_feature_idx\"") => {
            ("a JSON dump from LightGBM", SAVE_LIGHTGBM)
        }
        _ if has_at(4, b"TFL3") => ("a TensorFlow Lite model", "convert it to ONNX with tf2onnx"),
        _ if has_at(257, b"ustar") => ("a tar archive", "unpack it first"),
        _ if head.iter().all(|&byte| byte == 0) => ("filled with zeros", "download or export it again"),
        _ => SIGNATURES.iter().find(|row| head.starts_with(row.0)).map(|row| (row.1, row.2))?,
    };
    Some(format!("seems to be {kind}; {advice}"))
}

/// Refuses a large file that cannot be a model by its `head` and its size alone, so that it is not read whole.
pub(super) fn check_large_file(subject: &str, head: &[u8], size: usize) -> Result<()> {
    // ONNX files start with their IR version, and frozen graphs with a node.
    let may_be_protobuf = matches!(head, [8 | 10, ..]);
    let is_boosted = super::boosted::claims(head);
    if size >= LARGE_FILE && !is_boosted && (is_text(head) || !may_be_protobuf && describe(head).is_some()) {
        return Err(refuse(subject, head));
    }
    if size > MAX_BYTES {
        let advice =
            if is_boosted { "" } else { "; save a larger ONNX model with its weights as external data" };
        bail!(Limit, "{subject} has {size} bytes, and the limit for a model in one file is 2 GiB{advice}");
    }
    Ok(())
}

/// The error for a zip archive that is no package, given the names of its files.
pub(super) fn refuse_zip<'a>(subject: &str, names: impl Iterator<Item = &'a str> + Clone) -> Error {
    let has =
        |endings: &[&str]| names.clone().any(|name| endings.iter().any(|ending| name.ends_with(ending)));
    let verdict = if has(&[".pkl"]) {
        "seems to be a PyTorch checkpoint, which lacks the model's code; load it in Python, and write the model \
         with ferrule.export, torch.export.save or torch.onnx.export"
    } else if has(&[".npy"]) && !has(&[".onnx"]) {
        "seems to be an archive of NumPy arrays; give the model's file"
    } else {
        return error!(
            BadModel,
            "{subject} is a zip archive without config.json, so it is no package; unpack it first"
        );
    };
    error!(BadModel, "{subject} is not a usable model: it {verdict}")
}

/// Whether `bytes` start as text does.
pub(super) fn is_text(bytes: &[u8]) -> bool {
    bytes.iter().take(4096).all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}

/// The error for a file that no format claims. `subject` names it.
pub(super) fn refuse(subject: &str, bytes: &[u8]) -> Error {
    let verdict = describe(bytes).unwrap_or_else(|| match bytes.trim_ascii_start() {
        _ if super::caffe::is_snapshot(bytes) => {
            "holds a Caffe net's weights; open the net's .prototxt, with this file as the option \"weights\""
                .into()
        }
        // An ONNX file starts with its IR version.
        _ if matches!(bytes, [8] | [8, 1..=63, ..]) => {
            let size = bytes.len();
            format!("seems to be an ONNX file that is cut off or damaged ({size} bytes); copy it again")
        }
        [b'{' | b'[', ..] if is_text(bytes) => "seems to be JSON text; give the model's file".into(),
        [b'<', ..] if is_text(bytes) => "seems to be XML or HTML text; give the model's file".into(),
        text if is_text(bytes) => {
            let start = String::from_utf8_lossy(&text[..text.len().min(60)]);
            format!("seems to be text that starts with {:?}", start.lines().next().unwrap_or_default())
        }
        _ => format!(
            "is in no format that Ferrule knows (it starts with {:02x?})",
            &bytes[..bytes.len().min(8)]
        ),
    });
    error!(BadModel, "{subject} is not a usable model: it {verdict}")
}

/// The error for a folder that no format claims.
pub(super) fn refuse_folder(folder: &Path) -> Error {
    let is_model = |path: &Path| {
        path.extension()
            .is_some_and(|ending| ["onnx", "ort", "prototxt", "ubj"].iter().any(|known| ending == *known))
    };
    let entries = [folder.into(), folder.join("onnx")].into_iter().flat_map(std::fs::read_dir).flatten();
    let advice = match entries.flatten().map(|entry| entry.path()).filter(|path| is_model(path)).min() {
        Some(model) => format!("give the model's file, such as \"{}\"", model.display()),
        None => "give the model's file".into(),
    };
    error!(
        BadModel,
        "\"{}\" is a folder, but no package, SavedModel or Hugging Face model; {advice}",
        folder.display()
    )
}
