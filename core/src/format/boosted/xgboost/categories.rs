//! The categories that XGBoost stores since version 3.1, when it is trained on a data frame.

use serde::Deserialize;
use serde_json::Value;

use super::Version;
use crate::error::{Result, error};

/// The categories of one feature, in the order of their codes.
#[derive(Deserialize)]
pub struct Categories {
    /// For text, where each category starts and ends in `values`.
    offsets: Option<Vec<usize>>,
    /// Integers, or the bytes of text.
    values: Vec<i64>,
    /// XGBoost's number for the type of integers.
    #[serde(rename = "type")]
    kind: Option<u8>,
}

impl Categories {
    /// Whether it may be garbled. Before version 3.4, XGBoost measures pandas' text in characters but stores
    /// bytes, so one character outside ASCII shifts all later categories and cuts the last ones off.
    pub fn is_unreliable(&self, version: Version) -> bool {
        self.offsets.is_some()
            && version < [3, 4, 0]
            && self.values.iter().any(|byte| !(0..128).contains(byte))
    }

    /// `None` for a numerical feature.
    pub fn list(&self) -> Result<Option<Vec<Value>>> {
        let list: Vec<Value> = match &self.offsets {
            Some(offsets) => {
                let bytes: Vec<u8> = self.values.iter().map(|&byte| byte as u8).collect();
                let text =
                    |&[start, end]: &[usize; 2]| Some(String::from_utf8_lossy(bytes.get(start..end)?).into());
                let texts: Option<_> = offsets.array_windows().map(text).collect();
                texts.ok_or_else(|| error!(BadModel, "the offsets of its categories are out of range"))?
            }
            None => self.values.iter().map(|&value| self.integer(value)).collect(),
        };
        Ok(Some(list).filter(|list| !list.is_empty()))
    }

    /// UBJSON has no wide unsigned types, so those are stored as the signed ones with the same bits.
    fn integer(&self, value: i64) -> Value {
        match self.kind {
            Some(12) => (value as u16).into(),
            Some(14) => (value as u32).into(),
            Some(16) => (value as u64).into(),
            _ => value.into(),
        }
    }
}
