//! Finding TensorFlow's C library, without running anything.

use std::env;
use std::path::{Path, PathBuf};

use crate::error::{Result, error};
use crate::sys::{self, TENSORFLOW_LIBRARIES};

pub(super) const VARIABLE: &str = "FERRULE_TENSORFLOW";
pub(super) const ADVICE: &str = "install it with `pip install tensorflow-cpu`, then activate that environment or \
                                 set FERRULE_TENSORFLOW to the wheel's \"tensorflow\" folder";

pub(super) fn library() -> Result<PathBuf> {
    let variable = env::var_os(VARIABLE).filter(|path| !path.is_empty()).map(|path| (VARIABLE, path.into()));
    let option =
        || Some(("the process option \"tensorflow\"", crate::options::process::current().tensorflow?));
    if let Some((source, path)) = variable.or_else(option) {
        let path: PathBuf = path;
        // A file name with no folder is left for the dynamic loader to search for.
        if path.is_file() || !path.exists() && path.components().count() == 1 {
            return Ok(if path.is_file() { Path::new(".").join(path) } else { path });
        }
        let Some(found) = in_folder(&path) else {
            let error =
                error!(NotFound, "{source} is \"{}\", but TensorFlow is not there; {ADVICE}", path.display());
            return Err(error.with_file(&path).with_option("tensorflow"));
        };
        return Ok(found);
    }
    let search_path = env::var_os("PATH").unwrap_or_default();
    let pythons = env::split_paths(&search_path)
        .filter(|bin| bin.is_absolute() && bin.join(sys::PYTHON_PROGRAM).exists());
    let prefixes = (["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(env::var_os).map(PathBuf::from))
        .filter(|prefix| prefix.is_absolute())
        // On Windows, Python may lie in its prefix itself.
        .chain(pythons.flat_map(|bin| [bin.parent().unwrap_or(&bin).into(), bin]))
        // Where pip installs for the system's Python, with and without root.
        .chain(env::home_dir().map(|home| home.join(".local")))
        .chain(["/usr/local".into()]);
    match prefixes.into_iter().find_map(|prefix| in_prefix(&prefix)) {
        Some(found) => Ok(found),
        None => Err(error!(NotFound, "TensorFlow was not found; {ADVICE}").with_option("tensorflow")),
    }
}

fn in_folder(folder: &Path) -> Option<PathBuf> {
    let [wheel, c_distribution] = TENSORFLOW_LIBRARIES;
    // `folder` may be the wheel's own folder, `site-packages`, or the C distribution or its `lib` folder.
    let places = [("", wheel), ("tensorflow", wheel), ("", c_distribution), ("lib", c_distribution)];
    places
        .iter()
        .map(|(subfolder, name)| folder.join(subfolder).join(name))
        .find(|path| path.is_file())
        .or_else(|| in_prefix(folder))
}

fn in_prefix(prefix: &Path) -> Option<PathBuf> {
    let folders = sys::package_folders(prefix).into_iter();
    folders
        .map(|site| site.join("tensorflow").join(TENSORFLOW_LIBRARIES[0]))
        .filter(|path| path.is_file())
        .max()
}
