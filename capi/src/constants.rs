//! The integer types that stand for enums. The header gets their values from the core's own tables.

use ferrule_core::{DType, Kind, Status};

/// `FERRULE_OK` or a failure, such as `FERRULE_BAD_ARGUMENT`.
pub type ferrule_status = i32;
/// An element type, such as `FERRULE_FLOAT32`.
pub type ferrule_dtype = i32;
/// A kind of value, such as `FERRULE_KIND_TENSOR`.
pub type ferrule_kind = i32;
/// What options configure, such as `FERRULE_SCOPE_SESSION`.
pub type ferrule_scope = i32;

/// cbindgen:ignore
#[allow(missing_docs, reason = "the header documents them")]
mod values {
    use super::*;

    pub const FERRULE_ABI_VERSION: u32 = 2;
    pub const FERRULE_OK: ferrule_status = 0;
    pub const FERRULE_BAD_ARGUMENT: ferrule_status = Status::BadArgument as i32;
    pub const FERRULE_BUFFER_TOO_SMALL: ferrule_status = Status::BufferTooSmall as i32;
    pub const FERRULE_INTERNAL: ferrule_status = Status::Internal as i32;
    pub const FERRULE_STRING: ferrule_dtype = DType::String as i32;
    pub const FERRULE_KIND_TENSOR: ferrule_kind = Kind::Tensor as i32;
    pub const FERRULE_READ_ONLY: u32 = 1;
    pub const FERRULE_COPY_STRINGS: u32 = 2;
    pub const FERRULE_COPY_SCORES: u32 = 4;
    pub const FERRULE_INPUTS: i32 = 1;
    pub const FERRULE_OUTPUTS: i32 = 2;
    pub const FERRULE_ROWS_UNKNOWN: i32 = 0;
    pub const FERRULE_ROWS_INDEPENDENT: i32 = 1;
    pub const FERRULE_ROWS_DEPENDENT: i32 = 2;
    pub const FERRULE_CELL_NULL: i32 = 0;
    pub const FERRULE_CELL_BOOL: i32 = 1;
    pub const FERRULE_CELL_INTEGER: i32 = 2;
    pub const FERRULE_CELL_FLOAT: i32 = 3;
    pub const FERRULE_CELL_TEXT: i32 = 4;
    pub const FERRULE_CELL_LIST: i32 = 5;
    pub const FERRULE_CELL_OTHER: i32 = 6;
    pub const FERRULE_VIEW_RANK: usize = 8;
}
pub use values::*;
