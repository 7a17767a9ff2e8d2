//! Options: string keys and values, checked against one table, and the typed structs that they are parsed into.
//!
//! Only this module reads an option by its key. The rest of the core takes a struct such as [`SessionConfig`].

mod image;
mod merge;
mod package;
pub(crate) mod process;
mod read;
mod run;
mod session;
mod table;
mod text;
mod value;

use std::collections::BTreeMap;

pub(crate) use image::{Color, Filter, ImageConfig, Recipe};
pub(crate) use package::PackageConfig;
pub(crate) use process::ProcessConfig;
pub(crate) use read::{FileOption, LogThreshold};
pub(crate) use run::RunConfig;
pub(crate) use session::{
    EngineChoice, Optimization, QueueOptions, SessionConfig, TableConfig, provider_name,
};
pub use table::{OPTIONS, OptionInfo};
pub(crate) use text::{Pooling, Prompt, TextOptions};
pub use value::OptionType;
pub(crate) use value::Value;

use crate::Blob;
use crate::error::{Result, bail, error, suggest};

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
    fn lookup(self, key: &str) -> Result<&'static OptionInfo> {
        if self == Self::Session
            && let Some(image_key) = key.strip_prefix(image::IMAGE_PREFIX)
        {
            return Self::Image.lookup(image_key).map_err(|error| error.with_option(key));
        }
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
            error!(BadArgument, "unknown {} option \"{key}\"; {hint}", self.name()).with_option(key)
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
        let value = info.ty.parse(text).map_err(|error| error.in_option(key))?;
        let value = match text {
            // ONNX Runtime's own switches take 1 and 0, and ignore other text. Its providers' entries may not.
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
            other => {
                return Err(
                    error!(BadArgument, "option \"{key}\" takes {other}, not {blob}").with_option(key)
                );
            }
        }
        let copy = blob.deep_copy()?;
        copy.freeze();
        self.values.insert(key.into(), Value::Blob(copy));
        Ok(self)
    }

    /// The value of a key as text that [`Self::set`] takes, or its default. A blob is only described.
    pub fn get(&self, key: &str) -> Result<String> {
        let info = self.scope.lookup(key)?;
        Ok(self.values.get(key).map_or_else(|| info.default.into(), Value::to_string))
    }

    /// The value of a key that was set with [`Self::set_blob`]. It is read-only.
    pub fn get_blob(&self, key: &str) -> Result<Blob> {
        self.scope.lookup(key)?;
        match self.values.get(key) {
            Some(Value::Blob(blob)) => Ok(blob.clone()),
            _ => Err(error!(NotFound, "option \"{key}\" does not hold a blob").with_option(key)),
        }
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

    /// Whether `key`, which is in the table, has `flag` there.
    fn has_flag(&self, key: &str, flag: u8) -> bool {
        self.scope.lookup(key).is_ok_and(|info| info.has(flag))
    }

    /// The keys that were set, with their values, to store them.
    pub(crate) fn values(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.values.iter().map(|(key, value)| (key.as_str(), value))
    }

    fn is_set(&self, key: &str) -> bool {
        self.values.contains_key(key)
    }

    fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.values.retain(|key, _| keep(key));
    }
}
