//! The `ferrule` command: arguments, files and tables around the core's Rust API.

mod commands;
mod error;
mod images;
mod inputs;
mod labels;
mod model;
mod sample;
mod table;
mod terminal;
mod values;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use commands::{bench, check, convert, doctor, inspect, pack, run, tune};
use error::Failure;
use terminal::Terminal;

/// Inspects, runs, times and packages trained models: ONNX, XGBoost, LightGBM, Caffe, TensorFlow, PyTorch and packages.
#[derive(Parser)]
#[command(name = "ferrule", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print JSON for scripts, instead of text
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Show a model's inputs, outputs, metadata, files, options and inner blobs
    Inspect(inspect::Arguments),
    /// Run a model on some inputs or on a table, and show or save its outputs
    Run(run::Arguments),
    /// Measure a model's latency
    Bench(bench::Arguments),
    /// Find the fastest provider and thread count for a model
    Tune(tune::Arguments),
    /// Write an ONNX, XGBoost, LightGBM, Caffe or PyTorch model as a package
    Pack(pack::Arguments),
    /// Check that a model loads and runs, and replay a package's test cases
    Check(check::Arguments),
    /// Translate an XGBoost, LightGBM or Caffe model to ONNX
    Convert(convert::Arguments),
    /// Show which runtime and providers were found, and why others were not
    Doctor(doctor::Arguments),
}

fn main() -> ExitCode {
    let Arguments { command, json } = Arguments::parse();
    let terminal = Terminal::new(json);
    let outcome = match command {
        Command::Inspect(arguments) => inspect::main(&arguments, &terminal).map_err(Failure::Error),
        Command::Run(arguments) => run::main(&arguments, &terminal).map_err(Failure::Error),
        Command::Bench(arguments) => bench::main(&arguments, &terminal),
        Command::Tune(arguments) => tune::main(&arguments, &terminal),
        Command::Pack(arguments) => pack::main(&arguments, &terminal).map_err(Failure::Error),
        Command::Check(arguments) => check::main(&arguments, &terminal),
        Command::Convert(arguments) => convert::main(&arguments, &terminal).map_err(Failure::Error),
        Command::Doctor(arguments) => doctor::main(&arguments, &terminal).map_err(Failure::Error),
    };
    terminal.finish(outcome)
}
