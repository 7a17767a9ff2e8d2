//! Deriving one set of options from others: for an open, a reload, a package and a tuning.

use super::image::IMAGE_PREFIX;
use super::table::{FIXED_AT_OPEN, NEEDS_TRUST, NOT_PACKED, PATH, SIDE_FILE, SIDE_FILE_AS_BYTES};
use super::{Options, Scope, Value, provider_name};
use crate::error::{Result, error};

impl Options {
    /// With every path absolute, so that it keeps its meaning when the working directory changes.
    pub(crate) fn with_absolute_paths(mut self) -> Self {
        let make_absolute = |path: &mut String| {
            if let Some(absolute) = std::path::absolute(&path).ok().as_deref().and_then(|path| path.to_str())
            {
                *path = absolute.into();
            }
        };
        let scope = self.scope;
        for (key, value) in &mut self.values {
            match value {
                // An interpreter without a folder is one to look for on `PATH`.
                Value::Text(path) if key == "python" && path.contains(std::path::is_separator) => {
                    make_absolute(path)
                }
                _ if !scope.lookup(key).is_ok_and(|info| info.has(PATH)) => {}
                Value::Text(path) => make_absolute(path),
                Value::List(paths) => paths.iter_mut().for_each(make_absolute),
                _ => {}
            }
        }
        self
    }

    /// Without the files of one model, which must not reach the next model or stay in memory.
    pub(crate) fn without_side_files(mut self) -> Self {
        let scope = self.scope;
        self.values.retain(|key, value| {
            let flags =
                if matches!(value, Value::Blob(_)) { SIDE_FILE | SIDE_FILE_AS_BYTES } else { SIDE_FILE };
            !scope.lookup(key).is_ok_and(|info| info.has(flags))
        });
        self
    }

    /// With every key that `other` has set. A new list of providers drops the settings of those that it omits.
    pub(crate) fn overlaid_with(mut self, other: &Self) -> Self {
        if other.is_set("provider") {
            let listed: Vec<String> = other.list("provider").iter().map(|name| provider_name(name)).collect();
            self.retain(|key| {
                let owner = key.strip_prefix("provider.").and_then(|key| key.split('.').next());
                owner.is_none_or(|owner| listed.contains(&provider_name(owner)))
            });
        }
        self.values.extend(other.values.clone());
        self
    }

    /// Fails if the options of a reload differ from those `in_force` in a key that is fixed at open.
    pub(crate) fn check_reload(&self, in_force: &Self) -> Result<()> {
        let mut fixed = self.entries().filter(|(key, _)| self.has_flag(key, FIXED_AT_OPEN));
        match fixed.find(|(key, value)| in_force.get(key).is_ok_and(|kept| kept != *value)) {
            Some((key, _)) => Err(error!(
                BadArgument,
                "option \"{key}\" is fixed when the session opens, and a reload cannot change it"
            )
            .with_option(key)),
            None => Ok(()),
        }
    }

    /// Fails unless a package may set this key, given these options of its caller.
    pub(crate) fn check_package_may_set(&self, scope: Scope, key: &str) -> Result<()> {
        let is_overridden = scope == self.scope && self.is_set(key);
        if scope.lookup(key)?.has(NEEDS_TRUST) && !is_overridden && !self.flag("trust_package") {
            let error = error!(
                BadModel,
                "the package sets the option \"{key}\", which can reach beyond it; if you trust the package, set \
                 \"trust_package\""
            );
            return Err(error.with_option("trust_package"));
        }
        Ok(())
    }

    /// A package's defaults, with the `caller`'s options over them.
    pub(crate) fn under_caller(self, caller: &Self) -> Self {
        // The package's specs depend on the blobs that it exposes, so the caller's are added to those.
        let mut exposed = self.list("expose");
        exposed.extend(caller.list("expose").into_iter().filter(|name| !self.list("expose").contains(name)));
        let mut merged = self.overlaid_with(caller);
        if !exposed.is_empty() {
            merged.values.insert("expose".into(), Value::List(exposed));
        }
        merged.with_absolute_paths()
    }

    /// The session options that mean the same wherever a package is opened.
    pub(crate) fn for_package(&self) -> Self {
        let mut kept = self.clone();
        // A package stores the transform that the image options resulted in.
        kept.retain(|key| !self.has_flag(key, NOT_PACKED) && !key.starts_with(IMAGE_PREFIX));
        kept
    }

    /// What a caller needs to open the package that was written with these options.
    pub(crate) fn to_open_package(&self) -> Self {
        let mut kept = self.clone();
        kept.retain(|key| {
            matches!(key, "plugins" | "max_package_size" | "python" | "device" | "ignore_versions")
        });
        kept.values.insert("trust_package".into(), Value::Bool(true));
        kept
    }

    /// With this one provider and its settings, and this many threads.
    pub(crate) fn with_provider(&self, provider: &str, threads: usize) -> Result<Self> {
        let choice = Self::default().with("provider", provider)?.with("threads", threads)?;
        Ok(self.clone().overlaid_with(&choice))
    }
}
