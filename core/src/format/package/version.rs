//! The versions of Ferrule's additions: which can be read, and which options version 1 can hold.

use serde::Deserialize;

use super::config::{CONFIG, from_json};
use crate::error::{Result, bail};
use crate::{Options, Scope};

const LATEST: u64 = 2;

/// The options that a reader of version 1 knows and a package can hold. One that ends in a dot is a family.
const SESSION_KEYS_OF_1: &str = "threads inter_threads execution_mode optimization arena memory_pattern \
    deterministic strict_symbols dense_maps dim. provider provider. config. initializer. log_level log_verbosity \
    max_batch assume_independent_rows max_queue concurrency isolated worker_memory expose";
const IMAGE_KEYS_OF_1: &str = "width height shorter_side filter crop_width crop_height mirror color mean \
    mean_file scale deviation layout max_pixels threads";

/// Whether a reader of version 1 knows all of these options.
pub(super) fn fits_version_1(options: &Options) -> bool {
    let known = if options.scope() == Scope::Image { IMAGE_KEYS_OF_1 } else { SESSION_KEYS_OF_1 };
    let is_known = |key: &str| {
        known.split(' ').any(|known| key == known || known.ends_with('.') && key.starts_with(known))
    };
    options.values().all(|(key, _)| is_known(key))
}

/// Refuses a newer format before anything else is read, because it may have changed everything else.
pub(super) fn check_format(config: &[u8]) -> Result<()> {
    #[derive(Deserialize)]
    struct Outer {
        ferrule: Inner,
    }
    #[derive(Deserialize)]
    struct Inner {
        format_version: u64,
    }
    match from_json(config) {
        Ok(Outer { ferrule: Inner { format_version } }) if format_version > LATEST => bail!(
            Unsupported,
            "{CONFIG}: the package has format version {format_version}, and this release of Ferrule reads up \
             to {LATEST}; upgrade Ferrule"
        ),
        _ => Ok(()),
    }
}
