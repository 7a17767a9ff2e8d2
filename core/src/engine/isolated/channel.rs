//! A channel: the socket and the shared memory that carry one call at a time.
//!
//! A message lies in the shared memory. The socket carries only its size, which tells the peer that it is ready.

use std::io;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::wire::{self, Extent};
use crate::error::{Error, Result};
use crate::sys::{SharedMemory, Socket};
use crate::{Blob, DType, Status};

pub(super) struct Channel {
    /// Shared, so that another thread can shut it down to end a wait.
    pub socket: Arc<Socket>,
    pub memory: SharedMemory,
}

impl Channel {
    pub fn new(socket: Socket, memory: SharedMemory) -> Self {
        Self { socket: Arc::new(socket), memory }
    }

    /// The outer error means that the connection has ended. After an inner one, the channel still works.
    pub fn send<'a>(
        &mut self,
        body: &impl Serialize,
        blobs: impl IntoIterator<Item = &'a Blob>,
    ) -> io::Result<Result<()>> {
        let memory = &mut self.memory;
        let reserve = move |size| {
            // Moved in, so that the slice may outlive the closure.
            let memory = memory;
            memory.reserve(size).map_err(|cause| cannot_share(size, &cause))
        };
        match wire::encode(body, blobs, reserve).and_then(|extent| wire::to_bytes(&extent)) {
            Ok(extent) => self.socket.send(&extent).map(Ok),
            Err(error) => Ok(Err(error)),
        }
    }

    /// Waits for a message, with errors as for [`Self::send`]. `make_tensor` makes each tensor of numbers.
    pub fn receive<T: DeserializeOwned>(
        &mut self,
        make_tensor: impl Fn(DType, &[i64], &[u8]) -> Result<Blob>,
    ) -> io::Result<Result<(T, Vec<Blob>)>> {
        let extent: Extent =
            wire::from_bytes(self.socket.receive(&mut [0; 32])?).map_err(io::Error::other)?;
        let message = self.memory.read(extent.total).map_err(|cause| cannot_share(extent.total, &cause));
        Ok(message.and_then(|message| wire::decode(message, extent.elements, make_tensor)))
    }
}

fn cannot_share(size: usize, cause: &io::Error) -> Error {
    let status =
        if cause.kind() == io::ErrorKind::FileTooLarge { Status::Limit } else { Status::OutOfMemory };
    Error::new(status, format!("cannot share {size} bytes with the worker: {cause}"))
}

impl Drop for Channel {
    fn drop(&mut self) {
        // Closing alone would not reach the peer while a forked child holds a copy of the socket.
        self.socket.shut_down();
    }
}
