//! Batching under load and for a lone caller, and how late a deadline fires.

use std::time::{Duration, Instant};

use ferrule_benches::{Tensor, ferrule, median, model, quantile, raw};

use crate::calls::ONE_THREAD;
use crate::harness::{Bench, Target, check_equal};

const CALLERS: usize = 32;
const ROUNDS: usize = 9;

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
            while begun.elapsed() < Duration::from_millis(500) {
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
    let joined = raw::Session::open(&wide, 1, &rows);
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
    bench.row(
        "C, 32 callers with max_batch, wide MLP",
        "raw Run",
        (own.1, Some(other.1)),
        "rows/s",
        Target::AtLeast(4.0),
        &note,
    );
    drop(peers);

    bench.row(
        "The engine alone on the 32 rows, shared among the CPUs",
        "raw Run from 32 callers",
        (share as f64 * median(&mut ideal.rates), Some(other.1)),
        "rows/s",
        Target::Higher,
        "the ceiling of the batching rows",
    );

    let plain = ferrule::Session::open(&wide, &[ONE_THREAD], &inputs);
    let times = bench.compare("lone caller", 1.5, || drop(ours[0].run()), || drop(plain.run()));
    bench.times("C, a lone caller with max_batch", "the same without", times, Target::AtMost(1.05));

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
