//! Provider settings that would give wrong results if they were passed on as they are.

use crate::error::{Result, error};
use crate::options::{SessionConfig, provider_name};

/// These record a run's device calls and replay them. That needs inputs at fixed addresses on the device, and
/// with inputs in host memory every later run would give the first one's result.
const GRAPH_CAPTURE: [&str; 5] = [
    "enable_cuda_graph",
    "trt_cuda_graph_enable",
    "enable_hip_graph",
    "enable_graph_capture",
    "enableGraphCapture",
];

pub(super) fn refuse_graph_capture(config: &SessionConfig) -> Result<()> {
    let own = config.provider_settings.iter().map(|entry| ("provider", entry));
    let raw = config.runtime_entries.iter().map(|entry| ("config", entry));
    for (family, (key, value)) in own.chain(raw) {
        let is_off = ["", "0", "false"].iter().any(|off| value.eq_ignore_ascii_case(off));
        if !is_off && GRAPH_CAPTURE.contains(&key.rsplit('.').next().unwrap_or_default()) {
            let error = error!(
                Unsupported,
                "graph capture needs inputs and outputs that stay on the device, and Ferrule's are in host \
                 memory; leave it out"
            );
            return Err(error.in_option(&format!("{family}.{key}")));
        }
    }
    Ok(())
}

/// TensorRT names a cached engine by the model's file name and tensor names, but not by its weights, so two
/// models could share one. This names it by the model's contents, unless the caller has chosen a name.
pub(super) fn name_tensorrt_engines(
    config: &mut SessionConfig,
    digest: impl Fn() -> Result<String>,
) -> Result<()> {
    let has = |wanted: &str| {
        let mut keys = config.provider_settings.keys().filter_map(|key| key.split_once('.'));
        keys.any(|(provider, setting)| provider_name(provider) == "tensorrt" && setting == wanted)
    };
    if has("trt_engine_cache_enable") && !has("trt_engine_cache_prefix") {
        config.provider_settings.insert("tensorrt.trt_engine_cache_prefix".into(), digest()?);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::cache::model_digest;
    use super::*;
    use crate::Options;
    use crate::format::OnnxCode;

    fn engine_name(model: &'static [u8], prefix: Option<&str>) -> String {
        let mut options = Options::default().with("provider.tensorrt.trt_engine_cache_enable", 1).unwrap();
        prefix.map(|prefix| options.set("provider.tensorrt.trt_engine_cache_prefix", prefix).unwrap());
        let (mut config, code) =
            (SessionConfig::parse(options), OnnxCode { model: model.into(), ..OnnxCode::default() });
        name_tensorrt_engines(&mut config, || model_digest(&code)).unwrap();
        config.provider_settings["tensorrt.trt_engine_cache_prefix"].clone()
    }

    #[test]
    fn models_share_a_tensorrt_engine_only_if_they_are_equal_or_the_caller_says_so() {
        assert_eq!(engine_name(b"weights 1", None), engine_name(b"weights 1", None));
        assert_ne!(engine_name(b"weights 1", None), engine_name(b"weights 2", None));
        assert_eq!(engine_name(b"weights 1", Some("mine")), "mine");
    }
}
