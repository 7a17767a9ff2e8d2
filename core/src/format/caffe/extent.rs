//! The sizes of axes. An axis is either fixed, or free (dynamic): a run may give it another size than the net
//! declares.

use std::rc::Rc;

use crate::Dim;

/// A bit set of the inputs' free axes. All axes past the 62nd share one bit, and so are fixed together.
pub type AxisSet = u64;

/// The origin of a size that depends on the values of the inputs, and so cannot be fixed.
pub const DATA: AxisSet = 1 << 63;

/// The size of one axis.
#[derive(Clone)]
pub struct Extent {
    /// The size for inputs of the declared shapes.
    pub size: i64,
    /// `None` for a fixed axis. Extents that share this `Rc` are equal in every run.
    free: Option<Rc<Free>>,
}

struct Free {
    symbol: Option<String>,
    /// The input axes that this size depends on.
    origins: AxisSet,
}

impl Extent {
    pub fn fixed(size: i64) -> Self {
        Self { size, free: None }
    }

    pub fn named(size: i64, symbol: String, origins: AxisSet) -> Self {
        Self { size, free: Some(Rc::new(Free { symbol: Some(symbol), origins })) }
    }

    /// A size that the values of the inputs decide, such as a number of detections.
    pub fn of_data(size: i64) -> Self {
        Self { size, free: Some(Rc::new(Free { symbol: None, origins: DATA })) }
    }

    /// A size that was computed from `sources`.
    pub fn derived<'a>(size: i64, sources: impl IntoIterator<Item = &'a Extent>) -> Self {
        let origins = origins(sources);
        Self { size, free: (origins != 0).then(|| Rc::new(Free { symbol: None, origins })) }
    }

    /// The size of `factors` merged into one axis.
    pub fn product(factors: &[Extent]) -> Self {
        Self::quotient(factors, factors.iter().map(|factor| factor.size).product())
    }

    /// A size that is proportional to the product of `factors`.
    pub fn quotient(factors: &[Extent], size: i64) -> Self {
        match factors.iter().filter(|factor| factor.is_free()).collect::<Vec<_>>()[..] {
            [only] if only.size == size => only.clone(),
            _ => Self::derived(size, factors),
        }
    }

    pub fn is_free(&self) -> bool {
        self.free.is_some()
    }

    /// Whether both are free, and equal in every run.
    pub fn always_equals(&self, other: &Self) -> bool {
        self.free.as_ref().zip(other.free.as_ref()).is_some_and(|(own, other)| Rc::ptr_eq(own, other))
    }

    pub fn dim(&self) -> Dim {
        match &self.free {
            None => Dim::Size(self.size),
            Some(free) => free.symbol.clone().map_or(Dim::Any, Dim::Symbol),
        }
    }
}

pub fn origins<'a>(extents: impl IntoIterator<Item = &'a Extent>) -> AxisSet {
    extents.into_iter().flat_map(|extent| &extent.free).fold(0, |all, free| all | free.origins)
}

pub fn sizes(extents: &[Extent]) -> Vec<i64> {
    extents.iter().map(|extent| extent.size).collect()
}
