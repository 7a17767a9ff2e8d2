//! `ferrule doctor`. Each part is tried for real, on a model of one operator.

use std::io::{Cursor, Write};

use ferrule_core::{Blob, Error, Options, Result, Session, Source, Status};
use serde::Serialize;
use serde_json::json;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::error::caused_by;
use crate::model::{Plugins, list_item};
use crate::terminal::{Report, Terminal, table};

/// Providers that are listed even when they are missing, because users look for them.
const WELL_KNOWN: [&str; 4] = ["cuda", "tensorrt", "openvino", "webgpu"];

const NUMPY_MODEL: &str = r#"
import platform, sys, numpy
found = f"{platform.python_version()} at {sys.executable}, with NumPy {numpy.__version__}"
def load(data): return lambda x: {"y": x.clip(0), "found": found}
"#;
const PYTORCH_MODEL: &str = r#"
import torch
devices = ["cpu"] + [f"cuda:{index}" for index in range(torch.cuda.device_count())]
devices += ["mps"] if hasattr(torch.backends, "mps") and torch.backends.mps.is_available() else []
found = f"{torch.__version__}, on {', '.join(devices)}"
def load(data): return lambda x: {"y": torch.tensor(x).relu(), "found": found}
"#;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    plugins: Plugins,
}

#[derive(Serialize)]
struct Diagnosis {
    version: &'static str,
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Check {
    name: String,
    works: bool,
    detail: String,
    /// Whether an installation is broken without it.
    required: bool,
}

pub fn main(arguments: &Arguments, terminal: &Terminal) -> Result<()> {
    let mut checks = Vec::new();
    let mut check = |name: &str, required, attempt: &dyn Fn() -> Result<String>| {
        terminal.step(format!("trying {name}"));
        let outcome = attempt();
        let works = outcome.is_ok();
        checks.push(Check {
            name: name.into(),
            works,
            required,
            detail: outcome.unwrap_or_else(|e| e.to_string()),
        });
        works
    };
    let runtime =
        || Ok(format!("{} at {}", ferrule_core::runtime_version()?, ferrule_core::runtime_path().display()));
    if check("onnxruntime", true, &runtime) {
        for path in arguments.plugins.paths() {
            check("plugin", true, &|| register(path));
        }
        let available = ferrule_core::providers()?;
        for name in &available {
            check(&format!("provider {name}"), name == "cpu", &|| probe(&onnx_model(), "provider", name));
        }
        for name in WELL_KNOWN.iter().filter(|&name| !available.iter().any(|known| known == name)) {
            let why = "needs a --plugin and its device, or another runtime in FERRULE_ONNXRUNTIME";
            check(&format!("provider {name}"), false, &|| Err(Error::new(Status::NotFound, why)));
        }
        check("isolation", true, &|| probe(&onnx_model(), "isolated", "true"));
    }
    check("tensorflow", false, &|| probe(&tensorflow_model(), "threads", "1"));
    if check("python", false, &|| probe_python(NUMPY_MODEL)) {
        check("pytorch", false, &|| probe_python(PYTORCH_MODEL));
    }

    let broken = checks.iter().find(|check| check.required && !check.works).map(|check| check.name.clone());
    terminal.show(&Diagnosis { version: env!("CARGO_PKG_VERSION"), checks })?;
    broken.map_or(Ok(()), |name| Err(Error::new(Status::Unsupported, format!("the {name} check failed"))))
}

fn register(path: &str) -> Result<String> {
    let before = ferrule_core::providers()?;
    ferrule_core::configure("plugins", &list_item(path))?;
    let added: Vec<_> =
        ferrule_core::providers()?.into_iter().filter(|name| !before.contains(name)).collect();
    Ok(match added.is_empty() {
        true => format!("{path} loads, but supports no device of this machine"),
        false => format!("{path} adds {}", added.join(", ")),
    })
}

fn probe(model: &[u8], key: &str, value: &str) -> Result<String> {
    let session = Session::open(Source::Bytes(model), &Options::default().with(key, value)?)?;
    let input = Blob::from_slice(&[2], &[-1.0_f32, 1.0])?;
    let outputs = session.run(&[(&session.input(0)?.name, &input)])?;
    match *outputs[0].elements::<f32>()? {
        // A Python model also says what it has found.
        [0.0, 1.0] => match outputs.get(1) {
            Some(found) => Ok(found.strings()?.iter().map(String::from_utf8_lossy).collect()),
            None => Ok(String::new()),
        },
        ref other => Err(Error::new(Status::Engine, format!("Relu of [-1, 1] gave {other:?}"))),
    }
}

/// Runs a package with this code. Of an error it keeps the first line, without the traceback.
fn probe_python(code: &str) -> Result<String> {
    let spec = |name, dtype, shape: &[u8]| json!({ "name": name, "dtype": dtype, "shape": shape });
    let config = json!({
        "name": "probe",
        "platform": "python",
        "input_spec": [spec("x", "float32", &[2])],
        "output_spec": [spec("y", "float32", &[2]), spec("found", "string", &[])],
    });
    let entrypoint = json!({ "entrypoint_package": "probe", "entrypoint": "load" });
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in [
        ("config.json", config.to_string()),
        ("0/config.json", entrypoint.to_string()),
        ("0/code/probe.py", code.into()),
    ] {
        zip.start_file(name, SimpleFileOptions::default()).map_err(caused_by)?;
        zip.write_all(text.as_bytes()).map_err(caused_by)?;
    }
    probe(zip.finish().map_err(caused_by)?.get_ref(), "trust_package", "true")
        .map_err(|error| Error::new(error.status(), error.message().lines().next().unwrap_or_default()))
}

/// A length-delimited protobuf field. All of these are short enough for one byte of length.
fn field(number: u8, parts: &[&[u8]]) -> Vec<u8> {
    let contents = parts.concat();
    [&[number << 3 | 2, contents.len() as u8], &contents[..]].concat()
}

/// `y = Relu(x)` on float32[2], as a `ModelProto` of IR version 8 and opset 17.
fn onnx_model() -> Vec<u8> {
    let ty = field(2, &[&field(1, &[&[8, 1], &field(2, &[&field(1, &[&[8, 2]])])])]);
    let port = |number, name| field(number, &[&field(1, &[name]), &ty]);
    let node = field(1, &[&field(1, &[b"x"]), &field(2, &[b"y"]), &field(4, &[b"Relu"])]);
    let graph = field(7, &[&node, &field(2, &[b"probe"]), &port(11, b"x"), &port(12, b"y")]);
    [vec![8, 8], graph, field(8, &[&[16, 17]])].concat()
}

/// The same model as a TensorFlow `GraphDef`.
fn tensorflow_model() -> Vec<u8> {
    let float32 = |key| field(5, &[&field(1, &[key]), &field(2, &[&[48, 1]])]);
    let x = field(1, &[&field(1, &[b"x"]), &field(2, &[b"Placeholder"]), &float32(b"dtype")]);
    let y = field(1, &[&field(1, &[b"y"]), &field(2, &[b"Relu"]), &field(3, &[b"x"]), &float32(b"T")]);
    [x, y].concat()
}

impl Report for Diagnosis {
    fn text(&self) -> Result<String> {
        let row = |check: &Check| {
            let verdict = match (check.works, check.required) {
                (true, _) => "ok",
                (false, true) => "FAILED",
                (false, false) => "no",
            };
            [check.name.clone(), verdict.into(), check.detail.clone()]
        };
        Ok(format!("Ferrule {}\n{}", self.version, table("  ", self.checks.iter().map(row))?))
    }
}
