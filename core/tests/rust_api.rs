//! What only Rust callers have. All else is tested through the C ABI, in every language.

use std::path::PathBuf;
use std::time::Duration;

use ferrule_core::{Blob, DType, Options, Request, Session, Source, Status};
use ndarray::{Array2, array};

fn open(name: &str) -> Session {
    let models = std::env::var_os("FERRULE_MODELS").map_or_else(|| "../build/models".into(), PathBuf::from);
    Session::open(Source::Path(&models.join(name)), &Options::default().with("threads", 1).unwrap()).unwrap()
}

#[test]
fn a_transposed_array_runs_and_comes_back_as_a_view() {
    let x = Array2::from_shape_fn((16, 3), |(row, column)| row as f32 - 4.0 * column as f32);
    let outputs = open("relu.onnx").run(&[("x", &Blob::from_array(x.t()).unwrap())]).unwrap();
    assert_eq!(outputs[0].elements::<f32>().unwrap().view(), x.t().mapv(|value| value.max(0.0)).into_dyn());
}

#[test]
fn a_view_and_a_mutable_view_exclude_each_other() {
    let blob = Blob::from_vec(&[2, 2], vec![1_i32, 2, 3, 4]).unwrap();
    let reading = blob.elements::<i32>().unwrap();
    assert_eq!(blob.reshape(&[-1]).unwrap().elements_mut::<i32>().err().unwrap().status(), Status::Busy);
    drop(reading);
    let mut writing = blob.elements_mut::<i32>().unwrap();
    assert_eq!(blob.elements::<i32>().err().unwrap().status(), Status::Busy);
    writing.view_mut()[[1, 0]] = 9;
    drop(writing);
    assert_eq!(blob.elements::<i32>().unwrap().view(), array![[1, 2], [9, 4]].into_dyn());
}

#[test]
fn elements_of_another_type_or_an_invalid_bool_are_refused() {
    let flags = Blob::from_bytes(DType::Bool, &[2], &[1, 2]).unwrap();
    assert!(flags.elements::<bool>().err().unwrap().message().contains("neither 0 nor 1"));
    assert!(flags.elements::<u8>().err().unwrap().message().contains("cast it"));
    assert_eq!(*flags.cast(DType::Uint8).unwrap().elements::<u8>().unwrap(), [1, 1]);
}

#[test]
fn outputs_that_change_shape_after_many_that_did_not_are_right() {
    let session = open("nonzero.onnx");
    let mut random = fastrand::Rng::with_seed(2);
    for round in 0..40 {
        let x: Vec<f32> = (0..6).map(|at| if round < 10 { at % 2 } else { random.u8(0..2) }.into()).collect();
        let expected: Vec<i64> = (0..6).filter(|&at| x[at as usize] != 0.0).collect();
        let outputs = session.run(&[("x", &Blob::from_slice(&[6], &x).unwrap())]).unwrap();
        assert_eq!(*outputs[0].elements::<i64>().unwrap(), expected);
    }
}

#[test]
fn dropping_a_session_closes_it_for_its_futures_and_calls() {
    let session = open("relu.onnx");
    let mut request = Request::new();
    request.input("x", Blob::from_slice(&[1, 16], &[-1.0_f32; 16]).unwrap()).timeout(Duration::from_secs(60));
    let call = session.bind(&request, &[Blob::zeros(DType::Float32, &[1, 16]).unwrap()]).unwrap();
    let future = session.submit(&request).unwrap();
    assert_eq!(session.execute(&request).unwrap().generation(), 1);
    session.drain(None).unwrap();
    drop(session);
    assert_eq!(*future.outputs().unwrap()[0].elements::<f32>().unwrap(), [0.0; 16]);
    assert_eq!(call.run().unwrap_err().status(), Status::Closed);
}

#[test]
fn casts_between_integer_types_succeed_exactly_when_the_value_fits() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..2000 {
        let value = random.i64(..) >> random.u32(0..64);
        let blob = Blob::from_slice(&[1], &[value]).unwrap();
        let fits = [
            (DType::Int2, (-2..2).contains(&value)),
            (DType::Uint4, (0..16).contains(&value)),
            (DType::Int8, i8::try_from(value).is_ok()),
            (DType::Uint32, u32::try_from(value).is_ok()),
            (DType::Uint64, value >= 0),
        ];
        for (dtype, fits) in fits {
            let back = blob.cast(dtype).and_then(|cast| cast.cast(DType::Int64));
            assert_eq!(
                back.ok().map(|back| back.elements::<i64>().unwrap()[0]),
                fits.then_some(value),
                "{dtype}"
            );
        }
    }
}
