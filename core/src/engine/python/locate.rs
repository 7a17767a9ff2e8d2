//! Finding the interpreter, and the library that it is to load.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX};
use std::env::var_os;
use std::path::PathBuf;

use crate::error::{Result, error};
use crate::options::{SessionConfig, process};
use crate::sys;

pub(super) const ADVICE: &str = "set the option \"python\", or FERRULE_PYTHON, to a Python 3.8 or later that has \
                                 NumPy and the model's own imports";

/// The interpreter to start. One without a folder is left for the system to find on `PATH`.
pub(super) fn interpreter(config: &SessionConfig) -> PathBuf {
    let variable = |name| var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let named = (config.python.clone())
        .or_else(|| variable("FERRULE_PYTHON"))
        .or_else(|| process::current().python)
        .or_else(|| variable("VIRTUAL_ENV"))
        .or_else(|| variable("CONDA_PREFIX"));
    let Some(named) = named else { return sys::PYTHON_PROGRAM.into() };
    let in_environment =
        ["bin", "Scripts", ""].map(|folder| named.join(folder).join(format!("python{EXE_SUFFIX}")));
    let program = in_environment.into_iter().find(|program| program.is_file()).unwrap_or(named);
    // Links stay unresolved, because a virtual environment's interpreter is a link out of it.
    match program.components().count() {
        1 => program,
        _ => std::path::absolute(&program).unwrap_or(program),
    }
}

/// A shared library that holds this code: the C library under one of its names, or else that of Java.
pub(super) fn library() -> Result<PathBuf> {
    let stem = format!("{DLL_PREFIX}ferrule");
    let plain = format!("{stem}{DLL_SUFFIX}");
    let names =
        [&plain, &format!("{plain}.1"), &format!("{stem}.1{DLL_SUFFIX}"), &format!("{stem}_jni{DLL_SUFFIX}")];
    names.into_iter().map(|name| sys::shipped_file(name)).find(|path| path.is_file()).ok_or_else(|| {
        let missing = sys::shipped_file(&plain);
        error!(NotFound, "a Python worker loads Ferrule's library, but \"{}\" is missing", missing.display())
            .with_file(missing)
    })
}
