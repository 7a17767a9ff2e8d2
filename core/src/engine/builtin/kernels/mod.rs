//! All vector instructions. Each kernel is written once, and compiled for AVX-512, AVX2, NEON and the
//! architecture's baseline.
//!
//! All that a kernel calls must be `#[inline(always)]`, closures too, or it is compiled for the baseline alone.

mod dense;
mod leaves;
pub(super) mod math;
mod scan;
mod transpose;

pub(super) use dense::Dense;
use fearless_simd::{Level, dispatch};
pub(super) use leaves::LeafPlanes;
pub(super) use scan::{SCAN_LANES, ScanSplit};

use crate::error::{Result, bail};

/// The lanes of the widest vector of 32-bit numbers. A block of several rows has a multiple of this many lanes.
pub(super) const WIDEST_VECTOR: usize = 16;

/// The instruction set that the kernels use.
#[derive(Clone, Copy)]
pub(super) struct Kernels(Level);

impl Kernels {
    /// The best that the CPU has, unless the environment variable `FERRULE_KERNELS` names another.
    pub fn select() -> Result<Self> {
        let available = Self::available();
        let wanted = std::env::var_os("FERRULE_KERNELS").filter(|name| !name.is_empty());
        match available.iter().find(|(name, _)| wanted.as_ref().is_none_or(|wanted| wanted == name)) {
            Some(&(_, kernels)) => Ok(kernels),
            None => {
                let names: Vec<_> = available.iter().map(|(name, _)| *name).collect();
                let (wanted, names) = (wanted.unwrap_or_default(), names.join(", "));
                bail!(BadArgument, "FERRULE_KERNELS is {wanted:?}, but this CPU has only: {names}")
            }
        }
    }

    /// Those that the CPU has, by name, from the best.
    pub fn available() -> Vec<(&'static str, Self)> {
        let levels = [
            #[cfg(target_arch = "x86_64")]
            ("avx512", Level::new().as_avx512().map(Level::Avx512)),
            #[cfg(target_arch = "x86_64")]
            ("avx2", Level::new().as_avx2().map(Level::Avx2)),
            #[cfg(target_arch = "aarch64")]
            ("neon", Level::new().as_neon().map(Level::Neon)),
            ("portable", Some(Level::baseline())),
        ];
        levels.into_iter().filter_map(|(name, level)| Some((name, Self(level?)))).collect()
    }

    /// The size of a vector, in bytes.
    pub fn vector_size(self) -> usize {
        fn size<S: fearless_simd::Simd>(_: S) -> usize {
            <S::u8s as fearless_simd::SimdBase<S>>::LEN
        }
        dispatch!(self.0, simd => size(simd))
    }

    /// Compiles `work`, which must be inlined, for each instruction set, so that its loops are vectorised.
    #[inline]
    pub fn vectorize(self, work: impl FnOnce()) {
        dispatch!(self.0, _ => work());
    }

    /// Applies `function` to each element, in a loop that the compiler vectorises.
    #[inline]
    pub fn map<T: Copy, U>(self, input: &[T], output: &mut [U], function: impl Fn(T) -> U) {
        dispatch!(self.0, _ => for (result, &value) in output.iter_mut().zip(input) {
            *result = function(value);
        });
    }
}

/// Starts loading `data` into the cache, on processors that have an instruction for that in stable Rust. It need
/// not be valid memory.
#[inline(always)]
pub(super) fn prefetch<T>(data: *const [T]) {
    for offset in (0..data.len() * size_of::<T>()).step_by(64) {
        let _line = data.cast::<i8>().wrapping_add(offset);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has the instruction, which never faults and changes no memory.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_line);
        }
    }
}
