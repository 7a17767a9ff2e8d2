//! A batch of a table's rows, as the file has them.

use std::ops::Range;

use crate::values::from_json::Json;

/// The most bytes in one row. It stops a quote that is never closed from filling the memory.
pub const MAX_ROW_BYTES: usize = 64 << 20;
/// The most columns in a table.
pub const MAX_COLUMNS: usize = 1 << 20;

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Missing,
    /// A field of a CSV file. The model's spec decides whether it is a number.
    Field(&'a str),
    /// A JSON value other than `null`.
    Json(&'a Json),
}

enum Stored {
    Field(Range<usize>),
    Json(Box<Json>),
}

#[derive(Default)]
pub struct Rows {
    /// The fields, end to end.
    text: String,
    cells: Vec<Stored>,
    /// For each row, its line in the file and its range of `cells`.
    rows: Vec<(u64, Range<usize>)>,
    /// About how many bytes of the file the rows took.
    bytes: usize,
}

impl Rows {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The line on which a row starts, counted from 1.
    pub fn line(&self, row: usize) -> u64 {
        self.rows[row].0
    }

    /// A row may be shorter than the table is wide, and its other cells are then missing.
    pub fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        match self.cells[self.rows[row].1.clone()].get(column) {
            Some(Stored::Field(range)) if !range.is_empty() => Cell::Field(&self.text[range.clone()]),
            Some(Stored::Json(json)) if !matches!(**json, Json::Null) => Cell::Json(json),
            _ => Cell::Missing,
        }
    }

    pub fn push_fields<'a>(&mut self, line: u64, fields: impl Iterator<Item = &'a str>) {
        let first = self.cells.len();
        for field in fields {
            self.cells.push(Stored::Field(self.text.len()..self.text.len() + field.len()));
            self.text.push_str(field);
            self.bytes += field.len() + 1;
        }
        self.rows.push((line, first..self.cells.len()));
    }

    /// Adds a row from its values and their columns. `bytes` is the length of its text.
    pub fn push_values(&mut self, line: u64, bytes: usize, values: Vec<(usize, Json)>) {
        let first = self.cells.len();
        let width = values.iter().map(|(column, _)| column + 1).max().unwrap_or(0);
        self.cells.resize_with(first + width, || Stored::Field(0..0));
        for (column, value) in values {
            self.cells[first + column] = Stored::Json(value.into());
        }
        self.rows.push((line, first..self.cells.len()));
        self.bytes += bytes.max(width);
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.cells.clear();
        self.rows.clear();
        self.bytes = 0;
    }
}

/// Counts lines that end in LF, CRLF or CR, in text that arrives in pieces.
pub struct LineCounter {
    pub line: u64,
    follows_cr: bool,
}

impl LineCounter {
    pub fn new() -> Self {
        Self { line: 1, follows_cr: false }
    }

    pub fn pass(&mut self, piece: &[u8]) {
        for at in memchr::memchr2_iter(b'\r', b'\n', piece) {
            let follows_cr = if at == 0 { self.follows_cr } else { piece[at - 1] == b'\r' };
            self.line += u64::from(piece[at] == b'\r' || !follows_cr);
        }
        self.follows_cr = piece.last().map_or(self.follows_cr, |&last| last == b'\r');
    }
}
