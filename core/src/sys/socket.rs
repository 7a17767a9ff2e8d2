//! The connection between a host and its worker: messages over a [`Stream`] of bytes.
//!
//! A message starts with a frame of fixed size, which holds its length and its first bytes. Nearly all messages fit
//! in the frame, so they take one system call to write and one to read.

use std::io;
use std::time::Duration;

use super::{SharedMemory, Stream};
use crate::sync::Mutex;

/// How many bytes of a message its frame holds.
const INLINE: usize = 52;

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Frame {
    /// For a system that passes an attachment as the numbers of the sender's handles.
    pub handles: [u32; 2],
    length: u32,
    start: [u8; INLINE],
}

// SAFETY: it is integers without padding.
unsafe impl bytemuck::Zeroable for Frame {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Frame {}

impl Frame {
    /// The frame of `message`, and the bytes that follow it.
    fn of(message: &[u8]) -> (Self, &[u8]) {
        let (start, rest) = message.split_at(message.len().min(INLINE));
        let mut frame = Self { handles: [0; 2], length: message.len() as u32, start: [0; INLINE] };
        frame.start[..start.len()].copy_from_slice(start);
        (frame, rest)
    }
}

/// One end of a connection. Any thread may send, and one at a time may receive.
///
/// A forked child holds copies of every end, so dropping one may not reach the peer. Shutting it down does.
pub(crate) struct Socket {
    stream: Stream,
    /// Keeps the parts of a long message together.
    sending: Mutex<()>,
}

/// What a message can carry to the other process.
pub(crate) type Attachment = (Socket, SharedMemory);

impl Socket {
    pub(super) fn new(stream: Stream) -> Self {
        Self { stream, sending: Mutex::default() }
    }

    /// The host's end, and the worker's.
    pub fn pair() -> io::Result<(Self, Self)> {
        Stream::pair().map(|(ours, theirs)| (Self::new(ours), Self::new(theirs)))
    }

    pub fn send(&self, message: &[u8]) -> io::Result<()> {
        let (frame, rest) = Frame::of(message);
        let _sending = self.sending.lock();
        self.stream.write_all(bytemuck::bytes_of(&frame)).and_then(|()| self.stream.write_all(rest))
    }

    /// Sends a short message. Fails with `WouldBlock` if the peer has too many unread ones.
    pub fn try_send(&self, message: &[u8]) -> io::Result<()> {
        self.stream.check_writable().and_then(|()| self.send(message))
    }

    /// As [`Self::try_send`], and gives the worker its own handles to `socket` and `memory`. Both must stay open
    /// until the worker has received them, or has ended.
    pub fn try_send_attached(&self, message: &[u8], socket: &Self, memory: &SharedMemory) -> io::Result<()> {
        self.stream.check_writable()?;
        let (frame, rest) = Frame::of(message);
        let _sending = self.sending.lock();
        self.stream.write_attached(frame, &socket.stream, &memory.file)?;
        self.stream.write_all(rest)
    }

    /// Waits for the next message. The end of the connection is an error. On Linux its kind is `ConnectionReset`
    /// if the peer ended with a message unread.
    pub fn receive<'a>(&self, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
        let mut frame: Frame = bytemuck::Zeroable::zeroed();
        self.stream.read_exact(bytemuck::bytes_of_mut(&mut frame))?;
        self.finish_receiving(&frame, buffer)
    }

    /// As [`Self::receive`], with the attachment, if there was one and this process had descriptors left for it.
    pub fn receive_attached<'a>(&self, buffer: &'a mut [u8]) -> io::Result<(&'a [u8], Option<Attachment>)> {
        let mut frame = bytemuck::Zeroable::zeroed();
        let attachment = self.stream.read_attached(&mut frame)?;
        let attachment = attachment.map(|(stream, file)| (Self::new(stream), SharedMemory::from_file(file)));
        Ok((self.finish_receiving(&frame, buffer)?, attachment))
    }

    fn finish_receiving<'a>(&self, frame: &Frame, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
        let message = buffer.get_mut(..frame.length as usize).ok_or(io::ErrorKind::InvalidData)?;
        if message.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let (start, rest) = message.split_at_mut(INLINE.min(frame.length as usize));
        start.copy_from_slice(&frame.start[..start.len()]);
        self.stream.read_exact(rest)?;
        Ok(message)
    }

    /// Whether a message, or the end of the connection, arrives within `timeout`. A signal cuts the wait short.
    pub fn is_readable(&self, timeout: Duration) -> bool {
        self.stream.is_readable(timeout)
    }

    /// Tells the peer, with an empty message, that no more will come.
    pub fn finish_sending(&self) {
        _ = self.try_send(&[]);
    }

    /// Ends the connection, and wakes every thread that waits on either end.
    pub fn shut_down(&self) {
        self.stream.shut_down();
    }
}
