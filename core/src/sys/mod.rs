//! All that the core needs from the operating system. A port adds a sibling of `linux` with the same items.

mod fork;
#[cfg(target_os = "linux")]
mod linux;
mod per_process;

pub use fork::ForkRegistration;
pub(crate) use fork::{ForkEpoch, GlobalMutex, postpone_forks};
#[cfg(target_os = "linux")]
pub use linux::*;
pub(crate) use per_process::PerProcess;

#[cfg(not(target_os = "linux"))]
compile_error!("Ferrule supports Linux only");
