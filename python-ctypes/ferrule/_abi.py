"""The declarations of include/ferrule.h. Written by generate.py; do not edit."""
# fmt: off
# ruff: noqa

from ctypes import *
from typing import Any

FERRULE_OK = 0
FERRULE_BAD_ARGUMENT = 1
FERRULE_BAD_HANDLE = 2
FERRULE_SPEC_MISMATCH = 3
FERRULE_NOT_FOUND = 4
FERRULE_BAD_MODEL = 5
FERRULE_UNSUPPORTED = 6
FERRULE_LIMIT = 7
FERRULE_OUT_OF_MEMORY = 8
FERRULE_BUFFER_TOO_SMALL = 9
FERRULE_IO = 10
FERRULE_BUSY = 11
FERRULE_DEADLINE = 12
FERRULE_CANCELLED = 13
FERRULE_OVERLOADED = 14
FERRULE_FORKED = 15
FERRULE_WORKER_DIED = 16
FERRULE_ENGINE = 17
FERRULE_INTERNAL = 18
FERRULE_CLOSED = 19

FERRULE_FLOAT32 = 1
FERRULE_UINT8 = 2
FERRULE_INT8 = 3
FERRULE_UINT16 = 4
FERRULE_INT16 = 5
FERRULE_INT32 = 6
FERRULE_INT64 = 7
FERRULE_STRING = 8
FERRULE_BOOL = 9
FERRULE_FLOAT16 = 10
FERRULE_FLOAT64 = 11
FERRULE_UINT32 = 12
FERRULE_UINT64 = 13
FERRULE_COMPLEX64 = 14
FERRULE_COMPLEX128 = 15
FERRULE_BFLOAT16 = 16
FERRULE_FLOAT8_E4M3FN = 17
FERRULE_FLOAT8_E4M3FNUZ = 18
FERRULE_FLOAT8_E5M2 = 19
FERRULE_FLOAT8_E5M2FNUZ = 20
FERRULE_UINT4 = 21
FERRULE_INT4 = 22
FERRULE_FLOAT4_E2M1FN = 23
FERRULE_FLOAT8_E8M0FNU = 24
FERRULE_UINT2 = 25
FERRULE_INT2 = 26
DTYPES = {
    "FERRULE_FLOAT32": FERRULE_FLOAT32,
    "FERRULE_UINT8": FERRULE_UINT8,
    "FERRULE_INT8": FERRULE_INT8,
    "FERRULE_UINT16": FERRULE_UINT16,
    "FERRULE_INT16": FERRULE_INT16,
    "FERRULE_INT32": FERRULE_INT32,
    "FERRULE_INT64": FERRULE_INT64,
    "FERRULE_STRING": FERRULE_STRING,
    "FERRULE_BOOL": FERRULE_BOOL,
    "FERRULE_FLOAT16": FERRULE_FLOAT16,
    "FERRULE_FLOAT64": FERRULE_FLOAT64,
    "FERRULE_UINT32": FERRULE_UINT32,
    "FERRULE_UINT64": FERRULE_UINT64,
    "FERRULE_COMPLEX64": FERRULE_COMPLEX64,
    "FERRULE_COMPLEX128": FERRULE_COMPLEX128,
    "FERRULE_BFLOAT16": FERRULE_BFLOAT16,
    "FERRULE_FLOAT8_E4M3FN": FERRULE_FLOAT8_E4M3FN,
    "FERRULE_FLOAT8_E4M3FNUZ": FERRULE_FLOAT8_E4M3FNUZ,
    "FERRULE_FLOAT8_E5M2": FERRULE_FLOAT8_E5M2,
    "FERRULE_FLOAT8_E5M2FNUZ": FERRULE_FLOAT8_E5M2FNUZ,
    "FERRULE_UINT4": FERRULE_UINT4,
    "FERRULE_INT4": FERRULE_INT4,
    "FERRULE_FLOAT4_E2M1FN": FERRULE_FLOAT4_E2M1FN,
    "FERRULE_FLOAT8_E8M0FNU": FERRULE_FLOAT8_E8M0FNU,
    "FERRULE_UINT2": FERRULE_UINT2,
    "FERRULE_INT2": FERRULE_INT2,
}

FERRULE_KIND_TENSOR = 1
FERRULE_KIND_SEQUENCE = 2
FERRULE_KIND_MAP = 3
FERRULE_KIND_OPTIONAL = 4
FERRULE_KIND_SPARSE = 5

FERRULE_SCOPE_SESSION = 1
FERRULE_SCOPE_RUN = 2
FERRULE_SCOPE_PROCESS = 3
FERRULE_SCOPE_IMAGE = 4
FERRULE_SCOPE_PACKAGE = 5

FERRULE_LOG_DEBUG = 0
FERRULE_LOG_INFO = 1
FERRULE_LOG_WARNING = 2
FERRULE_LOG_ERROR = 3

FERRULE_ROWS_UNKNOWN = 0
FERRULE_ROWS_INDEPENDENT = 1
FERRULE_ROWS_DEPENDENT = 2

FERRULE_CELL_NULL = 0
FERRULE_CELL_BOOL = 1
FERRULE_CELL_INTEGER = 2
FERRULE_CELL_FLOAT = 3
FERRULE_CELL_TEXT = 4
FERRULE_CELL_LIST = 5
FERRULE_CELL_OTHER = 6

FERRULE_ABI_VERSION = 2
FERRULE_INPUTS = 1
FERRULE_OUTPUTS = 2
FERRULE_READ_ONLY = 1
FERRULE_COPY_STRINGS = 2
FERRULE_COPY_SCORES = 4
FERRULE_VIEW_RANK = 8

class ferrule_error(Structure):
    _fields_ = (
        ("code", c_int32),
        ("index", c_int32),
        ("reserved", c_uint64 * 3),
        ("message", c_char * 2048),
    )

ferrule_deleter = CFUNCTYPE(None, c_void_p)

class ferrule_request(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("input_names", POINTER(c_char_p)),
        ("inputs", POINTER(c_uint64)),
        ("input_count", c_size_t),
        ("output_names", POINTER(c_char_p)),
        ("output_count", c_size_t),
        ("options", c_uint64),
        ("timeout", c_double),
        ("table", c_uint64),
    )

class ferrule_cell(Structure):
    _fields_ = (
        ("kind", c_int32),
        ("integer", c_int64),
        ("number", c_double),
        ("data", c_void_p),
        ("size", c_size_t),
    )

class ferrule_column(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("cells", POINTER(ferrule_cell)),
        ("values", c_uint64),
        ("nulls", c_uint64),
        ("dictionary", c_uint64),
        ("stream", c_void_p),
    )

class ferrule_column_match(Structure):
    _fields_ = (
        ("column", c_size_t),
        ("input", c_size_t),
        ("categories", c_uint64),
        ("fill", c_uint64),
        ("refuses_unseen", c_int32),
    )

ferrule_done_callback = CFUNCTYPE(None, c_void_p, c_uint64)

ferrule_log_callback = CFUNCTYPE(None, c_void_p, c_int32, c_char_p, c_char_p)

class ferrule_counters(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("live_handles", c_size_t),
        ("live_bytes", c_size_t),
        ("arena_used_bytes", c_size_t),
        ("arena_idle_bytes", c_size_t),
    )

class ferrule_spec_info(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("kind", c_int32),
        ("dtype", c_int32),
        ("rank", c_int32),
        ("optional", c_int32),
        ("label_count", c_size_t),
    )

ferrule_string_reader = CFUNCTYPE(c_char_p, c_void_p, POINTER(c_size_t))

class ferrule_view(Structure):
    _fields_ = (
        ("blob", c_uint64),
        ("data", c_void_p),
        ("size", c_size_t),
        ("count", c_size_t),
        ("generation", c_uint64),
        ("kind", c_int32),
        ("dtype", c_int32),
        ("flags", c_uint32),
        ("rank", c_uint32),
        ("shape", c_int64 * 8),
        ("parts", c_size_t),
        ("position", c_size_t),
        ("buffer", c_void_p),
        ("capacity", c_size_t),
        ("reserved", c_uint64 * 2),
    )

# The result, then the parameters.
FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "ferrule_blob_zeros": (c_int32, c_int32, POINTER(c_int64), c_size_t, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_blob_copy": (c_int32, c_int32, POINTER(c_int64), c_size_t, c_void_p, c_size_t, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_blob_borrow": (c_int32, c_int32, POINTER(c_int64), c_size_t, c_void_p, c_size_t, c_uint32, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_blob_adopt": (c_int32, c_int32, POINTER(c_int64), c_size_t, c_void_p, c_size_t, c_uint32, ferrule_deleter, c_void_p, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_blob_strings": (c_int32, POINTER(c_int64), c_size_t, c_char_p, c_size_t, POINTER(c_size_t), c_size_t, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_blob_retain": (c_int32, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_blob_clone": (c_int32, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_blob_reshape": (c_int32, c_uint64, POINTER(c_int64), c_size_t, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_blob_cast": (c_int32, c_uint64, c_int32, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_blob_shape": (c_int32, c_uint64, POINTER(c_int64), c_size_t, POINTER(c_size_t), POINTER(ferrule_error),),
    "ferrule_blob_release": (c_int32, c_uint64, POINTER(ferrule_error),),
    "ferrule_session_bind": (c_int32, c_uint64, POINTER(ferrule_request), POINTER(c_uint64), c_size_t, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_call_run": (c_int32, c_uint64, POINTER(ferrule_error),),
    "ferrule_call_generation": (c_int32, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_call_release": (c_int32, c_uint64, POINTER(ferrule_error),),
    "ferrule_table_new": (c_int32, POINTER(ferrule_column), c_size_t, c_size_t, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_table_from_arrow": (c_int32, c_void_p, c_void_p, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_table_from_arrow_stream": (c_int32, c_void_p, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_table_release": (c_int32, c_uint64, POINTER(ferrule_error),),
    "ferrule_session_column_names": (c_int32, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_session_match_columns": (c_int32, c_uint64, c_uint64, POINTER(ferrule_column_match), c_size_t, POINTER(c_size_t), POINTER(ferrule_error),),
    "ferrule_session_convert_table": (c_int32, c_uint64, c_uint64, POINTER(c_uint64), c_size_t, POINTER(ferrule_error),),
    "ferrule_blob_sequence": (c_int32, POINTER(c_uint64), c_size_t, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_blob_map": (c_int32, c_uint64, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_blob_absent": (c_int32, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_blob_sparse_coo": (c_int32, POINTER(c_int64), c_size_t, c_uint64, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_blob_sparse_csr": (c_int32, POINTER(c_int64), c_size_t, c_uint64, c_uint64, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_blob_parts": (c_int32, c_uint64, c_size_t, c_size_t, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_blob_table": (c_int32, c_uint64, POINTER(c_uint64), POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_blob_from_dlpack": (c_int32, c_void_p, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_blob_to_dlpack": (c_int32, c_uint64, POINTER(c_void_p), POINTER(ferrule_error),),
    "ferrule_blob_offset": (c_int32, c_uint64, POINTER(c_int64), c_size_t, POINTER(c_size_t), POINTER(ferrule_error),),
    "ferrule_blob_read": (c_int32, c_uint64, c_size_t, c_size_t, c_int32, c_void_p, c_size_t, POINTER(ferrule_error),),
    "ferrule_blob_write": (c_int32, c_uint64, c_size_t, c_size_t, c_int32, c_void_p, c_size_t, POINTER(ferrule_error),),
    "ferrule_blob_copy_from": (c_int32, c_uint64, c_uint64, POINTER(ferrule_error),),
    "ferrule_blob_read_strings": (c_int32, c_uint64, c_size_t, c_size_t, c_char_p, c_size_t, POINTER(c_size_t), POINTER(c_size_t), POINTER(ferrule_error),),
    "ferrule_error_field": (c_int32, POINTER(ferrule_error), c_char_p, c_char_p, c_size_t, POINTER(c_size_t), POINTER(ferrule_error),),
    "ferrule_session_submit": (c_int32, c_uint64, POINTER(ferrule_request), POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_session_drain": (c_int32, c_uint64, c_double, POINTER(ferrule_error),),
    "ferrule_future_wait": (c_int32, c_uint64, c_double, POINTER(c_int32), POINTER(ferrule_error),),
    "ferrule_future_outputs": (c_int32, c_uint64, POINTER(c_uint64), c_size_t, POINTER(ferrule_error),),
    "ferrule_future_cancel": (c_int32, c_uint64, POINTER(ferrule_error),),
    "ferrule_future_on_done": (c_int32, c_uint64, ferrule_done_callback, c_void_p, POINTER(ferrule_error),),
    "ferrule_future_post": (c_int32, c_uint64, c_uint64, c_uint64, POINTER(ferrule_error),),
    "ferrule_future_release": (c_int32, c_uint64, POINTER(ferrule_error),),
    "ferrule_inbox_new": (c_int32, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_inbox_take": (c_int32, c_uint64, c_double, POINTER(c_uint64), c_size_t, POINTER(c_size_t), POINTER(ferrule_error),),
    "ferrule_inbox_release": (c_int32, c_uint64, POINTER(ferrule_error),),
    "ferrule_transform_new": (c_int32, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_session_transform": (c_int32, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_session_input_transform": (c_int32, c_uint64, c_char_p, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_transform_options": (c_int32, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_transform_apply": (c_int32, c_uint64, POINTER(c_uint64), c_size_t, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_transform_release": (c_int32, c_uint64, POINTER(ferrule_error),),
    "ferrule_pack": (c_int32, c_char_p, c_char_p, c_uint64, c_uint64, c_uint64, POINTER(ferrule_error),),
    "ferrule_option_table": (c_int32, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_options_new": (c_int32, c_int32, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_options_set": (c_int32, c_uint64, c_char_p, c_char_p, POINTER(ferrule_error),),
    "ferrule_options_set_blob": (c_int32, c_uint64, c_char_p, c_uint64, POINTER(ferrule_error),),
    "ferrule_options_get": (c_int32, c_uint64, c_char_p, c_char_p, c_size_t, POINTER(c_size_t), POINTER(ferrule_error),),
    "ferrule_options_get_blob": (c_int32, c_uint64, c_char_p, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_options_entries": (c_int32, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_options_release": (c_int32, c_uint64, POINTER(ferrule_error),),
    "ferrule_run_options_new": (c_int32, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_run_options_set": (c_int32, c_uint64, c_char_p, c_char_p, POINTER(ferrule_error),),
    "ferrule_run_options_get": (c_int32, c_uint64, c_char_p, c_char_p, c_size_t, POINTER(c_size_t), POINTER(ferrule_error),),
    "ferrule_run_options_attach": (c_int32, c_uint64, POINTER(ferrule_error),),
    "ferrule_run_options_release": (c_int32, c_uint64, POINTER(ferrule_error),),
    "ferrule_abi_version": (c_uint32,),
    "ferrule_version": (c_int32, c_char_p, c_size_t, POINTER(c_size_t), POINTER(ferrule_error),),
    "ferrule_runtime_version": (c_int32, c_char_p, c_size_t, POINTER(c_size_t), POINTER(ferrule_error),),
    "ferrule_configure": (c_int32, c_char_p, c_char_p, POINTER(ferrule_error),),
    "ferrule_providers": (c_int32, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_set_log_callback": (c_int32, ferrule_log_callback, c_void_p, POINTER(ferrule_error),),
    "ferrule_take_logs": (c_int32, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_read_counters": (c_int32, POINTER(ferrule_counters), POINTER(ferrule_error),),
    "ferrule_trim": (c_int32, POINTER(c_size_t), POINTER(ferrule_error),),
    "ferrule_session_run": (c_int32, c_uint64, POINTER(ferrule_request), POINTER(c_uint64), c_size_t, POINTER(ferrule_error),),
    "ferrule_session_start": (c_int32, c_uint64, POINTER(ferrule_request), POINTER(c_uint64), c_size_t, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_session_open": (c_int32, c_char_p, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_session_open_bytes": (c_int32, c_void_p, c_size_t, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_session_reload": (c_int32, c_uint64, c_char_p, c_uint64, POINTER(ferrule_request), POINTER(ferrule_error),),
    "ferrule_session_reload_bytes": (c_int32, c_uint64, c_void_p, c_size_t, c_uint64, POINTER(ferrule_request), POINTER(ferrule_error),),
    "ferrule_session_generation": (c_int32, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_session_is_predictable": (c_int32, c_uint64, POINTER(c_int32), POINTER(ferrule_error),),
    "ferrule_session_metadata": (c_int32, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_session_engine": (c_int32, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_session_providers": (c_int32, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_session_inner_names": (c_int32, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_session_options": (c_int32, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_session_files": (c_int32, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_session_row_independence": (c_int32, c_uint64, POINTER(ferrule_request), POINTER(c_int32), c_char_p, c_size_t, POINTER(c_size_t), POINTER(ferrule_error),),
    "ferrule_session_stats": (c_int32, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_session_end_profiling": (c_int32, c_uint64, POINTER(ferrule_error),),
    "ferrule_session_check": (c_int32, c_uint64, POINTER(c_size_t), POINTER(ferrule_error),),
    "ferrule_session_release": (c_int32, c_uint64, POINTER(ferrule_error),),
    "ferrule_tune": (c_int32, c_char_p, c_uint64, POINTER(ferrule_request), c_double, POINTER(c_uint64), POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_session_spec_count": (c_int32, c_uint64, c_int32, POINTER(c_size_t), POINTER(ferrule_error),),
    "ferrule_session_spec": (c_int32, c_uint64, c_int32, c_size_t, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_session_position": (c_int32, c_uint64, c_int32, c_char_p, POINTER(c_size_t), POINTER(ferrule_error),),
    "ferrule_spec_describe": (c_int32, c_uint64, POINTER(ferrule_spec_info), POINTER(ferrule_error),),
    "ferrule_spec_takes_images": (c_int32, c_uint64, POINTER(c_int32), POINTER(ferrule_error),),
    "ferrule_spec_name": (c_int32, c_uint64, c_char_p, c_size_t, POINTER(c_size_t), POINTER(ferrule_error),),
    "ferrule_spec_type": (c_int32, c_uint64, c_char_p, c_size_t, POINTER(c_size_t), POINTER(ferrule_error),),
    "ferrule_spec_dim": (c_int32, c_uint64, c_size_t, POINTER(c_int64), c_char_p, c_size_t, POINTER(c_size_t), POINTER(ferrule_error),),
    "ferrule_spec_element": (c_int32, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_spec_labels": (c_int32, c_uint64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_spec_sample": (c_int32, c_uint64, c_int64, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_spec_release": (c_int32, c_uint64, POINTER(ferrule_error),),
    "ferrule_session_stream": (c_int32, c_uint64, POINTER(c_char_p), POINTER(c_char_p), c_size_t, POINTER(ferrule_request), POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_stream_step": (c_int32, c_uint64, POINTER(ferrule_request), POINTER(c_uint64), c_size_t, POINTER(ferrule_error),),
    "ferrule_stream_bind": (c_int32, c_uint64, POINTER(ferrule_request), POINTER(c_uint64), c_size_t, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_stream_state": (c_int32, c_uint64, c_char_p, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_stream_reset": (c_int32, c_uint64, POINTER(ferrule_error),),
    "ferrule_stream_release": (c_int32, c_uint64, POINTER(ferrule_error),),
    "ferrule_blob_gather_strings": (c_int32, POINTER(c_int64), c_size_t, POINTER(c_void_p), c_size_t, ferrule_string_reader, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_blob_distinct_strings": (c_int32, c_uint64, c_size_t, POINTER(c_size_t), c_size_t, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_blob_view": (c_int32, c_uint64, POINTER(ferrule_view), POINTER(ferrule_error),),
    "ferrule_session_run_views": (c_int32, c_uint64, POINTER(ferrule_view), c_size_t, c_size_t, c_uint64, c_double, POINTER(ferrule_error),),
    "ferrule_session_submit_views": (c_int32, c_uint64, POINTER(ferrule_view), c_size_t, c_size_t, c_uint64, c_double, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_session_start_views": (c_int32, c_uint64, POINTER(ferrule_view), c_size_t, c_size_t, c_uint64, c_double, POINTER(c_uint64), POINTER(ferrule_error),),
    "ferrule_future_views": (c_int32, c_uint64, POINTER(ferrule_view), c_size_t, POINTER(ferrule_error),),
}
