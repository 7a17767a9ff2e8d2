//! Batching under load and for a lone caller, and how late a deadline fires.

use std::time::{Duration, Instant};

use ferrule_benches::{Tensor, ferrule, median, model, quantile, raw};

use crate::calls::ONE_THREAD;
use crate::harness::{Bench, Target, check_equal};

const CALLERS: usize = 32;
const ROUNDS: usize = 9;
const ROUND: Duration = Duration::from_millis(250);

#[derive(Default)]
struct Load {
    rates: Vec<f64>,
    latencies: Vec<f64>,
}

impl Load {
    fn add_round(&mut self, callers: usize, run: &(dyn Fn() + Sync)) {
        let (begun, barrier) = (Instant::now(), std::sync::Barrier::new(callers));
        let call_for_a_while = || {
            barrier.wait();
            let mut latencies = Vec::new();
            while begun.elapsed() < ROUND {
                let start = Instant::now();
                run();
                latencies.push(start.elapsed().as_secs_f64() * 1e3);
            }
            latencies
        };
        let latencies: Vec<f64> = std::thread::scope(|scope| {
            let callers: Vec<_> = (0..callers).map(|_| scope.spawn(call_for_a_while)).collect();
            callers.into_iter().flat_map(|caller| caller.join().unwrap()).collect()
        });
        self.rates.push(latencies.len() as f64 / begun.elapsed().as_secs_f64());
        self.latencies.extend(latencies);
    }

    /// The threads, rows a second, p50 and p99 of whichever thread count served more rows.
    fn best(loads: &mut [Self], threads: [usize; 2]) -> (usize, f64, f64, f64) {
        let summaries = loads.iter_mut().zip(threads).map(|(load, threads)| {
            (
                threads,
                median(&mut load.rates),
                median(&mut load.latencies),
                quantile(&mut load.latencies, 0.99),
            )
        });
        summaries.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap()
    }
}

pub fn run(bench: &mut Bench) {
    wide(bench);
    never_slower(bench);
    deadline(bench);
}

fn wide(bench: &mut Bench) {
    let (wide, inputs) = (model("mlp_wide.onnx"), [Tensor::floats("x", &[1, 256])]);
    let threads = [1, std::thread::available_parallelism().unwrap().get()];
    let ours = threads.map(|count| {
        ferrule::Session::open(&wide, &[("threads", &count.to_string()), ("max_batch", "64")], &inputs)
    });
    let peers = threads.map(|count| raw::Session::open(&wide, count as i32, &inputs));
    std::thread::scope(|scope| {
        (0..CALLERS).for_each(|_| {
            _ = scope.spawn(|| (0..20).for_each(|_| check_equal(&ours[0].run(), &peers[0].run())))
        })
    });
    let (mut own, mut other) = (<[Load; 2]>::default(), <[Load; 2]>::default());
    // No batching can do better than every CPU running its share of the rows, with no caller to wake.
    let (cpus, mut ideal) = (threads[1], Load::default());
    let share = CALLERS.div_ceil(cpus);
    let rows = [Tensor::floats("x", &[share as i64, 256])];
    let joined = ferrule::Session::open(&wide, &[ONE_THREAD], &rows);
    for at in (0..2).cycle().take(2 * ROUNDS) {
        other[at].add_round(CALLERS, &|| drop(peers[at].run()));
        own[at].add_round(CALLERS, &|| drop(ours[at].run()));
        if at == 0 {
            ideal.add_round(cpus, &|| drop(joined.run()));
        }
    }
    let (own, other) = (Load::best(&mut own, threads), Load::best(&mut other, threads));
    let describe = |(threads, _, p50, p99)| format!("threads = {threads}, p50 {p50:.2} ms, p99 {p99:.2} ms");
    let note = format!("{}; peer {}", describe(own), describe(other));
    let (work, ceiling) = ("C, 32 callers with max_batch, wide MLP", share as f64 * median(&mut ideal.rates));
    let against = "the engine on ready-made batches";
    bench.row(work, against, (own.1, Some(ceiling)), "rows/s", Target::AtLeast(0.8), &describe(own));
    bench.row(work, "raw Run", (own.1, Some(other.1)), "rows/s", Target::Higher, &note);
    drop(peers);

    let plain = ferrule::Session::open(&wide, &[ONE_THREAD], &inputs);
    let times = bench.compare("lone caller", 1.5, || drop(ours[0].run()), || drop(plain.run()));
    bench.times("C, a lone caller with max_batch", "the same without", times, Target::AtMost(1.05));
}

/// Runs that are cheaper than a wake-up, and runs so large that joining them saves nothing.
fn never_slower(bench: &mut Bench) {
    let cpus = std::thread::available_parallelism().unwrap().get();
    for (label, rows) in [("small MLP", 1), ("small MLP, 256 rows a call", 256)] {
        let inputs = [Tensor::floats("x", &[rows as i64, 16])];
        let measure = |threads: usize| {
            let sessions = [CALLERS * rows, 0].map(|max_batch| {
                let options = [("threads", &*threads.to_string()), ("max_batch", &*max_batch.to_string())];
                ferrule::Session::open(&model("mlp.onnx"), &options, &inputs)
            });
            let mut loads = <[Load; 2]>::default();
            for at in [0, 1, 1, 0].into_iter().cycle().take(2 * ROUNDS) {
                loads[at].add_round(CALLERS, &|| drop(sessions[at].run()));
            }
            let [ours, other] = loads.map(|mut load| rows as f64 * median(&mut load.rates));
            (threads, ours, other)
        };
        let worse = [1, cpus].map(measure).into_iter().min_by(|a, b| (a.1 / a.2).total_cmp(&(b.1 / b.2)));
        let (threads, ours, other) = worse.unwrap();
        bench.row(
            &format!("C, 32 callers with max_batch, {label}"),
            "the same without",
            (ours, Some(other)),
            "rows/s",
            Target::AtLeast(0.95),
            &format!("threads = {threads}, the worse of 1 and {cpus}"),
        );
    }
}

fn deadline(bench: &mut Bench) {
    let trips = [Tensor::integers("trips", &[], vec![1 << 60])];
    let endless = ferrule::Session::open(&model("endless.onnx"), &[ONE_THREAD], &trips);
    let lateness = |_| {
        let start = Instant::now();
        assert_eq!(endless.run_for(0.01), ferrule::DEADLINE);
        (start.elapsed().as_secs_f64() - 0.01) * 1e3
    };
    let mut late: Vec<f64> = (0..200).map(lateness).collect();
    let note = format!("p50 {:.2} ms", median(&mut late));
    bench.row(
        "C, lateness of a deadline on an endless Loop, p99",
        "",
        (quantile(&mut late, 0.99), None),
        "ms",
        Target::AtMost(5.0),
        &note,
    );
}
