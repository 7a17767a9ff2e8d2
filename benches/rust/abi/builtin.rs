//! The built-in engine against ONNX Runtime, on the models that services embed. One thread each.

use std::cell::RefCell;
use std::ffi::CStr;

use ferrule_benches::{Tensor, ferrule, model, raw};

use crate::calls::ONE_THREAD;
use crate::harness::{Bench, Target, check_equal};

const FEATURES: usize = 50;
/// How many different rows the calls take turns with.
const POOL: usize = 8192;

fn open_both(file: &str, inputs: &[Tensor], output: &'static CStr) -> (ferrule::Session, raw::Session) {
    let ours = ferrule::Session::open(&model(file), &[ONE_THREAD], inputs).giving(output);
    (ours, raw::Session::open(&model(file), 1, inputs).giving(output))
}

/// Rows that are distributed as the training data is: normal, with 5% missing.
fn pool() -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(2);
    let mut value =
        || if random.f32() < 0.05 { f32::NAN } else { (0..12).map(|_| random.f32()).sum::<f32>() - 6.0 };
    (0..POOL * FEATURES).map(|_| value()).collect()
}

pub fn run(bench: &mut Bench) {
    let forests = [
        ("XGBoost 500×6", "xgboost_500x6"),
        ("LightGBM 500×31", "lightgbm_500x31"),
        ("random forest 100×14", "forest_100x14"),
    ];
    let pool = pool();
    for (label, name) in forests {
        for (amount, rows, target) in [("one row", 1, 0.2), ("1,024 rows", 1024, 0.1)] {
            let inputs = RefCell::new([Tensor::floats("x", &[rows as i64, FEATURES as i64])]);
            let (ours, peer) = open_both(&format!("{name}.onnx"), &*inputs.borrow(), c"probabilities");
            let batches = RefCell::new(pool.chunks(rows * FEATURES).cycle());
            let advance = || inputs.borrow_mut()[0].set_floats(batches.borrow_mut().next().unwrap());
            advance();
            check_equal(&ours.run(), &peer.run());
            let (own, other) = (|| drop((advance(), ours.run())), || drop((advance(), peer.run())));
            let times = bench.compare(&format!("{name} {rows}"), 0.7, own, other);
            bench.times(&format!("C {label} as ONNX, {amount}"), "raw Run", times, Target::AtMost(target));
        }
    }

    let small =
        [("small MLP", "mlp", 16, c"y"), ("logistic regression", "logistic_dense", 30, c"probabilities")];
    for (label, name, width, output) in small {
        let inputs = [Tensor::floats("x", &[1, width])];
        let (ours, peer) = open_both(&format!("{name}.onnx"), &inputs, output);
        let (buffer, mut preallocated) = (ours.run(), peer.run());
        let call = ours.bind(&buffer);
        let times = bench.compare(
            &format!("builtin {name}"),
            0.7,
            || call.run(),
            || peer.run_into(&mut preallocated),
        );
        check_equal(&buffer, &preallocated);
        let work = format!("C bound call on the built-in engine, {label}");
        bench.times(&work, "raw Run, preallocated", times, Target::AtMost(0.15));
    }
}
