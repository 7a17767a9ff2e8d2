//! Each way in which a blob reaches raw memory. No test here opens a session, so Miri can run them all.

use std::sync::Arc;

use ferrule_core::{Blob, DType, Status};

fn values(blob: &Blob) -> Vec<i32> {
    blob.elements::<i32>().unwrap().to_vec()
}

#[test]
fn a_vector_is_taken_over_and_shared_by_its_reshapes() {
    let blob = Blob::from_vec(&[2, 3], vec![1_i32, 2, 3, 4, 5, 6]).unwrap();
    let (flat, copy) = (blob.reshape(&[-1]).unwrap(), blob.deep_copy().unwrap());
    blob.elements_mut::<i32>().unwrap().view_mut()[[1, 0]] = 9;
    drop(blob);
    assert_eq!((values(&flat), values(&copy)), (vec![1, 2, 3, 9, 5, 6], vec![1, 2, 3, 4, 5, 6]));
}

#[test]
fn zeros_are_zero_in_memory_that_was_used_before() {
    // The last size comes from the arena.
    for count in [0, 1, 1000, 20_000] {
        for _ in 0..2 {
            let blob = Blob::zeros(DType::Uint8, &[count, 4]).unwrap();
            // Whole slices are compared and copied, because Miri takes minutes over a loop of this length.
            let size = count as usize * 4;
            assert!(*blob.bytes().unwrap() == *vec![0_u8; size]);
            blob.write(0, size, DType::Uint8, &vec![7; size]).unwrap();
        }
    }
}

#[test]
fn borrowed_memory_is_written_in_place_and_must_be_aligned() {
    let mut memory = [1_i32, 2, 3];
    let start = memory.as_mut_ptr().cast::<u8>();
    // SAFETY: both ranges lie within `memory`, which is not touched while a blob over it lives.
    let (blob, misaligned) = unsafe {
        (Blob::borrow(DType::Int32, &[3], start, 12), Blob::borrow(DType::Int32, &[2], start.add(1), 8))
    };
    assert_eq!(misaligned.unwrap_err().status(), Status::BadArgument);
    blob.unwrap().write(1, 1, DType::Int8, &[0xFF]).unwrap();
    assert_eq!(memory, [1, -1, 3]);
}

#[test]
fn the_owner_of_adopted_memory_is_dropped_with_the_last_blob_or_on_failure() {
    let memory = Arc::new([5_i32, 6]);
    let start = Arc::as_ptr(&memory).cast_mut().cast();
    // SAFETY: the owner keeps the memory alive, and nothing writes it.
    let adopt =
        |shape: &[i64]| unsafe { Blob::adopt(DType::Int32, shape, start, 8, Box::new(memory.clone())) };
    assert!(adopt(&[3]).is_err());
    let sequence = Blob::sequence(vec![adopt(&[2]).unwrap()]).unwrap();
    assert_eq!((values(&sequence.parts()[0]), Arc::strong_count(&memory)), (vec![5, 6], 2));
    drop(sequence);
    assert_eq!(Arc::strong_count(&memory), 1);
}

#[test]
fn strides_may_be_negative_or_zero() {
    let memory = [0_i32, 1, 2, 3, 4, 5];
    let copy = |first: usize, strides: [i64; 2]| {
        // SAFETY: each case below stays within `memory`.
        values(
            &unsafe {
                Blob::from_strided(DType::Int32, &[2, 3], &strides, memory.as_ptr().add(first).cast())
            }
            .unwrap(),
        )
    };
    assert_eq!(copy(0, [1, 2]), [0, 2, 4, 1, 3, 5]);
    assert_eq!(copy(5, [-3, -1]), [5, 4, 3, 2, 1, 0]);
    assert_eq!(copy(1, [0, 1]), [1, 2, 3, 1, 2, 3]);
}

#[test]
fn small_values_survive_a_cast_to_each_type_and_back() {
    use DType::*;
    let blob = Blob::from_slice(&[5], &[0_i32, 1, 1, 0, 1]).unwrap();
    for dtype in [Bool, Int2, Uint4, Int8, Uint16, Int64, Float16, Float32, Float64] {
        let cast = blob.cast(dtype).unwrap();
        assert_eq!(values(&cast.cast(Int32).unwrap()), [0, 1, 1, 0, 1], "{dtype}");
        // The target of a read needs no alignment.
        let mut bytes = [0xFF; 9];
        cast.read(2, 2, Int32, &mut bytes[1..]).unwrap();
        assert_eq!(bytes[1..], [1_i32.to_ne_bytes(), 0_i32.to_ne_bytes()].concat(), "{dtype}");
    }
}

#[test]
fn strings_that_were_read_outlive_an_overwrite() {
    let blob = Blob::from_texts(["one", ""]).unwrap();
    let before = blob.strings().unwrap();
    blob.copy_from(&Blob::from_texts(["", "three"]).unwrap()).unwrap();
    assert_eq!(before.iter().collect::<Vec<_>>(), [&b"one"[..], b""]);
    assert_eq!(blob.strings().unwrap().get(1), Some(&b"three"[..]));
}

#[test]
fn a_reader_never_sees_half_of_a_write() {
    let blob = Blob::zeros(DType::Int32, &[8]).unwrap();
    let add_one_to_all = || {
        let mut written = 0;
        for _ in 0..if cfg!(miri) { 20 } else { 5000 } {
            if let Ok(mut elements) = blob.elements_mut::<i32>() {
                elements.iter_mut().for_each(|element| *element += 1);
                written += 1;
            }
            match blob.deep_copy() {
                Ok(copy) => assert!(values(&copy).windows(2).all(|pair| pair[0] == pair[1])),
                Err(error) => assert_eq!(error.status(), Status::Busy),
            }
        }
        written
    };
    let written: i32 = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(add_one_to_all)).into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    assert_eq!(values(&blob), [written; 8]);
}
