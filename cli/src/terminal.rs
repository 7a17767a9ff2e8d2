//! Results on standard output; progress, notes and errors on standard error.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;
use std::time::Duration;

use ferrule_core::{Error, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::error::caused_by;

/// What a command found, for a script or for a person.
pub trait Report: Serialize {
    fn text(&self) -> Result<String>;
}

pub struct Terminal {
    json: bool,
    /// It draws only if standard error is a terminal.
    spinner: ProgressBar,
}

impl Terminal {
    pub fn new(json: bool) -> Self {
        let style =
            ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}").expect("it is well formed");
        let spinner = ProgressBar::new_spinner().with_style(style.tick_chars("|/-\\ "));
        let notes = spinner.clone();
        let logger =
            move |record: &ferrule_core::LogRecord| say(&notes, record.level.name(), &record.message);
        ferrule_core::set_logger(Some(Box::new(logger))).expect("no logger is running");
        Self { json, spinner }
    }

    /// Shows what is being done, until the next step or the result.
    pub fn step(&self, doing: impl AsRef<str>) {
        self.spinner.set_message(printable(doing.as_ref()));
        self.spinner.enable_steady_tick(Duration::from_millis(200));
    }

    pub fn note(&self, message: &str) {
        say(&self.spinner, "note", message);
    }

    pub fn show(&self, report: &impl Report) -> Result<()> {
        // Made in full first, so that a failure prints no part of it.
        let text =
            if self.json { serde_json::to_string(report).map_err(caused_by)? } else { report.text()? };
        self.spinner.finish_and_clear();
        match writeln!(io::stdout(), "{}", text.trim_end()) {
            // A reader such as `head` has all that it wants.
            Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written.map_err(|cause| caused_by(cause).context("cannot write the output")),
        }
    }

    pub fn finish(self, outcome: Result<()>) -> ExitCode {
        self.spinner.finish_and_clear();
        outcome.inspect_err(|error| self.fail(error)).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
    }

    fn fail(&self, error: &Error) {
        if self.json {
            let report = serde_json::json!({"error": error.message(), "status": error.status().name()});
            _ = writeln!(io::stderr(), "{report}");
        } else {
            say(&self.spinner, "error", error.message());
        }
    }
}

fn say(spinner: &ProgressBar, kind: &str, message: &str) {
    let message: Vec<_> = message.lines().map(printable).collect();
    // There is nowhere left to report a failure of standard error.
    _ = spinner.suspend(|| writeln!(io::stderr(), "{kind}: {}", message.join("\n")));
}

/// Escapes the control characters in a model's texts, which would break a table or command the terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.into() }).collect()
}

/// Aligns the cells of rows, which are indented by `indent`.
pub fn table<const N: usize>(indent: &str, rows: impl IntoIterator<Item = [String; N]>) -> Result<String> {
    let mut writer = tabwriter::TabWriter::new(Vec::new()).minwidth(0);
    for row in rows {
        writeln!(writer, "{}", row.map(|cell| printable(&cell)).join("\t")).map_err(caused_by)?;
    }
    let aligned = writer.into_inner().map_err(caused_by)?;
    Ok(String::from_utf8_lossy(&aligned)
        .lines()
        .map(|line| format!("{indent}{}\n", line.trim_end()))
        .collect())
}

/// A time with three significant digits, in the unit that suits it.
pub fn time(seconds: f64) -> String {
    let (value, unit) = match seconds {
        ..0.9995e-3 => (seconds * 1e6, "µs"),
        ..0.9995 => (seconds * 1e3, "ms"),
        _ => (seconds, "s"),
    };
    let decimals = [9.995, 99.95].iter().filter(|&&bound| value < bound).count();
    format!("{value:.decimals$} {unit}")
}

/// A count with its noun, such as `2 test cases`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
