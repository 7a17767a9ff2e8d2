//! A safe wrapper around `TF_Graph` and `TF_Session`.

use std::ffi::{CStr, CString, c_int};
use std::path::Path;
use std::ptr::null_mut;

use prost::Message;

use super::api::{Api, Buffer, Output, Owned, Raw};
use super::tensor;
use crate::Status::{BadArgument, BadModel, Engine};
use crate::blob::ReadGuard;
use crate::error::{Error, Result, bail, error};
use crate::format::package::unpack;
use crate::format::tensorflow::Stored;
use crate::format::tensorflow::proto::{RunOptions, SessionConfig};
use crate::{Blob, Dim, Type};

/// An operator of one session's graph, or an output of it. It is used with that session alone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Endpoint(Output);

// SAFETY: an operator never changes, and lives as long as its graph.
unsafe impl Send for Endpoint {}
// SAFETY: as above.
unsafe impl Sync for Endpoint {}

pub(super) struct Session {
    api: &'static Api,
    graph: Raw,
    raw: Raw,
}

// SAFETY: TensorFlow locks a graph itself, and documents that runs of one session may overlap.
unsafe impl Send for Session {}
// SAFETY: as above.
unsafe impl Sync for Session {}

fn c_string(text: impl AsRef<[u8]>) -> Result<CString> {
    CString::new(text.as_ref()).map_err(|_| error!(BadModel, "a name holds a NUL character"))
}

pub(super) fn load_operators(api: &Api, path: &Path) -> Result<()> {
    let name = c_string(path.as_os_str().as_encoded_bytes())?;
    // SAFETY: the caller trusts the library. Deleting the handle leaves it loaded.
    let load =
        |status| unsafe { Owned::new((api.load_library)(name.as_ptr(), status), api.delete_library_handle) };
    api.checked(BadArgument, load).map(drop)
}

impl Session {
    pub fn open(api: &'static Api, stored: &Stored, config: &SessionConfig) -> Result<Self> {
        let config = config.encode_to_vec();
        // SAFETY: each object is live and has one owner, and each buffer and name outlives its call.
        unsafe {
            let mut session = Self { api, graph: (api.new_graph)(), raw: null_mut() };
            let options = Owned::new((api.new_session_options)(), api.delete_session_options);
            api.checked(Engine, |status| {
                (api.set_config)(options.raw, config.as_ptr(), config.len(), status)
            })?;
            session.raw = match stored {
                Stored::Frozen(bytes) => {
                    let import = Owned::new((api.new_import_options)(), api.delete_import_options);
                    let buffer = Buffer::from(&bytes[..]);
                    api.checked(BadModel, |status| {
                        (api.import_graph)(session.graph, &buffer, import.raw, status)
                    })?;
                    api.checked(BadModel, |status| (api.new_session)(session.graph, options.raw, status))?
                }
                Stored::Saved { files, tags } => {
                    let failed = |cause| Error::io("unpack the SavedModel in", &std::env::temp_dir(), &cause);
                    let folder = crate::sys::private_temp_dir().map_err(failed)?;
                    unpack(files, folder.path(), false).map_err(failed)?;
                    let path = c_string(folder.path().as_os_str().as_encoded_bytes())?;
                    let tags = tags.iter().map(c_string).collect::<Result<Vec<_>>>()?;
                    let tags: Vec<_> = tags.iter().map(|tag| tag.as_ptr()).collect();
                    let (count, graph) = (tags.len() as c_int, session.graph);
                    let load = |status| {
                        let (path, tags) = (path.as_ptr(), tags.as_ptr());
                        (api.load_saved_model)(
                            options.raw,
                            null_mut(),
                            path,
                            tags,
                            count,
                            graph,
                            null_mut(),
                            status,
                        )
                    };
                    // Remove the temporary folder from messages, since the caller knows the files by their
                    // names in the model.
                    let hidden = format!("{}/", folder.path().display());
                    (api.checked(BadModel, load))
                        .map_err(|error| Error::new(error.status(), error.message().replace(&hidden, "")))?
                }
            };
            Ok(session)
        }
    }

    /// Finds `node` or `node:index`. The index is not checked, since an operator may have no outputs.
    pub fn find(&self, name: &str) -> Result<Endpoint> {
        let (node, index) = name.split_once(':').unwrap_or((name, "0"));
        // SAFETY: the graph is live.
        let operator = unsafe { (self.api.operator_by_name)(self.graph, c_string(node)?.as_ptr()) };
        match index.parse::<u16>() {
            Ok(index) if !operator.is_null() => Ok(Endpoint(Output { operator, index: index.into() })),
            _ => bail!(BadModel, "the graph has no \"{name}\""),
        }
    }

    pub fn output_count(&self, at: Endpoint) -> c_int {
        // SAFETY: the operator is live.
        unsafe { (self.api.output_count)(at.0.operator) }
    }

    /// Whether the graph has a value for this tensor when it is not fed.
    pub fn has_default(&self, at: Endpoint) -> bool {
        // SAFETY: the operator is live, and owns the string.
        unsafe { CStr::from_ptr((self.api.operator_type)(at.0.operator)) == c"PlaceholderWithDefault" }
    }

    /// The dtype, and the dims that TensorFlow infers. Only an endpoint with a type may be fed or fetched.
    pub fn type_of(&self, at: Endpoint) -> Result<Type> {
        let (api, count) = (self.api, self.output_count(at));
        if at.0.index >= count {
            bail!(BadModel, "its node has {count} outputs");
        }
        // SAFETY: the output exists, and `sizes` has room for its rank.
        unsafe {
            let dtype = tensor::dtype_of((api.output_type)(at.0))?;
            let rank = api.checked(BadModel, |status| (api.output_rank)(self.graph, at.0, status))?;
            let Ok(length) = usize::try_from(rank) else { return Ok(Type::Tensor(dtype, None)) };
            let mut sizes = vec![0; length];
            api.checked(BadModel, |status| {
                (api.output_shape)(self.graph, at.0, sizes.as_mut_ptr(), rank, status)
            })?;
            let dims = sizes.into_iter().map(|size| if size < 0 { Dim::Any } else { Dim::Size(size) });
            Ok(Type::Tensor(dtype, Some(dims.collect())))
        }
    }

    /// Computes `fetches` and runs `targets`. A `timeout_ms` of 0 means no timeout.
    pub fn run(
        &self,
        feeds: &[(Endpoint, &ReadGuard)],
        fetches: &[Endpoint],
        targets: &[Endpoint],
        timeout_ms: i64,
    ) -> Result<Vec<Blob>> {
        let api = self.api;
        let tensors =
            feeds.iter().map(|(_, blob)| tensor::to_tensor(api, blob)).collect::<Result<Vec<_>>>()?;
        let values: Vec<Raw> = tensors.iter().map(|tensor| tensor.raw).collect();
        let inputs: Vec<Output> = feeds.iter().map(|(at, _)| at.0).collect();
        let outputs: Vec<Output> = fetches.iter().map(|at| at.0).collect();
        let targets: Vec<Raw> = targets.iter().map(|at| at.0.operator).collect();
        let options = RunOptions { timeout_ms }.encode_to_vec();
        let mut results = vec![null_mut(); outputs.len()];
        // SAFETY: each array has the length that goes with it, and each result is null or a tensor of ours.
        unsafe {
            let outcome = api.checked(Engine, |status| {
                (api.run)(
                    self.raw,
                    Some(&Buffer::from(&options[..])).filter(|_| timeout_ms > 0),
                    inputs.as_ptr(),
                    values.as_ptr(),
                    inputs.len() as c_int,
                    outputs.as_ptr(),
                    results.as_mut_ptr(),
                    outputs.len() as c_int,
                    targets.as_ptr(),
                    targets.len() as c_int,
                    null_mut(),
                    status,
                )
            });
            let results: Vec<Owned> =
                results.into_iter().map(|raw| Owned::new(raw, api.delete_tensor)).collect();
            outcome?;
            results.iter().map(|result| tensor::to_blob(api, result)).collect()
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let api = self.api;
        // A forked child would wait for ever to join threads that it does not have.
        if api.is_inherited() {
            return;
        }
        // SAFETY: nothing runs any more, and this is the only owner of both objects.
        unsafe {
            if !self.raw.is_null() {
                _ = api.checked(Engine, |status| (api.close_session)(self.raw, status));
                _ = api.checked(Engine, |status| (api.delete_session)(self.raw, status));
            }
            (api.delete_graph)(self.graph);
        }
    }
}
