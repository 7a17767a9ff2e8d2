//! What a worker process adds to a run.

use std::hint::black_box;
use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;

use ferrule_benches::{Tensor, ferrule, model};

use crate::calls::{ONE_THREAD, ONNX_RUNTIME, open_both};
use crate::harness::{Bench, Target, check_equal};
use crate::large;

/// Answers each message on standard input, which is a socket.
pub fn echo() {
    let (mut socket, mut message) =
        (UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned().unwrap()), [0; 128]);
    while socket.read_exact(&mut message).is_ok() {
        socket.write_all(&message).unwrap();
    }
}

/// The seconds that isolation adds to a run, and those of `yardstick`.
fn added(bench: &mut Bench, name: &str, inputs: &[Tensor], yardstick: impl FnMut()) -> (f64, f64) {
    let (plain, peer) = open_both("relu.onnx", inputs);
    let isolated = ferrule::Session::open(
        &model("relu.onnx"),
        &[ONE_THREAD, ONNX_RUNTIME, ("isolated", "true")],
        inputs,
    );
    check_equal(&isolated.run(), &peer.run());
    let (whole, yardstick) = bench.compare(name, 2.0, || drop(isolated.run()), yardstick);
    let (in_process, _) =
        bench.compare(&format!("{name} in process"), 0.5, || drop(plain.run()), || drop(peer.run()));
    (whole - in_process, yardstick)
}

pub fn run(bench: &mut Bench) {
    let (mut socket, theirs) = UnixStream::pair().unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap())
        .arg("--echo")
        .stdin(OwnedFd::from(theirs))
        .spawn()
        .unwrap();
    let round_trip =
        move || socket.write_all(&[1; 128]).and_then(|()| socket.read_exact(&mut [0; 128])).unwrap();
    let times = added(bench, "isolated small", &[Tensor::floats("x", &[1, 16])], round_trip);
    child.wait().unwrap();
    bench.times(
        "What isolation adds to a small call",
        "a socket-pair round trip",
        times,
        Target::AtMost(2.0),
    );

    let (source, mut target) = (vec![1_u8; 64 << 20], vec![2_u8; 64 << 20]);
    let copy = || black_box(&mut target).copy_from_slice(black_box(&source));
    let (extra, copy) = added(bench, "isolated large", &large::case(large::RELU).1, copy);
    bench.times(
        "What isolation adds to 64 MB, each way",
        "one copy of it",
        (extra / 2.0, copy),
        Target::AtMost(2.0),
    );
}
