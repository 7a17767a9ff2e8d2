//! The arguments that say which model to open, and how.

use std::path::PathBuf;
use std::time::Duration;

use ferrule_core::{Options, Result, Session, Source};

use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Model {
    /// An ONNX, ORT, XGBoost or LightGBM file, a Caffe prototxt, a PyTorch file, a package or a TensorFlow SavedModel
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,
    /// A Caffe net's .caffemodel
    #[arg(long, value_name = "FILE")]
    weights: Option<String>,
    /// Offer this inner blob as an output; may be repeated
    #[arg(long, value_name = "NAME")]
    expose: Vec<String>,
    /// A session option, such as threads=1 or isolated=true; may be repeated
    #[arg(short = 'O', long = "option", value_name = "KEY=VALUE", value_parser = pair)]
    options: Vec<(String, String)>,
    #[command(flatten)]
    plugins: Plugins,
}

#[derive(clap::Args)]
pub struct Plugins {
    /// The library of a plugin provider; may be repeated
    #[arg(long = "plugin", value_name = "FILE", env = "FERRULE_PLUGINS")]
    #[arg(value_delimiter = ferrule_core::internal::PATH_LIST_SEPARATOR, hide_env_values = true)]
    paths: Vec<String>,
}

impl Plugins {
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().map(String::as_str).filter(|path| !path.is_empty())
    }
}

impl Model {
    pub fn source(&self) -> Source<'_> {
        Source::Path(&self.path)
    }

    /// The session options. Plugins are slow to load, so they are left out unless a provider is asked for.
    pub fn options(&self) -> Result<Options> {
        match self.last_option("provider") {
            None | Some("cpu") => self.build_options(&self.options),
            Some(_) => self.options_with_plugins(),
        }
    }

    pub fn options_with_plugins(&self) -> Result<Options> {
        let mut options = self.build_options(&self.options)?;
        self.extend_list(&mut options, "plugins", self.plugins.paths())?;
        Ok(options)
    }

    /// The session options without the choice of providers and their settings.
    pub fn options_on_cpu(&self) -> Result<Options> {
        let mut pairs = self.options.clone();
        pairs.retain(|(key, _)| !key.starts_with("provider"));
        self.build_options(&pairs)
    }

    fn build_options(&self, pairs: &[(String, String)]) -> Result<Options> {
        let mut options = Options::default();
        set_all(&mut options, "", pairs)?;
        if let Some(weights) = &self.weights {
            options.set("weights", weights)?;
        }
        self.extend_list(&mut options, "expose", self.expose.iter().map(String::as_str))?;
        Ok(options)
    }

    /// The value of the last `-O key=...` argument, which is the one that counts.
    fn last_option(&self, key: &str) -> Option<&str> {
        self.options.iter().rfind(|option| option.0 == key).map(|option| option.1.as_str())
    }

    /// Sets a list option to the items of its `-O` argument, followed by `items`.
    fn extend_list<'a>(
        &self,
        options: &mut Options,
        key: &str,
        items: impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        let added: Vec<String> = items.map(list_item).collect();
        if !added.is_empty() {
            let given = self.last_option(key).filter(|list| !list.is_empty()).map(String::from);
            options.set(key, &Vec::from_iter(given.into_iter().chain(added)).join(","))?;
        }
        Ok(())
    }

    pub fn open(&self, terminal: &Terminal) -> Result<Session> {
        self.open_with(&self.options()?, terminal)
    }

    pub fn open_with(&self, options: &Options, terminal: &Terminal) -> Result<Session> {
        terminal.step(format!("loading {}", self.path.display()));
        Session::open(self.source(), options)
    }
}

/// Sets each key, with `prefix` before it.
pub fn set_all(options: &mut Options, prefix: &str, pairs: &[(String, String)]) -> Result<()> {
    pairs.iter().try_for_each(|(key, value)| options.set(&format!("{prefix}{key}"), value).map(drop))
}

/// Escapes text as one item of an option that is a list.
pub fn list_item(text: &str) -> String {
    text.replace('\\', r"\\").replace(',', r"\,")
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("it has no =")
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("give a positive number of seconds")
}
