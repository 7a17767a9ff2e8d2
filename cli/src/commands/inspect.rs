//! `ferrule inspect`

use std::collections::BTreeMap;

use ferrule_core::internal::PackageDeclaration;
use ferrule_core::{Dim, Error, Labels, Result, RowIndependence, Session, Spec};
use serde::Serialize;
use serde_json::{Value, json};

use super::entries;
use crate::model::Model;
use crate::terminal::{Report, Terminal, printable, table};

/// Without `--all`, the text shows this many items of a long list, and this many characters of a long text.
const SHOWN: usize = 10;
const SHOWN_CHARACTERS: usize = 100;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: Model,
    /// Show long lists and texts in full
    #[arg(long)]
    all: bool,
}

#[derive(Serialize)]
struct Port {
    name: String,
    r#type: String,
    dtype: Option<&'static str>,
    dims: Option<Vec<Value>>,
    optional: bool,
    labels: Option<Vec<Value>>,
}

#[derive(Serialize)]
struct Rows {
    /// `yes`, `no` or `unknown`.
    answer: &'static str,
    reason: String,
}

#[derive(Serialize)]
struct Description {
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    metadata: BTreeMap<String, String>,
    image_transform: Option<BTreeMap<String, String>>,
    engine: String,
    /// Why the built-in engine does not run the model; empty if it does.
    engine_reason: String,
    providers: Vec<String>,
    inner_blobs: Vec<String>,
    row_independence: Rows,
    files: Vec<String>,
    options: BTreeMap<String, String>,
    /// For a package that was not loaded for lack of trust, why it needs that.
    needs_trust: Option<String>,
    #[serde(skip)]
    all: bool,
}

pub fn main(arguments: &Arguments, terminal: &Terminal) -> Result<()> {
    let options = arguments.model.options()?;
    let description = match arguments.model.open_with(&options, terminal) {
        Ok(session) => of_session(&session, arguments.all)?,
        Err(refusal) if refusal.option() == Some("trust_package") => {
            // A zipped SavedModel can need trust too, but it declares nothing.
            let Ok(package) = PackageDeclaration::read(&arguments.model.path, &options) else {
                return Err(refusal);
            };
            of_untrusted_package(package, &refusal, arguments.all)
        }
        Err(error) => return Err(error),
    };
    terminal.show(&description)
}

fn of_session(session: &Session, all: bool) -> Result<Description> {
    let (answer, reason) = match session.row_independence(None)? {
        RowIndependence::Independent => ("yes", String::new()),
        RowIndependence::Dependent(reason) => ("no", reason),
        RowIndependence::Unknown(reason) => ("unknown", reason),
    };
    Ok(Description {
        inputs: session.inputs().iter().map(port).collect(),
        outputs: session.outputs().iter().map(port).collect(),
        metadata: session.metadata(),
        image_transform: session.transform()?.map(|transform| entries(transform.options())),
        engine: session.engine(),
        engine_reason: session.engine_reason(),
        providers: session.providers(),
        inner_blobs: session.inner_names(),
        row_independence: Rows { answer, reason },
        files: session.files().iter().map(|path| path.display().to_string()).collect(),
        options: entries(&session.options()),
        needs_trust: None,
        all,
    })
}

fn of_untrusted_package(package: PackageDeclaration, refusal: &Error, all: bool) -> Description {
    Description {
        inputs: package.inputs.iter().map(port).collect(),
        outputs: package.outputs.iter().map(port).collect(),
        metadata: [("package_name".into(), package.name), ("package_platform".into(), package.platform)]
            .into(),
        image_transform: None,
        engine: "none".into(),
        engine_reason: "the model was not loaded".into(),
        providers: Vec::new(),
        inner_blobs: Vec::new(),
        row_independence: Rows { answer: "unknown", reason: "the model was not loaded".into() },
        files: Vec::new(),
        options: BTreeMap::new(),
        needs_trust: Some(refusal.message().into()),
        all,
    }
}

fn port(spec: &Spec) -> Port {
    let dim = |dim: &Dim| match dim {
        Dim::Size(size) => json!(size),
        Dim::Symbol(symbol) => json!(symbol),
        Dim::Any => Value::Null,
    };
    Port {
        name: spec.name.clone(),
        r#type: spec.ty.to_string(),
        dtype: spec.ty.dtype().map(|dtype| dtype.name()),
        dims: spec.ty.dims().map(|dims| dims.iter().map(dim).collect()),
        optional: spec.optional,
        labels: spec.labels.as_ref().map(|labels| match labels {
            Labels::Integers(labels) => labels.iter().map(|label| json!(label)).collect(),
            Labels::Strings(labels) => labels.iter().map(|label| json!(label)).collect(),
        }),
    }
}

impl Description {
    fn cut(&self, text: String) -> String {
        match text.char_indices().nth(SHOWN_CHARACTERS).filter(|_| !self.all) {
            Some((end, _)) => format!("{}...", &text[..end]),
            None => text,
        }
    }

    fn list(&self, items: &[String]) -> Result<String> {
        let shown = if self.all || items.len() <= 2 * SHOWN { items.len() } else { SHOWN };
        let rest =
            (shown < items.len()).then(|| format!("... and {} more, which --all lists", items.len() - shown));
        table("  ", items[..shown].iter().cloned().chain(rest).map(|item| [item]))
    }

    fn port_row(&self, port: &Port) -> [String; 3] {
        let remark = match &port.labels {
            Some(labels) => {
                let texts: Vec<_> = labels.iter().map(Value::to_string).collect();
                self.cut(format!("{} classes: {}", texts.len(), texts.join(", ")))
            }
            None if port.optional => "optional".into(),
            None => String::new(),
        };
        [port.name.clone(), port.r#type.clone(), remark]
    }
}

impl Report for Description {
    fn text(&self) -> Result<String> {
        let pairs = |map: &BTreeMap<String, String>| {
            let non_empty = map.iter().filter(|(_, value)| !value.is_empty());
            table("  ", non_empty.map(|(key, value)| [key.clone(), self.cut(value.clone())]))
        };
        let rows = [self.row_independence.answer.into(), self.row_independence.reason.clone()];
        let trust = self.needs_trust.as_deref().map(|refusal| {
            format!("  {}\n  These are the specs that it declares. To load or run it, add -O trust_package=true\n", printable(refusal))
        });
        let sections = [
            ("Inputs", table("  ", self.inputs.iter().map(|port| self.port_row(port)))?),
            ("Outputs", table("  ", self.outputs.iter().map(|port| self.port_row(port)))?),
            ("Metadata", pairs(&self.metadata)?),
            ("Image transform", self.image_transform.as_ref().map(pairs).transpose()?.unwrap_or_default()),
            ("Engine", table("  ", [[self.engine.clone(), self.engine_reason.clone()]])?),
            ("Providers", self.list(&self.providers)?),
            ("Independent rows", table("  ", [rows])?),
            ("Files", self.list(&self.files)?),
            ("Options", pairs(&self.options)?),
            ("Inner blobs, for --expose", self.list(&self.inner_blobs)?),
            ("Not trusted", trust.unwrap_or_default()),
        ];
        let filled = sections.iter().filter(|(_, body)| !body.is_empty());
        Ok(filled.map(|(title, body)| format!("{title}\n{body}\n")).collect())
    }
}
