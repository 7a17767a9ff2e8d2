//! How `libferrule` is linked.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let system = std::env::var("CARGO_CFG_TARGET_OS").unwrap_or_default();
    if system == "macos" {
        // macOS never unloads a library that has thread-local variables, and binds calls within it by itself.
        println!("cargo::rustc-link-arg=-Wl,-install_name,@rpath/libferrule.1.dylib");
    }
    if system == "linux" {
        // `rustc-cdylib-link-arg` would also give this soname to the libraries that depend on this one.
        println!("cargo::rustc-link-arg=-Wl,-soname,libferrule.so.1");
        // Threads, fork handlers and the runtime's logger point into this code, so `dlclose` must not unload
        // it.
        println!("cargo::rustc-link-arg=-Wl,-z,nodelete");
        // Calls from one export to another stay in this library, even if the host has loaded a second copy.
        println!("cargo::rustc-link-arg=-Wl,-Bsymbolic");
    }
}
