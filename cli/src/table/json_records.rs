//! Splits JSON into records: the objects of one array, or objects that follow each other.
//!
//! It only finds where each object ends. `json5` then parses it, so records take all that other JSON inputs
//! take, such as the `NaN` that Python writes, and the file is never held whole.

use std::io::BufRead;

use ferrule_core::{Error, Result, Status};

use super::rows::{LineCounter, MAX_ROW_BYTES};
use super::source::not_utf8;
use crate::error::{bail, caused_by, error};
use crate::values::from_json::Json;

pub struct JsonRecords<R> {
    input: R,
    lines: LineCounter,
    scanner: Scanner,
    /// Whether the array around the records is open.
    in_array: bool,
    text: Vec<u8>,
}

pub struct Record {
    /// The line on which it starts.
    pub line: u64,
    /// The length of its text.
    pub bytes: usize,
    pub entries: Vec<(String, Json)>,
}

impl<R: BufRead> JsonRecords<R> {
    pub fn new(input: R) -> Self {
        Self { input, lines: LineCounter::new(), scanner: Scanner::Code, in_array: false, text: Vec::new() }
    }

    pub fn next(&mut self) -> Result<Option<Record>> {
        if !self.find_record()? {
            return Ok(None);
        }
        let line = self.lines.line;
        self.copy_record(line)?;
        let text = str::from_utf8(&self.text).map_err(|_| not_utf8(line))?;
        match json5::from_str(text) {
            Ok(Json::Object(entries)) => Ok(Some(Record { line, bytes: text.len(), entries })),
            Ok(other) => bail!("line {line}: a record must be an object, but this is {other}"),
            Err(cause) => {
                // The parser counts its lines from the record's start.
                let line = line + cause.position().map_or(0, |position| position.line as u64);
                let cause = cause.to_string();
                bail!("line {line}: invalid JSON: {}", cause.split(" at line ").next().unwrap_or_default())
            }
        }
    }

    /// Reads past the next record's opening brace, if there is one.
    fn find_record(&mut self) -> Result<bool> {
        while let Some(&byte) = self.input.fill_buf().map_err(caused_by)?.first() {
            self.input.consume(1);
            self.lines.pass(&[byte]);
            match (self.scanner.is_code(byte), byte) {
                (true, b'{') => return Ok(true),
                (true, b'[') if !self.in_array => self.in_array = true,
                (true, b']') if self.in_array => self.in_array = false,
                (false, _) | (true, b',' | b' ' | b'\t' | b'\r' | b'\n') => {}
                _ => bail!("line {}: a record must be an object, such as {{\"age\": 31}}", self.lines.line),
            }
        }
        match self.in_array {
            true => bail!("line {}: the file is cut off before the end of its array", self.lines.line),
            false => Ok(false),
        }
    }

    /// Copies the record whose opening brace was just read into `text`.
    fn copy_record(&mut self, line: u64) -> Result<()> {
        self.text.clear();
        self.text.push(b'{');
        let mut depth = 1;
        while depth > 0 {
            let piece = self.input.fill_buf().map_err(caused_by)?;
            if piece.is_empty() {
                return Err(error!("line {line}: the record is cut off, or a quote or brace is not closed"));
            }
            let last = piece.iter().position(|&byte| {
                match (self.scanner.is_code(byte), byte) {
                    (true, b'{') => depth += 1,
                    (true, b'}') => depth -= 1,
                    _ => {}
                }
                depth == 0
            });
            let count = last.map_or(piece.len(), |at| at + 1);
            self.text.extend_from_slice(&piece[..count]);
            self.lines.pass(&piece[..count]);
            self.input.consume(count);
            if self.text.len() > MAX_ROW_BYTES {
                let message = format!("line {line}: the record has more than {} MiB", MAX_ROW_BYTES >> 20);
                return Err(Error::new(Status::Limit, message));
            }
        }
        Ok(())
    }
}

/// The bytes of JSON text that are outside its strings and comments, and are not white space.
pub fn tokens(text: &[u8]) -> impl Iterator<Item = u8> {
    let mut scanner = Scanner::Code;
    text.iter().copied().filter(move |&byte| scanner.is_code(byte) && !byte.is_ascii_whitespace())
}

/// Tells JSON5's strings and comments from the rest.
#[derive(Clone, Copy)]
enum Scanner {
    Code,
    String { quote: u8 },
    Escape { quote: u8 },
    Slash,
    LineComment,
    BlockComment { follows_star: bool },
}

impl Scanner {
    /// Takes the next byte. The quote that opens a string counts as code.
    fn is_code(&mut self, byte: u8) -> bool {
        let was_code = matches!(self, Self::Code);
        *self = match (*self, byte) {
            (Self::Code, b'"' | b'\'') => Self::String { quote: byte },
            (Self::Code, b'/') => Self::Slash,
            (Self::String { quote }, b'\\') => Self::Escape { quote },
            (Self::String { quote }, _) if byte == quote => Self::Code,
            (Self::Escape { quote }, _) => Self::String { quote },
            (Self::Slash, b'/') => Self::LineComment,
            (Self::Slash, b'*') => Self::BlockComment { follows_star: false },
            (Self::Slash, _) => {
                *self = Self::Code;
                return true;
            }
            (Self::LineComment, b'\r' | b'\n') | (Self::BlockComment { follows_star: true }, b'/') => {
                Self::Code
            }
            (Self::BlockComment { .. }, _) => Self::BlockComment { follows_star: byte == b'*' },
            (unchanged, _) => unchanged,
        };
        was_code && byte != b'/'
    }
}
