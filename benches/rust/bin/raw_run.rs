//! `raw-run MODEL fresh|preallocated WIDTH OUTPUT SECONDS` prints the median nanoseconds of a bare
//! `OrtApi::Run` on `x` of float32[1, WIDTH], with one thread. It is the peer of the Java benchmarks.

use std::ffi::CString;
use std::time::Instant;

use ferrule_benches::{Tensor, median, raw};

const CALLS: u32 = 1000;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [model, mode, width, output, seconds] = &arguments[..] else {
        panic!("usage: raw-run MODEL fresh|preallocated WIDTH OUTPUT SECONDS")
    };
    let inputs = [Tensor::floats("x", &[1, width.parse().unwrap()])];
    let session = raw::Session::open(&CString::new(model.as_str()).unwrap(), 1, &inputs)
        .giving(&CString::new(output.as_str()).unwrap());
    let (mut output, is_fresh, seconds) = (session.run(), mode == "fresh", seconds.parse().unwrap());
    let (begun, mut samples) = (Instant::now(), Vec::new());
    while samples.is_empty() || begun.elapsed().as_secs_f64() < seconds {
        let start = Instant::now();
        (0..CALLS).for_each(|_| if is_fresh { drop(session.run()) } else { session.run_into(&mut output) });
        samples.push(start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS));
    }
    println!("{}", median(&mut samples));
}
