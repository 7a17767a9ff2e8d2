//! A stream of bytes between a host and its worker. It has no name in the file system, so nothing can be left
//! behind, and no write to it raises `SIGPIPE`.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};

use crate::sys::socket::Frame;

const ATTACHMENT_SPACE: usize = rustix::cmsg_space!(ScmRights(2));
/// macOS has this flag too, although `rustix` does not name it there.
const NO_SIGNAL: SendFlags = SendFlags::from_bits_retain(libc::MSG_NOSIGNAL as u32);

pub(crate) struct Stream(pub(super) UnixStream);

impl Stream {
    pub fn pair() -> io::Result<(Self, Self)> {
        UnixStream::pair().map(|(one, other)| (Self(one), Self(other)))
    }

    pub fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes[retry_on_intr(|| net::send(&self.0, bytes, NO_SIGNAL))?..];
        }
        Ok(())
    }

    pub fn read_exact(&self, buffer: &mut [u8]) -> io::Result<()> {
        (&self.0).read_exact(buffer)
    }

    pub(in crate::sys) fn write_attached(&self, frame: Frame, stream: &Self, file: &File) -> io::Result<()> {
        let (bytes, descriptors) = (bytemuck::bytes_of(&frame), [stream.0.as_fd(), file.as_fd()]);
        let mut space = [MaybeUninit::uninit(); ATTACHMENT_SPACE];
        let mut ancillary = SendAncillaryBuffer::new(&mut space);
        ancillary.push(SendAncillaryMessage::ScmRights(&descriptors));
        let sent =
            retry_on_intr(|| net::sendmsg(&self.0, &[IoSlice::new(bytes)], &mut ancillary, NO_SIGNAL))?;
        self.write_all(&bytes[sent..])
    }

    pub(in crate::sys) fn read_attached(&self, frame: &mut Frame) -> io::Result<Option<(Self, File)>> {
        let bytes = bytemuck::bytes_of_mut(frame);
        let mut space = [MaybeUninit::uninit(); ATTACHMENT_SPACE];
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);
        let received = retry_on_intr(|| {
            net::recvmsg(&self.0, &mut [IoSliceMut::new(bytes)], &mut ancillary, RecvFlags::empty())
        })?;
        self.read_exact(&mut bytes[received.bytes..])?;
        Ok(ancillary.drain().find_map(|message| {
            let RecvAncillaryMessage::ScmRights(descriptors) = message else { return None };
            let mut descriptors = descriptors.inspect(|new| _ = fcntl_setfd(new, FdFlags::CLOEXEC));
            Some((Self(descriptors.next()?.into()), descriptors.next()?.into()))
        }))
    }

    fn is_ready(&self, events: PollFlags, timeout: Duration) -> bool {
        let timeout = Timespec::try_from(timeout).ok();
        poll(&mut [PollFd::new(&self.0, events)], timeout.as_ref()).is_ok_and(|ready| ready > 0)
    }

    pub fn is_readable(&self, timeout: Duration) -> bool {
        self.is_ready(PollFlags::IN, timeout)
    }

    /// Fails with `WouldBlock` if a short write would wait.
    pub fn check_writable(&self) -> io::Result<()> {
        self.is_ready(PollFlags::OUT, Duration::ZERO).then_some(()).ok_or(io::ErrorKind::WouldBlock.into())
    }

    pub fn shut_down(&self) {
        _ = self.0.shutdown(std::net::Shutdown::Both);
    }
}
