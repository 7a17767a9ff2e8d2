//! The messages between a host and its worker.
//!
//! A message lies in shared memory: the elements of its tensors, each on a 64-byte boundary, then the rest in
//! `postcard`'s format. Decoding trusts nothing, because a dying worker may have written anything.

use std::time::Duration;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::engine::Description;
use crate::error::{Result, bail, error};
use crate::format::Code;
use crate::options::{RunConfig, SessionConfig};
use crate::{Blob, DType, Kind, LogRecord, Strings};

pub(super) type Entries = Vec<(String, String)>;

/// What the host asks on a channel. The blobs of a `Run` are its inputs.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Load { code: Code, session: Box<SessionConfig>, process: Entries },
    Run { ports: Vec<usize>, outputs: Vec<usize>, settings: Settings, cancellation: Option<Cancellation> },
    Prepare { outputs: Vec<usize> },
    EndProfiling,
}

/// The run options of a run, and its adapters.
#[derive(Serialize, Deserialize)]
pub(super) enum Settings {
    Default,
    New(RunConfig, Vec<Bytes>),
    /// Those that were last sent on this channel. Adapters are too large to send with each run.
    Unchanged,
}

/// Marks a run that the host may cancel.
#[derive(Serialize, Deserialize)]
pub(super) struct Cancellation {
    pub run_id: u64,
    pub time_left: Option<Duration>,
}

/// What the worker answers to a request, and to the opening of a channel. Only a `Load` gets a description. The
/// blobs of the response to a `Run` are its outputs.
pub(super) type Response = Result<Option<Description>>;

/// What the host sends on the control socket.
#[derive(Serialize, Deserialize)]
pub(super) enum ControlMessage {
    /// Comes with the channel's socket and its shared memory.
    OpenChannel {
        channel_id: u64,
    },
    Cancel {
        channel_id: u64,
        run_id: u64,
    },
}

/// What the worker sends on the control socket.
#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    Log(LogRecord),
    /// With the processor time that the worker has spent on requests.
    Heartbeat {
        cpu_time: Duration,
    },
}

pub(super) const MAX_REPORT_BYTES: usize = 64 << 10;

/// Blobs are listed children first, so that decoding needs no recursion.
#[derive(Serialize, Deserialize)]
enum Part {
    Plain(DType, Vec<i64>, usize),
    Strings(Vec<i64>, Vec<usize>, usize),
    Composite(Kind, Vec<i64>, usize),
}

const ALIGNMENT: usize = 64;

/// Where a message's two sections end.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Extent {
    pub elements: usize,
    pub total: usize,
}

fn malformed(cause: impl std::fmt::Display) -> crate::Error {
    error!(Internal, "a message between the host and its worker is malformed: {cause}")
}

pub(super) fn to_bytes(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(malformed)
}

pub(super) fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(malformed)
}

fn flatten<'a>(blob: &'a Blob, parts: &mut Vec<Part>, tensors: &mut Vec<&'a Blob>) -> Result<()> {
    let shape = blob.shape().to_vec();
    blob.parts().iter().try_for_each(|child| flatten(child, parts, tensors))?;
    parts.push(match (blob.kind(), blob.dtype()) {
        (Kind::Tensor, Some(DType::String)) => {
            Part::Strings(shape, blob.strings()?.iter().map(<[u8]>::len).collect(), blob.size())
        }
        (Kind::Tensor, Some(dtype)) => Part::Plain(dtype, shape, blob.size()),
        (kind, _) => Part::Composite(kind, shape, blob.parts().len()),
    });
    tensors.extend((blob.kind() == Kind::Tensor).then_some(blob));
    Ok(())
}

/// Writes a message into the memory that `reserve` gives for a size.
pub(super) fn encode<'a, 'm>(
    body: &impl Serialize,
    blobs: impl IntoIterator<Item = &'a Blob>,
    reserve: impl FnOnce(usize) -> Result<&'m mut [u8]>,
) -> Result<Extent> {
    let (mut parts, mut tensors) = (Vec::new(), Vec::new());
    blobs.into_iter().try_for_each(|blob| flatten(blob, &mut parts, &mut tensors))?;
    let message = (body, &parts);
    let elements: usize = tensors.iter().map(|tensor| tensor.size().next_multiple_of(ALIGNMENT)).sum();
    let total = elements
        + postcard::serialize_with_flavor(&message, postcard::ser_flavors::Size::default())
            .map_err(malformed)?;
    let (mut free, rest) = reserve(total)?.split_at_mut(elements);
    for tensor in tensors {
        let target;
        (target, free) = free.split_at_mut(tensor.size().next_multiple_of(ALIGNMENT));
        match tensor.dtype() {
            Some(DType::String) => target[..tensor.size()].copy_from_slice(tensor.strings()?.bytes()),
            _ => target[..tensor.size()].copy_from_slice(&tensor.bytes()?),
        }
    }
    postcard::to_slice(&message, rest).map_err(malformed)?;
    Ok(Extent { elements, total })
}

/// Reads a message whose elements take the first `elements` bytes of `memory`. `make_tensor`
/// makes each tensor of numbers.
pub(super) fn decode<T: DeserializeOwned>(
    memory: &[u8],
    elements: usize,
    make_tensor: impl Fn(DType, &[i64], &[u8]) -> Result<Blob>,
) -> Result<(T, Vec<Blob>)> {
    let (mut unread, rest) =
        memory.split_at_checked(elements).ok_or_else(|| malformed("its sections overlap"))?;
    let (body, parts): (T, Vec<Part>) = from_bytes(rest)?;
    let mut take = |size: usize| {
        let padded = size.checked_next_multiple_of(ALIGNMENT).and_then(|padded| unread.split_off(..padded));
        padded.map(|padded| &padded[..size]).ok_or_else(|| malformed("a tensor reaches past its end"))
    };
    let mut blobs = Vec::new();
    for part in parts {
        let blob = match part {
            Part::Plain(dtype, shape, size) => make_tensor(dtype, &shape, take(size)?)?,
            Part::Strings(shape, lengths, size) => {
                Blob::from_strings(&shape, Strings::from_lengths(take(size)?, lengths)?)?
            }
            Part::Composite(kind, shape, count) => {
                let Some(first) = blobs.len().checked_sub(count) else {
                    bail!(Internal, "a message lacks the parts of a blob")
                };
                Blob::from_parts(kind, &shape, blobs.split_off(first))?
            }
        };
        blobs.push(blob);
    }
    Ok((body, blobs))
}

/// Decodes arbitrary bytes as each kind of message.
#[cfg(any(test, fuzzing))]
pub(crate) fn decode_anything(bytes: &[u8]) {
    let Some((&blocks, memory)) = bytes.split_first() else { return };
    let elements = usize::from(blocks) * ALIGNMENT;
    _ = decode::<Response>(memory, elements, Blob::from_bytes);
    _ = decode::<Request>(memory, elements, Blob::from_bytes);
    _ = (from_bytes::<ControlMessage>(bytes), from_bytes::<Report>(bytes), from_bytes::<Extent>(bytes));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::compare::difference;

    fn samples() -> Vec<Blob> {
        let floats = Blob::from_slice(&[2], &[1.5_f32, -2.0]).unwrap();
        let map = Blob::map(Blob::from_texts(["a\0b", ""]).unwrap(), floats.clone()).unwrap();
        let sparse =
            Blob::sparse_coo(&[3, 3], floats.clone(), Blob::from_slice(&[2], &[1_i64, 8]).unwrap()).unwrap();
        let empty = Blob::zeros(DType::Int4, &[1, 0, 3]).unwrap();
        vec![floats, Blob::sequence(vec![map.clone(), map]).unwrap(), Blob::absent(), sparse, empty]
    }

    fn encoded() -> (Vec<u8>, Extent) {
        let mut memory = vec![0; 4096];
        let reserved = &mut memory[..];
        let extent = encode(&Response::Ok(None), &samples(), move |size| Ok(&mut reserved[..size])).unwrap();
        memory.truncate(extent.total);
        (memory, extent)
    }

    #[test]
    fn every_kind_of_blob_survives_the_trip() {
        let (memory, extent) = encoded();
        let (_, blobs) = decode::<Response>(&memory, extent.elements, Blob::from_bytes).unwrap();
        assert_eq!(blobs.len(), samples().len());
        for (sent, received) in samples().iter().zip(&blobs) {
            assert_eq!(difference(sent, received, 0.0).unwrap(), None);
        }
    }

    #[test]
    fn a_cut_message_is_an_error_and_a_scrambled_one_no_panic() {
        let (memory, extent) = encoded();
        for end in 0..memory.len() {
            assert!(decode::<Response>(&memory[..end], extent.elements, Blob::from_bytes).is_err());
        }
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..5000 {
            let mut bytes = [&[(extent.elements / ALIGNMENT) as u8], &memory[..]].concat();
            (0..3).for_each(|_| bytes[random.usize(extent.elements..=memory.len())] = random.u8(..));
            decode_anything(&bytes);
        }
    }
}
