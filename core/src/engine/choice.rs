//! Which engine runs an ONNX graph, and why not the built-in one.

use super::builtin::{self, Builtin, Profile};
use super::{Engine, onnx, prune};
use crate::Status;
use crate::error::{Result, bail, error};
use crate::format::OnnxCode;
use crate::options::{EngineChoice, SessionConfig};

/// With more multiplications for one row than this, ONNX Runtime's matrix products are as fast.
const MAX_PRODUCTS: usize = 1 << 14;
/// ONNX Runtime vectorises logarithms and powers, so it is faster with more of them than this for one row.
const MAX_SLOW_CALLS: usize = 16;

pub(super) fn open(code: &OnnxCode, config: &SessionConfig) -> Result<Box<dyn Engine>> {
    let (reason, may_run_trees) = match (config.engine, option_for_onnx_runtime(code, config)) {
        (EngineChoice::OnnxRuntime, _) => ("the option \"engine\" asks for ONNX Runtime".into(), false),
        (_, Some(reason)) => (reason, false),
        (_, None) => match compile(code, config) {
            Ok(engine) => return Ok(Box::new(engine)),
            Err(error) if error.status() == Status::Unsupported => (error.to_string(), true),
            Err(error) => return Err(error),
        },
    };
    if config.engine == EngineChoice::Builtin {
        let error = error!(
            Unsupported,
            "the built-in engine cannot run this model: {reason}; leave the choice to auto"
        );
        return Err(error.in_option("engine"));
    }
    prune::open(code, config, Box::new(move |code, config| onnx::open(code, config, &reason, may_run_trees)))
}

/// Fails if the option `engine` asks for one that cannot run this kind of model.
pub(super) fn expect_auto(config: &SessionConfig, kind: &str) -> Result<()> {
    match config.engine {
        EngineChoice::Auto => Ok(()),
        _ => Err(error!(Unsupported, "that engine cannot run {kind}; leave the choice to auto")
            .in_option("engine")),
    }
}

/// Why the options or the package need ONNX Runtime, if they do.
fn option_for_onnx_runtime(code: &OnnxCode, config: &SessionConfig) -> Option<String> {
    let options = [
        ("provider", config.providers != ["cpu"]),
        ("provider.<name.setting>", !config.provider_settings.is_empty()),
        ("plugins", !config.plugins.is_empty()),
        ("custom_ops", !config.custom_ops.is_empty() || !code.libraries.is_empty()),
        ("config.<key>", !config.runtime_entries.is_empty()),
        ("cache_dir", config.cache_dir.is_some()),
        ("save_optimized", config.save_optimized.is_some()),
        ("profile", config.profile.is_some()),
    ];
    let of_option = options
        .iter()
        .find(|(_, is_set)| *is_set)
        .map(|(key, _)| format!("the option \"{key}\" needs ONNX Runtime"));
    let is_pinned = code.versions.as_deref().is_some_and(|versions| versions != "*");
    of_option.or_else(|| is_pinned.then(|| "the package asks for a version of ONNX Runtime".into()))
}

fn compile(code: &OnnxCode, config: &SessionConfig) -> Result<Builtin> {
    let Some(outline) = &code.outline else {
        bail!(Unsupported, "the model is in ONNX Runtime's own format")
    };
    let unknown: Vec<&str> =
        outline.operators.iter().map(String::as_str).filter(|name| !builtin::has_operator(name)).collect();
    if !unknown.is_empty() {
        bail!(Unsupported, "the built-in engine lacks {}", unknown.join(", "));
    }
    let is_auto = config.engine == EngineChoice::Auto;
    if is_auto && outline.weights > 16 * MAX_PRODUCTS {
        bail!(Unsupported, "ONNX Runtime is as fast on a net of {} weights", outline.weights);
    }
    let (engine, profile) = Builtin::compile(&code.model_with_data()?, config)?;
    if is_auto {
        check_is_better(&profile)?;
    }
    Ok(engine)
}

fn check_is_better(profile: &Profile) -> Result<()> {
    if !profile.has_model {
        bail!(Unsupported, "the graph has no trees, linear model or dense layer");
    }
    if profile.products > MAX_PRODUCTS {
        bail!(Unsupported, "ONNX Runtime is as fast on a net of {} weights", profile.products);
    }
    if profile.slow_calls > MAX_SLOW_CALLS {
        bail!(Unsupported, "ONNX Runtime is faster at this many logarithms and powers");
    }
    if profile.rows_may_differ {
        bail!(Unsupported, "the graph allows its inputs different numbers of rows");
    }
    Ok(())
}
