//! Splits delimited text into records.
//!
//! It drives `csv_core` itself, because the `csv` crate puts no limit on a record, does not report a quote
//! that is never closed, and gives the wrong line for a record that follows a blank line or a CR.

use std::io::BufRead;

use csv_core::ReadRecordResult;
use ferrule_core::{Error, Result, Status};

use super::rows::{LineCounter, MAX_COLUMNS, MAX_ROW_BYTES};
use super::source::not_utf8;
use crate::error::{bail, caused_by};

/// The delimiter of a file with one column. No UTF-8 text holds this byte.
pub const NO_DELIMITER: u8 = 0xff;

pub struct CsvRecords<R> {
    input: R,
    parser: csv_core::Reader,
    lines: LineCounter,
    /// Room for a record's fields, end to end, and for the offset at which each one ends.
    text: Vec<u8>,
    ends: Vec<usize>,
}

pub struct Record<'a> {
    /// The line on which it starts.
    pub line: u64,
    text: &'a str,
    ends: &'a [usize],
}

impl<'a> Record<'a> {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn fields(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let (text, mut start) = (self.text, 0);
        self.ends.iter().map(move |&end| &text[std::mem::replace(&mut start, end)..end])
    }
}

/// A field without the spaces around it. After a space the parser takes a quote for text, so those go too.
pub fn trimmed(field: &str) -> &str {
    let inner = field.trim();
    let unquoted = inner.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    unquoted.filter(|text| field.starts_with(' ') && !text.contains('"')).unwrap_or(inner)
}

impl<R: BufRead> CsvRecords<R> {
    pub fn new(input: R, delimiter: u8) -> Self {
        let parser = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
        Self { input, parser, lines: LineCounter::new(), text: vec![0; 1024], ends: vec![0; 64] }
    }

    /// The next record. Empty lines are skipped.
    pub fn next(&mut self) -> Result<Option<Record<'_>>> {
        if !self.skip_empty_lines()? {
            return Ok(None);
        }
        let line = self.lines.line;
        let (mut size, mut count, mut quotes) = (0, 0, 0);
        loop {
            let piece = self.input.fill_buf().map_err(caused_by)?;
            // A line end stands in for the end of the file. It ends any record that is not inside quotes.
            let (piece, is_last) = if piece.is_empty() { (&b"\n"[..], true) } else { (piece, false) };
            let (result, read, written, ended) =
                self.parser.read_record(piece, &mut self.text[size..], &mut self.ends[count..]);
            (size, count) = (size + written, count + ended);
            quotes += memchr::memchr_iter(b'"', &piece[..read]).count();
            self.lines.pass(&piece[..read]);
            self.input.consume(if is_last { 0 } else { read });
            match result {
                // A stray quote that pairs with a later field's joins the lines between them into one field.
                ReadRecordResult::Record if quotes % 2 == 1 && self.lines.line > line + 1 => {
                    bail!("line {line}: a quote is not closed, so the lines after it would be lost")
                }
                ReadRecordResult::Record => break,
                _ if is_last && read > 0 => bail!("line {line}: a quote is not closed"),
                _ if size >= MAX_ROW_BYTES || count >= MAX_COLUMNS => return Err(too_long(line)),
                ReadRecordResult::OutputFull => self.text.resize(2 * self.text.len(), 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                _ => {}
            }
        }
        let ends = &self.ends[..count];
        // Two broken fields could form a character between them, so their ends are checked too.
        match str::from_utf8(&self.text[..size]) {
            Ok(text) if ends.iter().all(|&end| text.is_char_boundary(end)) => {
                Ok(Some(Record { line, text, ends }))
            }
            _ => Err(not_utf8(line)),
        }
    }

    /// Whether any text follows them.
    fn skip_empty_lines(&mut self) -> Result<bool> {
        loop {
            let piece = self.input.fill_buf().map_err(caused_by)?;
            let count = piece.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
            if count == 0 {
                return Ok(!piece.is_empty());
            }
            self.lines.pass(&piece[..count]);
            self.input.consume(count);
        }
    }
}

fn too_long(line: u64) -> Error {
    let limits = format!("{} MiB or {MAX_COLUMNS} columns", MAX_ROW_BYTES >> 20);
    Error::new(Status::Limit, format!("line {line}: the row has more than {limits}; is a quote not closed?"))
}
