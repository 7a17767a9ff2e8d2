//! Runs in which the engine does nearly all the work, and Ferrule must add neither time nor memory.

use std::process::Command;

use ferrule_benches::{Tensor, ferrule, model, raw};

use crate::calls::{ONE_THREAD, ONNX_RUNTIME, open_both};
use crate::harness::{Bench, Target};

pub const RELU: &str = "64 MB through Relu";
const MINILM: &str = "MiniLM, 64 tokens";

pub fn case(work: &str) -> (&'static str, Vec<Tensor>) {
    if work == RELU {
        return ("relu.onnx", vec![Tensor::floats("x", &[1 << 20, 16])]);
    }
    let tokens = |name, token: fn(u64) -> u64| Tensor::integers(name, &[1, 64], (0..64).map(token).collect());
    (
        "minilm/model.onnx",
        vec![
            tokens("input_ids", |at| 2000 + 37 * at),
            tokens("attention_mask", |_| 1),
            tokens("token_type_ids", |_| 0),
        ],
    )
}

pub fn run(bench: &mut Bench) {
    for work in [MINILM, RELU] {
        let (file, inputs) = case(work);
        let (ours, peer) = open_both(file, &inputs);
        let times = bench.compare(work, 3.0, || drop(ours.run()), || drop(peer.run()));
        bench.times(&format!("C, {work}"), "raw Run", times, Target::AtMost(1.02));
        let [own, other] = ["ferrule", "raw"].map(|side| {
            let output =
                Command::new(std::env::current_exe().unwrap()).args(["--peak", side, work]).output().unwrap();
            String::from_utf8(output.stdout).unwrap().trim().parse::<f64>().unwrap() / 1024.0
        });
        bench.row(
            &format!("C, {work}, peak memory"),
            "raw Run",
            (own, Some(other)),
            "MiB",
            Target::AtMost(1.0),
            "",
        );
    }
}

/// Loads and runs one side in this fresh process, and prints its peak resident memory in KiB.
pub fn print_peak(side: &str, work: &str) {
    let (file, inputs) = case(work);
    if side == "raw" {
        let session = raw::Session::open(&model(file), 1, &inputs);
        (0..10).for_each(|_| drop(session.run()));
    } else {
        let session = ferrule::Session::open(&model(file), &[ONE_THREAD, ONNX_RUNTIME], &inputs);
        (0..10).for_each(|_| drop(session.run()));
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    println!(
        "{}",
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim_end_matches("kB")
    );
}
