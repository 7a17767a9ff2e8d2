//! Memory mappings, forks, the environment and the library's own location on Linux.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::sync::{Once, OnceLock};

/// Maps zeros; `size` is whole pages. A large mapping starts on a huge page, so that all of it but its end
/// gets those, which makes kernels that stream weights a few percent faster.
pub(crate) fn map_memory(size: usize) -> Option<NonNull<u8>> {
    const HUGE_PAGE: usize = 2 << 20;
    let slack = if size >= HUGE_PAGE { HUGE_PAGE } else { 0 };
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping touches no existing memory, and the other calls stay within it.
    unsafe {
        let mapped = libc::mmap(ptr::null_mut(), size.checked_add(slack)?, access, flags, -1, 0);
        if mapped == libc::MAP_FAILED {
            return None;
        }
        if slack == 0 {
            return NonNull::new(mapped.cast());
        }
        let before = mapped.addr().next_multiple_of(HUGE_PAGE) - mapped.addr();
        let start = mapped.byte_add(before);
        if before > 0 {
            libc::munmap(mapped, before);
        }
        libc::munmap(start.byte_add(size), slack - before);
        libc::madvise(start, size, libc::MADV_HUGEPAGE);
        NonNull::new(start.cast())
    }
}

/// # Safety
/// The range is one whole mapping, and nothing uses it any more.
pub(crate) unsafe fn unmap_memory(start: *mut u8, size: usize) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(start.cast(), size) };
}

/// Asks `malloc` to give freed pages back, which it otherwise keeps after a model is dropped.
pub(crate) fn release_free_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}

static FORKS: AtomicU32 = AtomicU32::new(0);

/// Identifies a process among its ancestors and descendants, more cheaply than `getpid`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct ProcessMark(u32);

impl ProcessMark {
    pub fn current() -> Self {
        extern "C" fn in_child() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        static WATCH: Once = Once::new();
        // SAFETY: the handler only touches an atomic, which is allowed after a fork.
        WATCH.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
        Self(FORKS.load(Ordering::Relaxed))
    }

    /// False in a child that was forked after the mark was made.
    #[inline]
    pub fn is_current(self) -> bool {
        self.0 == FORKS.load(Ordering::Relaxed)
    }
}

/// Sets `NAME=value` in the environment. `setenv` may free the array that a host thread's `getenv` is
/// walking, so this publishes a new array and leaves the old one as it is.
pub(crate) fn set_environment(assignment: &'static CStr) {
    unsafe extern "C" {
        static mut environ: *mut *const c_char;
    }
    let name = assignment.to_bytes().split_inclusive(|&byte| byte == b'=').next().unwrap_or_default();
    let mut entries = vec![assignment.as_ptr()];
    // SAFETY: `environ` is null or a null-terminated array of C strings, and the new array is leaked.
    unsafe {
        let variable = AtomicPtr::from_ptr(&raw mut environ);
        let mut entry = variable.load(Ordering::Acquire);
        while !entry.is_null() && !(*entry).is_null() {
            let text = CStr::from_ptr(*entry);
            if text == assignment {
                return;
            }
            if !text.to_bytes().starts_with(name) {
                entries.push(*entry);
            }
            entry = entry.add(1);
        }
        entries.push(ptr::null());
        variable.store(entries.leak().as_mut_ptr(), Ordering::Release);
    }
}

/// The folder of the shared library or program that holds this code.
fn own_folder() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        // The loader's own record may be relative to a working directory that has since changed.
        let address = own_folder as *const () as usize;
        let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
        let file = maps.split(|&byte| byte == b'\n').find_map(|line| {
            let path = line.iter().position(|&byte| byte == b'/')?;
            let range = std::str::from_utf8(&line[..path]).ok()?.split(' ').next()?.split_once('-')?;
            let parse = |hex| usize::from_str_radix(hex, 16).ok();
            (parse(range.0)?..parse(range.1)?).contains(&address).then(|| OsStr::from_bytes(&line[path..]))
        });
        file.and_then(|file| Path::new(file).parent()).unwrap_or(Path::new(".")).to_owned()
    })
}

/// Where a file that ships with Ferrule is: beside this code, or in `../lib` for a program in `bin`.
pub(crate) fn shipped_file(name: &str) -> PathBuf {
    let beside = own_folder().join(name);
    let in_lib = own_folder().join("../lib").join(name);
    if !beside.exists() && in_lib.exists() { in_lib } else { beside }
}

/// A path to a copy of `bytes` that lasts as long as the process. It is on no disk, so it leaves nothing
/// behind, and a library loads from it even where temporary folders are mounted `noexec`.
pub(crate) fn lasting_file(bytes: &[u8]) -> std::io::Result<String> {
    use std::os::fd::{FromRawFd, IntoRawFd};
    // SAFETY: the name is a C string, and a new descriptor has no other owner.
    let mut file = match unsafe { libc::memfd_create(c"ferrule-library".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => return Err(std::io::Error::last_os_error()),
        // SAFETY: as above.
        descriptor => unsafe { std::fs::File::from_raw_fd(descriptor) },
    };
    std::io::Write::write_all(&mut file, bytes)?;
    Ok(format!("/proc/self/fd/{}", file.into_raw_fd()))
}

/// Swaps two files or folders in one step.
pub(crate) fn exchange(first: &Path, second: &Path) -> std::io::Result<()> {
    let name = |path: &Path| std::ffi::CString::new(path.as_os_str().as_bytes());
    let (first, second, here) = (name(first)?, name(second)?, libc::AT_FDCWD);
    // SAFETY: both names are C strings. Older C libraries lack a wrapper for this call.
    let result = unsafe {
        libc::syscall(libc::SYS_renameat2, here, first.as_ptr(), here, second.as_ptr(), libc::RENAME_EXCHANGE)
    };
    if result == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}

/// A path that opens the same file as a descriptor.
pub(crate) fn path_of_descriptor(file: &impl std::os::fd::AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// A clock that moves only every few milliseconds, and costs a fraction of the exact one.
#[inline]
pub(crate) fn coarse_time() -> std::time::Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the struct outlives the call.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut time) };
    std::time::Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The CPUs that this process may use, by its affinity mask and its cgroup quota.
pub(crate) fn usable_cpus() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Starts a detached helper thread that takes none of the host's signals.
pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> crate::Result<()> {
    // SAFETY: both sets are initialised before use, and the caller's mask is put back.
    let spawned = unsafe {
        let (mut blocked, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut blocked);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGPROF] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        // Engines recurse over graphs, so they get the stack of a main thread.
        let spawned = std::thread::Builder::new().name(name.into()).stack_size(8 << 20).spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        spawned
    };
    spawned.map(drop).map_err(|cause| crate::error::error!(Limit, "cannot start a thread: {cause}"))
}
