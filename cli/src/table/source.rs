//! A file, a pipe or a literal, whose start can be examined before the rest is read.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use ferrule_core::{Error, Result};

use crate::error::{caused_by, error};
use crate::terminal::Terminal;

/// How much of a file decides its format and its layout.
const HEAD_BYTES: usize = 1 << 20;

pub struct Source {
    pub head: Vec<u8>,
    rest: Box<dyn Read>,
    /// Unknown for a pipe.
    size: Option<u64>,
}

impl Source {
    /// Opens a file, or standard input for `-`.
    pub fn open(path: &str) -> Result<Self> {
        let open = || -> io::Result<Self> {
            let (mut rest, size): (Box<dyn Read>, _) = match path {
                "-" => (Box::new(io::stdin()), None),
                _ => {
                    let file = File::open(path)?;
                    let size =
                        Some(file.metadata()?).filter(|found| found.is_file()).map(|found| found.len());
                    (Box::new(file), size)
                }
            };
            let mut head = Vec::new();
            if rest.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head)? < HEAD_BYTES {
                // A terminal would wait for more, if it were read again after its end.
                rest = Box::new(io::empty());
            }
            Ok(Self { head, rest, size })
        };
        open().map_err(caused_by)
    }

    pub fn literal(text: &str) -> Self {
        Self { head: text.into(), rest: Box::new(io::empty()), size: None }
    }

    /// Whether the head is all that there is.
    pub fn is_whole(&self) -> bool {
        self.head.len() < HEAD_BYTES
    }

    /// The head as UTF-8. Without an encoding or a byte order mark, its bytes are not checked.
    pub fn sample(&self, encoding: Option<&'static Encoding>) -> Result<Vec<u8>> {
        let mut sample = Vec::new();
        decoded(&self.head[..], encoding).read_to_end(&mut sample).map_err(caused_by)?;
        Ok(sample)
    }

    /// All of it in the form of [`Self::sample`]. Reading it moves the terminal's progress bar.
    pub fn into_text(self, encoding: Option<&'static Encoding>, terminal: &Terminal) -> Box<dyn BufRead> {
        let bytes = terminal.track(Cursor::new(self.head).chain(self.rest), self.size);
        Box::new(BufReader::with_capacity(64 << 10, decoded(bytes, encoding)))
    }

    pub fn into_bytes(mut self) -> Result<Vec<u8>> {
        self.rest.read_to_end(&mut self.head).map_err(caused_by)?;
        Ok(self.head)
    }
}

fn decoded(bytes: impl Read, encoding: Option<&'static Encoding>) -> impl Read {
    // UTF-8 passes unchanged, so that a bad byte is reported with its line rather than replaced.
    DecodeReaderBytesBuilder::new()
        .encoding(encoding.filter(|&encoding| encoding != UTF_8))
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

pub fn not_utf8(line: u64) -> Error {
    error!("line {line}: the text is not UTF-8; name its encoding, as in --encoding windows-1252")
}
