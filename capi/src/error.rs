//! The caller's error struct: filling it in, and reading its fields.
//!
//! The struct's layout is fixed and it owns no memory, so the fields are stored in its `message` array, after
//! the message. Each is a name and a value, both ending in a NUL.

use std::ffi::c_char;

use ferrule_core::Error;

use crate::{args, ferrule_status, guard};

/// The most bytes of the `message` array that fields may use. A field that does not fit is left out.
/// cbindgen:ignore
const MAX_FIELD_BYTES: usize = 1400;

/// The details of a failure, which the failed call fills in. The caller allocates it, usually on the stack.
/// It needs no initialising or freeing.
#[repr(C)]
pub struct ferrule_error {
    /// The status that the call returned.
    pub code: ferrule_status,
    /// The position of the image or of the table's row that caused the failure; otherwise -1.
    pub index: i32,
    /// Ferrule writes zeros here.
    pub reserved: [u64; 3],
    /// The message, in NUL-terminated UTF-8. One that does not fit is cut at a character boundary. The bytes
    /// after the NUL hold the fields that `ferrule_error_field` reads.
    pub message: [c_char; 2048],
}

#[cold]
pub(crate) unsafe fn report(failure: &Error, error: *mut ferrule_error) -> ferrule_status {
    let code = failure.status() as ferrule_status;
    if error.is_null() {
        return code;
    }
    let index = failure.index().and_then(|index| index.try_into().ok()).unwrap_or(-1);
    let mut filled = ferrule_error { code, index, reserved: [0; 3], message: [0; 2048] };
    let escape = |text: &str| text.replace('\0', "\\0");
    let mut fields = String::new();
    for field in failure.fields().map(|(name, value)| format!("{name}\0{}\0", escape(value))) {
        if fields.len() + field.len() <= MAX_FIELD_BYTES {
            fields += &field;
        }
    }
    let mut message = escape(failure.message());
    message.truncate(message.floor_char_boundary(filled.message.len() - 1 - fields.len()));
    let bytes = message.bytes().chain([0]).chain(fields.bytes());
    filled.message.iter_mut().zip(bytes).for_each(|(to, byte)| *to = byte as c_char);
    unsafe { error.write_unaligned(filled) };
    code
}

/// Copies out one field of `failure`, which a failed call has filled in, so that a program need not parse the
/// message. The text is empty if that error does not have the field. `field` is one of:
/// - `input` or `output`: the name of the input or output that caused the error.
/// - `file`: the path of the file that caused it.
/// - `option`: the key of the option that caused it, or of the option that would supply what is missing.
/// - `column`: the name of the table's column that caused it, or of one that the table lacks.
/// - `detail`: for an error with an `index`, the message without the item's position.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_error_field(
    failure: *const ferrule_error,
    field: *const c_char,
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let stored = args::slice(failure, 1, "failure")?[0].message.map(|byte| byte.to_ne_bytes()[0]);
            let field = args::text(field, "field")?;
            if !Error::FIELDS.contains(&field) {
                return Err(args::bad(format!(
                    "there is no field \"{field}\"; give one of {}",
                    Error::FIELDS.join(", ")
                )));
            }
            let parts: Vec<&[u8]> = stored.split(|&byte| byte == 0).skip(1).collect();
            let value = parts
                .as_chunks()
                .0
                .iter()
                .find_map(|[name, value]| (*name == field.as_bytes()).then_some(*value));
            args::give_text(&String::from_utf8_lossy(value.unwrap_or_default()), buffer, capacity, length)
        })
    }
}
