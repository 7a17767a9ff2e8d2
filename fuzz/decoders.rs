//! Fuzzes the decoder that `FERRULE_FUZZ` names.

#![no_main]

use std::sync::LazyLock;

use ferrule_core::fuzzing;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("FERRULE_FUZZ").as_deref() {
    Ok("wire") => fuzzing::wire,
    Ok("model") => fuzzing::model,
    Ok("builtin") => fuzzing::builtin,
    Ok("image") => fuzzing::image,
    Ok("option") => fuzzing::option,
    _ => panic!("set FERRULE_FUZZ to wire, model, builtin, image or option"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
