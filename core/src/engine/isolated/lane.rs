//! A lane: the socket and the shared memory of one call at a time. The socket only says whose turn it is.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::wire::{self, Extent};
use crate::error::{Result, error};
use crate::sys::ipc::{SharedMemory, Socket};
use crate::{Blob, DType};

pub(super) struct Lane {
    pub socket: Socket,
    pub memory: SharedMemory,
}

impl Lane {
    /// Writes a message. The outer error is the lane's failure, and the inner one the message's.
    pub fn send<'a>(
        &mut self,
        body: &impl Serialize,
        blobs: impl IntoIterator<Item = &'a Blob>,
    ) -> io::Result<Result<()>> {
        let memory = &mut self.memory;
        let reserve = move |size| {
            // Moved in, so that the slice may outlive the closure.
            let memory = memory;
            memory
                .bytes(size, true)
                .map_err(|cause| error!(OutOfMemory, "cannot share {size} bytes with the worker: {cause}"))
        };
        match wire::encode(body, blobs, reserve).and_then(|extent| wire::to_bytes(&extent)) {
            Ok(extent) => self.socket.send(&extent).map(Ok),
            Err(error) => Ok(Err(error)),
        }
    }

    /// Waits for a message, with errors as for [`Self::send`].
    pub fn receive<T: DeserializeOwned>(
        &mut self,
        plain: impl Fn(DType, &[i64], &[u8]) -> Result<Blob>,
    ) -> io::Result<Result<(T, Vec<Blob>)>> {
        let extent: Extent =
            wire::from_bytes(self.socket.receive(&mut [0; 32])?).map_err(io::Error::other)?;
        Ok(wire::decode(self.memory.bytes(extent.total, false)?, extent.elements, plain))
    }
}
