//! Sockets and shared memory between a host and its worker, on Linux. Nothing here has a name in the file
//! system, so nothing can be left behind, and no write raises `SIGPIPE`.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::ptr::{self, NonNull};
use std::time::Duration;

/// Repeats a system call that a signal interrupted.
fn retry(mut call: impl FnMut() -> isize) -> io::Result<usize> {
    loop {
        match usize::try_from(call()).map_err(|_| io::Error::last_os_error()) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}

/// One end of a socket pair that keeps messages apart, and can carry file descriptors.
pub(crate) struct Socket(pub OwnedFd);

/// Room for a control message with two descriptors, aligned as its header must be.
type Ancillary = [usize; 3];

impl Socket {
    pub fn pair() -> io::Result<(Self, Self)> {
        let mut ends = [0; 2];
        let kind = libc::SOCK_SEQPACKET | libc::SOCK_CLOEXEC;
        // SAFETY: on success the call has put two new descriptors in `ends`.
        unsafe {
            retry(|| libc::socketpair(libc::AF_UNIX, kind, 0, ends.as_mut_ptr()) as isize)?;
            Ok((Self(OwnedFd::from_raw_fd(ends[0])), Self(OwnedFd::from_raw_fd(ends[1]))))
        }
    }

    pub fn send(&self, message: &[u8]) -> io::Result<()> {
        // SAFETY: the pointer and the length are those of a slice.
        retry(|| unsafe {
            libc::send(self.0.as_raw_fd(), message.as_ptr().cast(), message.len(), libc::MSG_NOSIGNAL)
        })
        .map(drop)
    }

    /// Sends without ever waiting, so a peer that has stopped reading is an error.
    pub fn post(&self, message: &[u8], files: Option<[RawFd; 2]>) -> io::Result<()> {
        let mut data = libc::iovec { iov_base: message.as_ptr().cast_mut().cast(), iov_len: message.len() };
        let mut ancillary = Ancillary::default();
        // SAFETY: the header points at locals that outlive the call, and `ancillary` holds the control message.
        unsafe {
            let mut header: libc::msghdr = std::mem::zeroed();
            (header.msg_iov, header.msg_iovlen) = (&mut data, 1);
            if let Some(files) = files {
                (header.msg_control, header.msg_controllen) =
                    (ancillary.as_mut_ptr().cast(), size_of::<Ancillary>());
                let control = libc::CMSG_FIRSTHDR(&header);
                ((*control).cmsg_level, (*control).cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
                (*control).cmsg_len = libc::CMSG_LEN(size_of_val(&files) as u32) as usize;
                libc::CMSG_DATA(control).cast::<[RawFd; 2]>().write_unaligned(files);
            }
            retry(|| libc::sendmsg(self.0.as_raw_fd(), &header, libc::MSG_NOSIGNAL | libc::MSG_DONTWAIT))
                .map(drop)
        }
    }

    /// The next message. The end of the conversation is an error.
    pub fn receive<'a>(&self, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
        // SAFETY: the pointer and the length are those of a slice.
        match retry(|| unsafe {
            libc::recv(self.0.as_raw_fd(), buffer.as_mut_ptr().cast(), buffer.len(), 0)
        })? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            size => Ok(&buffer[..size]),
        }
    }

    /// The next message, and the descriptors that [`Self::post`] sent with it.
    pub fn receive_files<'a>(&self, buffer: &'a mut [u8]) -> io::Result<(&'a [u8], Option<[OwnedFd; 2]>)> {
        let mut data = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let mut ancillary = Ancillary::default();
        // SAFETY: as in `post`; descriptors that arrive are new, and so are this function's to own.
        unsafe {
            let mut header: libc::msghdr = std::mem::zeroed();
            (header.msg_iov, header.msg_iovlen) = (&mut data, 1);
            (header.msg_control, header.msg_controllen) =
                (ancillary.as_mut_ptr().cast(), size_of::<Ancillary>());
            let size = retry(|| libc::recvmsg(self.0.as_raw_fd(), &mut header, libc::MSG_CMSG_CLOEXEC))?;
            if size == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let control = libc::CMSG_FIRSTHDR(&header).as_ref();
            let control = control.filter(|control| control.cmsg_len == size_of::<Ancillary>());
            let files = control.map(|control| libc::CMSG_DATA(control).cast::<[RawFd; 2]>().read_unaligned());
            Ok((&buffer[..size], files.map(|files| files.map(|file| OwnedFd::from_raw_fd(file)))))
        }
    }

    /// Whether a message, or the end, arrives within `timeout`.
    pub fn is_readable(&self, timeout: Duration) -> bool {
        let mut watched = libc::pollfd { fd: self.0.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        let limit = libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos().into() };
        // SAFETY: both structs outlive the call.
        unsafe { libc::ppoll(&mut watched, 1, &limit, ptr::null()) > 0 }
    }

    /// Tells the peer that nothing more will come, even if a forked child still holds this end.
    pub fn finish(&self) {
        // SAFETY: it has no preconditions.
        unsafe { libc::shutdown(self.0.as_raw_fd(), libc::SHUT_WR) };
    }
}

/// Memory that two processes map. Either may grow it, and neither can shrink it under the other.
pub(crate) struct SharedMemory {
    file: File,
    start: NonNull<u8>,
    size: usize,
}

// SAFETY: the mapping has one owner in this process.
unsafe impl Send for SharedMemory {}

impl SharedMemory {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the name is a C string, and the descriptor that comes back is new.
        unsafe {
            let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
            let file = OwnedFd::from_raw_fd(
                retry(|| libc::memfd_create(c"ferrule".as_ptr(), flags) as isize)? as RawFd,
            );
            retry(|| libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, libc::F_SEAL_SHRINK) as isize)?;
            Ok(Self::from_file(file))
        }
    }

    pub fn from_file(file: OwnedFd) -> Self {
        Self { file: file.into(), start: NonNull::dangling(), size: 0 }
    }

    pub fn descriptor(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// The first `size` bytes. Without `grow`, it is an error if the peer has not made that many.
    pub fn bytes(&mut self, size: usize, grow: bool) -> io::Result<&mut [u8]> {
        if size > self.size {
            let mut length = self.file.metadata()?.len() as usize;
            if length < size && !grow {
                return Err(io::ErrorKind::InvalidData.into());
            }
            if length < size {
                length = size.saturating_add(size / 4).max(64 << 10);
                self.file.set_len(length as u64)?;
            }
            let access = libc::PROT_READ | libc::PROT_WRITE;
            // SAFETY: a new mapping touches no existing memory.
            let start = unsafe {
                libc::mmap(ptr::null_mut(), length, access, libc::MAP_SHARED, self.descriptor(), 0)
            };
            let start = NonNull::new(start)
                .filter(|_| start != libc::MAP_FAILED)
                .ok_or_else(io::Error::last_os_error)?;
            self.unmap();
            (self.start, self.size) = (start.cast(), length);
        }
        // SAFETY: the mapping is this long, the file cannot shrink, and the two sides take turns with it.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), size) })
    }

    fn unmap(&mut self) {
        if self.size > 0 {
            // SAFETY: `&mut self` shows that no slice of the mapping is left.
            unsafe { super::unmap_memory(self.start.as_ptr(), self.size) };
        }
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        self.unmap();
    }
}

/// Sheds what a worker inherited from its host, and gives the socket that came as its standard input.
pub(crate) fn become_worker() -> io::Result<Socket> {
    let inherited = std::fs::read_dir("/proc/self/fd")?.flatten();
    let inherited: Vec<RawFd> =
        inherited.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    // SAFETY: this runs first in the process, so no Rust object owns any of these descriptors.
    unsafe {
        inherited.into_iter().filter(|&file| file > 2).for_each(|file| _ = libc::close(file));
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::pthread_sigmask(libc::SIG_SETMASK, &none, ptr::null_mut());
        // Rust's own handlers would swallow the first of these that another process sends.
        libc::signal(libc::SIGSEGV, libc::SIG_DFL);
        libc::signal(libc::SIGBUS, libc::SIG_DFL);
        Ok(Socket(OwnedFd::from_raw_fd(0)))
    }
}

/// Caps this process's private writable memory. Shared memory and code do not count.
pub(crate) fn limit_memory(bytes: u64) -> io::Result<()> {
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
    // SAFETY: the struct outlives the call.
    retry(|| unsafe { libc::setrlimit(libc::RLIMIT_DATA, &limit) } as isize).map(drop)
}

/// Ends the process at once, with no destructor run under the threads that are still working.
pub(crate) fn exit_now(code: i32) -> ! {
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(code) }
}
