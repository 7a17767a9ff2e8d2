//! Finds the delimiter and the header of delimited text, from its first rows.

use std::collections::BTreeMap;

use ferrule_core::{Result, Status};

use super::columns::{Chooser, Features, listed};
use super::csv_records::{CsvRecords, NO_DELIMITER, trimmed};
use super::numbers::{is_missing, is_number};
use super::rows::Rows;
use super::{Header, TableFlags};
use crate::error::{bail, error};

/// If several split the rows equally well, the first wins: `1,5;2,5` has two columns, not three.
const DELIMITERS: [u8; 4] = *b"\t;|,";
const SAMPLED_ROWS: usize = 100;

pub struct Layout {
    pub delimiter: u8,
    pub names: Vec<String>,
    /// The line of the header, or of the first row if there is no header.
    pub first_line: u64,
    pub has_header: bool,
    /// Whether anything but empty lines comes before `first_line`.
    pub has_preamble: bool,
    pub features: Features,
}

/// The first rows that are not empty, as one delimiter splits them.
struct Split {
    delimiter: u8,
    rows: Vec<Row>,
    /// Why there are no more rows, if the text is at fault.
    error: Option<ferrule_core::Error>,
}

struct Row {
    line: u64,
    fields: Vec<String>,
}

/// A header that the model knows by its names is taken wherever it is. Otherwise the rows' shape decides.
pub fn find(sample: &[u8], flags: &TableFlags, chooser: &Chooser<'_>) -> Result<Layout> {
    let delimiters = flags.delimiter.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
    let mut splits: Vec<_> = delimiters.iter().map(|&one| Split::new(sample, one, flags.header)).collect();
    splits.sort_by_cached_key(|split| std::cmp::Reverse(split.regularity()));
    if flags.delimiter.is_none() {
        let whole_lines = Split::new(sample, NO_DELIMITER, flags.header);
        let is_one_column =
            splits[0].regularity() * 2 <= splits[0].rows.len() || whole_lines.is_number_list();
        splits.insert(if is_one_column { 0 } else { splits.len() }, whole_lines);
    }
    for split in splits.iter().filter(|_| flags.header != Some(Header::None)) {
        // The names may follow a row that groups them, as a spreadsheet's merged cells do.
        let first_full = split.first_full_row();
        let candidates = if flags.header.is_some() { 1 } else { first_full + 2 };
        for (at, row) in split.rows.iter().enumerate().take(candidates) {
            let has_names = if at <= first_full { !row.has_only_numbers() } else { row.number_count() == 0 };
            if (has_names || flags.header.is_some())
                && let Ok(features) = chooser.features(&row.fields, &Rows::default())
                && features.are_named
            {
                return Ok(split.layout(at, row.fields.clone(), true, features, flags));
            }
        }
    }
    splits.swap_remove(0).layout_by_shape(flags, chooser)
}

impl Split {
    fn new(sample: &[u8], delimiter: u8, header: Option<Header>) -> Self {
        let first_line = if let Some(Header::Line(line)) = header { line } else { 1 };
        let (mut records, mut rows) = (CsvRecords::new(sample, delimiter), Vec::new());
        while rows.len() < SAMPLED_ROWS {
            match records.next() {
                Ok(Some(record)) => {
                    let fields = record.fields().map(|field| trimmed(field).into()).collect();
                    let row = Row { line: record.line, fields };
                    rows.extend(Some(row).filter(|row| row.line >= first_line && row.filled_count() > 0));
                }
                end => return Self { delimiter, error: end.err(), rows },
            }
        }
        Self { delimiter, rows, error: None }
    }

    /// The most common number of fields, among rows that have several, and how many rows have it.
    fn usual_width(&self) -> (usize, usize) {
        let mut counts = BTreeMap::new();
        for row in self.rows.iter().filter(|row| row.fields.len() > 1) {
            *counts.entry(row.fields.len()).or_insert(0) += 1;
        }
        counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or((1, 0))
    }

    fn regularity(&self) -> usize {
        self.usual_width().1
    }

    /// Whether these whole lines are a name above numbers, whose commas are then no delimiters.
    fn is_number_list(&self) -> bool {
        let [header, rows @ ..] = &self.rows[..] else { return false };
        rows.iter().all(|row| row.number_count() == 1)
            && !header.fields[0].bytes().any(|byte| DELIMITERS.contains(&byte) || byte == b'#')
    }

    /// The first row that is no title or comment: it fills more than half of the columns that are in use.
    fn first_full_row(&self) -> usize {
        let (width, _) = self.usual_width();
        let in_use = self.rows.iter().filter(|row| row.fields.len() == width).map(Row::filled_count).max();
        let is_full = |row: &Row| {
            let is_comment = row.fields[0].starts_with("# ") || row.fields[0].starts_with("sep=");
            // The index that pandas writes has no name.
            let filled = row.filled_count() + usize::from(row.fields[0].is_empty());
            let is_sparse_row = row.fields.len() == width && row.has_only_numbers();
            is_sparse_row || !is_comment && 2 * filled > in_use.unwrap_or(1)
        };
        self.rows.iter().position(is_full).unwrap_or(0)
    }

    fn layout_by_shape(self, flags: &TableFlags, chooser: &Chooser<'_>) -> Result<Layout> {
        let at = if flags.header.is_some() { 0 } else { self.first_full_row() };
        let Some(row) = self.rows.get(at) else {
            return Err(self.error.unwrap_or_else(|| error!("it has no header and no rows")));
        };
        let has_header = flags
            .header
            .map_or(row.number_count() == 0 || row.counts_from_zero(), |header| header != Header::None);
        let names = match has_header {
            true => row.fields.clone(),
            false => self.made_up_names(flags, chooser),
        };
        let features = chooser.features(&names, &Rows::default()).map_err(|error| {
            let line = row.line;
            let advice = "--columns chooses, orders and renames columns";
            let found = match (has_header, flags.header) {
                (true, _) => format!("the header on line {line} has {}; {advice}", listed(&names)),
                (false, Some(_)) => format!("the columns are named {}; {advice}", listed(&names)),
                (false, None) => {
                    format!("line {line} holds only numbers; add --header {line} or --header none")
                }
            };
            match error.status() {
                Status::SpecMismatch => error.followed_by(format_args!("\n{found}")),
                _ => error,
            }
        });
        if flags.header.is_none() && !has_header && !row.has_only_numbers() {
            bail!(
                "line {0} has both names and numbers, so it may be the header or a row; \
                 add --header {0} or --header none",
                row.line
            );
        }
        Ok(self.layout(at, names, has_header, features?, flags))
    }

    /// Names for columns without a header: their numbers from 1, or the model's own if the user says that
    /// there is no header and the counts agree.
    fn made_up_names(&self, flags: &TableFlags, chooser: &Chooser<'_>) -> Vec<String> {
        let last_filled = |row: &Row| row.fields.iter().rposition(|field| !field.is_empty());
        let width = self.rows.iter().filter_map(last_filled).max().map_or(0, |last| last + 1);
        let width = width.min(self.usual_width().0);
        let own = chooser.session.column_names();
        let takes_own = flags.header.is_some() && chooser.chosen.is_empty() && chooser.kept.is_empty();
        if takes_own && own.len() == width { own } else { (1..=width).map(|at| at.to_string()).collect() }
    }

    fn layout(
        &self,
        at: usize,
        mut names: Vec<String>,
        has_header: bool,
        features: Features,
        flags: &TableFlags,
    ) -> Layout {
        // A header of one name makes each line one value, even a sentence with commas.
        let is_one_column = names.len() == 1 && has_header && flags.delimiter.is_none();
        let delimiter = if is_one_column { NO_DELIMITER } else { self.delimiter };
        // Spreadsheets pad their rows with empty columns.
        let is_empty = |column: usize| {
            self.rows[at..].iter().all(|row| row.fields.get(column).is_none_or(String::is_empty))
        };
        while names.last().is_some_and(String::is_empty) && is_empty(names.len() - 1) {
            names.pop();
        }
        let first_line = self.rows[at].line;
        Layout { delimiter, names, first_line, has_header, has_preamble: at > 0, features }
    }
}

impl Row {
    fn filled_count(&self) -> usize {
        self.fields.iter().filter(|field| !field.is_empty()).count()
    }

    fn number_count(&self) -> usize {
        self.fields.iter().filter(|field| is_number(field)).count()
    }

    fn has_only_numbers(&self) -> bool {
        self.fields.iter().all(|field| field.is_empty() || is_number(field) || is_missing(field))
    }

    /// Whether it is the header that pandas gives to columns without names: 0, 1, 2 and so on.
    fn counts_from_zero(&self) -> bool {
        let numbers = self.fields.iter().skip_while(|field| !is_number(field));
        self.number_count() > 1
            && numbers.take(self.number_count()).enumerate().all(|(at, field)| *field == at.to_string())
    }
}
