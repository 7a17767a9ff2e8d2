//! Log messages are queued here for a Java daemon thread, so that no native thread is attached to the JVM.

use std::collections::VecDeque;
use std::ffi::{CStr, c_char, c_void};
use std::sync::{Condvar, Mutex, PoisonError};

use jni::objects::JByteArray;

use crate::arrays::Arrays;
use crate::failure::Result;

/// When the queue has this many messages, each new one replaces the oldest.
const MAX_QUEUED: usize = 1 << 16;

/// Each entry is the message's level as a byte, its tag, a NUL, and its text.
static QUEUE: Mutex<VecDeque<Vec<u8>>> = Mutex::new(VecDeque::new());
static ARRIVED: Condvar = Condvar::new();

unsafe extern "C" fn enqueue(_: *mut c_void, level: i32, tag: *const c_char, message: *const c_char) {
    // SAFETY: the ABI passes two C strings that stay valid until the callback returns.
    let (tag, message) = unsafe { (CStr::from_ptr(tag), CStr::from_ptr(message)) };
    let record = [&[level as u8], tag.to_bytes_with_nul(), message.to_bytes()].concat();
    let mut queue = QUEUE.lock().unwrap_or_else(PoisonError::into_inner);
    if queue.len() == MAX_QUEUED {
        queue.pop_front();
    }
    queue.push_back(record);
    ARRIVED.notify_one();
}

pub fn install_callback() -> Result<()> {
    call!(ferrule_set_log_callback(Some(enqueue), std::ptr::null_mut()))
}

natives! {
    /// Waits for the next message.
    fn nextLog(env) -> JByteArray<'local> {
        let queue = QUEUE.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = ARRIVED.wait_while(queue, |queue| queue.is_empty());
        let record = waited.unwrap_or_else(PoisonError::into_inner).pop_front();
        env.new_bytes(&record.unwrap_or_default())
    }
}
