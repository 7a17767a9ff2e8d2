//! Results on standard output; progress, notes and errors on standard error.

use std::io::{self, ErrorKind, Read, Write};
use std::process::ExitCode;
use std::time::Duration;

use ferrule_core::Result;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::commands::listing;
use crate::error::{Failure, caused_by};

/// The exit status when a model could not be tried for lack of real inputs.
const NEEDS_REAL_INPUTS: u8 = 3;

/// The result of a subcommand: JSON for a script, or `text` for a person.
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
        animate(&spinner);
        let notes = spinner.clone();
        let logger =
            move |record: &ferrule_core::LogRecord| say(&notes, record.level.name(), &record.message);
        ferrule_core::set_logger(Some(Box::new(logger))).expect("no logger is running");
        Self { json, spinner }
    }

    /// Shows what is being done, until the next step or the result.
    pub fn step(&self, doing: impl AsRef<str>) {
        self.spinner.set_message(printable(doing.as_ref()));
    }

    /// Turns the spinner into a bar that shows how much of `input` has been read. A pipe has no `size`.
    pub fn track<R: Read>(&self, input: R, size: Option<u64>) -> impl Read + use<R> {
        let template = match size {
            Some(_) => "{spinner} {elapsed} [{bar:30}] {percent}%, {eta} left, {wide_msg}",
            None => "{spinner} {elapsed} {bytes}, {wide_msg}",
        };
        let style = self.spinner.style().template(template).expect("it is well formed");
        self.spinner.set_style(style.progress_chars("=> "));
        size.inspect(|&size| self.spinner.set_length(size));
        self.spinner.wrap_read(input)
    }

    /// Hides the progress while `print` writes, as both may go to the same terminal.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.spinner.suspend(print)
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    pub fn note(&self, message: &str) {
        say(&self.spinner, "note", message);
    }

    pub fn show(&self, report: &impl Report) -> Result<()> {
        // The whole text is built first, so that a failure prints no part of it.
        let text =
            if self.json { serde_json::to_string(report).map_err(caused_by)? } else { report.text()? };
        self.spinner.finish_and_clear();
        match writeln!(io::stdout(), "{}", text.trim_end()) {
            // A reader such as `head` closed the pipe on purpose.
            Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written.map_err(|cause| caused_by(cause).context("cannot write the output")),
        }
    }

    /// Reports a failure, if there was one, and returns the exit status.
    pub fn finish(self, outcome: Result<(), Failure>) -> ExitCode {
        self.spinner.finish_and_clear();
        let Err(failure) = outcome else { return ExitCode::SUCCESS };
        if self.json {
            _ = writeln!(io::stderr(), "{}", failure_as_json(&failure));
        } else {
            say(&self.spinner, "error", &failure_as_text(&failure));
        }
        match failure {
            Failure::Error(_) => ExitCode::FAILURE,
            Failure::NeedsRealInputs { .. } => NEEDS_REAL_INPUTS.into(),
        }
    }
}

fn failure_as_text(failure: &Failure) -> String {
    match failure {
        Failure::Error(error) => error.message().into(),
        Failure::NeedsRealInputs { cause, made_up } => format!(
            "the model loads, but did not run on these made-up inputs, so it may only need real ones\n{}\
             Give real inputs as NAME=FILE or NAME=JSON, or other sizes with --dim. The engine said: {cause}",
            listing(made_up).unwrap_or_default()
        ),
    }
}

fn failure_as_json(failure: &Failure) -> serde_json::Value {
    let (Failure::Error(error) | Failure::NeedsRealInputs { cause: error, .. }) = failure;
    let mut report = serde_json::json!({"error": failure_as_text(failure), "status": error.status().name()});
    for (name, value) in error.fields() {
        report[name] = value.into();
    }
    if let Failure::NeedsRealInputs { made_up, .. } = failure {
        report["made_up_inputs"] = serde_json::json!(made_up);
    }
    report
}

/// Keeps a visible spinner turning. `enable_steady_tick` would do this, but panics if its thread cannot start.
fn animate(spinner: &ProgressBar) {
    if spinner.is_hidden() {
        return;
    }
    let spinner = spinner.clone();
    // Without this thread the spinner is still redrawn at each step.
    _ = std::thread::Builder::new().spawn(move || {
        while !spinner.is_finished() {
            std::thread::sleep(Duration::from_millis(200));
            spinner.tick();
        }
    });
}

fn say(spinner: &ProgressBar, kind: &str, message: &str) {
    let message: Vec<_> = message.lines().map(printable).collect();
    // There is nowhere left to report a failure of standard error.
    _ = spinner.suspend(|| writeln!(io::stderr(), "{kind}: {}", message.join("\n")));
}

/// Escapes the control characters in text from a model, which could break a table or act as terminal
/// commands.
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
