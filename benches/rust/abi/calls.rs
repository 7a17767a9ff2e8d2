//! What a small call costs, and how that grows with threads, inputs and live handles.

use ferrule_benches::{Tensor, ferrule, model, raw};

use crate::harness::{Bench, Target, check_equal};

pub const ONE_THREAD: (&str, &str) = ("threads", "1");
/// With the same engine on both sides, a row measures only the call.
pub const ONNX_RUNTIME: (&str, &str) = ("engine", "onnxruntime");

/// Both sides on one thread, checked to agree.
pub fn open_both(file: &str, inputs: &[Tensor]) -> (ferrule::Session, raw::Session) {
    let sides = (
        ferrule::Session::open(&model(file), &[ONE_THREAD, ONNX_RUNTIME], inputs),
        raw::Session::open(&model(file), 1, inputs),
    );
    (0..3).for_each(|_| check_equal(&sides.0.run(), &sides.1.run()));
    sides
}

pub fn small(bench: &mut Bench) {
    let inputs = [Tensor::floats("x", &[1, 16])];
    for (label, file) in [("Relu 1×16", "relu.onnx"), ("small MLP", "mlp.onnx")] {
        let (ours, peer) = open_both(file, &inputs);
        let times = bench.compare(&format!("run {file}"), 1.0, || drop(ours.run()), || drop(peer.run()));
        bench.times(&format!("C run, {label}"), "raw Run", times, Target::AtMost(1.2));

        let (buffer, mut preallocated) = (ours.run(), peer.run());
        let call = ours.bind(&buffer);
        let times =
            bench.compare(&format!("bound {file}"), 1.0, || call.run(), || peer.run_into(&mut preallocated));
        check_equal(&buffer, &preallocated);
        bench.times(&format!("C bound call, {label}"), "raw Run, preallocated", times, Target::AtMost(1.1));

        const CALLS: u32 = 5000;
        let twice = |run: &(dyn Fn() + Sync)| {
            std::thread::scope(|scope| {
                (0..2).for_each(|_| _ = scope.spawn(|| (0..CALLS).for_each(|_| run())))
            })
        };
        let (own, other) = bench.compare(
            &format!("threads {file}"),
            1.0,
            || twice(&|| drop(ours.run())),
            || twice(&|| drop(peer.run())),
        );
        let rate = |seconds: f64| 2.0 * f64::from(CALLS) / seconds;
        let work = format!("C runs from two threads, {label}");
        bench.row(
            &work,
            "raw Run from two threads",
            (rate(own), Some(rate(other))),
            "calls/s",
            Target::AtLeast(0.85),
            "",
        );
    }

    // Ferrule reuses its wrapping of shapes that repeat, so this is its worst case.
    let other = [Tensor::floats("x", &[2, 16])];
    let ((ours, peer), (second, second_peer)) =
        (open_both("relu.onnx", &inputs), open_both("relu.onnx", &other));
    let third = [Tensor::floats("x", &[3, 16])];
    let (third, third_peer) = open_both("relu.onnx", &third);
    let times = bench.compare(
        "shapes",
        1.0,
        || drop((ours.run_on(&second), ours.run_on(&third))),
        || drop((peer.run_on(&second_peer), peer.run_on(&third_peer))),
    );
    bench.times(
        "C run, Relu, a new shape each call",
        "raw Run",
        (times.0 / 2.0, times.1 / 2.0),
        Target::None,
    );
}

pub fn scaling(bench: &mut Bench) {
    for count in [10, 100, 1000] {
        let inputs: Vec<_> = (0..count).map(|at| Tensor::floats(&format!("x{at}"), &[1])).collect();
        let (ours, peer) = open_both(&format!("inputs_{count}.onnx"), &inputs);
        let (own, other) =
            bench.compare(&format!("inputs {count}"), 0.5, || drop(ours.run()), || drop(peer.run()));
        let each = (own / f64::from(count), other / f64::from(count));
        bench.times(&format!("C run with {count} inputs, per input"), "raw Run", each, Target::None);
    }

    // The two counts cannot take turns in one process, so each is timed against raw `Run`, which does not change.
    let inputs = [Tensor::floats("x", &[1, 16])];
    let ((ours, peer), mut handles) = (open_both("relu.onnx", &inputs), Vec::new());
    let [few, many] = [1000, 1_000_000].map(|count| {
        handles.resize_with(count, || ours.extra_handle());
        bench.compare(&format!("handles {count}"), 0.5, || drop(ours.run()), || drop(peer.run()))
    });
    bench.times(
        "C run with a million live handles",
        "the same with a thousand",
        (many.0 * few.1 / many.1, few.0),
        Target::AtMost(1.1),
    );
}
