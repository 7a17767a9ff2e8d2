//! Log messages wait here for a Java daemon thread, so that no native thread is ever attached to the JVM.

use std::collections::VecDeque;
use std::ffi::{CStr, c_char, c_void};
use std::sync::{Condvar, Mutex, PoisonError};

use crate::env::Bytes;
use crate::failure::Result;

/// If Java falls further behind than this, the oldest messages go.
const KEPT: usize = 1 << 16;

/// Each is its level as a byte, its tag, a NUL, and its text.
static WAITING: Mutex<VecDeque<Vec<u8>>> = Mutex::new(VecDeque::new());
static ARRIVED: Condvar = Condvar::new();

unsafe extern "C" fn keep(_: *mut c_void, level: i32, tag: *const c_char, message: *const c_char) {
    // SAFETY: both are C strings for the length of the callback.
    let (tag, message) = unsafe { (CStr::from_ptr(tag), CStr::from_ptr(message)) };
    let record = [&[level as u8], tag.to_bytes_with_nul(), message.to_bytes()].concat();
    let mut waiting = WAITING.lock().unwrap_or_else(PoisonError::into_inner);
    if waiting.len() == KEPT {
        waiting.pop_front();
    }
    waiting.push_back(record);
    ARRIVED.notify_one();
}

pub fn collect() -> Result<()> {
    call!(ferrule_set_log_callback(Some(keep), std::ptr::null_mut()))
}

natives! {
    /// Waits for the next message.
    fn nextLog(env) -> Bytes {
        let waiting = WAITING.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = ARRIVED.wait_while(waiting, |waiting| waiting.is_empty());
        let record = waited.unwrap_or_else(PoisonError::into_inner).pop_front();
        env.new_bytes(&record.unwrap_or_default())
    }
}
