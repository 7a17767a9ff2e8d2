//! Converts raw C arguments to Rust values, with checks, and copies results out.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::path::Path;
use std::time::Duration;

use ferrule_core::{Error, MAX_RANK, Result, Status};

#[cold]
pub(crate) fn bad(message: impl Into<String>) -> Error {
    Error::new(Status::BadArgument, message)
}

#[inline]
fn check<T>(pointer: *const T, count: usize, name: &str) -> Result<()> {
    if pointer.is_null() {
        return Err(bad(format!("argument \"{name}\" is null")));
    }
    if !pointer.is_aligned() {
        return Err(bad(format!("argument \"{name}\" is not aligned to {} bytes", align_of::<T>())));
    }
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(bad(format!("argument \"{name}\" cannot have {count} elements")));
    }
    Ok(())
}

/// An input array, which may be null when it is empty.
#[inline]
pub(crate) unsafe fn slice<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    check(pointer, count, name)?;
    Ok(unsafe { std::slice::from_raw_parts(pointer, count) })
}

/// An array to read and write, which may be null when it is empty.
#[inline]
pub(crate) unsafe fn slice_mut<'a, T>(pointer: *mut T, count: usize, name: &str) -> Result<&'a mut [T]> {
    if count == 0 {
        return Ok(&mut []);
    }
    check(pointer, count, name)?;
    Ok(unsafe { std::slice::from_raw_parts_mut(pointer, count) })
}

/// An output array with room for `needed` elements.
#[inline]
pub(crate) unsafe fn out_slice<'a, T>(
    pointer: *mut T,
    capacity: usize,
    needed: usize,
    name: &str,
) -> Result<&'a mut [MaybeUninit<T>]> {
    if capacity < needed {
        let message = format!("argument \"{name}\" has room for {capacity}, but {needed} are needed");
        return Err(Error::new(Status::BufferTooSmall, message));
    }
    unsafe { slice_mut(pointer.cast(), needed, name) }
}

#[inline]
pub(crate) unsafe fn bytes<'a>(pointer: *const c_void, size: usize, name: &str) -> Result<&'a [u8]> {
    unsafe { slice(pointer.cast(), size, name) }
}

#[inline]
pub(crate) unsafe fn shape<'a>(pointer: *const i64, rank: usize) -> Result<&'a [i64]> {
    if rank > MAX_RANK {
        return Err(Error::new(Status::Limit, format!("a shape has {rank} axes; the limit is {MAX_RANK}")));
    }
    unsafe { slice(pointer, rank, "shape") }
}

/// An output parameter that must not be null.
#[inline]
pub(crate) unsafe fn out<'a, T>(pointer: *mut T, name: &str) -> Result<&'a mut MaybeUninit<T>> {
    check(pointer, 1, name)?;
    Ok(unsafe { &mut *pointer.cast() })
}

/// A pointer to another library's struct, which is aligned as its own pointers are.
pub(crate) fn opaque(pointer: *mut c_void, name: &str) -> Result<*mut c_void> {
    check(pointer.cast::<usize>(), 1, name).map(|()| pointer)
}

/// Writes an output parameter, unless the caller passed null to do without it.
#[inline]
pub(crate) unsafe fn write_optional<T>(pointer: *mut T, value: T) {
    if !pointer.is_null() {
        unsafe { pointer.write_unaligned(value) };
    }
}

/// Checks a struct whose first field is its size. The caller's struct must be at least as large as `T`.
#[inline]
pub(crate) unsafe fn check_struct<T>(pointer: *const T, name: &str) -> Result<()> {
    unsafe { struct_size(pointer, size_of::<T>(), name) }.map(drop)
}

/// The size of a struct that has grown, which must be at least the size that it `first` had.
#[inline]
pub(crate) unsafe fn struct_size<T>(pointer: *const T, first: usize, name: &str) -> Result<usize> {
    check(pointer, 1, name)?;
    // SAFETY: every `T` here is `repr(C)` and starts with a `usize`, so even a shorter struct has that field.
    match unsafe { *pointer.cast::<usize>() } {
        size if size < first => Err(bad(format!("{name}->struct_size is {size}; set it to sizeof *{name}"))),
        size => Ok(size),
    }
}

#[inline]
pub(crate) unsafe fn c_bytes<'a>(pointer: *const c_char, name: &str) -> Result<&'a [u8]> {
    check(pointer, 1, name)?;
    Ok(unsafe { CStr::from_ptr(pointer) }.to_bytes())
}

pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    std::str::from_utf8(unsafe { c_bytes(pointer, name) }?)
        .map_err(|cause| bad(format!("argument \"{name}\" is not UTF-8: {cause}")))
}

pub(crate) unsafe fn path<'a>(pointer: *const c_char, name: &str) -> Result<&'a Path> {
    ferrule_core::internal::path_from_bytes(unsafe { c_bytes(pointer, name) }?)
        .map_err(|cause| bad(format!("argument \"{name}\" is not UTF-8: {cause}")))
}

/// Copies text out, with a NUL after it.
pub(crate) unsafe fn give_text(
    text: &str,
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
) -> Result<()> {
    unsafe { write_optional(length, text.len()) };
    let target = unsafe { out_slice(buffer.cast::<u8>(), capacity, text.len() + 1, "buffer") }?;
    target.iter_mut().zip(text.bytes().chain([0])).for_each(|(to, byte)| _ = to.write(byte));
    Ok(())
}

/// A run's timeout. 0 means no timeout, and so does a number too large for a `Duration`.
#[inline]
pub(crate) fn timeout(seconds: f64) -> Result<Option<Duration>> {
    match seconds {
        0.0 => Ok(None),
        _ if seconds > 0.0 => Ok(Duration::try_from_secs_f64(seconds).ok()),
        _ => Err(bad(format!("the timeout is {seconds}; give positive seconds, or 0 for none"))),
    }
}

/// How long to wait. 0 means not at all, and a negative number means for ever (`None`).
pub(crate) fn wait_time(seconds: f64) -> Result<Option<Duration>> {
    if seconds.is_nan() {
        return Err(bad("the time to wait is not a number"));
    }
    Ok(Duration::try_from_secs_f64(seconds).ok())
}

/// The `context` pointer that a caller registers with a callback or deleter, to be passed back to it.
pub(crate) struct Context(pub *mut c_void);

impl Context {
    pub fn get(&self) -> *mut c_void {
        self.0
    }
}

// SAFETY: Ferrule never dereferences the pointer. It only passes it to the caller's own function, and the
// header tells the caller on which threads that function may run.
unsafe impl Send for Context {}
// SAFETY: as for `Send`.
unsafe impl Sync for Context {}
