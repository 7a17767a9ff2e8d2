//! Runs a model over a table one batch at a time, and writes each batch's results before it reads the next.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use ferrule_core::{Dim, Error, Result, RowIndependence, Session, Spec, Status};
use serde::Serialize;

use super::TableFile;
use super::columns::listed;
use super::csv_writer::{Escape, Style};
use super::reader::{BatchLimit, Reader};
use super::results::{ResultFlags, Results};
use super::rows::Rows;
use crate::error::caused_by;
use crate::inputs::{Named, request};
use crate::terminal::{Report, Terminal, counted, printable};

/// Large enough to hide the cost of a run, and small enough for the processor's caches. It does not follow
/// the machine's speed, so the same file always gives the same digits.
const BATCH: BatchLimit = BatchLimit { rows: 4096, bytes: 256 << 10 };

pub struct Job<'a> {
    pub session: &'a Session,
    /// The names of the outputs to write.
    pub outputs: &'a [String],
    /// A file, or else standard output.
    pub destination: Option<&'a Path>,
    pub flags: &'a ResultFlags,
    pub terminal: &'a Terminal,
}

/// Takes the text of the results in pieces, and tells whether anyone is still reading it.
type Sink<'a> = dyn FnMut(&str) -> Result<bool> + 'a;

impl Job<'_> {
    /// `timeout` is for the whole table.
    pub fn run_table(&self, file: TableFile<'_>, timeout: Option<Duration>) -> Result<()> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let (origin, specs) = (file.origin.clone(), self.specs()?);
        let blame = |error| origin.blame(error);
        let mut reader = Reader::new(file, &self.flags.keep, self.session, self.terminal).map_err(blame)?;
        let mut rows = Rows::default();
        let (limit, mut has_more) = self.read_first_batch(&mut reader, &mut rows).map_err(blame)?;
        let kept = self.flags.kept(&reader.names).map_err(blame)?;
        let kept = kept.into_iter().map(|column| (column, reader.names[column].clone())).collect();
        let first_names = reader.names.len();
        self.write(Results::new(self.style(), kept, &specs, self.terminal), |results, sink| {
            while !rows.is_empty() {
                let inputs = reader.inputs(&rows).map_err(blame)?;
                let outputs =
                    self.run(&inputs, deadline).map_err(|error| blame(in_rows(&reader, &rows, error)))?;
                results.add(&outputs, rows.len(), Some((&reader, &rows)))?;
                if !sink(&results.writer.text)? {
                    return Ok(());
                }
                results.writer.text.clear();
                self.terminal.step(counted(results.row_count, "row"));
                rows.clear();
                has_more = has_more && reader.read(&mut rows, limit).map_err(blame)?;
            }
            if self.flags.keep.is_empty() && self.flags.keeps_columns() && reader.names.len() > first_names {
                let late = listed(&reader.names[first_names..]);
                self.terminal.note(&format!("these keys appear only after the header was written: {late}"));
            }
            results.finish()?;
            sink(&results.writer.text).map(drop)
        })
    }

    /// Writes the outputs of a single run as a table.
    pub fn write_values(&self, outputs: &[ferrule_core::Blob]) -> Result<()> {
        let count = outputs.first().map_or(0, |blob| match blob.parts() {
            [] => blob.shape().first().map_or(1, |&rows| rows as usize),
            maps => maps.len(),
        });
        self.write(Results::new(self.style(), Vec::new(), &self.specs()?, self.terminal), |results, sink| {
            results.add(outputs, count, None)?;
            sink(&results.writer.text).map(drop)
        })
    }

    fn specs(&self) -> Result<Vec<Spec>> {
        self.outputs.iter().map(|name| self.session.output(self.session.output_position(name)?)).collect()
    }

    fn style(&self) -> Style {
        let extension = self.destination.and_then(Path::extension);
        let has_tabs = extension.is_some_and(|extension| extension.eq_ignore_ascii_case("tsv"));
        self.flags.style(has_tabs, self.destination.is_none() && io::stdout().is_terminal())
    }

    /// Returns the limit for later batches, and whether there may be any. Unless rows are known to be
    /// independent, batches could change the results, so the first one takes the whole table.
    fn read_first_batch(&self, reader: &mut Reader<'_>, rows: &mut Rows) -> Result<(BatchLimit, bool)> {
        let takes_one_row = |spec: &Spec| matches!(spec.ty.dims(), Some([Dim::Size(1), ..]));
        if self.session.inputs().iter().filter(|spec| !spec.optional).any(takes_one_row) {
            let limit = BatchLimit { rows: 1, ..BATCH };
            return Ok((limit, reader.read(rows, limit)?));
        }
        if !reader.read(rows, BATCH)? {
            return Ok((BATCH, false));
        }
        let sample = reader.inputs(rows)?;
        let mut sample = request(&sample);
        sample.outputs(self.outputs.iter().map(String::as_str));
        let why = match self.session.row_independence(Some(&sample)) {
            Ok(RowIndependence::Dependent(reason)) => {
                format!("the model's rows affect each other ({reason})")
            }
            Ok(RowIndependence::Unknown(reason)) => {
                format!("the model's rows may affect each other ({reason})")
            }
            // If the sample fails, so does the first batch, and its error names the lines.
            Ok(RowIndependence::Independent) | Err(_) => return Ok((BATCH, true)),
        };
        let advice = "add -O assume_independent_rows=true to run it in batches";
        self.terminal.note(&format!("{why}, so the whole table is held in memory; {advice}"));
        Ok((BatchLimit::NONE, reader.read(rows, BatchLimit::NONE)?))
    }

    fn run(&self, inputs: &Named, deadline: Option<Instant>) -> Result<ferrule_core::Outputs> {
        let mut request = request(inputs);
        request.outputs(self.outputs.iter().map(String::as_str));
        if let Some(deadline) = deadline {
            let left = deadline.checked_duration_since(Instant::now()).filter(|left| !left.is_zero());
            request.timeout(left.ok_or_else(|| Error::new(Status::Deadline, "the timeout passed"))?);
        }
        self.session.execute(&request)
    }

    /// Calls `produce` with a sink for the destination. A file is replaced only if it succeeds.
    fn write(
        &self,
        mut results: Results<'_>,
        produce: impl FnOnce(&mut Results<'_>, &mut Sink<'_>) -> Result<()>,
    ) -> Result<()> {
        let Some(path) = self.destination else {
            let print = |text: &str| io::stdout().write_all(text.as_bytes());
            return produce(&mut results, &mut |text| match self.terminal.suspend(|| print(text)) {
                // A reader such as `head` closed the pipe on purpose.
                Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(false),
                written => written
                    .map(|()| true)
                    .map_err(|cause| caused_by(cause).context("cannot write the output")),
            });
        };
        ferrule_core::internal::stream_atomically(path, |append| {
            produce(&mut results, &mut |text| append(text.as_bytes()).map(|()| true))
        })?;
        if let Some(id) = results.id_at_risk.filter(|_| self.style().escape == Escape::Formulas) {
            self.terminal
                .note(&format!("a spreadsheet would read {id} as a number; --escape all keeps it text"));
        }
        let path = path.display().to_string();
        self.terminal.show(&WrittenTable { path, rows: results.row_count, columns: results.header })
    }
}

/// Names the lines on which a run failed.
fn in_rows(reader: &Reader<'_>, rows: &Rows, error: Error) -> Error {
    match (error.index(), rows.line(0), rows.line(rows.len() - 1)) {
        (Some(_), ..) => reader.locate(error, rows),
        (None, first, last) if first == last => error.context(format_args!("line {first}")),
        (None, first, last) => error.context(format_args!("lines {first} to {last}")),
    }
}

#[derive(Serialize)]
struct WrittenTable {
    path: String,
    rows: usize,
    columns: Vec<String>,
}

impl Report for WrittenTable {
    fn text(&self) -> Result<String> {
        let (rows, columns) = (counted(self.rows, "row"), counted(self.columns.len(), "column"));
        Ok(format!("Wrote {}, with {rows} and {columns}", printable(&self.path)))
    }
}
