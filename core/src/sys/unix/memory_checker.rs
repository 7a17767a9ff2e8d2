//! Tells Valgrind's Memcheck and AddressSanitizer which parts of the arena may be used.
//!
//! Both tools watch `malloc`, but take all mapped memory for valid. Whether one of them is present is found out at
//! run time, so a host that is being checked needs no special build of Ferrule.

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;

// The codes of Valgrind's client requests, which `valgrind.h` and `memcheck.h` declare to be a stable ABI.
const RUNNING_ON_VALGRIND: usize = 0x1001;
const MALLOCLIKE_BLOCK: usize = 0x1301;
const FREELIKE_BLOCK: usize = 0x1302;
const MAKE_MEM_NOACCESS: usize = 0x4D43_0000;

type MarkRegion = unsafe extern "C" fn(*const c_void, usize);

enum Checker {
    Valgrind,
    AddressSanitizer { poison: MarkRegion, unpoison: MarkRegion },
}

static CHECKER: OnceLock<Checker> = OnceLock::new();

/// Called once, when the library is loaded.
pub(super) fn detect() {
    let find = |name: &CStr| {
        // SAFETY: the result is null, or one of the sanitizer's two functions, which have this signature.
        unsafe {
            std::mem::transmute::<*mut c_void, Option<MarkRegion>>(libc::dlsym(
                libc::RTLD_DEFAULT,
                name.as_ptr(),
            ))
        }
    };
    if valgrind_request(RUNNING_ON_VALGRIND, [0; 4]) != 0 {
        _ = CHECKER.set(Checker::Valgrind);
    } else if let Some(poison) = find(c"__asan_poison_memory_region")
        && let Some(unpoison) = find(c"__asan_unpoison_memory_region")
    {
        _ = CHECKER.set(Checker::AddressSanitizer { poison, unpoison });
    } else {
        // Clears the failed lookup's message, which the host would otherwise take for its own.
        // SAFETY: it has no preconditions.
        unsafe { libc::dlerror() };
    }
}

/// The bytes to leave unused after a block, so that an overrun is caught instead of reaching the next block.
pub(crate) fn red_zone() -> usize {
    if CHECKER.get().is_some() { 64 } else { 0 }
}

/// The first `size` of the `capacity` bytes at `start` are a new block, whose contents are undefined unless it is
/// `zeroed`. The bytes past `size` must not be used.
pub(crate) fn allocated(start: *mut u8, size: usize, capacity: usize, zeroed: bool) {
    idle(start.wrapping_add(size), capacity - size);
    match CHECKER.get() {
        None => {}
        Some(Checker::Valgrind) => {
            _ = valgrind_request(MALLOCLIKE_BLOCK, [start.addr(), size, 0, zeroed.into()])
        }
        // SAFETY: the function changes only the sanitizer's own records.
        Some(Checker::AddressSanitizer { unpoison, .. }) => unsafe { unpoison(start.cast(), size) },
    }
}

/// The block that [`allocated`] announced must not be used any more.
pub(crate) fn freed(start: *mut u8, capacity: usize) {
    match CHECKER.get() {
        Some(Checker::Valgrind) => _ = valgrind_request(FREELIKE_BLOCK, [start.addr(), 0, 0, 0]),
        _ => idle(start, capacity),
    }
}

/// The range belongs to no block, and must not be used.
pub(crate) fn idle(start: *mut u8, size: usize) {
    match CHECKER.get() {
        None => {}
        Some(Checker::Valgrind) => _ = valgrind_request(MAKE_MEM_NOACCESS, [start.addr(), size, 0, 0]),
        // SAFETY: the function changes only the sanitizer's own records.
        Some(Checker::AddressSanitizer { poison, .. }) => unsafe { poison(start.cast(), size) },
    }
}

/// The range is about to be unmapped. AddressSanitizer would not notice, and would report uses of whatever is
/// mapped there next.
pub(crate) fn unmapping(start: *mut u8, size: usize) {
    if let Some(Checker::AddressSanitizer { unpoison, .. }) = CHECKER.get() {
        // SAFETY: the function changes only the sanitizer's own records.
        unsafe { unpoison(start.cast(), size) };
    }
}

/// Makes a client request: instructions that do nothing on a real CPU, and that Valgrind recognises. The result
/// is 0 without Valgrind. The crates for this need libclang and a C compiler to build.
fn valgrind_request(code: usize, arguments: [usize; 4]) -> usize {
    let request = [code, arguments[0], arguments[1], arguments[2], arguments[3], 0];
    let mut result = 0;
    // SAFETY: the rotations add up to whole turns, and the last instruction copies a register onto itself.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") request.as_ptr(), inout("rdx") result, options(nostack),
        );
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            "ror x12, x12, #3", "ror x12, x12, #13", "ror x12, x12, #51", "ror x12, x12, #61", "orr x10, x10, x10",
            in("x4") request.as_ptr(), inout("x3") result, options(nostack),
        );
    }
    result
}
