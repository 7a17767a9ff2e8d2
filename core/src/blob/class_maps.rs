//! A classifier's sequence of maps, stored as one tensor of scores.
//!
//! Most callers read the maps in bulk, so a blob for each map is made only when one is asked for.

use std::sync::{Arc, OnceLock};

use super::{Blob, Value};
use crate::Labels;
use crate::error::Result;

pub(super) struct ClassMaps {
    pub keys: Arc<Labels>,
    /// `float32[maps, keys]`. No caller has this blob, so nothing writes to it.
    scores: Blob,
    maps: OnceLock<Vec<Blob>>,
}

impl ClassMaps {
    pub fn len(&self) -> usize {
        self.scores.shape()[0] as usize
    }

    /// # Panics
    /// If there is no memory for them.
    pub fn maps(&self) -> &[Blob] {
        self.maps.get_or_init(|| self.make_maps().expect("memory for a classifier's maps"))
    }

    fn make_maps(&self) -> Result<Vec<Blob>> {
        let keys = self.key_blob()?;
        let map = |row| Blob::map_of_distinct(keys.clone(), Blob::from_slice(keys.shape(), row)?);
        self.scores.elements::<f32>()?.chunks(keys.count()).map(map).collect()
    }

    /// It is read-only, because all the maps share it.
    pub fn key_blob(&self) -> Result<Blob> {
        self.keys.to_blob().inspect(Blob::freeze)
    }

    /// `None` once the maps are made, because a caller may have written to their values.
    pub fn scores(&self) -> Option<&Blob> {
        self.maps.get().is_none().then_some(&self.scores)
    }
}

impl Blob {
    /// A sequence with a map for each row of `scores`, which is `float32[rows, keys]` and must not be shared.
    /// There must be at least one key.
    pub(crate) fn class_maps(keys: Arc<Labels>, scores: Self) -> Self {
        Self::new(Value::ClassMaps(Arc::new(ClassMaps { keys, scores, maps: OnceLock::new() })))
    }

    /// The values of a classifier's maps as `float32[maps, keys]`, if they are stored so. Do not write to it.
    #[doc(hidden)]
    #[inline]
    pub fn class_scores(&self) -> Option<&Self> {
        if let Value::ClassMaps(maps) = &self.value { maps.scores() } else { None }
    }
}
