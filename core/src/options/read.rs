//! Reading values by key, for the parsers of the typed structs. A key that the table lacks is a bug.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Options, Value};
use crate::blob::ReadGuard;

/// The value of an option that takes a path or bytes.
#[derive(Clone)]
pub(crate) enum FileOption {
    Path(PathBuf),
    Bytes(Bytes),
}

/// The least severe messages to log.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum LogThreshold {
    Debug,
    Info,
    Warning,
    Error,
    Off,
}

impl Options {
    /// The value of a key, or its default.
    fn value(&self, key: &str) -> Option<Value> {
        let info = self.scope.lookup(key).expect("the key is in the option table");
        let default =
            || (!info.default.is_empty()).then(|| info.ty.parse(info.default).expect("defaults parse"));
        self.values.get(key).cloned().or_else(default)
    }

    pub(super) fn flag(&self, key: &str) -> bool {
        matches!(self.value(key), Some(Value::Bool(true)))
    }

    /// An integer option; none of them is negative.
    pub(super) fn count(&self, key: &str) -> usize {
        if let Some(Value::Integer(value)) = self.value(key) { value as usize } else { 0 }
    }

    /// An integer option in which 0 stands for "none" or "automatic".
    pub(super) fn nonzero(&self, key: &str) -> Option<usize> {
        Some(self.count(key)).filter(|&count| count > 0)
    }

    pub(super) fn number(&self, key: &str) -> f64 {
        if let Some(Value::Number(value)) = self.value(key) { value } else { 0.0 }
    }

    /// A text or choice option; `None` when it is empty.
    pub(super) fn text(&self, key: &str) -> Option<String> {
        if let Some(Value::Text(text)) = self.value(key) {
            Some(text).filter(|text| !text.is_empty())
        } else {
            None
        }
    }

    pub(super) fn list(&self, key: &str) -> Vec<String> {
        if let Some(Value::List(items)) = self.value(key) { items } else { Vec::new() }
    }

    pub(super) fn path(&self, key: &str) -> Option<PathBuf> {
        self.text(key).map(PathBuf::from)
    }

    pub(super) fn paths(&self, key: &str) -> Vec<PathBuf> {
        self.list(key).into_iter().map(PathBuf::from).collect()
    }

    /// `None` for an empty path, which is how a reload takes an earlier value back.
    pub(super) fn file(&self, key: &str) -> Option<FileOption> {
        struct BlobBytes(ReadGuard);
        impl AsRef<[u8]> for BlobBytes {
            fn as_ref(&self) -> &[u8] {
                self.0.plain_bytes()
            }
        }
        match self.value(key)? {
            Value::Blob(blob) => {
                let guard = ReadGuard::new(blob).expect("nothing writes to an option's read-only blob");
                Some(FileOption::Bytes(Bytes::from_owner(BlobBytes(guard))))
            }
            _ => self.path(key).map(FileOption::Path),
        }
    }

    pub(super) fn log_threshold(&self) -> Option<LogThreshold> {
        Some(match self.text("log_level")?.as_str() {
            "debug" => LogThreshold::Debug,
            "info" => LogThreshold::Info,
            "warning" => LogThreshold::Warning,
            "error" => LogThreshold::Error,
            _ => LogThreshold::Off,
        })
    }

    /// The members of a family such as `dim.`, by what follows that prefix. `read` gets each one's whole key.
    pub(super) fn family<T>(&self, prefix: &str, read: impl Fn(&str) -> Option<T>) -> BTreeMap<String, T> {
        self.values.keys().filter_map(|key| Some((key.strip_prefix(prefix)?.into(), read(key)?))).collect()
    }

    /// A family whose members are any text, the empty one included.
    pub(super) fn text_family(&self, prefix: &str) -> BTreeMap<String, String> {
        self.family(prefix, |key| self.get(key).ok())
    }
}
