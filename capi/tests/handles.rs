//! Blob handles through the C ABI, used and released from several threads. No test here opens a session, so Miri
//! can run them all.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each passes pointers to live local variables")]

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ferrule::*;
use ferrule_core::{DType, Status};

const INT32: ferrule_dtype = DType::Int32 as ferrule_dtype;
const BAD_HANDLE: ferrule_status = Status::BadHandle as ferrule_status;

/// The memory of a test blob. The count of its `Arc` shows whether the deleter has run.
struct Memory {
    values: [i32; 4],
    _witness: Arc<()>,
}

unsafe extern "C" fn delete(memory: *mut c_void) {
    drop(unsafe { Box::from_raw(memory.cast::<Memory>()) });
}

/// A blob of four times `value`, which holds a clone of `witness` until it is freed.
fn adopt(value: i32, witness: &Arc<()>) -> ferrule_blob {
    let memory = Box::into_raw(Box::new(Memory { values: [value; 4], _witness: witness.clone() }));
    let mut blob = ferrule_blob::default();
    let status = unsafe {
        let data = (&raw mut (*memory).values).cast();
        ferrule_blob_adopt(INT32, &4, 1, data, 16, 0, Some(delete), memory.cast(), &mut blob, null_mut())
    };
    assert_eq!(status, 0);
    blob
}

fn read(blob: ferrule_blob) -> Result<[i32; 4], ferrule_status> {
    let mut values = [0; 4];
    match unsafe { ferrule_blob_read(blob, 0, 4, INT32, values.as_mut_ptr().cast(), 16, null_mut()) } {
        0 => Ok(values),
        status => Err(status),
    }
}

fn release(blob: ferrule_blob) -> ferrule_status {
    unsafe { ferrule_blob_release(blob, null_mut()) }
}

#[test]
fn a_released_or_forged_handle_is_refused_with_a_message() {
    let witness = Arc::default();
    let blob = adopt(1, &witness);
    assert_eq!((release(blob), Arc::strong_count(&witness)), (0, 1));
    for id in [blob.id, blob.id | 0xFFFF_FFFF, blob.id | 0xFF_FFFF << 32] {
        let mut error = MaybeUninit::<ferrule_error>::uninit();
        assert_eq!(unsafe { ferrule_blob_release(ferrule_blob { id }, error.as_mut_ptr()) }, BAD_HANDLE);
        let message = unsafe { CStr::from_ptr(error.assume_init_ref().message.as_ptr()) };
        assert!(message.to_str().unwrap().contains("closed or released"));
    }
}

#[test]
fn memory_outlives_its_handle_in_a_sequence_and_in_a_dlpack_export() {
    let witness = Arc::default();
    let blob = adopt(3, &witness);
    let ([mut sequence, mut part, mut imported], mut tensor) = ([ferrule_blob::default(); 3], null_mut());
    let mut view = MaybeUninit::<ferrule_view>::uninit();
    unsafe {
        assert_eq!(ferrule_blob_sequence(&blob, 1, &mut sequence, null_mut()), 0);
        assert_eq!(release(blob), 0);
        assert_eq!(ferrule_blob_parts(sequence, 0, 1, &mut part, null_mut()), 0);
        assert_eq!(ferrule_blob_to_dlpack(part, &mut tensor, null_mut()), 0);
        assert_eq!([sequence, part].map(release), [0, 0]);
        assert_eq!(ferrule_blob_from_dlpack(tensor, &mut imported, null_mut()), 0);
        assert_eq!(ferrule_blob_view(imported, view.as_mut_ptr(), null_mut()), 0);
        view.assume_init_ref().data.cast::<i32>().write(4);
    }
    assert_eq!((read(imported), Arc::strong_count(&witness)), (Ok([4, 3, 3, 3]), 2));
    assert_eq!((release(imported), Arc::strong_count(&witness)), (0, 1));
}

#[test]
fn handles_stay_valid_while_the_table_grows() {
    let witness = Arc::default();
    let blobs: Vec<_> = (0..300).map(|value| adopt(value, &witness)).collect();
    for (value, blob) in (0..).zip(blobs) {
        assert_eq!((read(blob), release(blob)), (Ok([value; 4]), 0));
    }
    assert_eq!(Arc::strong_count(&witness), 1);
}

/// Readers get the ids without synchronisation, so only the table orders their accesses.
#[test]
fn a_handle_that_is_released_during_its_use_gives_its_own_values_or_an_error() {
    let witness = Arc::default();
    let ids = [0, 1].map(|value| AtomicU64::new(adopt(value, &witness).id));
    let work = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..if cfg!(miri) { 60 } else { 20_000 } {
            let value = random.i32(0..2);
            let shared = &ids[value as usize];
            let (blob, mut retained) = (ferrule_blob { id: shared.load(Relaxed) }, ferrule_blob::default());
            match random.u8(0..3) {
                0 => assert!([Ok([value; 4]), Err(BAD_HANDLE)].contains(&read(blob))),
                1 => match unsafe { ferrule_blob_retain(blob, &mut retained, null_mut()) } {
                    0 => assert_eq!((read(retained), release(retained)), (Ok([value; 4]), 0)),
                    status => assert_eq!(status, BAD_HANDLE),
                },
                _ => {
                    // A release must see the handle that another thread made, so this exchange does synchronise.
                    let id = shared.swap(adopt(value, &witness).id, std::sync::atomic::Ordering::AcqRel);
                    assert_eq!(release(ferrule_blob { id }), 0);
                }
            }
        }
    };
    std::thread::scope(|scope| (0..3).for_each(|seed| _ = scope.spawn(move || work(seed))));
    assert_eq!(ids.map(|id| release(ferrule_blob { id: id.into_inner() })), [0, 0]);
    assert_eq!(Arc::strong_count(&witness), 1);
}
