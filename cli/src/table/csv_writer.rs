//! Writes cells as CSV in which a spreadsheet finds numbers and text, and never a formula from the data.

use std::fmt::{Display, Write};

use super::numbers::{is_digits, is_plain};
use crate::terminal::printable;

/// A spreadsheet keeps this many digits of a number.
const SPREADSHEET_DIGITS: usize = 15;
/// Longer text is never taken for a number or a date.
const LONGEST_LOOKALIKE: usize = 64;

/// Which text to protect from a spreadsheet.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Escape {
    /// Write every text as it is, for a program to read
    None,
    /// Put an apostrophe before text that would be a formula
    #[default]
    Formulas,
    /// Also write ids such as 007 as ="007", and start with a byte order mark
    All,
}

#[derive(Clone, Copy)]
pub struct Style {
    pub delimiter: char,
    pub has_decimal_comma: bool,
    pub escape: Escape,
    /// Whether the text goes to a terminal, on which control characters would act as commands.
    pub is_for_terminal: bool,
}

pub struct CsvWriter {
    style: Style,
    /// What was written since it was last cleared.
    pub text: String,
    cells_in_row: usize,
    row_start: usize,
}

/// Whether a spreadsheet would drop digits or a sign from `text`, which must then be an id or a phone number.
pub fn is_id(text: &str) -> bool {
    match text.strip_prefix('+') {
        Some(digits) => is_digits(digits),
        None => {
            is_digits(text) && (text.len() > SPREADSHEET_DIGITS || text.len() > 1 && text.starts_with('0'))
        }
    }
}

impl CsvWriter {
    pub fn new(style: Style) -> Self {
        // Without the mark, Excel reads UTF-8 as the system's older encoding.
        let text = if style.escape == Escape::All { "\u{feff}" } else { "" };
        Self { style, text: text.into(), cells_in_row: 0, row_start: 0 }
    }

    pub fn empty(&mut self) {
        match self.cells_in_row {
            0 => self.row_start = self.text.len(),
            _ => self.text.push(self.style.delimiter),
        }
        self.cells_in_row += 1;
    }

    /// An integer or a boolean.
    pub fn plain(&mut self, value: impl Display) {
        self.empty();
        write!(self.text, "{value}").expect("a string takes any text");
    }

    /// With the fewest digits that read back as the same float.
    pub fn float(&mut self, value: impl zmij::Float) {
        self.number(zmij::Buffer::new().format(value));
    }

    /// A number that is already written out, with a decimal point if it has a fraction.
    pub fn number(&mut self, number: &str) {
        self.empty();
        match number.split_once('.').filter(|_| self.style.has_decimal_comma) {
            Some((whole, fraction)) => self.text.extend([whole, ",", fraction]),
            None => self.text.push_str(number),
        }
    }

    /// A field of a CSV file, which is a number if it looks like one.
    pub fn field(&mut self, field: &str) {
        if is_plain(field) && !is_id(field) { self.number(field) } else { self.text(field) }
    }

    pub fn text(&mut self, text: &str) {
        if self.style.is_for_terminal && text.contains(char::is_control) {
            return self.text(&printable(text));
        }
        let starts_formula =
            text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
        match self.style.escape {
            Escape::All if looks_like_a_value(text) => self.quoted(&format!("=\"{text}\"")),
            Escape::All | Escape::Formulas if starts_formula && !is_plain(text) => {
                self.quoted(&format!("'{text}"));
            }
            // Any delimiter is quoted, since a spreadsheet may split at another one than the file's.
            _ if is_plain(text) || text.contains([',', ';', '\t', '"', '\r', '\n']) => self.quoted(text),
            _ => self.plain(text),
        }
    }

    fn quoted(&mut self, text: &str) {
        self.empty();
        self.text.extend(["\"", &text.replace('"', "\"\""), "\""]);
    }

    pub fn end_row(&mut self) {
        // Readers skip an empty line, which would lose the row.
        let is_empty = self.text.len() == self.row_start;
        self.text.push_str(if is_empty { "\"\"\n" } else { "\n" });
        self.cells_in_row = 0;
    }
}

/// Whether a spreadsheet might turn `text` into a number, a date or a boolean.
fn looks_like_a_value(text: &str) -> bool {
    let is_boolean = ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(text));
    (is_boolean || text.contains(|c: char| c.is_ascii_digit()))
        && text.len() <= LONGEST_LOOKALIKE
        && !text.contains(|c: char| c == '"' || c.is_control())
}
