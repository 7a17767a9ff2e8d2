//! `ferrule inspect`

use std::collections::BTreeMap;

use ferrule_core::{Dim, Labels, Result, Spec};
use serde::Serialize;
use serde_json::{Value, json};

use super::entries;
use crate::model::Model;
use crate::terminal::{Report, Terminal, table};

/// Longer lists are cut in the text, unless all is asked for.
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
struct Description {
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    metadata: BTreeMap<String, String>,
    image_transform: Option<BTreeMap<String, String>>,
    providers: Vec<String>,
    inner_blobs: Vec<String>,
    #[serde(skip)]
    all: bool,
}

pub fn main(arguments: &Arguments, terminal: &Terminal) -> Result<()> {
    let session = arguments.model.open(terminal)?;
    terminal.show(&Description {
        inputs: session.inputs().iter().map(port).collect(),
        outputs: session.outputs().iter().map(port).collect(),
        metadata: session.metadata(),
        image_transform: session.transform()?.map(|transform| entries(transform.options())),
        providers: session.providers(),
        inner_blobs: session.inner_names(),
        all: arguments.all,
    })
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
            let told = map.iter().filter(|(_, value)| !value.is_empty());
            table("  ", told.map(|(key, value)| [key.clone(), self.cut(value.clone())]))
        };
        let shown = if self.all || self.inner_blobs.len() <= 2 * SHOWN { usize::MAX } else { SHOWN };
        let mut inner: Vec<_> = self.inner_blobs.iter().take(shown).cloned().collect();
        if inner.len() < self.inner_blobs.len() {
            inner.push(format!("... and {} more, which --all lists", self.inner_blobs.len() - shown));
        }
        let sections = [
            ("Inputs", table("  ", self.inputs.iter().map(|port| self.port_row(port)))?),
            ("Outputs", table("  ", self.outputs.iter().map(|port| self.port_row(port)))?),
            ("Metadata", pairs(&self.metadata)?),
            ("Image transform", self.image_transform.as_ref().map(pairs).transpose()?.unwrap_or_default()),
            ("Providers", table("  ", self.providers.iter().map(|name| [name.clone()]))?),
            ("Inner blobs, for --expose", table("  ", inner.into_iter().map(|name| [name]))?),
        ];
        let filled = sections.iter().filter(|(_, body)| !body.is_empty());
        Ok(filled.map(|(title, body)| format!("{title}\n{body}\n")).collect())
    }
}
