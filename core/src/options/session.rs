//! The session options, parsed. The option table says what each field means.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::table::CACHE_KEY;
use super::{FileOption, LogThreshold, Options, TextOptions, process};
use crate::Blob;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Optimization {
    None,
    Basic,
    Extended,
    All,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum EngineChoice {
    Auto,
    Builtin,
    OnnxRuntime,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct QueueOptions {
    /// `None` when runs are not joined.
    pub max_batch: Option<usize>,
    pub max_queue: usize,
    pub concurrency: Option<usize>,
}

/// How a table becomes a model's inputs.
#[derive(Clone, Default)]
pub(crate) struct TableConfig {
    pub feature_names: Vec<String>,
    pub fill: Option<String>,
    pub column_fills: BTreeMap<String, String>,
    /// `None` leaves the choice to the model.
    pub refuses_unseen: Option<bool>,
}

/// A worker gets this without the fields that hold data, which the format has already put into the model.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SessionConfig {
    /// What this was parsed from.
    #[serde(skip)]
    pub options: Options,

    // For the format.
    pub expose: Vec<String>,
    pub dense_maps: bool,
    #[serde(skip)]
    pub initializers: BTreeMap<String, Blob>,
    #[serde(skip)]
    pub external_data: BTreeMap<String, FileOption>,
    #[serde(skip)]
    pub weights: Option<FileOption>,
    pub input_shapes: BTreeMap<String, Vec<String>>,
    pub stages: Vec<String>,
    pub init_ops: Vec<String>,
    pub signature: String,
    pub model_file: Option<String>,
    pub trust_package: bool,
    pub max_package_size: u64,
    pub save_onnx: Option<PathBuf>,

    // For the engine.
    pub engine: EngineChoice,
    pub threads: Option<usize>,
    pub inter_threads: Option<usize>,
    pub parallel_operators: bool,
    pub optimization: Optimization,
    pub arena: bool,
    pub memory_pattern: bool,
    pub deterministic: bool,
    pub dims: BTreeMap<String, i64>,
    /// By Ferrule's names, and never empty.
    pub providers: Vec<String>,
    /// By keys such as `cuda.device_id`.
    pub provider_settings: BTreeMap<String, String>,
    pub plugins: Vec<PathBuf>,
    pub custom_ops: Vec<PathBuf>,
    /// ONNX Runtime's own config entries.
    pub runtime_entries: BTreeMap<String, String>,
    pub cache_dir: Option<PathBuf>,
    /// The keys and values that can change the optimised model.
    pub cache_key: Vec<(String, String)>,
    pub save_optimized: Option<PathBuf>,
    pub profile: Option<PathBuf>,
    /// The session's own, or else that of the process.
    pub log_threshold: LogThreshold,
    pub log_verbosity: usize,
    pub isolated: bool,
    pub worker_memory: Option<usize>,
    pub ignore_versions: bool,
    #[serde(skip)]
    pub python: Option<PathBuf>,
    pub device: Option<String>,
    /// Types as text, by name.
    pub input_specs: BTreeMap<String, String>,
    pub output_specs: BTreeMap<String, String>,

    // For the model and its queue.
    #[serde(skip)]
    pub image: Option<Options>,
    #[serde(skip)]
    pub labels: BTreeMap<String, Vec<String>>,
    #[serde(skip)]
    pub text: TextOptions,
    pub strict_symbols: bool,
    pub assume_independent_rows: bool,
    pub queue: QueueOptions,
    #[serde(skip)]
    pub table: TableConfig,
}

impl SessionConfig {
    pub fn parse(options: Options) -> Self {
        let mut providers: Vec<String> =
            options.list("provider").iter().map(|name| provider_name(name)).collect();
        if providers.is_empty() {
            providers.push("cpu".into());
        }
        let cache_key = options.entries().filter(|(key, _)| options.has_flag(key, CACHE_KEY));
        Self {
            expose: options.list("expose"),
            dense_maps: options.flag("dense_maps"),
            initializers: options.family("initializer.", |key| options.get_blob(key).ok()),
            external_data: options.family("external_data.", |key| options.file(key)),
            weights: options.file("weights"),
            input_shapes: options.family("input_shape.", |key| Some(options.list(key))),
            stages: options.list("stages"),
            init_ops: options.list("init_ops"),
            signature: options.text("signature").unwrap_or_default(),
            model_file: options.text("model_file"),
            trust_package: options.flag("trust_package"),
            max_package_size: options.count("max_package_size") as u64,
            save_onnx: options.path("save_onnx"),

            engine: match options.text("engine").as_deref() {
                Some("builtin") => EngineChoice::Builtin,
                Some("onnxruntime") => EngineChoice::OnnxRuntime,
                _ => EngineChoice::Auto,
            },
            threads: options.nonzero("threads"),
            inter_threads: options.nonzero("inter_threads"),
            parallel_operators: options.text("execution_mode").as_deref() == Some("parallel"),
            optimization: match options.text("optimization").as_deref() {
                Some("none") => Optimization::None,
                Some("basic") => Optimization::Basic,
                Some("extended") => Optimization::Extended,
                _ => Optimization::All,
            },
            arena: options.flag("arena"),
            memory_pattern: options.flag("memory_pattern"),
            deterministic: options.flag("deterministic"),
            dims: options.family("dim.", |key| Some(options.count(key) as i64)),
            providers,
            provider_settings: options.text_family("provider."),
            plugins: options.paths("plugins"),
            custom_ops: options.paths("custom_ops"),
            runtime_entries: options.text_family("config."),
            cache_dir: options.path("cache_dir"),
            cache_key: cache_key.map(|(key, value)| (key.into(), value)).collect(),
            save_optimized: options.path("save_optimized"),
            profile: options.path("profile"),
            log_threshold: options.log_threshold().unwrap_or_else(|| process::current().log_threshold),
            log_verbosity: options.count("log_verbosity"),
            isolated: options.flag("isolated"),
            worker_memory: options.nonzero("worker_memory"),
            ignore_versions: options.flag("ignore_versions"),
            python: options.path("python"),
            device: options.text("device"),
            input_specs: options.text_family("input_spec."),
            output_specs: options.text_family("output_spec."),

            image: options.image_options(),
            labels: options.family("labels.", |key| Some(options.list(key))),
            text: TextOptions::parse(&options),
            strict_symbols: options.flag("strict_symbols"),
            assume_independent_rows: options.flag("assume_independent_rows"),
            queue: QueueOptions {
                max_batch: Some(options.count("max_batch")).filter(|&rows| rows > 1),
                max_queue: options.count("max_queue"),
                concurrency: options.nonzero("concurrency"),
            },
            table: TableConfig {
                feature_names: options.list("feature_names"),
                fill: options.is_set("fill_null").then(|| options.text("fill_null").unwrap_or_default()),
                column_fills: options.text_family("fill_null."),
                refuses_unseen: options.text("unseen_category").map(|choice| choice == "error"),
            },
            options,
        }
    }

    /// Whether the caller chose the providers, rather than leaving the default.
    pub fn has_own_providers(&self) -> bool {
        self.options.is_set("provider")
    }
}

/// Ferrule's name for a provider: `CUDAExecutionProvider` is `cuda`.
pub(crate) fn provider_name(name: &str) -> String {
    name.to_lowercase().replace("executionprovider", "")
}
