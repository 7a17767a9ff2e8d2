//! What the core needs from the operating system. A port adds a sibling of `linux`.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub(crate) use linux::*;

#[cfg(target_os = "linux")]
pub(crate) mod ipc;
mod per_process;
pub(crate) use per_process::PerProcess;

#[cfg(not(target_os = "linux"))]
compile_error!("Ferrule supports Linux only");
