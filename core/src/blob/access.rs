//! Reading and writing a tensor's elements, under a lock that allows many readers or one writer.

use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use ndarray::{ArrayViewD, ArrayViewMutD};

use super::convert::Span;
use super::storage::Owner;
use super::{Blob, Strings, Tensor, Value, convert, shape};
use crate::error::{Result, bail, error};
use crate::{DType, Element};

/// Read access to a tensor's elements. Writes are refused until this is dropped.
pub struct Elements<'a, T> {
    tensor: &'a Tensor,
    elements: &'a [T],
}

/// Write access to a tensor's elements. Other reads and writes are refused until this is dropped.
pub struct ElementsMut<'a, T> {
    tensor: &'a Tensor,
    elements: &'a mut [T],
}

fn ndarray_shape(tensor: &Tensor) -> Vec<usize> {
    tensor.shape.iter().map(|&size| size as usize).collect()
}

impl<T> Elements<'_, T> {
    /// The elements as an `ndarray` view of the tensor's shape.
    pub fn view(&self) -> ArrayViewD<'_, T> {
        ArrayViewD::from_shape(ndarray_shape(self.tensor), self.elements)
            .expect("a shape matches its elements")
    }
}

impl<T> ElementsMut<'_, T> {
    /// The elements as a mutable `ndarray` view of the tensor's shape.
    pub fn view_mut(&mut self) -> ArrayViewMutD<'_, T> {
        ArrayViewMutD::from_shape(ndarray_shape(self.tensor), self.elements)
            .expect("a shape matches its elements")
    }
}

impl<T> Deref for Elements<'_, T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        self.elements
    }
}

impl<T> Deref for ElementsMut<'_, T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        self.elements
    }
}

impl<T> DerefMut for ElementsMut<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.elements
    }
}

impl<T> Drop for Elements<'_, T> {
    fn drop(&mut self) {
        self.tensor.storage.end_read();
    }
}

impl<T> Drop for ElementsMut<'_, T> {
    fn drop(&mut self) {
        self.tensor.storage.end_write();
    }
}

/// A blob, of any kind, that a run is reading. Writes to it are refused until this is dropped.
pub(crate) struct ReadGuard(Blob);

impl ReadGuard {
    #[inline]
    pub fn new(blob: Blob) -> Result<Self> {
        blob.begin_read()?;
        Ok(Self(blob))
    }

    /// The bytes of a dense tensor of anything but strings; empty for other blobs.
    #[inline]
    pub fn plain_bytes(&self) -> &[u8] {
        match &self.0.value {
            Value::Tensor(tensor) if tensor.dtype != DType::String => {
                // SAFETY: the storage holds this many bytes, and the read lock keeps writers out.
                unsafe { std::slice::from_raw_parts(tensor.storage.start.as_ptr(), tensor.storage.size) }
            }
            _ => &[],
        }
    }
}

impl Deref for ReadGuard {
    type Target = Blob;
    #[inline]
    fn deref(&self) -> &Blob {
        &self.0
    }
}

impl Drop for ReadGuard {
    #[inline]
    fn drop(&mut self) {
        self.0.end_read();
    }
}

impl Blob {
    #[inline]
    pub(crate) fn begin_read(&self) -> Result<()> {
        if let Value::Tensor(tensor) = &self.value {
            return tensor.storage.begin_read();
        }
        let parts = self.parts();
        for (locked, part) in parts.iter().enumerate() {
            part.begin_read().inspect_err(|_| parts[..locked].iter().for_each(Self::end_read))?;
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn end_read(&self) {
        match &self.value {
            Value::Tensor(tensor) => tensor.storage.end_read(),
            _ => self.parts().iter().for_each(Self::end_read),
        }
    }

    #[inline]
    pub(crate) fn begin_write(&self) -> Result<()> {
        self.tensor()?.storage.begin_write()
    }

    #[inline]
    pub(crate) fn end_write(&self) {
        if let Value::Tensor(tensor) = &self.value {
            tensor.storage.end_write();
        }
    }

    /// The address of a tensor's elements, valid while the blob or a clone lives. Null for strings and for
    /// other kinds. Access through it is not checked against runs.
    #[inline]
    pub fn data(&self) -> *mut u8 {
        match &self.value {
            Value::Tensor(tensor) if tensor.dtype != DType::String => tensor.storage.start.as_ptr(),
            _ => std::ptr::null_mut(),
        }
    }

    /// Whether the memory of two tensors overlaps.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let (a, b) = (self.data() as usize, other.data() as usize);
        self.is_plain() && other.is_plain() && a.max(b) < (a + self.size()).min(b + other.size())
    }

    /// The bytes of a tensor of anything but strings.
    #[inline]
    pub fn bytes(&self) -> Result<impl Deref<Target = [u8]>> {
        self.read_bytes()
    }

    #[inline]
    fn read_bytes(&self) -> Result<Elements<'_, u8>> {
        let tensor = self.plain()?;
        tensor.storage.begin_read()?;
        // SAFETY: the storage holds this many bytes, and the read lock keeps writers out.
        let elements =
            unsafe { std::slice::from_raw_parts(tensor.storage.start.as_ptr(), tensor.storage.size) };
        Ok(Elements { tensor, elements })
    }

    #[inline]
    pub(crate) fn bytes_mut(&self) -> Result<ElementsMut<'_, u8>> {
        let tensor = self.plain()?;
        tensor.storage.begin_write()?;
        // SAFETY: the storage holds this many bytes, and the write lock keeps everyone else out.
        let elements =
            unsafe { std::slice::from_raw_parts_mut(tensor.storage.start.as_ptr(), tensor.storage.size) };
        Ok(ElementsMut { tensor, elements })
    }

    /// Checks that `bytes`, which are this tensor's, are valid elements of type `T`.
    fn check_elements<T: Element>(&self, bytes: &[u8]) -> Result<()> {
        if self.dtype() != Some(T::DTYPE) {
            bail!(BadArgument, "the blob is {self}, not {}; cast it first", T::DTYPE);
        }
        bytemuck::checked::try_cast_slice::<u8, T>(bytes)
            .map(drop)
            .map_err(|_| error!(BadArgument, "{self} holds a byte that is neither 0 nor 1"))
    }

    /// The elements, which must be of type `T`.
    pub fn elements<T: Element>(&self) -> Result<Elements<'_, T>> {
        let bytes = self.read_bytes()?;
        self.check_elements::<T>(&bytes)?;
        let tensor = std::mem::ManuallyDrop::new(bytes).tensor;
        // SAFETY: the elements were just checked, and the read lock passes to the new guard.
        let elements = unsafe { std::slice::from_raw_parts(self.data().cast(), tensor.count) };
        Ok(Elements { tensor, elements })
    }

    /// The elements, which must be of type `T`, for writing.
    pub fn elements_mut<T: Element>(&self) -> Result<ElementsMut<'_, T>> {
        let bytes = self.bytes_mut()?;
        self.check_elements::<T>(&bytes)?;
        let tensor = std::mem::ManuallyDrop::new(bytes).tensor;
        // SAFETY: the elements were just checked, and the write lock passes to the new guard.
        let elements = unsafe { std::slice::from_raw_parts_mut(self.data().cast(), tensor.count) };
        Ok(ElementsMut { tensor, elements })
    }

    /// The elements of a string tensor.
    pub fn strings(&self) -> Result<Arc<Strings>> {
        match &self.tensor()?.storage.owner {
            Owner::Strings(strings) => Ok(strings.lock().clone()),
            _ => Err(error!(BadArgument, "the blob is {self}, not a string tensor")),
        }
    }

    /// The row-major position of an index, checked against the shape.
    #[doc(hidden)]
    pub fn offset(&self, index: &[i64]) -> Result<usize> {
        shape::offset(&self.tensor()?.shape, index)
    }

    /// The `count` row-major positions from `first`, checked against the element count.
    #[inline]
    #[doc(hidden)]
    pub fn range(&self, first: usize, count: usize) -> Result<Range<usize>> {
        let total = self.tensor()?.count;
        match first.checked_add(count) {
            Some(end) if end <= total => Ok(first..end),
            _ => Err(error!(BadArgument, "{count} elements from {first} do not fit the {total} of {self}")),
        }
    }

    /// Copies `count` elements from position `first` into `target`, converted to `dtype` as by [`Self::cast`].
    #[inline]
    pub fn read(&self, first: usize, count: usize, dtype: DType, target: &mut [u8]) -> Result<()> {
        let source = self.read_bytes()?;
        self.range(first, count)?;
        let from = Span { dtype: source.tensor.dtype, bytes: &*source, first };
        convert::copy(from, Span { dtype, bytes: target, first: 0 }, count)
    }

    /// Overwrites `count` elements from position `first` with `source`, converted from `dtype`.
    #[inline]
    pub fn write(&self, first: usize, count: usize, dtype: DType, source: &[u8]) -> Result<()> {
        let mut target = self.bytes_mut()?;
        self.range(first, count)?;
        let to = Span { dtype: target.tensor.dtype, bytes: &mut *target, first };
        convert::copy(Span { dtype, bytes: source, first: 0 }, to, count)
    }

    /// A copy with another dtype. Floats round to the nearest value; a finite number that overflows, or
    /// that an integer type cannot hold exactly, is an error that gives its position.
    pub fn cast(&self, dtype: DType) -> Result<Self> {
        if self.dtype() == Some(dtype) {
            return self.deep_copy();
        }
        let tensor = self.plain()?;
        let cast = Self::zeros(dtype, &tensor.shape)?;
        self.read(0, tensor.count, dtype, &mut cast.bytes_mut()?)?;
        Ok(cast)
    }

    /// Overwrites the elements with those of a tensor of the same dtype and shape.
    pub fn copy_from(&self, source: &Self) -> Result<()> {
        let (to, from) = (self.tensor()?, source.tensor()?);
        if (to.dtype, &to.shape) != (from.dtype, &from.shape) {
            bail!(BadArgument, "cannot copy {source} into {self}; cast or reshape it first");
        }
        if Arc::ptr_eq(&to.storage, &from.storage) {
            return Ok(());
        }
        from.storage.begin_read()?;
        to.storage.begin_write().inspect_err(|_| from.storage.end_read())?;
        match (&to.storage.owner, &from.storage.owner) {
            (Owner::Strings(to), Owner::Strings(from)) => {
                let strings = from.lock().clone();
                *to.lock() = strings;
            }
            // SAFETY: both hold this many bytes and are locked. Borrowed memory may overlap, and `copy_from` allows that.
            _ => unsafe { to.storage.start.copy_from(from.storage.start, to.storage.size) },
        }
        to.storage.end_write();
        from.storage.end_read();
        Ok(())
    }
}
