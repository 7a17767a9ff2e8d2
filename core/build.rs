//! Compiles the schemas in `proto/` to Rust structs, and to descriptors for reflection.

use std::error::Error;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    for schema in ["onnx", "caffe", "tensorflow"] {
        let mut compiler = protox::Compiler::new(["proto"])?;
        compiler.open_file(format!("{schema}.proto"))?;
        std::fs::write(out.join(format!("{schema}.descriptors")), compiler.encode_file_descriptor_set())?;
        // `Bytes` fields are views of the file, so decoding copies no weights.
        prost_build::Config::new().bytes(["."]).compile_fds(compiler.file_descriptor_set())?;
    }
    Ok(())
}
