//! Options: string keys and values, checked against one table.

mod table;
mod value;

use std::collections::BTreeMap;
use std::path::Path;

use bytes::Bytes;
pub use table::{OPTIONS, OptionInfo};
pub use value::OptionType;
pub(crate) use value::Value;

use crate::error::{Result, bail, error, suggest};
use crate::{Blob, files};

/// What a set of options configures. The numbers are those of the C ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
#[non_exhaustive]
pub enum Scope {
    /// Opening a session.
    Session = 1,
    /// One or more runs.
    Run = 2,
    /// The whole process.
    Process = 3,
    /// An image transform.
    Image = 4,
    /// Writing a package.
    Package = 5,
}

impl Scope {
    /// Every scope.
    pub const ALL: &[Scope] = &[Self::Session, Self::Run, Self::Process, Self::Image, Self::Package];

    /// The name in lower case.
    pub fn name(self) -> &'static str {
        ["session", "run", "process", "image", "package"][self as usize - 1]
    }

    /// The row of the option table that `key` belongs to.
    pub(crate) fn lookup(self, key: &str) -> Result<&'static OptionInfo> {
        let matches = |info: &&OptionInfo| match info.key.split_once('<') {
            Some((prefix, _)) => key.strip_prefix(prefix).is_some_and(|member| !member.is_empty()),
            None => info.key == key,
        };
        let own = || OPTIONS.iter().filter(|info| info.scope == self);
        own().find(matches).ok_or_else(|| {
            let hint = match OPTIONS.iter().find(matches) {
                Some(other) => format!("it is one of the {} options", other.scope.name()),
                None => suggest(key, own().map(|info| info.key)),
            };
            error!(BadArgument, "unknown {} option \"{key}\"; {hint}", self.name())
        })
    }
}

/// Keys and values of one scope. Each is checked when it is set.
#[derive(Clone, Debug)]
pub struct Options {
    scope: Scope,
    values: BTreeMap<String, Value>,
}

/// Empty session options.
impl Default for Options {
    fn default() -> Self {
        Self::new(Scope::Session)
    }
}

impl Options {
    /// Options with every key at its default.
    pub const fn new(scope: Scope) -> Self {
        Self { scope, values: BTreeMap::new() }
    }

    /// What these options configure.
    pub fn scope(&self) -> Scope {
        self.scope
    }

    /// Sets a key from text. A list is separated by commas; `\,` and `\\` stand for a comma and a backslash.
    pub fn set(&mut self, key: &str, text: &str) -> Result<&mut Self> {
        let info = self.scope.lookup(key)?;
        if key.contains('\0') || text.contains('\0') {
            bail!(BadArgument, "option {key:?} holds a NUL character");
        }
        let value = info.ty.parse(text).map_err(|error| error.context(format_args!("option \"{key}\"")))?;
        let value = match text {
            // The runtime's own switches know only 1 and 0, and ignore all else. Providers' entries differ.
            "true" | "false" if info.key.starts_with("config.") && !key.starts_with("config.ep.") => {
                Value::Text(u8::from(text == "true").to_string())
            }
            _ => value,
        };
        self.values.insert(key.into(), value);
        Ok(self)
    }

    /// Like [`Self::set`], for chains that end in a value.
    pub fn with(mut self, key: &str, value: impl ToString) -> Result<Self> {
        self.set(key, &value.to_string())?;
        Ok(self)
    }

    /// Sets a key that takes a blob, or a file's bytes as a `uint8` tensor. The options keep a copy.
    pub fn set_blob(&mut self, key: &str, blob: &Blob) -> Result<&mut Self> {
        match self.scope.lookup(key)?.ty {
            OptionType::Blob => {}
            OptionType::PathOrBytes
                if blob.is_plain() && blob.dtype().is_some_and(|dtype| dtype.bits() == 8) => {}
            other => bail!(BadArgument, "option \"{key}\" takes {other}, not {blob}"),
        }
        let copy = blob.deep_copy()?;
        copy.freeze();
        self.values.insert(key.into(), Value::Blob(copy));
        Ok(self)
    }

    /// Gives a key that takes a path or bytes the contents of a file, without a copy.
    pub(crate) fn set_contents(&mut self, key: &str, contents: Bytes) -> Result<()> {
        let (start, size) = (contents.as_ptr().cast_mut(), contents.len());
        // SAFETY: `Bytes` keep their memory in place, and the blob is frozen before anything can write to it.
        let blob =
            unsafe { Blob::adopt(crate::DType::Uint8, &[size as i64], start, size, Box::new(contents)) }?;
        blob.freeze();
        self.values.insert(key.into(), Value::Blob(blob));
        Ok(())
    }

    /// The value of a key as text that [`Self::set`] takes, or its default. A blob is only described.
    pub fn get(&self, key: &str) -> Result<String> {
        let info = self.scope.lookup(key)?;
        Ok(self.values.get(key).map_or_else(|| info.default.into(), Value::to_string))
    }

    /// The keys that were set, in order, each with its value as text.
    pub fn entries(&self) -> impl Iterator<Item = (&str, String)> {
        self.values.iter().map(|(key, value)| (key.as_str(), value.to_string()))
    }

    pub(crate) fn expect_scope(&self, scope: Scope) -> Result<()> {
        if self.scope != scope {
            bail!(
                BadArgument,
                "these are {} options, but {} options are needed",
                self.scope.name(),
                scope.name()
            );
        }
        Ok(())
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.values.iter().map(|(key, value)| (key.as_str(), value))
    }

    pub(crate) fn is_set(&self, key: &str) -> bool {
        self.values.contains_key(key)
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.values.retain(|key, _| keep(key));
    }

    /// Without the keys that hold one model's side files, which must not reach the next model or stay in memory.
    pub(crate) fn without_side_files(mut self) -> Self {
        self.values.retain(|key, value| {
            !(key.starts_with("external_data.") || key == "weights" && matches!(value, Value::Blob(_)))
        });
        self
    }

    /// Takes over every key that `other` has set. A new list of providers drops the settings of those it omits.
    pub(crate) fn overlay(&mut self, other: &Self) {
        if other.is_set("provider") {
            let listed: Vec<String> = other.list("provider").iter().map(|name| provider_name(name)).collect();
            self.retain(|key| {
                let owner = key.strip_prefix("provider.").and_then(|key| key.split('.').next());
                owner.is_none_or(|owner| listed.contains(&provider_name(owner)))
            });
        }
        self.values.extend(other.values.clone());
    }

    /// The members of a family such as `dim.`, by what follows that prefix.
    pub(crate) fn family<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a Value)> {
        self.values().filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?, value)))
    }

    /// The value or default of a key that the table has. Asking for another key is a bug.
    fn value(&self, key: &str) -> Option<Value> {
        let info = self.scope.lookup(key).expect("the key is in the option table");
        let default =
            || (!info.default.is_empty()).then(|| info.ty.parse(info.default).expect("defaults parse"));
        self.values.get(key).cloned().or_else(default)
    }

    pub(crate) fn flag(&self, key: &str) -> bool {
        matches!(self.value(key), Some(Value::Bool(true)))
    }

    /// An integer option; none of them is negative.
    pub(crate) fn count(&self, key: &str) -> usize {
        if let Some(Value::Integer(value)) = self.value(key) { value as usize } else { 0 }
    }

    pub(crate) fn number(&self, key: &str) -> f64 {
        if let Some(Value::Number(value)) = self.value(key) { value } else { 0.0 }
    }

    /// A text or choice option; `None` when it is empty.
    pub(crate) fn text(&self, key: &str) -> Option<String> {
        if let Some(Value::Text(text)) = self.value(key) {
            Some(text).filter(|text| !text.is_empty())
        } else {
            None
        }
    }

    pub(crate) fn list(&self, key: &str) -> Vec<String> {
        if let Some(Value::List(items)) = self.value(key) { items } else { Vec::new() }
    }

    /// Whether an option that takes a path or bytes has either. An empty path takes an earlier value back.
    pub(crate) fn has_file(&self, key: &str) -> bool {
        self.values.get(key).is_some_and(|value| !matches!(value, Value::Text(path) if path.is_empty()))
    }

    /// The contents of an option that takes a path or bytes.
    pub(crate) fn file(&self, key: &str) -> Result<Option<Bytes>> {
        match self.value(key).filter(|_| self.has_file(key)) {
            Some(Value::Text(path)) => files::read(Path::new(&path)).map(Some),
            Some(Value::Blob(blob)) => {
                Ok(Some(Bytes::from_owner(FrozenBytes(crate::blob::Reading::new(blob)?))))
            }
            _ => Ok(None),
        }
    }
}

/// Ferrule's name for a provider: `CUDAExecutionProvider` is `cuda`.
pub(crate) fn provider_name(name: &str) -> String {
    name.to_lowercase().replace("executionprovider", "")
}

struct FrozenBytes(crate::blob::Reading);

impl AsRef<[u8]> for FrozenBytes {
    fn as_ref(&self) -> &[u8] {
        self.0.plain_bytes()
    }
}
