//! How `libferrule` is linked.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // Not `rustc-cdylib-link-arg`, which would give this soname to the libraries that depend on this one.
        println!("cargo::rustc-link-arg=-Wl,-soname,libferrule.so.1");
        // Threads, fork handlers and the runtime's logger point into this code, so `dlclose` must leave it.
        println!("cargo::rustc-link-arg=-Wl,-z,nodelete");
        // Calls between the exports stay in this copy, even in a host that has loaded another.
        println!("cargo::rustc-link-arg=-Wl,-Bsymbolic");
    }
}
