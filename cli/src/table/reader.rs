//! Reads a table in batches, and turns each into the model's inputs.

use std::collections::HashMap;
use std::io::BufRead;

use ferrule_core::{Error, Result, Session, Status};

use super::columns::{Chooser, Features, listed};
use super::convert::to_table;
use super::csv_records::{CsvRecords, trimmed};
use super::detect::Format;
use super::json_records::JsonRecords;
use super::numbers::Decimals;
use super::rows::{MAX_COLUMNS, Rows};
use super::{TableFile, layout};
use crate::error::bail;
use crate::inputs::Named;
use crate::terminal::{Terminal, counted};

/// The first cell of a row of sums, in any letter case.
const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];

/// When a batch is complete.
#[derive(Clone, Copy)]
pub struct BatchLimit {
    pub rows: usize,
    pub bytes: usize,
}

impl BatchLimit {
    pub const NONE: Self = Self { rows: usize::MAX, bytes: usize::MAX };
}

pub struct Reader<'a> {
    records: Records,
    chooser: Chooser<'a>,
    terminal: &'a Terminal,
    /// The names of the file's columns. Those of JSON records grow as new keys appear.
    pub names: Vec<String>,
    /// Unknown until the first JSON records are read, and again after a new key.
    pub features: Option<Features>,
    pub decimals: Decimals,
}

enum Records {
    Csv(Csv),
    Json { records: JsonRecords<Box<dyn BufRead>>, columns: HashMap<String, usize> },
}

struct Csv {
    records: Box<CsvRecords<Box<dyn BufRead>>>,
    /// Records that start before this line are the header, or above it.
    first_row_line: u64,
    trims: bool,
    /// The first line that has delimiters but no values, and the number of such lines.
    empty_rows: Option<(u64, usize)>,
    /// The line of the latest row, if it looks like a row of sums.
    totals_line: Option<u64>,
}

impl<'a> Reader<'a> {
    /// `kept` are the words of `--keep`.
    pub fn new(
        file: TableFile<'a>,
        kept: &'a [String],
        session: &'a Session,
        terminal: &'a Terminal,
    ) -> Result<Self> {
        let TableFile { source, format, sample, flags, .. } = file;
        let chooser = Chooser { session, chosen: &flags.columns, kept };
        let text = source.into_text(flags.encoding, terminal);
        if format == Format::JsonRecords {
            let records = Records::Json { records: JsonRecords::new(text), columns: HashMap::new() };
            let decimals = Decimals::new(None, true);
            return Ok(Self { records, chooser, terminal, names: Vec::new(), features: None, decimals });
        }
        let layout = layout::find(&sample, flags, &chooser)?;
        let line = layout.first_line;
        if layout.has_preamble {
            terminal.note(&format!("the table starts on line {line}, and what is above it is skipped"));
        }
        if flags.header.is_none() && !layout.has_header {
            let advice = format!("if it is the header, add --header {line}");
            terminal.note(&format!("line {line} holds only numbers, so it is read as a row; {advice}"));
        }
        if layout.has_header {
            note_order(&layout.features, terminal);
        }
        let records = Records::Csv(Csv {
            records: CsvRecords::new(text, layout.delimiter).into(),
            first_row_line: line + u64::from(layout.has_header),
            trims: !flags.no_trim,
            empty_rows: None,
            totals_line: None,
        });
        let decimals = Decimals::new(flags.decimal, layout.delimiter != b';');
        Ok(Self {
            records,
            chooser,
            terminal,
            names: layout.names,
            features: Some(layout.features),
            decimals,
        })
    }

    /// Adds rows until there are `limit`, and tells whether the file may have more.
    pub fn read(&mut self, rows: &mut Rows, limit: BatchLimit) -> Result<bool> {
        let known = self.names.len();
        let mut has_more = true;
        while has_more && rows.len() < limit.rows && rows.bytes() < limit.bytes {
            has_more = match &mut self.records {
                Records::Csv(csv) => csv.read(rows, self.names.len(), self.terminal)?,
                Records::Json { records, columns } => read_json(records, columns, &mut self.names, rows)?,
            };
        }
        if self.names.len() > known {
            let features = self.chooser.features(&self.names, rows).map_err(|error| {
                error.followed_by(format_args!("\nthe records have the keys {}", listed(&self.names)))
            })?;
            if known == 0 {
                note_order(&features, self.terminal);
            }
            self.features = Some(features);
        }
        Ok(has_more)
    }

    /// The model's inputs for a batch.
    pub fn inputs(&mut self, rows: &Rows) -> Result<Named> {
        let features = self.features.as_ref().map_or(&[][..], |features| &features.list);
        let table = to_table(rows, features, &self.names, &mut self.decimals)?;
        self.chooser.session.convert_table(&table).map_err(|error| self.locate(error, rows))
    }

    /// Rewords an error about a row of the batch, so that it names the file's line and column.
    pub fn locate(&self, error: Error, rows: &Rows) -> Error {
        let Some(row) = error.index().filter(|&row| row < rows.len()) else { return error };
        let mut features = self.features.iter().flat_map(|features| &features.list);
        let feature = features.find(|feature| Some(&*feature.name) == error.column());
        let column = feature.map(|feature| format!(", column \"{}\"", self.names[feature.column]));
        let detail = error.detail().unwrap_or(error.message());
        let own_prefix = format!("column \"{}\": ", error.column().unwrap_or_default());
        let detail = detail.strip_prefix(&own_prefix).unwrap_or(detail);
        let message = format!("line {}{}: {detail}", rows.line(row), column.unwrap_or_default());
        error.with_message(message)
    }
}

/// Columns in the wrong order would give wrong results and no error, so the user should see the order.
fn note_order(features: &Features, terminal: &Terminal) {
    if !features.are_named {
        let names: Vec<_> = features.list.iter().map(|feature| &feature.name).collect();
        terminal
            .note(&format!("the model does not name these columns, so it takes {} in order", listed(&names)));
    }
}

impl Csv {
    /// Reads a record, and adds it unless it is empty. At the end of the file it returns false.
    fn read(&mut self, rows: &mut Rows, width: usize, terminal: &Terminal) -> Result<bool> {
        let Some(record) = self.records.next()? else {
            self.note_doubts(terminal);
            return Ok(false);
        };
        let (line, is_filled) = (record.line, |field: &str| !field.trim().is_empty());
        if line < self.first_row_line {
            return Ok(true);
        }
        // In a table of one column, `""` is a row with a missing value.
        let is_missing_value = width == 1 && record.len() == 1 && record.fields().all(str::is_empty);
        if !record.fields().any(is_filled) && !is_missing_value {
            if record.len() > 1 {
                self.empty_rows.get_or_insert((line, 0)).1 += 1;
            }
            return Ok(true);
        }
        if record.len() < width || record.len() > width && record.fields().skip(width).any(is_filled) {
            let hint =
                if record.len() > width { "; a value with the delimiter in it needs quotes" } else { "" };
            let (found, expected) = (counted(record.len(), "value"), counted(width, "column"));
            bail!("line {line} has {found}, but the table has {expected}{hint}");
        }
        let first = record.fields().map(str::trim).find(|field| !field.is_empty()).unwrap_or_default();
        self.totals_line = TOTALS.iter().any(|word| word.eq_ignore_ascii_case(first)).then_some(line);
        let trims = self.trims;
        rows.push_fields(
            line,
            record.fields().take(width).map(|field| if trims { trimmed(field) } else { field }),
        );
        Ok(true)
    }

    fn note_doubts(&mut self, terminal: &Terminal) {
        if let Some((line, count)) = self.empty_rows.take() {
            terminal.note(&format!("skipped {} without values, from line {line}", counted(count, "row")));
        }
        if let Some(line) = self.totals_line.take() {
            terminal
                .note(&format!("line {line} looks like a row of totals, but it is read as any other row"));
        }
    }
}

/// Reads a record, and gives each new key a column. At the end of the file it returns false.
fn read_json(
    records: &mut JsonRecords<Box<dyn BufRead>>,
    columns: &mut HashMap<String, usize>,
    names: &mut Vec<String>,
    rows: &mut Rows,
) -> Result<bool> {
    let Some(record) = records.next()? else { return Ok(false) };
    let (line, mut values) = (record.line, Vec::with_capacity(record.entries.len()));
    for (key, value) in record.entries {
        let column = *columns.entry(key).or_insert_with_key(|key| {
            names.push(key.clone());
            names.len() - 1
        });
        values.push((column, value));
    }
    if names.len() > MAX_COLUMNS {
        let message = format!("line {line}: the records have more than {MAX_COLUMNS} different keys");
        return Err(Error::new(Status::Limit, message));
    }
    values.sort_by_key(|(column, _)| *column);
    if let Some(pair) = values.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        bail!("line {line}: the record has the key \"{}\" twice", names[pair[0].0]);
    }
    rows.push_values(line, record.bytes, values);
    Ok(true)
}
