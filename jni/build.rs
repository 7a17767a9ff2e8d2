//! Binds calls of the linked-in C ABI within this library, so that they never reach another copy of Ferrule in the
//! process. macOS and Windows do so by themselves.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-Bsymbolic");
    }
}
