//! A stand-in for blobs: one integer for each row, and a count of the readers.

use std::ops::Deref;
use std::sync::Arc;

use loom::sync::atomic::{AtomicUsize, Ordering};

use crate::error::Result;

#[derive(Clone)]
pub struct Blob {
    pub values: Vec<i32>,
    shape: [i64; 1],
    /// Only for the memory of a blocking caller, because each atomic multiplies the interleavings.
    readers: Option<Arc<AtomicUsize>>,
}

impl Blob {
    pub fn new(values: Vec<i32>) -> Self {
        Self { shape: [values.len() as i64], values, readers: None }
    }

    pub fn borrowed(values: Vec<i32>) -> Self {
        Self { readers: Some(Arc::new(AtomicUsize::new(0))), ..Self::new(values) }
    }

    pub fn is_being_read(&self) -> bool {
        self.readers.as_ref().is_some_and(|readers| readers.load(Ordering::Acquire) > 0)
    }

    pub fn shape(&self) -> &[i64] {
        &self.shape
    }

    pub fn holds_adopted(&self) -> bool {
        false
    }
}

pub struct ReadGuard(Blob);

impl ReadGuard {
    pub fn new(blob: Blob) -> Result<Self> {
        blob.readers.iter().for_each(|readers| _ = readers.fetch_add(1, Ordering::Acquire));
        Ok(Self(blob))
    }
}

impl Deref for ReadGuard {
    type Target = Blob;

    fn deref(&self) -> &Blob {
        &self.0
    }
}

impl Drop for ReadGuard {
    fn drop(&mut self) {
        self.readers.iter().for_each(|readers| _ = readers.fetch_sub(1, Ordering::Release));
    }
}

pub mod rows {
    use super::{Blob, Result};

    pub fn count(blob: &Blob) -> Option<usize> {
        Some(blob.values.len())
    }

    pub fn join(parts: &[&Blob]) -> Result<Blob> {
        Ok(Blob::new(parts.iter().flat_map(|part| part.values.clone()).collect()))
    }

    pub fn slice(blob: &Blob, rows: std::ops::Range<usize>) -> Result<Blob> {
        Ok(Blob::new(blob.values[rows].to_vec()))
    }
}
