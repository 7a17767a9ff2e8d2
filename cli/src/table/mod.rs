//! Tables in files: CSV, TSV and JSON records in, and CSV out.
//!
//! The core matches columns to a model's inputs and converts their values. This module knows only how people
//! save tables.

mod columns;
mod convert;
mod csv_records;
mod csv_writer;
mod detect;
mod json_records;
mod layout;
mod numbers;
mod outputs;
mod reader;
mod results;
mod rows;
mod source;
mod stream;

use detect::Format;
use encoding_rs::Encoding;
use ferrule_core::{Result, Session};
pub use results::ResultFlags;
pub use source::Source;
pub use stream::Job;

use crate::error::bail;
use crate::inputs::{Named, Origin};
use crate::terminal::Terminal;

const HEADING: &str = "Reading a table";

/// How a table is read, where the file itself does not tell.
#[derive(clap::Args)]
pub struct TableFlags {
    /// Give the model only these columns, in this order; NAME=COLUMN gives one under another name
    #[arg(long, value_name = "COLUMNS", help_heading = HEADING)]
    columns: Vec<String>,
    /// The line that has the columns' names, or none
    #[arg(long, value_name = "LINE", value_parser = header, help_heading = HEADING)]
    header: Option<Header>,
    /// The character between values, or tab, or none if each line is one value
    #[arg(long, value_name = "CHARACTER", value_parser = delimiter, help_heading = HEADING)]
    delimiter: Option<u8>,
    /// The decimal mark of the numbers
    #[arg(long, value_name = "MARK", help_heading = HEADING)]
    decimal: Option<numbers::Mark>,
    /// The text's encoding, such as windows-1252, if it is not UTF-8 and has no byte order mark
    #[arg(long, value_name = "NAME", value_parser = encoding, help_heading = HEADING)]
    encoding: Option<&'static Encoding>,
    /// Leave the spaces around text, for a model that was trained with them
    #[arg(long, help_heading = HEADING)]
    no_trim: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Header {
    Line(u64),
    None,
}

fn header(text: &str) -> Result<Header, &'static str> {
    match text.parse() {
        Ok(line @ 1..) => Ok(Header::Line(line)),
        _ if text == "none" => Ok(Header::None),
        _ => Err("give a line's number, counted from 1, or none"),
    }
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | br"\t" => Ok(b'\t'),
        b"none" => Ok(csv_records::NO_DELIMITER),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("give one ASCII character, or tab, or none"),
    }
}

fn encoding(text: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(text.as_bytes())
        .ok_or("give a name such as windows-1252, latin1, shift_jis, gbk or utf-16le")
}

/// What a source turned out to be.
pub enum Detected<'a> {
    Table(TableFile<'a>),
    Other(Source),
}

/// A table of which only the start has been read.
pub struct TableFile<'a> {
    source: Source,
    origin: Origin,
    format: Format,
    /// Its start, as UTF-8.
    sample: Vec<u8>,
    flags: &'a TableFlags,
}

impl TableFlags {
    /// `name` is the input that the user gave the source for, if any.
    pub fn detect(
        &self,
        source: Source,
        origin: &Origin,
        name: Option<&str>,
        session: &Session,
    ) -> Result<Detected<'_>> {
        let (sample, inputs) = (source.sample(self.encoding)?, session.inputs());
        let format = detect::table_format(&sample, source.is_whole(), &inputs)?;
        let format = match (format, name) {
            (Some(Format::JsonRecords), Some(_)) => None,
            (Some(_), Some(name)) if inputs.iter().any(|spec| (spec.name == name) == spec.optional) => {
                bail!("a table feeds all the inputs by its columns' names, so leave out {name}=")
            }
            _ => format,
        };
        Ok(match format {
            Some(format) => {
                Detected::Table(TableFile { source, origin: origin.clone(), format, sample, flags: self })
            }
            None => Detected::Other(source),
        })
    }
}

impl TableFile<'_> {
    /// The model's inputs for all of its rows at once.
    pub fn read_whole(self, session: &Session, terminal: &Terminal) -> Result<Named> {
        let origin = self.origin.clone();
        let read = || {
            let (mut reader, mut rows) =
                (reader::Reader::new(self, &[], session, terminal)?, Default::default());
            reader.read(&mut rows, reader::BatchLimit::NONE)?;
            reader.inputs(&rows)
        };
        read().map_err(|error| origin.blame(error))
    }
}
