//! `ferrule run`

use std::io::{Cursor, Write};

use std::path::{Path, PathBuf};
use std::time::Duration;

use ferrule_core::{Result, Spec};
use serde::{Serialize, Serializer};

use super::{Written, describe};
use crate::error::{bail, caused_by};
use crate::inputs::{Given, Inputs, Named, request};
use crate::model::{Model, seconds};
use crate::table::{Job, ResultFlags};
use crate::terminal::{Report, Terminal, printable};
use crate::values::{to_json, to_numpy, to_text, top_labels};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    inputs: Inputs,
    /// Give only this output; may be repeated
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Save the outputs as .csv, .tsv, .npz or .json, or a single one as .npy
    #[arg(short = 'o', long, value_name = "FILE", value_parser = destination)]
    save: Option<(PathBuf, Format)>,
    /// Stop the run after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    results: ResultFlags,
}

#[derive(Clone, Copy)]
enum Format {
    Npz,
    Npy,
    Json,
    Csv,
}

fn destination(text: &str) -> Result<(PathBuf, Format), &'static str> {
    let format = match text.to_lowercase().rsplit_once('.') {
        Some((_, "npz")) => Format::Npz,
        Some((_, "npy")) => Format::Npy,
        Some((_, "json")) => Format::Json,
        Some((_, "csv" | "tsv")) => Format::Csv,
        _ => return Err("its name must end in .csv, .tsv, .npz, .npy or .json"),
    };
    // Check this now, so that the results of a long run are not lost.
    if !folder_of(Path::new(text)).is_dir() {
        return Err("its folder does not exist");
    }
    Ok((text.into(), format))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn main(arguments: &Arguments, terminal: &Terminal) -> Result<()> {
    let session = arguments.model.open(terminal)?;
    let given = arguments.inputs.open(&session, terminal)?;
    let names = match arguments.only.is_empty() {
        true => session.outputs().into_iter().map(|spec| spec.name).collect(),
        false => arguments.only.clone(),
    };
    let destination = arguments.save.as_ref().map(|(path, _)| path.as_path());
    let job = Job { session: &session, outputs: &names, destination, flags: &arguments.results, terminal };
    let saves_csv = matches!(arguments.save, Some((_, Format::Csv)));
    let inputs = match given {
        Given::Table(table) if saves_csv || destination.is_none() && !terminal.is_json() => {
            return job.run_table(table, arguments.timeout);
        }
        _ if arguments.results.keeps_columns() => {
            bail!("columns are kept only when the input is a table and the results are CSV")
        }
        _ => given.read_whole(&session, terminal)?,
    };
    let mut request = request(&inputs);
    request.outputs(names.iter().map(String::as_str));
    if let Some(timeout) = arguments.timeout {
        request.timeout(timeout);
    }
    terminal.step("running");
    let results = session.execute(&request)?;
    if saves_csv {
        return job.write_values(&results);
    }
    let outputs = Outputs(names.iter().cloned().zip(results).collect(), session.outputs());

    let Some((path, format)) = &arguments.save else { return terminal.show(&outputs) };
    terminal.step(format!("writing {}", path.display()));
    outputs.save(path, *format)?;
    terminal.show(&Written::new(path, describe(&outputs.0)))
}

/// The results, and the specs of all outputs.
struct Outputs(Named, Vec<Spec>);

impl Outputs {
    /// Replaces the file at `path` atomically: a failure leaves it as it was.
    fn save(&self, path: &Path, format: Format) -> Result<()> {
        ferrule_core::internal::write_atomically(path, &self.encode(format)?)
    }

    fn encode(&self, format: Format) -> Result<Vec<u8>> {
        let mut out = Cursor::new(Vec::new());
        match (format, &self.0[..]) {
            (Format::Npz, _) => to_numpy::archive(&self.0, &mut out)?,
            (Format::Npy, [(_, blob)]) => to_numpy::array(blob, &mut out)?,
            (Format::Npy, _) => bail!("a .npy file holds one output; choose it with --only, or save as .npz"),
            (Format::Csv, _) => unreachable!("CSV is written as a table"),
            (Format::Json, _) => {
                serde_json::to_writer(&mut out, self).map_err(caused_by)?;
                writeln!(out).map_err(caused_by)?;
            }
        }
        Ok(out.into_inner())
    }
}

impl Serialize for Outputs {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().map(|(name, blob)| (name, to_json::Value(blob))))
    }
}

impl Report for Outputs {
    fn text(&self) -> Result<String> {
        let section = |(name, blob): &(String, _)| {
            let labels = self.1.iter().find(|spec| spec.name == *name).and_then(|spec| spec.labels.as_ref());
            let best = labels.map(|labels| top_labels::lines(blob, labels)).transpose()?.flatten();
            let lines = best.map_or_else(|| to_text::lines(blob), Ok)?;
            let body: String = lines.iter().map(|line| format!("  {line}\n")).collect();
            Ok(format!("{}: {blob}\n{body}\n", printable(name)))
        };
        self.0.iter().map(section).collect()
    }
}
