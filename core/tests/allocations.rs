//! Bound calls and bound streams allocate nothing of Ferrule's. The runtime's own `malloc` is not counted.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::path::PathBuf;

use ferrule_core::{Blob, BoundCall, DType, Options, Request, Session, Source};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The allocations of 1,000 runs after the first, and the last output.
fn count(name: &str, bind: fn(&Session, &Request<'_>, &[Blob]) -> BoundCall) -> (usize, Vec<f32>) {
    let models = std::env::var_os("FERRULE_MODELS").map_or_else(|| "../build/models".into(), PathBuf::from);
    let options = Options::default().with("threads", 1).unwrap();
    let session = Session::open(Source::Path(&models.join(name)), &options).unwrap();
    let (mut request, y) = (Request::new(), Blob::zeros(DType::Float32, &[1, 4]).unwrap());
    request.input("x", Blob::from_slice(&[1, 4], &[1.0_f32; 4]).unwrap()).outputs(["y"]);
    let call = bind(&session, &request, std::slice::from_ref(&y));
    call.run().unwrap();
    let before = ALLOCATIONS.get();
    assert!(before > 0);
    (0..1000).for_each(|_| call.run().unwrap());
    (ALLOCATIONS.get() - before, y.elements::<f32>().unwrap().to_vec())
}

#[test]
fn a_bound_call_allocates_nothing() {
    let found = count("scale_2.onnx", |session, request, outputs| session.bind(request, outputs).unwrap());
    assert_eq!(found, (0, vec![2.0; 4]));
}

#[test]
fn a_bound_stream_allocates_nothing() {
    let found = count("accumulator.onnx", |session, request, outputs| {
        session.stream(&[("next_state", "state")], &Request::new()).unwrap().bind(request, outputs).unwrap()
    });
    assert_eq!(found, (0, vec![1001.0; 4]));
}
