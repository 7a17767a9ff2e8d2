//! A stream of bytes between a host and its worker: a named pipe whose server is the host.
//!
//! Both ends use overlapped I/O. Without it a read could have no timeout, and would hold up writes by other threads.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use std::time::Duration;

use windows_sys::Win32::Foundation::{
    DUPLICATE_SAME_ACCESS, DuplicateHandle, ERROR_IO_PENDING, ERROR_NO_DATA, ERROR_OPERATION_ABORTED,
    ERROR_PIPE_NOT_CONNECTED, HANDLE, INVALID_HANDLE_VALUE, WAIT_TIMEOUT,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_FLAG_OVERLAPPED, PIPE_ACCESS_DUPLEX, ReadFile, WriteFile,
};
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};
use windows_sys::Win32::System::Pipes::{
    CreateNamedPipeW, DisconnectNamedPipe, GetNamedPipeServerProcessId, PIPE_REJECT_REMOTE_CLIENTS,
};
use windows_sys::Win32::System::Threading::{
    CreateEventW, GetCurrentProcess, INFINITE, OpenProcess, PROCESS_DUP_HANDLE, WaitForSingleObject,
};

use super::{check, path_units};
use crate::sys::socket::Frame;

/// Far more than the messages that a host can have under way, so that it never waits to write.
const BUFFER_BYTES: u32 = 64 << 10;

pub(crate) struct Stream(pub(super) OwnedHandle);

/// Takes over a handle that a function has just returned, or gives that function's error.
pub(super) fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: the handle is new, so it has no other owner.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

impl Stream {
    /// The pipe takes one client, so if another program connected first, this fails.
    pub fn pair() -> io::Result<(Self, Self)> {
        let name = format!(r"\\.\pipe\ferrule-{}-{:x}", std::process::id(), RandomState::new().hash_one(()));
        let c_name = [path_units(name.as_ref()), vec![0]].concat();
        let access = PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE;
        let mode = PIPE_REJECT_REMOTE_CLIENTS;
        // SAFETY: the name ends in NUL.
        let server = owned(unsafe {
            CreateNamedPipeW(c_name.as_ptr(), access, mode, 1, BUFFER_BYTES, BUFFER_BYTES, 0, null())
        })?;
        let client = File::options().read(true).write(true).custom_flags(FILE_FLAG_OVERLAPPED).open(name)?;
        Ok((Self(server), Self(client.into())))
    }

    /// Starts a read or a write, waits for it, and gives the bytes that it moved. It is cancelled at the timeout.
    fn transfer(
        &self,
        milliseconds: u32,
        start: impl FnOnce(HANDLE, *mut OVERLAPPED) -> i32,
    ) -> io::Result<usize> {
        let (pipe, mut moved) = (self.0.as_raw_handle(), 0);
        // SAFETY: the handles are open, and the operation has ended before `overlapped` and the buffer go.
        let outcome = unsafe {
            let event = owned(CreateEventW(null(), 1, 0, null()))?;
            let mut overlapped = OVERLAPPED { hEvent: event.as_raw_handle(), ..OVERLAPPED::default() };
            let overlapped = &raw mut overlapped;
            match check(start(pipe, overlapped)) {
                Err(error) if !has_code(&error, ERROR_IO_PENDING) => Err(error),
                _ => {
                    if WaitForSingleObject(event.as_raw_handle(), milliseconds) == WAIT_TIMEOUT {
                        CancelIoEx(pipe, overlapped);
                    }
                    check(GetOverlappedResult(pipe, overlapped, &mut moved, 1))
                }
            }
        };
        outcome.map(|()| moved as usize).map_err(|error| {
            let has_ended = has_code(&error, ERROR_NO_DATA) || has_code(&error, ERROR_PIPE_NOT_CONNECTED);
            if has_ended { io::ErrorKind::BrokenPipe.into() } else { error }
        })
    }

    fn read(&self, buffer: &mut [u8], milliseconds: u32) -> io::Result<usize> {
        // SAFETY: the buffer outlives the transfer.
        self.transfer(milliseconds, |pipe, overlapped| unsafe {
            ReadFile(pipe, buffer.as_mut_ptr(), buffer.len() as u32, null_mut(), overlapped)
        })
    }

    pub fn read_exact(&self, buffer: &mut [u8]) -> io::Result<()> {
        let mut filled = 0;
        while filled < buffer.len() {
            filled += self.read(&mut buffer[filled..], INFINITE)?;
        }
        Ok(())
    }

    pub fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            // SAFETY: the bytes outlive the transfer.
            let written = self.transfer(INFINITE, |pipe, overlapped| unsafe {
                WriteFile(pipe, bytes.as_ptr(), bytes.len() as u32, null_mut(), overlapped)
            })?;
            bytes = &bytes[written..];
        }
        Ok(())
    }

    /// The worker copies the handles out of the host. The host could not put them into the worker, because the
    /// process that it started may be only a launcher, as a virtual environment's Python is.
    pub(in crate::sys) fn write_attached(
        &self,
        mut frame: Frame,
        stream: &Self,
        file: &File,
    ) -> io::Result<()> {
        // Only the low 32 bits of a handle count.
        frame.handles = [stream.0.as_raw_handle(), file.as_raw_handle()].map(|handle| handle.addr() as u32);
        self.write_all(bytemuck::bytes_of(&frame))
    }

    pub(in crate::sys) fn read_attached(&self, frame: &mut Frame) -> io::Result<Option<(Self, File)>> {
        self.read_exact(bytemuck::bytes_of_mut(frame))?;
        Ok(match frame.handles {
            [0, _] => None,
            [stream, file] => Some((Self(self.copy_from_host(stream)?), self.copy_from_host(file)?.into())),
        })
    }

    fn copy_from_host(&self, handle: u32) -> io::Result<OwnedHandle> {
        let (mut host_id, mut copy) = (0, null_mut());
        // SAFETY: the calls only write their results, and the host keeps `handle` open until it hears back.
        unsafe {
            check(GetNamedPipeServerProcessId(self.0.as_raw_handle(), &mut host_id))?;
            let host = owned(OpenProcess(PROCESS_DUP_HANDLE, 0, host_id))?;
            let (from, to) = (host.as_raw_handle(), GetCurrentProcess());
            check(DuplicateHandle(from, handle as HANDLE, to, &mut copy, 0, 0, DUPLICATE_SAME_ACCESS))?;
        }
        owned(copy)
    }

    /// A read of no bytes ends when there is something to read, and takes nothing.
    pub fn is_readable(&self, timeout: Duration) -> bool {
        let milliseconds = timeout.as_micros().div_ceil(1000).min((INFINITE - 1).into()) as u32;
        !self.read(&mut [0][..0], milliseconds).is_err_and(|error| has_code(&error, ERROR_OPERATION_ABORTED))
    }

    /// A worker may wait to write, since its host either reads or has broken the pipe by ending.
    pub fn check_writable(&self) -> io::Result<()> {
        Ok(())
    }

    /// In a worker this does nothing, and the host learns of the end when the stream is dropped.
    pub fn shut_down(&self) {
        // SAFETY: the handle is open.
        unsafe { DisconnectNamedPipe(self.0.as_raw_handle()) };
    }
}

fn has_code(error: &io::Error, code: u32) -> bool {
    error.raw_os_error() == Some(code as i32)
}
