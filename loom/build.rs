//! Turns on `cfg(loom)` for this crate alone. In `RUSTFLAGS` it would have every dependency compiled again.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cfg=loom");
}
