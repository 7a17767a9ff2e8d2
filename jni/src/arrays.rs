//! Copies between Java's arrays and Rust's.

use std::ffi::CString;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use jni::Env;
use jni::objects::{JByteArray, JLongArray};
use jni::sys::jint;
use smallvec::SmallVec;

use crate::failure::{Failure, Result};

/// The 64-bit words of a message from or to Java. Those of a small run fit on the stack.
pub type Words = SmallVec<[i64; 128]>;

pub trait Arrays<'local> {
    fn read_bytes(&self, array: &JByteArray) -> Result<Vec<u8>>;

    fn read_longs(&self, array: &JLongArray) -> Result<Vec<i64>>;

    /// Reads UTF-8 in which Java has found no NUL.
    fn read_text(&self, array: &JByteArray) -> Result<CString> {
        Ok(CString::new(self.read_bytes(array)?).expect("Java refuses text with a NUL"))
    }

    /// Makes a `byte[]` that holds the bytes of `items`.
    fn new_bytes<T: Pod>(&mut self, items: &[T]) -> Result<JByteArray<'local>>;

    fn new_longs(&mut self, items: &[i64]) -> Result<JLongArray<'local>>;
}

impl<'local> Arrays<'local> for Env<'local> {
    fn read_bytes(&self, array: &JByteArray) -> Result<Vec<u8>> {
        let mut bytes = zeroed(array.len(self)?)?;
        array.get_region(self, 0, cast_slice_mut(&mut bytes))?;
        Ok(bytes)
    }

    fn read_longs(&self, array: &JLongArray) -> Result<Vec<i64>> {
        let mut longs = zeroed(array.len(self)?)?;
        array.get_region(self, 0, &mut longs)?;
        Ok(longs)
    }

    fn new_bytes<T: Pod>(&mut self, items: &[T]) -> Result<JByteArray<'local>> {
        byte_length(items)?;
        Ok(self.byte_array_from_slice(cast_slice(items))?)
    }

    fn new_longs(&mut self, items: &[i64]) -> Result<JLongArray<'local>> {
        let array = JLongArray::new(self, items.len())?;
        array.set_region(self, 0, items)?;
        Ok(array)
    }
}

/// The size of `items` as the length of a `byte[]`, if one can be that long.
#[inline]
pub fn byte_length<T>(items: &[T]) -> Result<jint> {
    jint::try_from(size_of_val(items)).map_err(|_| Failure::no_memory(size_of_val(items)))
}

/// Allocates a vector whose length Java chose. Running out of memory is an exception instead of an abort.
pub fn zeroed<T: Copy + Default>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(count).map_err(|_| Failure::no_memory(count * size_of::<T>()))?;
    items.resize(count, T::default());
    Ok(items)
}
