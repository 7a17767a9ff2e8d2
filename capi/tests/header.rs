//! Generates `include/ferrule.h`, and fails if the committed copy is stale. `make header` rewrites it.

use std::fmt::Write;
use std::path::Path;

use ferrule::{FERRULE_ABI_VERSION, FERRULE_INPUTS, FERRULE_OUTPUTS, FERRULE_READ_ONLY, FERRULE_VIEW_RANK};
use ferrule::{FERRULE_COPY_SCORES, FERRULE_COPY_STRINGS};
use ferrule_core::{DType, Kind, LogLevel, Scope, Status};

/// Constants are enumerators, not macros, so that a foreign-function interface sees them.
fn enumeration(title: &str, members: impl IntoIterator<Item = (String, i32, &'static str)>) -> String {
    let mut text = format!("\n/* {title} */\nenum {{\n");
    for (name, value, meaning) in members {
        let comment = if meaning.is_empty() { String::new() } else { format!(" /* {meaning} */") };
        writeln!(text, "  FERRULE_{} = {value},{comment}", name.to_uppercase()).unwrap();
    }
    text + "};\n"
}

fn constants() -> String {
    let statuses = Status::ALL.iter().map(|&status| (status.name().into(), status as i32, status.meaning()));
    let kinds = [Kind::Tensor, Kind::Sequence, Kind::Map, Kind::Optional, Kind::Sparse];
    let others = [
        ("ABI_VERSION", FERRULE_ABI_VERSION as i32, "The version of this header."),
        ("INPUTS", FERRULE_INPUTS, "For a `side` parameter: the model's inputs."),
        ("OUTPUTS", FERRULE_OUTPUTS, "For a `side` parameter: the model's outputs."),
        ("READ_ONLY", FERRULE_READ_ONLY as i32, "A blob flag: its elements cannot be written."),
        (
            "COPY_STRINGS",
            FERRULE_COPY_STRINGS as i32,
            "A flag of an output's view: strings may be copied into its buffer.",
        ),
        (
            "COPY_SCORES",
            FERRULE_COPY_SCORES as i32,
            "A flag of an output's view: the values of a classifier's maps may be too.",
        ),
        ("VIEW_RANK", FERRULE_VIEW_RANK as i32, "The most axes that fit in a `ferrule_view`."),
    ];
    [
        enumeration("Statuses", [("OK".into(), 0, "")].into_iter().chain(statuses)),
        enumeration(
            "Dtypes: the types of tensor elements",
            DType::ALL.iter().map(|&dtype| (dtype.name().into(), dtype as i32, "")),
        ),
        enumeration(
            "Kinds of values. A blob of the optional kind is always an optional with no value.",
            kinds.map(|kind| (format!("KIND_{kind:?}"), kind as i32, "")),
        ),
        enumeration(
            "Scopes: what a set of options configures",
            Scope::ALL.iter().map(|&scope| (format!("SCOPE_{}", scope.name()), scope as i32, "")),
        ),
        enumeration(
            "Log levels",
            LogLevel::ALL.iter().map(|&level| (format!("LOG_{}", level.name()), level as i32, "")),
        ),
        enumeration(
            "Whether a model's rows are independent",
            [
                ("ROWS_UNKNOWN", ferrule::FERRULE_ROWS_UNKNOWN),
                ("ROWS_INDEPENDENT", ferrule::FERRULE_ROWS_INDEPENDENT),
                ("ROWS_DEPENDENT", ferrule::FERRULE_ROWS_DEPENDENT),
            ]
            .map(|(name, value)| (name.into(), value, "")),
        ),
        enumeration(
            "Kinds of cells in a table",
            [
                ("CELL_NULL", ferrule::FERRULE_CELL_NULL, ""),
                ("CELL_BOOL", ferrule::FERRULE_CELL_BOOL, ""),
                ("CELL_INTEGER", ferrule::FERRULE_CELL_INTEGER, ""),
                ("CELL_FLOAT", ferrule::FERRULE_CELL_FLOAT, ""),
                ("CELL_TEXT", ferrule::FERRULE_CELL_TEXT, "It is parsed for an input of numbers."),
                ("CELL_LIST", ferrule::FERRULE_CELL_LIST, "Lists nest up to 32 deep."),
                (
                    "CELL_OTHER",
                    ferrule::FERRULE_CELL_OTHER,
                    "A value that no input takes. Its text describes it.",
                ),
            ]
            .map(|(name, value, meaning)| (name.into(), value, meaning)),
        ),
        enumeration("Others", others.map(|(name, value, meaning)| (name.into(), value, meaning))),
        "\n/* Defined by dlpack.h. */\nstruct DLManagedTensorVersioned;\n".into(),
        "\n/* Defined by Arrow's C data interface. */\n".into(),
        "struct ArrowSchema;\nstruct ArrowArray;\nstruct ArrowArrayStream;\n".into(),
    ]
    .concat()
}

#[test]
fn the_committed_header_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("header/cbindgen.toml")).unwrap();
    let mut declarations = Vec::new();
    let builder = cbindgen::Builder::new().with_config(config).with_src(root.join("src/lib.rs"));
    builder.generate().unwrap().write(&mut declarations);
    let declarations = String::from_utf8(declarations).unwrap();
    let (preamble, closing) = (include_str!("../header/preamble.h"), include_str!("../header/closing.h"));
    let header = format!("{preamble}{}\n{}\n{closing}", constants(), declarations.trim());

    let path = root.join("../include/ferrule.h");
    if std::env::var_os("FERRULE_WRITE_HEADER").is_some() {
        std::fs::write(&path, &header).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == header,
        "include/ferrule.h is stale: run `make header`"
    );
}
