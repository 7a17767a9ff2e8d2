//! Skimming: reading the graph of an ONNX file without reading its weights.

use std::fs::File;

use bytes::{Buf, Bytes};
use prost::Message;

use super::proto::Model;

/// A field of more bytes than this is skipped.
const WINDOW: usize = 16 << 10;
/// The placeholder for a skipped field. Like the real contents, it is too long to be mistaken for a list of axes.
static SKIPPED: [u8; WINDOW] = [0; WINDOW];

/// The model without its large fields; `None` if the file is no ONNX model or cannot be read.
pub(super) fn read(file: &File, size: usize) -> Option<Model> {
    let mut skimmer = Skimmer { file, size, position: 0, window: Vec::new(), start: 0, has_failed: false };
    skimmer.advance(0);
    Model::decode(&mut skimmer).ok().filter(|model| model.graph.is_some() && !skimmer.has_failed)
}

/// Whether a name from a skimmed model may be the placeholder for a very long one.
pub(super) fn may_be_skipped(name: &str) -> bool {
    name.len() == SKIPPED.len()
}

struct Skimmer<'a> {
    file: &'a File,
    size: usize,
    position: usize,
    /// The file's bytes from `start`. They include the one at `position`, if there is one.
    window: Vec<u8>,
    start: usize,
    has_failed: bool,
}

impl Buf for Skimmer<'_> {
    fn remaining(&self) -> usize {
        self.size - self.position
    }

    fn chunk(&self) -> &[u8] {
        &self.window[self.position - self.start..]
    }

    #[inline]
    fn advance(&mut self, count: usize) {
        self.position += count;
        if self.position >= self.start + self.window.len() {
            self.start = self.position;
            self.window.resize(WINDOW.min(self.remaining()), 0);
            self.has_failed |= crate::sys::read_exact_at(self.file, &mut self.window, self.start).is_err();
        }
    }

    fn copy_to_bytes(&mut self, count: usize) -> Bytes {
        if count > WINDOW {
            self.advance(count);
            return Bytes::from_static(&SKIPPED);
        }
        let mut bytes = vec![0; count];
        self.copy_to_slice(&mut bytes);
        bytes.into()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::super::proto::{Graph, Tensor};
    use super::*;

    #[test]
    fn it_reads_what_a_whole_decoding_does_but_for_large_fields() {
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..30 {
            let mut weight = |at: usize| {
                let size = random.usize(..4 * WINDOW) >> random.u32(..10);
                let raw = Some(std::iter::repeat_with(|| random.u8(..)).take(size).collect());
                Tensor { name: format!("weight {at}").into(), raw, ..Tensor::default() }
            };
            let mut model =
                Model::new(Graph { initializers: (0..40).map(&mut weight).collect(), ..Graph::default() });
            let (bytes, mut file) = (model.encode_to_vec(), tempfile::tempfile().unwrap());
            file.write_all(&bytes).unwrap();
            for tensor in &mut model.graph.as_mut().unwrap().initializers {
                if tensor.raw().len() > WINDOW {
                    tensor.raw = Some(Bytes::from_static(&SKIPPED));
                }
            }
            assert!(read(&file, bytes.len()) == Some(model));
            file.set_len(random.u64(..bytes.len() as u64 - 2 * WINDOW as u64).min(WINDOW as u64)).unwrap();
            assert!(read(&file, bytes.len()).is_none());
        }
    }
}
