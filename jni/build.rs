//! How the JNI library is linked.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let system = std::env::var("CARGO_CFG_TARGET_OS").unwrap_or_default();
    if system == "macos" {
        // The default is the path at which it was built.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-install_name,@rpath/libferrule_jni.dylib");
    }
    if system == "linux" {
        // Calls of the linked-in C ABI stay in this library, and never reach another copy of Ferrule in the
        // process. macOS and Windows see to that by themselves.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-Bsymbolic");
    }
}
