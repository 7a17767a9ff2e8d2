//! Weights that an ONNX model keeps in other files.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use bytes::Bytes;

use super::document::{Document, Editor, MAX_BYTES};
use super::proto::{Attribute, Graph, Model, SparseTensor, Tensor, text};
use crate::error::{Error, Result, bail, error};
use crate::files::ModelReader;
use crate::format::{OnnxCode, sniff};
use crate::options::SessionConfig;
use crate::{DType, element_count, files};

/// Tensors up to this size move into the graph, because shape inference cannot read external ones.
const SMALL_BYTES: usize = 1024;

pub fn is_used(model: &Model) -> bool {
    tensors(model).any(Tensor::is_external)
}

/// Reads the model's external files, and returns those that initializers of the main graph still refer to.
/// The runtime can take only those from memory, so all other external tensors move into the graph.
pub fn gather(
    document: &mut Document,
    path: Option<&Path>,
    config: &SessionConfig,
    reader: &ModelReader,
) -> Result<Vec<(String, Bytes)>> {
    if !is_used(document.model()) {
        return Ok(Vec::new());
    }
    let mut read = BTreeMap::new();
    let mut kept = BTreeMap::new();
    document.edit(|model| {
        model.each_external(&mut Vec::new(), &mut |route, tensor, editor| {
            let location = location(tensor)?;
            if !read.contains_key(&location) {
                read.insert(location.clone(), read_file(tensor, &location, path, config, reader)?);
            }
            let file = &read[&location];
            let data = slice(tensor, file)?;
            if route == ["graph", "initializers"] && data.len() > SMALL_BYTES {
                relocate(tensor, editor, &location);
                kept.insert(location, file.clone());
            } else {
                // A copy, so that a few small tensors do not keep a large file in memory.
                inline(editor, Bytes::copy_from_slice(&data));
            }
            Ok(())
        })
    })?;
    Ok(kept.into_iter().collect())
}

/// Writes a gathered model as one file if it fits, and otherwise with its weights in files beside it.
pub fn save(code: &OnnxCode, target: &Path) -> Result<()> {
    let files = &code.files;
    let mut document = Document::parse(code.model.clone())
        .ok_or_else(|| error!(Unsupported, "only an .onnx file or a Caffe net can be saved as ONNX"))?;
    let position = |tensor: &Tensor| {
        let location = location(tensor)?;
        Ok::<_, Error>(files.iter().position(|file| file.0 == location).expect("`gather` read it"))
    };
    let mut size = document.size();
    for tensor in document.graph().initializers.iter().filter(|tensor| tensor.is_external()) {
        size += slice(tensor, &files[position(tensor)?].1)?.len();
    }
    let fits = size <= MAX_BYTES;
    let name_of = |at: usize| format!("{}.{at}.data", target.file_name().unwrap_or_default().display());
    if !files.is_empty() {
        document.edit(|model| {
            model.each_external(&mut Vec::new(), &mut |_, tensor, editor| {
                let at = position(tensor)?;
                if fits {
                    inline(editor, slice(tensor, &files[at].1)?);
                } else {
                    relocate(tensor, editor, &name_of(at));
                }
                Ok(())
            })
        })?;
    }
    if !fits {
        for (at, (_, contents)) in files.iter().enumerate() {
            files::write_atomically(&target.with_file_name(name_of(at)), contents)?;
        }
    }
    files::write_atomically(target, &document.into_bytes())
}

impl OnnxCode {
    /// Whether an external tensor is over the 2 GiB that the runtime can copy out of a file in memory.
    pub fn has_huge_tensor(&self) -> bool {
        let is_huge = |tensor: &Tensor| {
            let size =
                element_count(&tensor.dims).and_then(|count| DType::from_code(tensor.dtype)?.size_of(count));
            size.is_ok_and(|size| size > MAX_BYTES)
        };
        self.files.iter().any(|(_, contents)| contents.len() > MAX_BYTES)
            && Document::parse(self.model.clone())
                .is_some_and(|model| model.graph().initializers.iter().any(is_huge))
    }
}

/// Every tensor of the model.
fn tensors(model: &Model) -> impl Iterator<Item = &Tensor> {
    fn parts(sparse: &SparseTensor) -> impl Iterator<Item = &Tensor> {
        sparse.values.iter().chain(&sparse.indices)
    }
    fn of_graph(graph: &Graph) -> impl Iterator<Item = &Tensor> {
        graph.initializers.iter().chain(graph.sparse_initializers.iter().flat_map(parts))
    }
    fn of_attribute(attribute: &Attribute) -> impl Iterator<Item = &Tensor> {
        (attribute.tensor.iter().chain(&attribute.tensors))
            .chain(attribute.sparse_tensor.iter().chain(&attribute.sparse_tensors).flat_map(parts))
            .chain(attribute.graph.iter().chain(&attribute.graphs).flat_map(of_graph))
    }
    let defaults = model.functions.iter().flat_map(|function| &function.defaults);
    let attributes = model.all_nodes().into_iter().flat_map(|node| &node.attributes).chain(defaults);
    model.graph.iter().flat_map(of_graph).chain(attributes.flat_map(of_attribute))
}

fn entry(tensor: &Tensor, key: &str) -> Option<String> {
    tensor.external.iter().rfind(|entry| entry.key == key).map(|entry| text(&entry.value))
}

/// The tensor's file, relative to the model's folder and without `.` or `..`.
pub fn location(tensor: &Tensor) -> Result<String> {
    let written = entry(tensor, "location").unwrap_or_default();
    let mut parts = Vec::new();
    for component in Path::new(&written).components() {
        match component {
            Component::Normal(part) => parts.push(part.to_string_lossy()),
            Component::CurDir => {}
            Component::ParentDir if parts.pop().is_some() => {}
            _ => return Err(outside(tensor, &written)),
        }
    }
    if parts.is_empty() {
        bail!(BadModel, "tensor \"{}\" has external data, but names no file for it", text(&tensor.name));
    }
    Ok(parts.join("/"))
}

fn outside(tensor: &Tensor, location: &str) -> Error {
    let name = text(&tensor.name);
    error!(
        BadModel,
        "the external data of tensor \"{name}\" is at \"{location}\", outside the model's folder"
    )
}

fn read_file(
    tensor: &Tensor,
    location: &str,
    model: Option<&Path>,
    config: &SessionConfig,
    reader: &ModelReader,
) -> Result<Bytes> {
    for name in [entry(tensor, "location").as_deref().unwrap_or(location), location] {
        if let Some(given) = config.external_data.get(name) {
            return reader.read_option(given);
        }
    }
    let key = format!("external_data.{location}");
    let advice = format!("give it with the option \"{key}\"");
    let Some(model) = model else {
        let error = error!(NotFound, "the model keeps weights in the file \"{location}\"; {advice}");
        return Err(error.with_file(location).with_option(&key));
    };
    let path = files::folder_of(model).join(location);
    let real = dunce::canonicalize(&path).map_err(|cause| {
        let error = Error::io("read the external data", &path, &cause);
        error.followed_by(format_args!("; put it there, or {advice}")).with_option(&key)
    })?;
    // The model and its data may both be links into one other folder.
    let real_model = dunce::canonicalize(model).map_err(|cause| Error::io("read", model, &cause))?;
    let folders = [files::folder_of(model), files::folder_of(&real_model)];
    if !folders.iter().flat_map(dunce::canonicalize).any(|folder| files::is_within(&folder, &real)) {
        let error = outside(tensor, &real.to_string_lossy());
        return Err(error.followed_by(format_args!("; to follow that link, {advice}")).with_option(&key));
    }
    if !real.is_file() {
        bail!(BadModel, "the external data \"{}\" is not a regular file", path.display());
    }
    reader.read(&path)
}

/// The tensor's part of its file.
pub(super) fn slice(tensor: &Tensor, file: &Bytes) -> Result<Bytes> {
    let name = text(&tensor.name);
    let number = |key: &str| match entry(tensor, key) {
        None => Ok(0),
        Some(value) => (value.trim().parse::<usize>())
            .map_err(|_| error!(BadModel, "the external data of tensor \"{name}\" has {key} \"{value}\"")),
    };
    let count =
        element_count(&tensor.dims).map_err(|cause| error!(BadModel, "tensor \"{name}\": {cause}"))?;
    let needed = DType::from_code(tensor.dtype).and_then(|dtype| dtype.size_of(count));
    let (offset, length) = match (number("offset")?, number("length")?, needed) {
        (offset, 0, Ok(needed)) => (offset, needed),
        (_, length, Ok(needed)) if length != needed => {
            bail!(
                BadModel,
                "tensor \"{name}\" takes {needed} bytes, but its external data has length {length}"
            )
        }
        (offset, length, _) => (offset, length),
    };
    match offset.checked_add(length).filter(|&end| end <= file.len()) {
        Some(end) => Ok(file.slice(offset..end)),
        None => bail!(
            BadModel,
            "tensor \"{name}\" needs {length} bytes at offset {offset} of \"{}\", which has {} and {}",
            location(tensor)?,
            file.len(),
            sniff::describe(file).filter(|_| sniff::is_text(file)).unwrap_or("seems to be cut off".into())
        ),
    }
}

fn inline(editor: &mut Editor<'_>, data: Bytes) {
    editor.set_bytes("raw", data);
    editor.clear("external");
    editor.clear("storage");
}

fn relocate(tensor: &Tensor, editor: &mut Editor<'_>, location: &str) {
    for (at, _) in tensor.external.iter().enumerate().filter(|(_, entry)| entry.key == "location") {
        editor.item("external", at).set_bytes("value", location.to_owned().into());
    }
}
