//! The two sides of the C benchmarks. Both are thin and panic on any failure.

pub mod ferrule;
pub mod raw;

use std::ffi::CString;
use std::path::{Path, PathBuf};

/// An input, as both sides take it.
pub struct Tensor {
    pub name: CString,
    pub is_int64: bool,
    pub shape: Vec<i64>,
    /// 8-byte words, for their alignment.
    words: Vec<u64>,
}

impl Tensor {
    /// Floats between -1 and 1, the same in every process.
    pub fn floats(name: &str, shape: &[i64]) -> Self {
        let float = |at: usize| u64::from(((at * 7919 % 2001) as f32 / 1000.0 - 1.0).to_bits());
        let pairs = (shape.iter().product::<i64>() as usize).div_ceil(2);
        let words = (0..pairs).map(|at| float(2 * at) | float(2 * at + 1) << 32).collect();
        Self { name: CString::new(name).unwrap(), is_int64: false, shape: shape.into(), words }
    }

    pub fn integers(name: &str, shape: &[i64], words: Vec<u64>) -> Self {
        Self { name: CString::new(name).unwrap(), is_int64: true, shape: shape.into(), words }
    }

    /// Overwrites the elements in place, so that the sessions that have this input see them.
    pub fn set_floats(&mut self, values: &[f32]) {
        assert_eq!(size_of_val(values), self.size());
        // SAFETY: the words hold that many bytes.
        unsafe {
            self.words.as_mut_ptr().cast::<f32>().copy_from_nonoverlapping(values.as_ptr(), values.len())
        };
    }

    pub fn data(&self) -> *mut std::ffi::c_void {
        self.words.as_ptr().cast_mut().cast()
    }

    pub fn size(&self) -> usize {
        self.shape.iter().product::<i64>() as usize * if self.is_int64 { 8 } else { 4 }
    }
}

/// The folder that `variable` names, or else `build/<default>`.
pub fn folder(variable: &str, default: &str) -> PathBuf {
    std::env::var_os(variable)
        .map_or_else(|| Path::new(env!("CARGO_MANIFEST_DIR")).join("../build").join(default), PathBuf::from)
}

pub fn model(name: &str) -> CString {
    CString::new(folder("FERRULE_MODELS", "models").join(name).into_os_string().into_encoded_bytes()).unwrap()
}

pub fn median(values: &mut [f64]) -> f64 {
    quantile(values, 0.5)
}

pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    *values.select_nth_unstable_by(((values.len() - 1) as f64 * share).round() as usize, f64::total_cmp).1
}
