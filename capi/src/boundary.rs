//! The panic boundary: it turns every error and every panic into a status and a message.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ferrule_core::{Error, Result};

use crate::error::report;
use crate::{FERRULE_OK, ferrule_error, ferrule_status};

/// Runs the body of an export.
#[inline]
pub(crate) unsafe fn guard(error: *mut ferrule_error, body: impl FnOnce() -> Result<()>) -> ferrule_status {
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        #[cfg(feature = "fault-injection")]
        fault::reach(fault::BEFORE);
        let result = body();
        #[cfg(feature = "fault-injection")]
        fault::reach(fault::AFTER);
        result
    }));
    match outcome {
        Ok(Ok(())) => FERRULE_OK,
        Ok(Err(failure)) => unsafe { report(&failure, error) },
        Err(panic) => unsafe { report(&Error::from_panic(&*panic), error) },
    }
}

/// cbindgen:ignore
#[cfg(feature = "fault-injection")]
pub(crate) mod fault {
    use std::cell::Cell;

    pub const BEFORE: i32 = 1;
    pub const HOLDING_A_HANDLE: i32 = 2;
    pub const AFTER: i32 = 3;

    thread_local!(static ARMED: Cell<i32> = const { Cell::new(0) });

    /// Makes this thread panic once, when a call next reaches a stage: 1 on entry, 2 while it holds a handle,
    /// 3 after its work. 0 disarms.
    #[unsafe(no_mangle)]
    pub extern "C" fn ferrule_test_panic(stage: i32) {
        ARMED.set(stage);
    }

    pub fn reach(stage: i32) {
        if ARMED.get() == stage {
            ARMED.set(0);
            std::panic::resume_unwind(Box::new("forced by ferrule_test_panic"));
        }
    }
}

#[cfg(feature = "fault-injection")]
pub use fault::ferrule_test_panic;
