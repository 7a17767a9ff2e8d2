//! The connection between a host and its worker. It has no name in the file system, so nothing can be left
//! behind, and no write to it raises `SIGPIPE`.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, Shutdown, SocketFlags, SocketType,
};

use super::SharedMemory;

/// One end of a connection that keeps messages apart.
///
/// A forked child holds copies of every end, so dropping one may not reach the peer. Shutting it down does.
pub(crate) struct Socket(pub(super) OwnedFd);

/// What a message can carry to the other process.
pub(crate) type Attachment = (Socket, SharedMemory);

const ATTACHMENT_SPACE: usize = rustix::cmsg_space!(ScmRights(2));
const WITHOUT_WAITING: SendFlags = SendFlags::NOSIGNAL.union(SendFlags::DONTWAIT);

impl Socket {
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) =
            net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        Ok((Self(one), Self(other)))
    }

    pub fn send(&self, message: &[u8]) -> io::Result<()> {
        Ok(retry_on_intr(|| net::send(&self.0, message, SendFlags::NOSIGNAL)).map(drop)?)
    }

    /// Fails with `WouldBlock` if the peer has too many unread messages.
    pub fn try_send(&self, message: &[u8]) -> io::Result<()> {
        Ok(net::send(&self.0, message, WITHOUT_WAITING).map(drop)?)
    }

    /// As [`Self::try_send`], and gives the peer its own handles to `socket` and `memory`.
    pub fn try_send_attached(
        &self,
        message: &[u8],
        socket: &Socket,
        memory: &SharedMemory,
    ) -> io::Result<()> {
        let descriptors = [socket.0.as_fd(), memory.file.as_fd()];
        let mut space = [MaybeUninit::uninit(); ATTACHMENT_SPACE];
        let mut ancillary = SendAncillaryBuffer::new(&mut space);
        ancillary.push(SendAncillaryMessage::ScmRights(&descriptors));
        Ok(net::sendmsg(&self.0, &[IoSlice::new(message)], &mut ancillary, WITHOUT_WAITING).map(drop)?)
    }

    /// Waits for the next message. The end of the connection is an error, of the kind `ConnectionReset` if the
    /// peer ended with a message unread.
    pub fn receive<'a>(&self, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
        let (size, _) = retry_on_intr(|| net::recv(&self.0, &mut *buffer, RecvFlags::empty()))?;
        message_in(buffer, size)
    }

    /// As [`Self::receive`], with the attachment, if there was one and this process had descriptors left for it.
    pub fn receive_attached<'a>(&self, buffer: &'a mut [u8]) -> io::Result<(&'a [u8], Option<Attachment>)> {
        let mut space = [MaybeUninit::uninit(); ATTACHMENT_SPACE];
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);
        let received = retry_on_intr(|| {
            net::recvmsg(&self.0, &mut [IoSliceMut::new(buffer)], &mut ancillary, RecvFlags::CMSG_CLOEXEC)
        })?;
        let attachment = ancillary.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut descriptors) => {
                Some((Self(descriptors.next()?), SharedMemory::from_descriptor(descriptors.next()?)))
            }
            _ => None,
        });
        Ok((message_in(buffer, received.bytes)?, attachment))
    }

    /// Whether a message, or the end of the connection, arrives within `timeout`. A signal cuts the wait short.
    pub fn is_readable(&self, timeout: Duration) -> bool {
        let timeout = Timespec::try_from(timeout).ok();
        poll(&mut [PollFd::new(&self.0, PollFlags::IN)], timeout.as_ref()).is_ok_and(|ready| ready > 0)
    }

    /// Tells the peer that no more messages will come.
    pub fn shut_down_sending(&self) {
        _ = net::shutdown(&self.0, Shutdown::Write);
    }

    /// Ends the connection, and wakes every thread that waits on either end.
    pub fn shut_down(&self) {
        _ = net::shutdown(&self.0, Shutdown::Both);
    }
}

fn message_in(buffer: &[u8], size: usize) -> io::Result<&[u8]> {
    if size == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(&buffer[..size]) }
}
