//! Execution providers: which exist, adding them to a session, and which ones a session came to use.

use std::ffi::{CString, c_char};
use std::path::PathBuf;
use std::ptr;

use crate::sync::Mutex;
use ort::sys;

use super::api::{c_path, c_text, call, create, fetch, slice, text};
use super::runtime;

use crate::error::{Error, Result, bail, error, suggest};
use crate::options::{SessionConfig, provider_name};
use crate::sys::postpone_forks;

pub(super) const CPU: &str = "cpu";

/// The registered plugin libraries. The lock also keeps the environment's list of devices from changing.
static PLUGINS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Registers plugin libraries for the life of the process. One that is already registered is skipped.
pub(crate) fn register(paths: &[PathBuf]) -> Result<()> {
    for path in paths {
        let path = dunce::canonicalize(path).map_err(|cause| Error::io("open the plugin", path, &cause))?;
        let env = runtime::get()?.env.0;
        let (_no_fork, mut plugins) = (postpone_forks()?, PLUGINS.lock());
        if !plugins.contains(&path) {
            // Some plugins name their provider after the registration, so register the library of provider `x` as `x`.
            let stem = path.file_name().unwrap_or_default().to_string_lossy();
            let stem = stem.split('.').next().unwrap_or_default().trim_start_matches("lib");
            let name = c_text(stem.trim_start_matches("onnxruntime_providers_").trim_end_matches("_plugin"))?;
            // SAFETY: the environment lives for ever, and the strings outlive the call.
            unsafe { call!(RegisterExecutionProviderLibrary(env, name.as_ptr(), c_path(&path)?.as_ptr())) }
                .map_err(|cause| error!(Unsupported, "cannot load the plugin \"{}\": {cause}", path.display()))?;
            plugins.push(path);
        }
    }
    Ok(())
}

struct Device {
    provider: String,
    kind: &'static str,
    raw: *const sys::OrtEpDevice,
}

fn devices() -> Result<Vec<Device>> {
    let (env, api) = (runtime::get()?.env.0, ort::api());
    let (_no_fork, _plugins) = (postpone_forks()?, PLUGINS.lock());
    let mut list = ptr::null();
    // SAFETY: the list is read under the lock, and devices last for ever since no plugin is unregistered.
    unsafe {
        let count = fetch!(GetEpDevices(env, &mut list))?;
        let describe = |&raw: &*const sys::OrtEpDevice| Device {
            provider: provider_name(&text((api.EpDevice_EpName)(raw))),
            kind: [CPU, "gpu", "npu"][(api.HardwareDevice_Type)((api.EpDevice_Device)(raw)) as usize],
            raw,
        };
        Ok(slice(list, count).iter().map(describe).collect())
    }
}

/// The runtime's own names for the providers that it was built with.
fn built_in() -> Result<Vec<String>> {
    runtime::get()?;
    let mut list = ptr::null_mut();
    // SAFETY: the names are copied before the list is released.
    unsafe {
        let count = fetch!(GetAvailableProviders(&mut list))?;
        let names = slice(list, count as usize).iter().map(|&name| text(name));
        // Azure's provider computes nothing: it calls a remote service.
        let names = names.filter(|name| provider_name(name) != "azure").collect();
        call!(ReleaseAvailableProviders(list, count)).map(|()| names)
    }
}

/// The names that the `provider` option takes here, registered plugins included.
pub fn providers() -> Result<Vec<String>> {
    let mut names: Vec<String> = built_in()?.iter().map(|name| provider_name(name)).collect();
    for device in devices()? {
        // A name with a dot, such as `openvino.auto`, is a scheduler over other devices.
        if !names.contains(&device.provider) && !device.provider.contains('.') {
            names.push(device.provider);
        }
    }
    Ok(names)
}

/// Adds the providers that `config` lists, and gives the names of those that were added, in order.
pub(super) fn append(target: *mut sys::OrtSessionOptions, config: &SessionConfig) -> Result<Vec<String>> {
    register(&config.plugins)?;
    let wanted = &config.providers;
    if let Some(key) =
        config.provider_settings.keys().find(|key| !wanted.iter().any(|name| setting(key, name).is_some()))
    {
        bail!(
            BadArgument,
            "option \"provider.{key}\" is for a provider that the provider option does not list"
        );
    }
    let (mut added, mut failure) = (Vec::new(), None);
    for name in wanted.iter().cloned() {
        if added.contains(&name) {
            continue;
        }
        // The CPU provider takes every operator, so nothing after it would run.
        if name == CPU {
            added.push(name);
            return Ok(added);
        }
        match append_one(target, &name, config) {
            Ok(()) => added.push(name),
            Err(error) => {
                crate::log::warn(config.log_threshold, error.to_string());
                failure.get_or_insert(error);
            }
        }
    }
    failure.filter(|_| added.is_empty()).map_or(Ok(added), Err)
}

/// The setting that `key`, such as `cuda.device_id`, gives to this provider.
fn setting<'a>(key: &'a str, provider: &str) -> Option<&'a str> {
    key.split_once('.').filter(|(name, _)| provider_name(name) == provider).map(|(_, setting)| setting)
}

fn append_one(target: *mut sys::OrtSessionOptions, name: &str, config: &SessionConfig) -> Result<()> {
    let own = config
        .provider_settings
        .iter()
        .filter_map(|(key, value)| Some((setting(key, name)?, value.to_string())));
    let (kinds, settings): (Vec<_>, Vec<_>) = own.partition(|(key, _)| *key == "device");
    let kind = kinds.first().map(|(_, kind)| kind.to_lowercase());
    let settings = settings.iter().map(|(key, value)| Ok((c_text(key)?, c_text(value)?)));
    let settings: Vec<(CString, CString)> = settings.collect::<Result<_>>()?;
    let (keys, values): (Vec<*const c_char>, Vec<*const c_char>) =
        settings.iter().map(|(key, value)| (key.as_ptr(), value.as_ptr())).unzip();
    let (keys, values, count) = (keys.as_ptr(), values.as_ptr(), settings.len());

    let own_name = built_in()?.into_iter().find(|full| provider_name(full) == name);
    let mut devices = devices()?.into_iter().filter(|device| device.provider == name);
    let device = devices.find(|device| kind.as_ref().is_none_or(|kind| kind == device.kind));
    macro_rules! with_options {
        ($create:ident, $update:ident, $append:ident) => {
            create!($create()).and_then(|own| {
                call!($update(own.0, keys, values, count))?;
                call!($append(target, own.0))
            })
        };
    }
    // SAFETY: `target` is live, and the arrays of strings outlive each call.
    let appended = unsafe {
        match (own_name, device, name) {
            (Some(_), _, "cuda") => with_options!(
                CreateCUDAProviderOptions,
                UpdateCUDAProviderOptions,
                SessionOptionsAppendExecutionProvider_CUDA_V2
            ),
            (Some(_), _, "tensorrt") => with_options!(
                CreateTensorRTProviderOptions,
                UpdateTensorRTProviderOptions,
                SessionOptionsAppendExecutionProvider_TensorRT_V2
            ),
            (Some(_), _, "dnnl") => with_options!(
                CreateDnnlProviderOptions,
                UpdateDnnlProviderOptions,
                SessionOptionsAppendExecutionProvider_Dnnl
            ),
            (Some(_), _, "cann") => with_options!(
                CreateCANNProviderOptions,
                UpdateCANNProviderOptions,
                SessionOptionsAppendExecutionProvider_CANN
            ),
            (Some(full), _, _) => call!(SessionOptionsAppendExecutionProvider(
                target,
                c_text(full)?.as_ptr(),
                keys,
                values,
                count
            )),
            (None, Some(device), _) => {
                let env = runtime::get()?.env.0;
                call!(SessionOptionsAppendExecutionProvider_V2(
                    target,
                    env,
                    &device.raw,
                    1,
                    keys,
                    values,
                    count
                ))
            }
            (None, None, _) => {
                let known = providers()?;
                let is_its_plugin = |path: &&PathBuf| {
                    path.file_name().is_some_and(|file| file.to_string_lossy().contains(name))
                };
                let plugin = PLUGINS.lock().iter().find(is_its_plugin).cloned();
                match kind.filter(|_| known.iter().any(|known| known == name)) {
                    Some(kind) => Err(error!(Unsupported, "it found no {kind} device")),
                    None if plugin.is_some() => Err(error!(
                        Unsupported,
                        "the plugin {:?} is loaded, but supports no device of this machine",
                        plugin.unwrap_or_default()
                    )),
                    None => Err(error!(
                        Unsupported,
                        "neither this runtime nor a plugin has it; {} Name a build that has it in \
                         FERRULE_ONNXRUNTIME, or its library in the plugins option",
                        suggest(name, known.iter().map(String::as_str))
                    )),
                }
            }
        }
    };
    appended.map_err(|cause| {
        error!(
            Unsupported,
            "provider \"{name}\" is unavailable: {cause}. To fall back, list another after it: \"{name},cpu\""
        )
    })
}

/// The providers that were assigned operators: some of the `added` ones, and perhaps the CPU as the fallback.
pub(super) fn in_use(session: *mut sys::OrtSession, added: &[String]) -> Result<Vec<String>> {
    if added == [CPU] {
        return Ok(added.to_vec());
    }
    let (mut list, mut used) = (ptr::null(), Vec::new());
    // SAFETY: the session is live and owns the list.
    unsafe {
        let count = fetch!(Session_GetEpGraphAssignmentInfo(session, &mut list))?;
        for &part in slice(list, count) {
            used.push(provider_name(&text(fetch!(EpAssignedSubgraph_GetEpName(part))?)));
        }
    }
    used.sort_by_key(|name| {
        (added.iter().position(|added| added == name).unwrap_or(usize::MAX), name.clone())
    });
    used.dedup();
    if used == [CPU] && !added.iter().any(|name| name == CPU) {
        bail!(
            Unsupported,
            "provider \"{}\" can run none of this model's operators; list cpu after it to fall back",
            added.join(",")
        );
    }
    Ok(used)
}
