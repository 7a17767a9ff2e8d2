//! Making tensors: by copy, by borrow, by adoption, and from other tensors.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::sync::Mutex;

use super::storage::{Owner, Storage};
use super::{Blob, Shape, Strings, Tensor, Value, element_count};
use crate::arena::Block;
use crate::error::{Result, bail};
use crate::{DType, Element};

/// An address for tensors without bytes, aligned for every dtype.
const DANGLING: NonNull<u8> = NonNull::<u128>::dangling().cast();

/// The element count of a tensor, after checking that its elements take exactly `size` bytes.
#[inline]
fn checked_count(dtype: DType, shape: &[i64], size: usize) -> Result<usize> {
    if dtype == DType::String {
        bail!(BadArgument, "a string tensor is made from strings with lengths, not from plain memory");
    }
    let count = element_count(shape)?;
    let needed = dtype.size_of(count)?;
    if needed != size {
        bail!(
            BadArgument,
            "{dtype}{shape:?} has {count} elements in {needed} bytes, but {size} bytes were given"
        );
    }
    Ok(count)
}

impl Blob {
    #[inline]
    fn dense(dtype: DType, shape: &[i64], count: usize, storage: Arc<Storage>) -> Self {
        Self::new(Value::Tensor(Tensor { dtype, shape: Shape::from_slice(shape), count, storage }))
    }

    /// A tensor of zeros, or of empty strings.
    pub fn zeros(dtype: DType, shape: &[i64]) -> Result<Self> {
        let count = element_count(shape)?;
        if dtype == DType::String {
            return Self::from_strings(shape, Strings::empty(count)?);
        }
        let size = dtype.size_of(count)?;
        let block = Block::zeroed(size)?;
        Ok(Self::dense(dtype, shape, count, Storage::new(block.start(), size, Owner::Block(block))))
    }

    /// A tensor whose bytes `fill` writes.
    ///
    /// # Safety
    /// `fill` gets the start and size of uninitialised memory. If it returns `Ok`, it must have written all of it.
    #[inline]
    pub(crate) unsafe fn filled(
        dtype: DType,
        shape: &[i64],
        fill: impl FnOnce(*mut u8, usize) -> Result<()>,
    ) -> Result<Self> {
        let count = element_count(shape)?;
        let size = dtype.size_of(count)?;
        let block = Block::new(size)?;
        fill(block.start().as_ptr(), size)?;
        Ok(Self::dense(dtype, shape, count, Storage::new(block.start(), size, Owner::Block(block))))
    }

    /// A tensor that copies these bytes: row-major elements in native byte order.
    #[inline]
    pub fn from_bytes(dtype: DType, shape: &[i64], bytes: &[u8]) -> Result<Self> {
        let count = checked_count(dtype, shape, bytes.len())?;
        let block = Block::new(bytes.len())?;
        // SAFETY: the block is new, and as long as `bytes`.
        unsafe { block.start().as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(Self::dense(dtype, shape, count, Storage::new(block.start(), bytes.len(), Owner::Block(block))))
    }

    /// A tensor that copies these elements.
    pub fn from_slice<T: Element>(shape: &[i64], elements: &[T]) -> Result<Self> {
        Self::from_bytes(T::DTYPE, shape, bytemuck::cast_slice(elements))
    }

    /// A tensor that adopts these elements without a copy.
    pub fn from_vec<T: Element>(shape: &[i64], mut elements: Vec<T>) -> Result<Self> {
        let (start, size) = (elements.as_mut_ptr().cast(), size_of_val(elements.as_slice()));
        // SAFETY: the vector keeps its elements in place for as long as the blob holds it.
        unsafe { Self::adopt(T::DTYPE, shape, start, size, Box::new(elements)) }
    }

    /// A tensor that copies an `ndarray` view of any layout.
    pub fn from_array<T: Element, D: ndarray::Dimension>(
        array: ndarray::ArrayView<'_, T, D>,
    ) -> Result<Self> {
        let shape: Shape = array.shape().iter().map(|&size| size as i64).collect();
        match array.as_slice() {
            Some(elements) => Self::from_slice(&shape, elements),
            None => Self::from_vec(&shape, array.iter().copied().collect()),
        }
    }

    /// A string tensor.
    pub fn from_strings(shape: &[i64], strings: Strings) -> Result<Self> {
        let count = element_count(shape)?;
        if count != strings.len() {
            bail!(
                BadArgument,
                "shape {shape:?} has {count} elements, but {} strings were given",
                strings.len()
            );
        }
        let size = strings.bytes().len();
        let storage = Storage::new(DANGLING, size, Owner::Strings(Mutex::new(Arc::new(strings))));
        Ok(Self::dense(DType::String, shape, count, storage))
    }

    /// A string tensor of rank 1.
    pub fn from_texts<S: AsRef<[u8]>>(texts: impl IntoIterator<Item = S>) -> Result<Self> {
        let strings: Strings = texts.into_iter().collect();
        Self::from_strings(&[strings.len() as i64], strings)
    }

    /// A tensor that uses the caller's memory without a copy.
    ///
    /// # Safety
    /// The `size` bytes at `start` stay valid until the last clone or reshape of the blob is dropped, and
    /// nothing else writes them during a call that uses the blob.
    #[inline]
    pub unsafe fn borrow(dtype: DType, shape: &[i64], start: *mut u8, size: usize) -> Result<Self> {
        Self::wrap(dtype, shape, start, size, Owner::Borrowed)
    }

    /// A tensor over memory that `owner` keeps valid. The owner is dropped exactly once, on failure too.
    ///
    /// # Safety
    /// The `size` bytes at `start` stay valid while `owner` lives, and nothing else writes them during a
    /// call that uses the blob.
    pub unsafe fn adopt(
        dtype: DType,
        shape: &[i64],
        start: *mut u8,
        size: usize,
        owner: Box<dyn Any + Send + Sync>,
    ) -> Result<Self> {
        Self::wrap(dtype, shape, start, size, Owner::Adopted(owner))
    }

    #[inline]
    fn wrap(dtype: DType, shape: &[i64], start: *mut u8, size: usize, owner: Owner) -> Result<Self> {
        let count = checked_count(dtype, shape, size)?;
        let start = match NonNull::new(start) {
            _ if size == 0 => DANGLING,
            None => bail!(BadArgument, "the data is null, but its size is {size}"),
            Some(start) if start.addr().get() & (dtype.alignment() - 1) != 0 => {
                bail!(
                    BadArgument,
                    "{dtype} data must be aligned to {} bytes; copy it instead",
                    dtype.alignment()
                )
            }
            Some(start) => start,
        };
        Ok(Self::dense(dtype, shape, count, Storage::new(start, size, owner)))
    }

    /// A tensor that copies elements laid out with these strides, counted in elements.
    ///
    /// # Safety
    /// Every element that the shape and strides reach from `start` is readable.
    pub unsafe fn from_strided(
        dtype: DType,
        shape: &[i64],
        strides: &[i64],
        start: *const u8,
    ) -> Result<Self> {
        let width = dtype.bits() / 8;
        if width == 0 || strides.len() != shape.len() {
            bail!(Unsupported, "cannot copy {dtype}{shape:?} with strides {strides:?}");
        }
        let mut index: Shape = shape.iter().map(|_| 0).collect();
        let fill = |target: *mut u8, size| {
            for written in (0..size).step_by(width) {
                let offset =
                    index.iter().zip(strides).fold(0_i64, |sum, (i, s)| sum.wrapping_add(i.wrapping_mul(*s)));
                let source = start.wrapping_offset((offset as isize).wrapping_mul(width as isize));
                // SAFETY: the caller guarantees that the source is readable, and `written` is within the target.
                unsafe { target.add(written).copy_from_nonoverlapping(source, width) };
                for (position, size) in index.iter_mut().zip(shape).rev() {
                    *position = (*position + 1) % size;
                    if *position != 0 {
                        break;
                    }
                }
            }
            Ok(())
        };
        // SAFETY: the loop writes each element in turn.
        unsafe { Self::filled(dtype, shape, fill) }
    }

    /// A blob of another shape over the same memory. One size may be -1, to be worked out from the others.
    pub fn reshape(&self, shape: &[i64]) -> Result<Self> {
        let tensor = self.tensor()?;
        let mut resolved = Shape::from_slice(shape);
        if let Some(axis) = shape.iter().position(|&size| size == -1) {
            resolved[axis] = 1;
            resolved[axis] = (tensor.count / element_count(&resolved)?.max(1)) as i64;
        }
        if element_count(&resolved)? != tensor.count {
            bail!(BadArgument, "cannot reshape {self}, which has {} elements, to {shape:?}", tensor.count);
        }
        Ok(Self {
            value: Value::Tensor(Tensor { shape: resolved, ..tensor.clone() }),
            generation: self.generation,
        })
    }

    /// A blob with the same contents in memory of its own.
    pub fn deep_copy(&self) -> Result<Self> {
        match &self.value {
            Value::Tensor(tensor) if tensor.dtype == DType::String => {
                Self::from_strings(&tensor.shape, Strings::clone(&*self.strings()?))
            }
            Value::Tensor(tensor) => Self::from_bytes(tensor.dtype, &tensor.shape, &self.bytes()?),
            _ => self.transform_parts(Self::deep_copy),
        }
    }

    /// A blob that stays valid after the caller frees its memory: borrowed parts are copied, and the rest shared.
    pub(crate) fn detached(&self) -> Result<Self> {
        match &self.value {
            Value::Tensor(_) if self.is_borrowed() => self.deep_copy(),
            _ => self.transform_parts(Self::detached),
        }
    }

    /// Whether this is a tensor over memory that the caller keeps alive.
    fn is_borrowed(&self) -> bool {
        matches!(&self.value, Value::Tensor(tensor) if matches!(tensor.storage.owner, Owner::Borrowed))
    }

    /// Whether any part is adopted memory, so that dropping this blob may call the host's deleter.
    pub(crate) fn holds_adopted(&self) -> bool {
        matches!(&self.value, Value::Tensor(tensor) if matches!(tensor.storage.owner, Owner::Adopted(_)))
            || self.parts().iter().any(Self::holds_adopted)
    }

    /// Refuses all later writes to this tensor's memory, through any blob that shares it.
    #[doc(hidden)]
    pub fn freeze(&self) {
        if let Value::Tensor(tensor) = &self.value {
            tensor.storage.read_only.store(true, Ordering::Relaxed);
        }
        self.parts().iter().for_each(Self::freeze);
    }

    /// Whether writes are refused, as they always are for kinds other than dense tensors.
    #[inline]
    pub fn is_read_only(&self) -> bool {
        !matches!(&self.value, Value::Tensor(tensor) if !tensor.storage.read_only.load(Ordering::Relaxed))
    }
}
