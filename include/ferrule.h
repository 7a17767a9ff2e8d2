/*
 * Ferrule runs trained models inside other programs. This header is the reference of its C ABI.
 * It is generated from the Rust source: run `make header` rather than editing it.
 *
 * To run a model, open it with `ferrule_session_open`, make each input with `ferrule_blob_copy`, call
 * `ferrule_session_run`, read each output with `ferrule_blob_view`, and release the handles.
 *
 * Terms
 *   session     A loaded model.
 *   blob        A value that goes into or comes out of a model. Most blobs are tensors.
 *   dtype       The type of a tensor's elements.
 *   spec        The name and type of one of a model's inputs or outputs.
 *   dim         One axis in a spec: a fixed size, a symbol such as `batch`, or any size.
 *   table       Named columns of equal length, which a run takes in place of tensors.
 *   provider    An execution provider: the backend that computes the model, such as `cpu` or `cuda`.
 *   package     A folder or zip that holds a model with its specs, default options and test cases.
 *   generation  Which of a session's models is meant: 1 after opening, and 1 more after each reload.
 *   arena       Ferrule's memory pool, which keeps large freed blocks for reuse.
 *
 * Rules that hold for every function
 *   Statuses    Every function except `ferrule_abi_version` returns a status. On failure it fills in its last
 *               parameter, a `ferrule_error` that may be null. It then leaves its other outputs unwritten,
 *               except for one that reports the length that a buffer needs.
 *   Handles     Objects are reached through handles. Release each handle that a function gives you, once and
 *               in any order. Passing a handle to a function does not transfer its ownership. A zeroed handle
 *               refers to nothing, and releasing it does nothing. A handle that was released, was never
 *               valid or is of the wrong kind gives FERRULE_BAD_HANDLE.
 *   Threads     Any function may be called from any thread, on any object, at the same time as any other.
 *               That includes releasing: an object is freed when the last call that uses it returns. Where
 *               concurrent use cannot work, the function says so and returns FERRULE_BUSY.
 *   Pointers    A null pointer is an error, unless the function allows it or the array's length is 0. Any
 *               other pointer must be valid for the stated length, which Ferrule cannot check.
 *   Text        Names, paths and options are NUL-terminated UTF-8. A function that returns text copies it,
 *               with a NUL, into `buffer`, which has room for `capacity` bytes. If that is too few, it returns
 *               FERRULE_BUFFER_TOO_SMALL. In both cases `length`, which may be null, receives the length of
 *               the text in bytes, without the NUL. Lists and maps are returned as blobs.
 *   Tensors     Elements are row-major, in native byte order. A bool is one byte, 0 or 1. Elements of 4 and 2
 *               bits are packed, lowest bits first. A shape has at most 64 axes.
 *   Stability   Later versions add functions, constants and option keys, and never change or remove one. A
 *               struct that may gain fields starts with its own size.
 */
#ifndef FERRULE_H
#define FERRULE_H

#include <stddef.h>
#include <stdint.h>

/* The odd comment marks below hide `extern "C"` from tools, such as Python's cffi, that read this header
   after dropping every line that starts with a hash.
# */
#ifdef __cplusplus
extern "C" {
#endif /*
*/

/* Statuses */
enum {
  FERRULE_OK = 0,
  FERRULE_BAD_ARGUMENT = 1, /* An argument or option is malformed. */
  FERRULE_BAD_HANDLE = 2, /* A handle is zero, released, forged or of another kind. */
  FERRULE_SPEC_MISMATCH = 3, /* A value does not fit the model's specs. */
  FERRULE_NOT_FOUND = 4, /* A file, library or named thing does not exist. */
  FERRULE_BAD_MODEL = 5, /* The model is damaged, invalid or not a model. */
  FERRULE_UNSUPPORTED = 6, /* The request is valid, but this build or engine cannot serve it. */
  FERRULE_LIMIT = 7, /* A stated limit was exceeded. */
  FERRULE_OUT_OF_MEMORY = 8, /* Memory could not be allocated. */
  FERRULE_BUFFER_TOO_SMALL = 9, /* The caller's buffer is too small. */
  FERRULE_IO = 10, /* Reading or writing a file failed. */
  FERRULE_BUSY = 11, /* Another call is using the object. */
  FERRULE_DEADLINE = 12, /* The timeout passed. */
  FERRULE_CANCELLED = 13, /* The run was cancelled or terminated. */
  FERRULE_OVERLOADED = 14, /* The session's queue is full. */
  FERRULE_FORKED = 15, /* The object was made before a `fork` and cannot work in the child. */
  FERRULE_WORKER_DIED = 16, /* The worker process of an isolated session died. */
  FERRULE_ENGINE = 17, /* The engine failed while running the model. */
  FERRULE_INTERNAL = 18, /* A bug in Ferrule. */
  FERRULE_CLOSED = 19, /* The session behind this call was closed. */
};

/* Dtypes: the types of tensor elements */
enum {
  FERRULE_FLOAT32 = 1,
  FERRULE_UINT8 = 2,
  FERRULE_INT8 = 3,
  FERRULE_UINT16 = 4,
  FERRULE_INT16 = 5,
  FERRULE_INT32 = 6,
  FERRULE_INT64 = 7,
  FERRULE_STRING = 8,
  FERRULE_BOOL = 9,
  FERRULE_FLOAT16 = 10,
  FERRULE_FLOAT64 = 11,
  FERRULE_UINT32 = 12,
  FERRULE_UINT64 = 13,
  FERRULE_COMPLEX64 = 14,
  FERRULE_COMPLEX128 = 15,
  FERRULE_BFLOAT16 = 16,
  FERRULE_FLOAT8_E4M3FN = 17,
  FERRULE_FLOAT8_E4M3FNUZ = 18,
  FERRULE_FLOAT8_E5M2 = 19,
  FERRULE_FLOAT8_E5M2FNUZ = 20,
  FERRULE_UINT4 = 21,
  FERRULE_INT4 = 22,
  FERRULE_FLOAT4_E2M1FN = 23,
  FERRULE_FLOAT8_E8M0FNU = 24,
  FERRULE_UINT2 = 25,
  FERRULE_INT2 = 26,
};

/* Kinds of values. A blob of the optional kind is always an optional with no value. */
enum {
  FERRULE_KIND_TENSOR = 1,
  FERRULE_KIND_SEQUENCE = 2,
  FERRULE_KIND_MAP = 3,
  FERRULE_KIND_OPTIONAL = 4,
  FERRULE_KIND_SPARSE = 5,
};

/* Scopes: what a set of options configures */
enum {
  FERRULE_SCOPE_SESSION = 1,
  FERRULE_SCOPE_RUN = 2,
  FERRULE_SCOPE_PROCESS = 3,
  FERRULE_SCOPE_IMAGE = 4,
  FERRULE_SCOPE_PACKAGE = 5,
};

/* Log levels */
enum {
  FERRULE_LOG_DEBUG = 0,
  FERRULE_LOG_INFO = 1,
  FERRULE_LOG_WARNING = 2,
  FERRULE_LOG_ERROR = 3,
};

/* Whether a model's rows are independent */
enum {
  FERRULE_ROWS_UNKNOWN = 0,
  FERRULE_ROWS_INDEPENDENT = 1,
  FERRULE_ROWS_DEPENDENT = 2,
};

/* Kinds of cells in a table */
enum {
  FERRULE_CELL_NULL = 0,
  FERRULE_CELL_BOOL = 1,
  FERRULE_CELL_INTEGER = 2,
  FERRULE_CELL_FLOAT = 3,
  FERRULE_CELL_TEXT = 4, /* It is parsed for an input of numbers. */
  FERRULE_CELL_LIST = 5, /* Lists nest up to 32 deep. */
  FERRULE_CELL_OTHER = 6, /* A value that no input takes. Its text describes it. */
};

/* Others */
enum {
  FERRULE_ABI_VERSION = 2, /* The version of this header. */
  FERRULE_INPUTS = 1, /* For a `side` parameter: the model's inputs. */
  FERRULE_OUTPUTS = 2, /* For a `side` parameter: the model's outputs. */
  FERRULE_READ_ONLY = 1, /* A blob flag: its elements cannot be written. */
  FERRULE_COPY_STRINGS = 2, /* A flag of an output's view: strings may be copied into its buffer. */
  FERRULE_COPY_SCORES = 4, /* A flag of an output's view: the values of a classifier's maps may be too. */
  FERRULE_VIEW_RANK = 8, /* The most axes that fit in a `ferrule_view`. */
};

/* Defined by dlpack.h. */
struct DLManagedTensorVersioned;

/* Defined by Arrow's C data interface. */
struct ArrowSchema;
struct ArrowArray;
struct ArrowArrayStream;

/**
 * `FERRULE_OK` or a failure, such as `FERRULE_BAD_ARGUMENT`.
 */
typedef int32_t ferrule_status;

/**
 * An element type, such as `FERRULE_FLOAT32`.
 */
typedef int32_t ferrule_dtype;

/**
 * A value: a tensor, a sparse tensor, a sequence, a map, or an optional with no value.
 */
typedef struct ferrule_blob {
  /**
   * Opaque. 0 refers to nothing.
   */
  uint64_t id;
} ferrule_blob;

/**
 * The details of a failure, which the failed call fills in. The caller allocates it, usually on the stack.
 * It needs no initialising or freeing.
 */
typedef struct ferrule_error {
  /**
   * The status that the call returned.
   */
  ferrule_status code;
  /**
   * The position of the image or of the table's row that caused the failure; otherwise -1.
   */
  int32_t index;
  /**
   * Ferrule writes zeros here.
   */
  uint64_t reserved[3];
  /**
   * The message, in NUL-terminated UTF-8. One that does not fit is cut at a character boundary. The bytes
   * after the NUL hold the fields that `ferrule_error_field` reads.
   */
  char message[2048];
} ferrule_error;

/**
 * Frees the memory that was given to `ferrule_blob_adopt`. It is called exactly once, on whichever thread
 * drops the last reference to that memory. Ferrule holds no lock during the call.
 */
typedef void (*ferrule_deleter)(void *context);

/**
 * A loaded model.
 */
typedef struct ferrule_session {
  /**
   * Opaque. 0 refers to nothing.
   */
  uint64_t id;
} ferrule_session;

/**
 * Reusable settings for runs. They can also cancel the runs that use them.
 */
typedef struct ferrule_run_options {
  /**
   * Opaque. 0 refers to nothing.
   */
  uint64_t id;
} ferrule_run_options;

/**
 * Named columns of equal length, which a run takes in place of tensors.
 */
typedef struct ferrule_table {
  /**
   * Opaque. 0 refers to nothing.
   */
  uint64_t id;
} ferrule_table;

/**
 * The inputs and settings of a run. Zero the struct, set `struct_size`, and fill in the fields that you
 * need. Ferrule does not keep a pointer to it after the call.
 */
typedef struct ferrule_request {
  /**
   * Set it to `sizeof(ferrule_request)`.
   */
  size_t struct_size;
  /**
   * The name of each input, or null if `inputs` are in the model's order.
   */
  const char *const *input_names;
  /**
   * The inputs. The caller still owns their handles.
   */
  const struct ferrule_blob *inputs;
  /**
   * How many inputs there are.
   */
  size_t input_count;
  /**
   * The names of the outputs to compute, in the order wanted. Null, with an `output_count` of 0, asks for
   * all of them in the model's order.
   */
  const char *const *output_names;
  /**
   * How many output names there are.
   */
  size_t output_count;
  /**
   * Run options, or zero.
   */
  struct ferrule_run_options options;
  /**
   * The seconds after which the run stops with `FERRULE_DEADLINE`, counting any time spent in a queue. 0
   * means no limit.
   */
  double timeout;
  /**
   * Zero, or a table whose columns give the inputs that `inputs` does not. A bound call or a stream takes none.
   */
  struct ferrule_table table;
} ferrule_request;

/**
 * A bound call: a run that can be repeated on the same input and output buffers.
 */
typedef struct ferrule_call {
  /**
   * Opaque. 0 refers to nothing.
   */
  uint64_t id;
} ferrule_call;

/**
 * One value of a table. A zeroed cell is null. The struct never grows, because cells are passed in arrays.
 */
typedef struct ferrule_cell {
  /**
   * What it holds, such as `FERRULE_CELL_FLOAT`.
   */
  int32_t kind;
  /**
   * The value of an integer, or of a bool.
   */
  int64_t integer;
  /**
   * The value of a float.
   */
  double number;
  /**
   * The bytes of text, or the `ferrule_cell` items of a list.
   */
  const void *data;
  /**
   * How many bytes or items there are at `data`.
   */
  size_t size;
} ferrule_cell;

/**
 * One column of a table. Zero the struct, and set `name` and one of `cells`, `values` and `stream`. The struct
 * never grows, because columns are passed in arrays.
 */
typedef struct ferrule_column {
  /**
   * The name by which it is matched to an input or a feature.
   */
  const char *name;
  /**
   * A cell for each row. They are copied.
   */
  const struct ferrule_cell *cells;
  /**
   * A tensor whose axis 0 is the rows. It is not copied, and cannot be written while the table lives.
   */
  struct ferrule_blob values;
  /**
   * With `values`: zero, or a `bool` tensor that is true for each row that is null.
   */
  struct ferrule_blob nulls;
  /**
   * With `values`: zero, or a tensor in which `values` are positions. A negative position is a null.
   */
  struct ferrule_blob dictionary;
  /**
   * An Arrow stream of the column's arrays. It is consumed as by `ferrule_table_from_arrow_stream`.
   */
  struct ArrowArrayStream *stream;
} ferrule_column;

/**
 * A column of a table, and the input that it feeds. The struct never grows, because it is passed in arrays.
 */
typedef struct ferrule_column_match {
  /**
   * The column's position in the table.
   */
  size_t column;
  /**
   * The input's position in the session.
   */
  size_t input;
  /**
   * Zero, or a new `string` or `float64` tensor of its feature's categories, in the order of their codes.
   */
  struct ferrule_blob categories;
  /**
   * Zero, or a new scalar of the input's dtype: what a null becomes by the `fill_null` options.
   */
  struct ferrule_blob fill;
  /**
   * 1 if a value that is not among the categories is an error, and 0 if it counts as missing.
   */
  int32_t refuses_unseen;
} ferrule_column_match;

/**
 * The pending result of a run that `ferrule_session_submit` queued.
 */
typedef struct ferrule_future {
  /**
   * Opaque. 0 refers to nothing.
   */
  uint64_t id;
} ferrule_future;

/**
 * Is called when a submitted run has ended. `future` is the `id` of its `ferrule_future`, which is not valid
 * any more if that handle has been released.
 */
typedef void (*ferrule_done_callback)(void *context, uint64_t future);

/**
 * A completion queue, which receives a tag when a future is done. See `ferrule_future_post`.
 */
typedef struct ferrule_inbox {
  /**
   * Opaque. 0 refers to nothing.
   */
  uint64_t id;
} ferrule_inbox;

/**
 * Keys and values that configure a session, an image transform or a package.
 */
typedef struct ferrule_options {
  /**
   * Opaque. 0 refers to nothing.
   */
  uint64_t id;
} ferrule_options;

/**
 * The preprocessing steps that turn images into an input tensor.
 */
typedef struct ferrule_transform {
  /**
   * Opaque. 0 refers to nothing.
   */
  uint64_t id;
} ferrule_transform;

/**
 * What options configure, such as `FERRULE_SCOPE_SESSION`.
 */
typedef int32_t ferrule_scope;

/**
 * Receives a log message. `level` is a `FERRULE_LOG_` value, and `tag` is the run option of that name, or
 * empty. Both strings are valid only during the call. It may be called from any thread, and from several at
 * once.
 */
typedef void (*ferrule_log_callback)(void *context, int32_t level, const char *tag, const char *message);

/**
 * Counts of the handles and memory that Ferrule holds in this process, for finding leaks.
 */
typedef struct ferrule_counters {
  /**
   * Set it to `sizeof(ferrule_counters)` before the call.
   */
  size_t struct_size;
  /**
   * The number of handles that have not been released, or that a call is still using.
   */
  size_t live_handles;
  /**
   * The bytes that blobs own or have adopted.
   */
  size_t live_bytes;
  /**
   * The bytes of the arena's large blocks that are in use by blobs, weights and runs.
   */
  size_t arena_used_bytes;
  /**
   * The bytes that the arena keeps for reuse, and that `ferrule_trim` would return.
   */
  size_t arena_idle_bytes;
} ferrule_counters;

/**
 * The name and type of a model's input or output. It is a copy, so it stays valid after its session is
 * released.
 */
typedef struct ferrule_spec {
  /**
   * Opaque. 0 refers to nothing.
   */
  uint64_t id;
} ferrule_spec;

/**
 * A kind of value, such as `FERRULE_KIND_TENSOR`.
 */
typedef int32_t ferrule_kind;

/**
 * The numeric properties of a spec, which `ferrule_spec_describe` fills in.
 */
typedef struct ferrule_spec_info {
  /**
   * Set it to `sizeof(ferrule_spec_info)` before the call.
   */
  size_t struct_size;
  /**
   * The kind of value, such as `FERRULE_KIND_TENSOR`.
   */
  ferrule_kind kind;
  /**
   * The dtype of a tensor, or of a map's keys; otherwise 0.
   */
  ferrule_dtype dtype;
  /**
   * The number of dims of a tensor; -1 if that is unknown, and for other kinds.
   */
  int32_t rank;
  /**
   * 1 if a run may leave this input out; otherwise 0.
   */
  int32_t optional;
  /**
   * The number of class labels that `ferrule_spec_labels` gives, or 0.
   */
  size_t label_count;
} ferrule_spec_info;

/**
 * A series of runs in which some outputs become inputs of the next run, as in a recurrent model.
 */
typedef struct ferrule_stream {
  /**
   * Opaque. 0 refers to nothing.
   */
  uint64_t id;
} ferrule_stream;

/**
 * Returns the bytes of the string that `object` stands for, and writes their number to `size`. They must stay
 * valid until the next call. Returns null if `object` is no string.
 */
typedef const char *(*ferrule_string_reader)(void *object, size_t *size);

/**
 * A plain description of a value: its dtype, shape and memory. The struct never grows, because views are
 * passed in arrays.
 */
typedef struct ferrule_view {
  /**
   * The value's handle, or zero if the value is only the memory at `data`.
   */
  struct ferrule_blob blob;
  /**
   * The elements of a dense tensor, valid while the blob lives. For a blob of strings or of another
   * kind it is null. Ferrule cannot detect an access through this pointer that conflicts with a run.
   */
  void *data;
  /**
   * The size of a dense tensor's elements, in bytes.
   */
  size_t size;
  /**
   * The number of elements of a tensor or sequence, of entries of a map, or of stored values of a sparse
   * tensor.
   */
  size_t count;
  /**
   * For an output, the generation of the model that computed it; otherwise 0.
   */
  uint64_t generation;
  /**
   * The kind of value, such as `FERRULE_KIND_TENSOR`.
   */
  ferrule_kind kind;
  /**
   * The dtype of a dense or sparse tensor; otherwise 0.
   */
  ferrule_dtype dtype;
  /**
   * `FERRULE_READ_ONLY` or not. For a run's output, the caller may set `FERRULE_COPY_STRINGS` and
   * `FERRULE_COPY_SCORES`.
   */
  uint32_t flags;
  /**
   * The number of axes. If it exceeds `FERRULE_VIEW_RANK`, call `ferrule_blob_shape` for the whole shape.
   */
  uint32_t rank;
  /**
   * The sizes of the first `FERRULE_VIEW_RANK` axes. Unused entries are 0.
   */
  int64_t shape[8];
  /**
   * The number of parts that `ferrule_blob_parts` can give.
   */
  size_t parts;
  /**
   * For `ferrule_session_run_views`: the position of this input among the session's inputs, or of this
   * output among its outputs.
   */
  size_t position;
  /**
   * For `ferrule_session_run_views`: memory to copy an output into if it fits, or null.
   */
  void *buffer;
  /**
   * The size of `buffer`, in bytes.
   */
  size_t capacity;
  /**
   * Set to zero.
   */
  uint64_t reserved[2];
} ferrule_view;

/**
 * Makes a tensor of zeros, or of empty strings.
 */
ferrule_status ferrule_blob_zeros(ferrule_dtype dtype,
                                  const int64_t *shape,
                                  size_t rank,
                                  struct ferrule_blob *out,
                                  struct ferrule_error *error);

/**
 * Makes a tensor by copying `size` bytes from `data`, which need not be aligned. `size` must be exactly the
 * size of the tensor's elements.
 */
ferrule_status ferrule_blob_copy(ferrule_dtype dtype,
                                 const int64_t *shape,
                                 size_t rank,
                                 const void *data,
                                 size_t size,
                                 struct ferrule_blob *out,
                                 struct ferrule_error *error);

/**
 * Makes a tensor that uses the caller's memory without copying it. `data` must be aligned for `dtype`. Keep
 * the memory valid until this blob is released, along with every blob, bound call and DLPack tensor made
 * from it. `flags` is 0, or `FERRULE_READ_ONLY` to make Ferrule refuse to write to it.
 */
ferrule_status ferrule_blob_borrow(ferrule_dtype dtype,
                                   const int64_t *shape,
                                   size_t rank,
                                   const void *data,
                                   size_t size,
                                   uint32_t flags,
                                   struct ferrule_blob *out,
                                   struct ferrule_error *error);

/**
 * Like `ferrule_blob_borrow`, but takes ownership of the memory. `deleter(context)` is called exactly once:
 * when nothing uses the memory any more or, if this function fails, before it returns. `deleter` may be
 * null.
 */
ferrule_status ferrule_blob_adopt(ferrule_dtype dtype,
                                  const int64_t *shape,
                                  size_t rank,
                                  void *data,
                                  size_t size,
                                  uint32_t flags,
                                  ferrule_deleter deleter,
                                  void *context,
                                  struct ferrule_blob *out,
                                  struct ferrule_error *error);

/**
 * Makes a string tensor by copying `count` strings, which are concatenated in `bytes` with no terminators.
 * `lengths` holds the length of each string in bytes, and these must add up to `size`.
 */
ferrule_status ferrule_blob_strings(const int64_t *shape,
                                    size_t rank,
                                    const char *bytes,
                                    size_t size,
                                    const size_t *lengths,
                                    size_t count,
                                    struct ferrule_blob *out,
                                    struct ferrule_error *error);

/**
 * Gives another handle to the same blob, without copying it. Release each handle separately.
 */
ferrule_status ferrule_blob_retain(struct ferrule_blob blob,
                                   struct ferrule_blob *out,
                                   struct ferrule_error *error);

/**
 * Makes a deep copy of a blob of any kind. The copy is writable, and shares no memory with the original.
 */
ferrule_status ferrule_blob_clone(struct ferrule_blob blob,
                                  struct ferrule_blob *out,
                                  struct ferrule_error *error);

/**
 * Makes a tensor with another shape that shares the blob's memory. One size in `shape` may be -1, and is
 * then computed from the number of elements.
 */
ferrule_status ferrule_blob_reshape(struct ferrule_blob blob,
                                    const int64_t *shape,
                                    size_t rank,
                                    struct ferrule_blob *out,
                                    struct ferrule_error *error);

/**
 * Makes a copy with another dtype. Floats round to the nearest value. It is an error if a finite number
 * overflows, or if an integer dtype cannot hold a number exactly; the message gives that element's position.
 */
ferrule_status ferrule_blob_cast(struct ferrule_blob blob,
                                 ferrule_dtype dtype,
                                 struct ferrule_blob *out,
                                 struct ferrule_error *error);

/**
 * Copies the blob's shape into `shape`, which has room for `capacity` axes. `rank`, which may be null,
 * receives the number of axes, even if there is too little room.
 */
ferrule_status ferrule_blob_shape(struct ferrule_blob blob,
                                  int64_t *shape,
                                  size_t capacity,
                                  size_t *rank,
                                  struct ferrule_error *error);

/**
 * Releases a handle. The memory is freed once no other handle, run, bound call or stream refers to it.
 */
ferrule_status ferrule_blob_release(struct ferrule_blob blob, struct ferrule_error *error);

/**
 * Makes a bound call, which `ferrule_call_run` can run many times on the same buffers. The input buffers are
 * the request's inputs, and `outputs` holds a buffer for each output that the request asks for. Every buffer
 * must be a dense tensor of numbers with exactly the dtype of its spec, and no output may overlap another
 * buffer. The call keeps the blobs alive, and applies the request's options and timeout to every run. Its
 * runs are never batched with others.
 */
ferrule_status ferrule_session_bind(struct ferrule_session session,
                                    const struct ferrule_request *request,
                                    const struct ferrule_blob *outputs,
                                    size_t output_count,
                                    struct ferrule_call *out,
                                    struct ferrule_error *error);

/**
 * Runs the model on the current contents of the input buffers, and writes the results into the output
 * buffers. After a failure, the contents of the output buffers are unspecified. If another thread is running
 * the same call, this returns `FERRULE_BUSY`.
 */
ferrule_status ferrule_call_run(struct ferrule_call call, struct ferrule_error *error);

/**
 * Gives the generation of the model that computed the call's latest results, or 0 before the first run.
 */
ferrule_status ferrule_call_generation(struct ferrule_call call, uint64_t *out, struct ferrule_error *error);

/**
 * Releases a bound call, and its references to the buffers. If the call came from `ferrule_stream_bind`, the
 * stream keeps those buffers alive until it is released too.
 */
ferrule_status ferrule_call_release(struct ferrule_call call, struct ferrule_error *error);

/**
 * Makes a table of `count` columns, each of which has `rows` rows. To run it, set `table` in a request.
 */
ferrule_status ferrule_table_new(const struct ferrule_column *columns,
                                 size_t count,
                                 size_t rows,
                                 struct ferrule_table *out,
                                 struct ferrule_error *error);

/**
 * Makes a table of an Arrow record batch, without a copy. An array that is not a struct gives one column.
 *
 * Ferrule moves both structs, as Arrow's C data interface describes: it sets their `release` to null, and
 * releases the data with the table. After a failure, release a struct only if its `release` is not null.
 */
ferrule_status ferrule_table_from_arrow(struct ArrowSchema *schema,
                                        struct ArrowArray *array,
                                        struct ferrule_table *out,
                                        struct ferrule_error *error);

/**
 * Makes one table of all the record batches in an Arrow stream, without a copy. Ferrule moves the struct, as
 * `ferrule_table_from_arrow` does, and reads the stream to its end during this call.
 */
ferrule_status ferrule_table_from_arrow_stream(struct ArrowArrayStream *stream,
                                               struct ferrule_table *out,
                                               struct ferrule_error *error);

/**
 * Releases a table. A run that was submitted with it does not need it any more.
 */
ferrule_status ferrule_table_release(struct ferrule_table table, struct ferrule_error *error);

/**
 * Gives the names of the columns that the model looks for in a table, as a new string tensor: its feature names,
 * or else the names of its required inputs.
 */
ferrule_status ferrule_session_column_names(struct ferrule_session session,
                                            struct ferrule_blob *out,
                                            struct ferrule_error *error);

/**
 * Says which columns of a table a run would use, in the order of each input's features, or fails as that run
 * would if one is missing. A table of no rows will do, unless its cells are lists. `matches` has room for
 * `capacity`, and one for each column is enough. `count` receives how many there are. Release their blobs.
 */
ferrule_status ferrule_session_match_columns(struct ferrule_session session,
                                             struct ferrule_table table,
                                             struct ferrule_column_match *matches,
                                             size_t capacity,
                                             size_t *count,
                                             struct ferrule_error *error);

/**
 * Gives the tensors that a run would make of a table. `tensors` has room for `capacity` handles, and receives a
 * new one for each of the session's inputs, or zero for an optional input that no column feeds.
 */
ferrule_status ferrule_session_convert_table(struct ferrule_session session,
                                             struct ferrule_table table,
                                             struct ferrule_blob *tensors,
                                             size_t capacity,
                                             struct ferrule_error *error);

/**
 * Makes a sequence, which may be empty. It refers to the elements without copying them, and the caller must
 * still release their handles.
 */
ferrule_status ferrule_blob_sequence(const struct ferrule_blob *elements,
                                     size_t count,
                                     struct ferrule_blob *out,
                                     struct ferrule_error *error);

/**
 * Makes a map from two tensors of rank 1 and equal length. The keys must be distinct, and of dtype int64 or
 * string.
 */
ferrule_status ferrule_blob_map(struct ferrule_blob keys,
                                struct ferrule_blob values,
                                struct ferrule_blob *out,
                                struct ferrule_error *error);

/**
 * Makes an optional that holds no value. To give an optional input a value, pass that value itself.
 */
ferrule_status ferrule_blob_absent(struct ferrule_blob *out, struct ferrule_error *error);

/**
 * Makes a sparse tensor in coordinate (COO) format, where `shape` is that of the dense tensor. `values` has
 * the shape [n]. `indices` is int64, and holds either coordinates, with the shape [n, rank], or row-major
 * positions, with the shape [n].
 */
ferrule_status ferrule_blob_sparse_coo(const int64_t *shape,
                                       size_t rank,
                                       struct ferrule_blob values,
                                       struct ferrule_blob indices,
                                       struct ferrule_blob *out,
                                       struct ferrule_error *error);

/**
 * Makes a sparse matrix in compressed sparse row (CSR) format. For n `values`, `columns` is int64[n] and
 * `row_starts` is int64[rows + 1].
 */
ferrule_status ferrule_blob_sparse_csr(const int64_t *shape,
                                       size_t rank,
                                       struct ferrule_blob values,
                                       struct ferrule_blob columns,
                                       struct ferrule_blob row_starts,
                                       struct ferrule_blob *out,
                                       struct ferrule_error *error);

/**
 * Writes a new handle into `out` for each of `count` parts of a blob, starting with part number `first`. The
 * parts of a sequence are its elements. A map has two: its keys and its values. Those of a sparse tensor are
 * the blobs that it was made from, in the order of the parameters.
 */
ferrule_status ferrule_blob_parts(struct ferrule_blob blob,
                                  size_t first,
                                  size_t count,
                                  struct ferrule_blob *out,
                                  struct ferrule_error *error);

/**
 * Converts a sequence of maps, such as the output of a classifier's ZipMap operator, to two tensors. `keys`
 * receives the keys that the maps share, and `values` their values, with the shape [maps, keys]. Returns
 * `FERRULE_UNSUPPORTED` for any other blob, or if the maps' keys differ.
 */
ferrule_status ferrule_blob_table(struct ferrule_blob blob,
                                  struct ferrule_blob *keys,
                                  struct ferrule_blob *values,
                                  struct ferrule_error *error);

/**
 * Makes a blob from a DLPack tensor in host memory, and takes ownership of the tensor. The blob shares its
 * memory if the elements are contiguous, row-major and aligned, and copies them otherwise. The tensor's
 * deleter is called exactly once, even if this function fails.
 */
ferrule_status ferrule_blob_from_dlpack(struct DLManagedTensorVersioned *tensor,
                                        struct ferrule_blob *out,
                                        struct ferrule_error *error);

/**
 * Gives a DLPack tensor that shares the blob's memory. The memory stays alive until the tensor's deleter is
 * called.
 */
ferrule_status ferrule_blob_to_dlpack(struct ferrule_blob blob,
                                      struct DLManagedTensorVersioned **out,
                                      struct ferrule_error *error);

/**
 * Converts `index`, which has one entry for each axis, to a row-major element position. An index outside the
 * shape is an error.
 */
ferrule_status ferrule_blob_offset(struct ferrule_blob blob,
                                   const int64_t *index,
                                   size_t rank,
                                   size_t *out,
                                   struct ferrule_error *error);

/**
 * Copies `count` elements, starting at the row-major position `first`, into `buffer`, which has `size`
 * bytes. They are converted to `dtype` as `ferrule_blob_cast` does, so this can read float16 as float32, or
 * unpack 4-bit integers. Returns `FERRULE_BUSY` while a bound call is writing to the blob.
 */
ferrule_status ferrule_blob_read(struct ferrule_blob blob,
                                 size_t first,
                                 size_t count,
                                 ferrule_dtype dtype,
                                 void *buffer,
                                 size_t size,
                                 struct ferrule_error *error);

/**
 * Overwrites `count` elements, starting at the row-major position `first`. `data` holds `size` bytes of
 * elements of type `dtype`, which are converted to the blob's dtype. Returns `FERRULE_BUSY` while a run is
 * using the blob.
 */
ferrule_status ferrule_blob_write(struct ferrule_blob blob,
                                  size_t first,
                                  size_t count,
                                  ferrule_dtype dtype,
                                  const void *data,
                                  size_t size,
                                  struct ferrule_error *error);

/**
 * Copies the elements of `source` into `blob`, which must have the same dtype and shape. Returns
 * `FERRULE_BUSY` while a run is using `blob`.
 */
ferrule_status ferrule_blob_copy_from(struct ferrule_blob blob,
                                      struct ferrule_blob source,
                                      struct ferrule_error *error);

/**
 * Copies `count` strings, starting at position `first`, into `buffer`, concatenated with no terminators.
 * `lengths` receives the length of each. `size`, which may be null, receives their total length, even if
 * there is too little room. To read all the strings, `buffer` needs the `size` that `ferrule_blob_view`
 * gives.
 */
ferrule_status ferrule_blob_read_strings(struct ferrule_blob blob,
                                         size_t first,
                                         size_t count,
                                         char *buffer,
                                         size_t capacity,
                                         size_t *lengths,
                                         size_t *size,
                                         struct ferrule_error *error);

/**
 * Copies out one field of `failure`, which a failed call has filled in, so that a program need not parse the
 * message. The text is empty if that error does not have the field. `field` is one of:
 * - `input` or `output`: the name of the input or output that caused the error.
 * - `file`: the path of the file that caused it.
 * - `option`: the key of the option that caused it, or of the option that would supply what is missing.
 * - `column`: the name of the table's column that caused it, or of one that the table lacks.
 * - `detail`: for an error with an `index`, the message without the item's position.
 */
ferrule_status ferrule_error_field(const struct ferrule_error *failure,
                                   const char *field,
                                   char *buffer,
                                   size_t capacity,
                                   size_t *length,
                                   struct ferrule_error *error);

/**
 * Queues a run, and returns a future for it without waiting. The caller may release the inputs at once:
 * those from `ferrule_blob_borrow` are copied, and the run keeps the others alive. This function checks the
 * inputs, and returns `FERRULE_OVERLOADED` if the queue is full.
 */
ferrule_status ferrule_session_submit(struct ferrule_session session,
                                      const struct ferrule_request *request,
                                      struct ferrule_future *out,
                                      struct ferrule_error *error);

/**
 * Waits until every run that was submitted before this call has ended. Returns `FERRULE_DEADLINE` if that
 * takes more than `seconds`. A negative number waits for ever.
 */
ferrule_status ferrule_session_drain(struct ferrule_session session,
                                     double seconds,
                                     struct ferrule_error *error);

/**
 * Waits up to `seconds` for the run to end. Sets `done` to 1 if it has ended, in success or failure, and
 * otherwise to 0. With 0 seconds this only polls, and a negative number waits for ever.
 */
ferrule_status ferrule_future_wait(struct ferrule_future future,
                                   double seconds,
                                   int32_t *done,
                                   struct ferrule_error *error);

/**
 * Waits for the run to end, and then gives its outputs or its error, as `ferrule_session_run` does. It may
 * be called more than once, and gives new handles each time.
 */
ferrule_status ferrule_future_outputs(struct ferrule_future future,
                                      struct ferrule_blob *outputs,
                                      size_t capacity,
                                      struct ferrule_error *error);

/**
 * Cancels the run, which then ends with `FERRULE_CANCELLED` unless it had already ended.
 */
ferrule_status ferrule_future_cancel(struct ferrule_future future, struct ferrule_error *error);

/**
 * Registers `callback` to be called once when the run has ended. It is also called if the run has already
 * ended. Callbacks are called one at a time, on a thread that runs no model, so a slow one delays only other
 * callbacks. They may call Ferrule.
 */
ferrule_status ferrule_future_on_done(struct ferrule_future future,
                                      ferrule_done_callback callback,
                                      void *context,
                                      struct ferrule_error *error);

/**
 * Arranges for `tag`, a number of the caller's choice, to be added to `inbox` when the run has ended. It is
 * also added if the run has already ended. Use this instead of a callback to handle results on your own
 * thread.
 */
ferrule_status ferrule_future_post(struct ferrule_future future,
                                   struct ferrule_inbox inbox,
                                   uint64_t tag,
                                   struct ferrule_error *error);

/**
 * Releases a future. The run is not cancelled.
 */
ferrule_status ferrule_future_release(struct ferrule_future future, struct ferrule_error *error);

/**
 * Makes an empty inbox, so that one thread can wait for many futures.
 */
ferrule_status ferrule_inbox_new(struct ferrule_inbox *out, struct ferrule_error *error);

/**
 * Waits up to `seconds` for the inbox to hold a tag; 0 polls, and a negative number waits for ever. It then
 * moves up to `capacity` tags into `tags`, oldest first. `count` receives how many were moved, which is 0 if
 * none arrived or if the inbox was released during the wait.
 */
ferrule_status ferrule_inbox_take(struct ferrule_inbox inbox,
                                  double seconds,
                                  uint64_t *tags,
                                  size_t capacity,
                                  size_t *count,
                                  struct ferrule_error *error);

/**
 * Releases an inbox, and wakes any thread that is waiting on it.
 */
ferrule_status ferrule_inbox_release(struct ferrule_inbox inbox, struct ferrule_error *error);

/**
 * Makes an image transform from image options. If `options` is zero, it uses the defaults.
 */
ferrule_status ferrule_transform_new(struct ferrule_options options,
                                     struct ferrule_transform *out,
                                     struct ferrule_error *error);

/**
 * Gives the image transform that came with the model, from a package, a model folder or a Caffe data
 * layer, with the session's `image.<key>` options over it. Returns `FERRULE_NOT_FOUND` if there is none.
 */
ferrule_status ferrule_session_transform(struct ferrule_session session,
                                         struct ferrule_transform *out,
                                         struct ferrule_error *error);

/**
 * Makes an image transform for the input named `input` or, if that is null, for the first input of rank 4.
 * It starts from the model's own transform. If the model has none, or if the option `inherit` is false, it
 * starts from the layout, colours and size that the input's spec implies. `options`, which are image options
 * or zero, override those settings.
 */
ferrule_status ferrule_session_input_transform(struct ferrule_session session,
                                               const char *input,
                                               struct ferrule_options options,
                                               struct ferrule_transform *out,
                                               struct ferrule_error *error);

/**
 * Gives a copy of the options that the transform was made from.
 */
ferrule_status ferrule_transform_options(struct ferrule_transform transform,
                                         struct ferrule_options *out,
                                         struct ferrule_error *error);

/**
 * Turns a batch of images into one float32 tensor. Each image is a uint8 tensor. One of rank 1 holds the
 * bytes of a JPEG, PNG, WebP, BMP, GIF or TIFF file. One of shape [height, width] or [height, width, channels]
 * holds grey, RGB or RGBA pixels. A bad image fails the whole call, and the error's `index` is its position.
 */
ferrule_status ferrule_transform_apply(struct ferrule_transform transform,
                                       const struct ferrule_blob *images,
                                       size_t count,
                                       struct ferrule_blob *out,
                                       struct ferrule_error *error);

/**
 * Releases a transform.
 */
ferrule_status ferrule_transform_release(struct ferrule_transform transform, struct ferrule_error *error);

/**
 * Writes the ONNX, Caffe, XGBoost or LightGBM model at `path` as a package: a zip if `destination` ends in
 * `.zip`, and otherwise a folder. `session_options` are used to open the model, and are stored as the
 * package's defaults. Each of the three handles may be zero.
 */
ferrule_status ferrule_pack(const char *path,
                            const char *destination,
                            struct ferrule_options package_options,
                            struct ferrule_options session_options,
                            struct ferrule_transform transform,
                            struct ferrule_error *error);

/**
 * Lists every option, as a string tensor [options, 5] whose columns are scope, key, type, default and
 * meaning. In a key that ends in `<...>`, that part is a placeholder: `dim.<symbol>` covers `dim.batch`, for
 * example.
 */
ferrule_status ferrule_option_table(struct ferrule_blob *out, struct ferrule_error *error);

/**
 * Makes options with every key at its default, for a session, an image transform or a package.
 */
ferrule_status ferrule_options_new(ferrule_scope scope,
                                   struct ferrule_options *out,
                                   struct ferrule_error *error);

/**
 * Sets a key from text. An unknown key or a malformed value is an error at once. Separate the items of a
 * list with commas, and put a backslash before a comma or backslash that is part of an item.
 */
ferrule_status ferrule_options_set(struct ferrule_options options,
                                   const char *key,
                                   const char *value,
                                   struct ferrule_error *error);

/**
 * Sets a key to a blob. For a key that takes a file, pass the file's bytes as a uint8 tensor. The options
 * keep a copy of the blob.
 */
ferrule_status ferrule_options_set_blob(struct ferrule_options options,
                                        const char *key,
                                        struct ferrule_blob value,
                                        struct ferrule_error *error);

/**
 * Copies out a key's value, or its default if it was not set.
 */
ferrule_status ferrule_options_get(struct ferrule_options options,
                                   const char *key,
                                   char *buffer,
                                   size_t capacity,
                                   size_t *length,
                                   struct ferrule_error *error);

/**
 * Gives the value of a key that was set with `ferrule_options_set_blob`, as a read-only blob. Returns
 * `FERRULE_NOT_FOUND` if the key holds text or was not set.
 */
ferrule_status ferrule_options_get_blob(struct ferrule_options options,
                                        const char *key,
                                        struct ferrule_blob *out,
                                        struct ferrule_error *error);

/**
 * Gives the keys that were set and their values, as a map blob from string to string. For a value that is a
 * blob, the map holds a description and not the contents.
 */
ferrule_status ferrule_options_entries(struct ferrule_options options,
                                       struct ferrule_blob *out,
                                       struct ferrule_error *error);

/**
 * Releases options. Sessions and transforms that were made with them are not affected.
 */
ferrule_status ferrule_options_release(struct ferrule_options options, struct ferrule_error *error);

/**
 * Makes run options. Any number of runs, of any sessions, may use them at once.
 */
ferrule_status ferrule_run_options_new(struct ferrule_run_options *out, struct ferrule_error *error);

/**
 * Sets a key, for the runs that start afterwards. The key `terminate` also affects runs in progress: while
 * it is `true`, every run that uses these options stops with `FERRULE_CANCELLED`.
 */
ferrule_status ferrule_run_options_set(struct ferrule_run_options options,
                                       const char *key,
                                       const char *value,
                                       struct ferrule_error *error);

/**
 * Copies out a key's value, or its default if it was not set.
 */
ferrule_status ferrule_run_options_get(struct ferrule_run_options options,
                                       const char *key,
                                       char *buffer,
                                       size_t capacity,
                                       size_t *length,
                                       struct ferrule_error *error);

/**
 * Makes the key `terminate` of `options` also stop the runs that the calling thread starts afterwards,
 * whatever options those have. No other key applies to them. A zero handle ends this. It lets a language
 * binding cancel a bound call or a stream's step that it runs on a helper thread.
 */
ferrule_status ferrule_run_options_attach(struct ferrule_run_options options, struct ferrule_error *error);

/**
 * Releases run options. Runs and bound calls that use them are unaffected.
 */
ferrule_status ferrule_run_options_release(struct ferrule_run_options options, struct ferrule_error *error);

/**
 * Returns the `FERRULE_ABI_VERSION` of the library that is loaded. The version rises when something is
 * added, and nothing is ever changed or removed. So a program works with any library whose version is at
 * least that of the header it was built with.
 */
uint32_t ferrule_abi_version(void);

/**
 * Copies out Ferrule's own version, such as `0.1.0`.
 */
ferrule_status ferrule_version(char *buffer, size_t capacity, size_t *length, struct ferrule_error *error);

/**
 * Copies out the version of ONNX Runtime, loading it first if necessary.
 */
ferrule_status ferrule_runtime_version(char *buffer,
                                       size_t capacity,
                                       size_t *length,
                                       struct ferrule_error *error);

/**
 * Sets an option of the process scope, which applies to the whole process.
 */
ferrule_status ferrule_configure(const char *key, const char *value, struct ferrule_error *error);

/**
 * Gives the providers that are available in this process, registered plugins included, as a string tensor.
 * These are the names that the `provider` option accepts.
 */
ferrule_status ferrule_providers(struct ferrule_blob *out, struct ferrule_error *error);

/**
 * Sends log messages to `callback`. If that is null, messages are kept for `ferrule_take_logs` instead. When
 * this function returns, the previous callback is not running and will not be called again. Because it waits
 * for that, a log callback must not call it. Nothing is logged until a `log_level` option turns logging on,
 * and an error that a function returns is not logged.
 */
ferrule_status ferrule_set_log_callback(ferrule_log_callback callback,
                                        void *context,
                                        struct ferrule_error *error);

/**
 * Removes and gives the messages that were logged while no callback was set, as a string tensor [messages,
 * 3] whose columns are level, tag and message. Only the latest 1,024 are kept.
 */
ferrule_status ferrule_take_logs(struct ferrule_blob *out, struct ferrule_error *error);

/**
 * Reads the process's counters into `out`. Set `out->struct_size` first.
 */
ferrule_status ferrule_read_counters(struct ferrule_counters *out, struct ferrule_error *error);

/**
 * Returns the arena's unused memory to the operating system. `bytes`, which may be null, receives the
 * amount.
 */
ferrule_status ferrule_trim(size_t *bytes, struct ferrule_error *error);

/**
 * Runs the model, and writes a new handle for each output into `outputs`, which has room for `capacity`
 * handles. The caller owns the outputs: they stay valid after later runs, and after the inputs or the
 * session are released. When this function returns, even with an error, Ferrule has stopped reading the
 * inputs. Any number of threads may run one session at once.
 */
ferrule_status ferrule_session_run(struct ferrule_session session,
                                   const struct ferrule_request *request,
                                   struct ferrule_blob *outputs,
                                   size_t capacity,
                                   struct ferrule_error *error);

/**
 * Starts a run without holding the calling thread up, for callers that wait by their own means, such as
 * virtual threads and coroutines.
 *
 * If earlier runs show that this one takes under half a millisecond, and it is not to be batched, it is done
 * as by `ferrule_session_run`, and `future` receives zero. Otherwise it is queued as by
 * `ferrule_session_submit`, `future` receives a handle, and `outputs` is not written. `max_queue` and
 * `concurrency` limit it only where they would limit a blocking run, and `ferrule_session_drain` need not wait
 * for it.
 */
ferrule_status ferrule_session_start(struct ferrule_session session,
                                     const struct ferrule_request *request,
                                     struct ferrule_blob *outputs,
                                     size_t capacity,
                                     struct ferrule_future *future,
                                     struct ferrule_error *error);

/**
 * Opens a model: an ONNX or ORT file, an XGBoost or LightGBM file, a Caffe prototxt, a package, or a
 * TensorFlow SavedModel. `options` are session options or zero, and are copied. Once this returns, the
 * model's files may be changed or deleted.
 */
ferrule_status ferrule_session_open(const char *path,
                                    struct ferrule_options options,
                                    struct ferrule_session *out,
                                    struct ferrule_error *error);

/**
 * Like `ferrule_session_open`, but takes the contents of a model file. The caller may free `data` after the
 * call.
 */
ferrule_status ferrule_session_open_bytes(const void *data,
                                          size_t size,
                                          struct ferrule_options options,
                                          struct ferrule_session *out,
                                          struct ferrule_error *error);

/**
 * Replaces the session's model. The new model is loaded and warmed up while runs continue on the old one. If
 * it is broken, or if its specs or class labels would break existing callers, this fails and the old model
 * stays. The new model gets the session's options, except for `external_data` and any `weights` given as
 * bytes, and `options`, which may be zero, override them. `warm_up` is the request to warm up with; if it is
 * null, dummy inputs are made from the specs.
 */
ferrule_status ferrule_session_reload(struct ferrule_session session,
                                      const char *path,
                                      struct ferrule_options options,
                                      const struct ferrule_request *warm_up,
                                      struct ferrule_error *error);

/**
 * Like `ferrule_session_reload`, but takes the contents of a model file.
 */
ferrule_status ferrule_session_reload_bytes(struct ferrule_session session,
                                            const void *data,
                                            size_t size,
                                            struct ferrule_options options,
                                            const struct ferrule_request *warm_up,
                                            struct ferrule_error *error);

/**
 * Gives the generation of the model that new runs use: 1 after opening, and 1 more after each reload.
 */
ferrule_status ferrule_session_generation(struct ferrule_session session,
                                          uint64_t *out,
                                          struct ferrule_error *error);

/**
 * Sets `out` to 1 if blocking runs on inputs of equal shapes take about equally long, and otherwise to 0: if
 * the graph may loop, if values decide the size of a tensor, or if a run may wait for a batch or a worker
 * process. A binding can use it to skip precautions that only a long run needs. A reload may change it.
 */
ferrule_status ferrule_session_is_predictable(struct ferrule_session session,
                                              int32_t *out,
                                              struct ferrule_error *error);

/**
 * Gives the model's metadata as a map blob from string to string. An ONNX model has the keys `producer`,
 * `graph_name`, `domain`, `description`, `graph_description` and `version`. The entries that its author
 * added appear as `custom.<key>`.
 */
ferrule_status ferrule_session_metadata(struct ferrule_session session,
                                        struct ferrule_blob *out,
                                        struct ferrule_error *error);

/**
 * Gives two strings, as a string tensor. The first names the engine that runs the model: `builtin`,
 * `onnxruntime`, `tensorflow` or `python`, or `none` for a package that cannot run here. Later versions may add names.
 * The second tells a person why the built-in engine does not run the model, and is empty if it does.
 */
ferrule_status ferrule_session_engine(struct ferrule_session session,
                                      struct ferrule_blob *out,
                                      struct ferrule_error *error);

/**
 * Gives the providers that execute the model's operators, as a string tensor.
 */
ferrule_status ferrule_session_providers(struct ferrule_session session,
                                         struct ferrule_blob *out,
                                         struct ferrule_error *error);

/**
 * Gives the names of the model's intermediate values, as a string tensor. The `expose` option takes these
 * names, and makes the values available as outputs.
 */
ferrule_status ferrule_session_inner_names(struct ferrule_session session,
                                           struct ferrule_blob *out,
                                           struct ferrule_error *error);

/**
 * Gives a copy of the session's effective options. These are a package's defaults, overridden by the
 * caller's options and then by those of each reload, with every path made absolute. They do not include
 * `external_data`, or `weights` given as bytes.
 */
ferrule_status ferrule_session_options(struct ferrule_session session,
                                       struct ferrule_options *out,
                                       struct ferrule_error *error);

/**
 * Gives the absolute paths of the files that the model was read from, as a string tensor. Unless the model
 * is a folder, the model file comes first.
 */
ferrule_status ferrule_session_files(struct ferrule_session session,
                                     struct ferrule_blob *out,
                                     struct ferrule_error *error);

/**
 * Tells whether each row of the outputs depends only on the same row of the inputs, which makes batching
 * safe. `answer` receives a `FERRULE_ROWS_` value. Unless the rows are independent, `buffer` receives the
 * reason. If the model's graph does not settle the question and `sample` is not null, Ferrule runs a few of
 * the sample's rows separately and together, and compares the results. The answer stays unknown if the
 * sample does not have two different rows, or if the model fails on it.
 */
ferrule_status ferrule_session_row_independence(struct ferrule_session session,
                                                const struct ferrule_request *sample,
                                                int32_t *answer,
                                                char *buffer,
                                                size_t capacity,
                                                size_t *length,
                                                struct ferrule_error *error);

/**
 * Gives the session's statistics as a map blob from string to float64. Later versions may add keys.
 *
 * `generation`, `threads` and `queue_depth` describe the present. `runs`, `errors`, `errors.<status>`,
 * `reloads`, `reload_errors` and `batches` are counts since the session opened. `batch_size` (in rows) and
 * `latency` (in seconds) also cover that time, and `latency.recent` the last 30 to 60 seconds; each is
 * followed by `.mean`, `.p50`, `.p90`, `.p99` or `.max`. `latency.le.<seconds>`, `latency.count` and
 * `latency.sum` are the parts of a Prometheus histogram. There are also `latency.recent.count` and
 * `batch_size.sum`.
 */
ferrule_status ferrule_session_stats(struct ferrule_session session,
                                     struct ferrule_blob *out,
                                     struct ferrule_error *error);

/**
 * Stops the profiling that the `profile` option started, and writes the trace to the path in that option.
 */
ferrule_status ferrule_session_end_profiling(struct ferrule_session session, struct ferrule_error *error);

/**
 * Runs the test cases that the session's package carries. If a result differs from the expected one, this
 * returns `FERRULE_BAD_MODEL`, and the message names the case and the output. `cases`, which may be null,
 * receives the number of cases that passed, which is 0 for a model that has none.
 */
ferrule_status ferrule_session_check(struct ferrule_session session,
                                     size_t *cases,
                                     struct ferrule_error *error);

/**
 * Closes a session. It may be called from any thread. Runs in progress finish, and the model is freed after
 * the last of them; a stream keeps its model in memory until the stream is released. Queued runs, and later
 * uses of the session's bound calls and streams, fail with `FERRULE_CLOSED`. Outputs stay valid.
 */
ferrule_status ferrule_session_release(struct ferrule_session session, struct ferrule_error *error);

/**
 * Finds the fastest provider and thread count for the model at `path`. It times each available provider with
 * several thread counts on the inputs of `sample`, for about `seconds` in total (0 means 3 seconds). A
 * candidate is dropped if its outputs differ from the CPU provider's. `best` receives new session options: a
 * copy of `options`, which may be zero, with the fastest choice added. `report`, which may be null, receives
 * a string tensor [candidates, 4] whose columns are provider, threads, median seconds, and the reason if it
 * was dropped.
 */
ferrule_status ferrule_tune(const char *path,
                            struct ferrule_options options,
                            const struct ferrule_request *sample,
                            double seconds,
                            struct ferrule_options *best,
                            struct ferrule_blob *report,
                            struct ferrule_error *error);

/**
 * Counts the session's inputs or outputs. `side` is `FERRULE_INPUTS` or `FERRULE_OUTPUTS`.
 */
ferrule_status ferrule_session_spec_count(struct ferrule_session session,
                                          int32_t side,
                                          size_t *out,
                                          struct ferrule_error *error);

/**
 * Gives the spec of the input or output at `position`.
 */
ferrule_status ferrule_session_spec(struct ferrule_session session,
                                    int32_t side,
                                    size_t position,
                                    struct ferrule_spec *out,
                                    struct ferrule_error *error);

/**
 * Gives the position of the input or output named `name`. An unknown name gives the same error as in a run.
 */
ferrule_status ferrule_session_position(struct ferrule_session session,
                                        int32_t side,
                                        const char *name,
                                        size_t *out,
                                        struct ferrule_error *error);

/**
 * Reads a spec's numeric properties into `out`. Set `out->struct_size` first.
 */
ferrule_status ferrule_spec_describe(struct ferrule_spec spec,
                                     struct ferrule_spec_info *out,
                                     struct ferrule_error *error);

/**
 * Sets `out` to 1 if this input takes images as well as its tensor, and otherwise to 0. It does when the session
 * has an image transform that fits it. A run may then pass a string tensor of rank 1 with the contents of an
 * image file in each element, a uint8 tensor of rank 1 with one file, or a sequence of the images that
 * `ferrule_transform_apply` takes.
 */
ferrule_status ferrule_spec_takes_images(struct ferrule_spec spec,
                                         int32_t *out,
                                         struct ferrule_error *error);

/**
 * Copies out the name of the input or output.
 */
ferrule_status ferrule_spec_name(struct ferrule_spec spec,
                                 char *buffer,
                                 size_t capacity,
                                 size_t *length,
                                 struct ferrule_error *error);

/**
 * Copies out the type as text, in the form that error messages use, such as `int64[batch, tokens]` or
 * `sequence<map<string, float32>>`.
 */
ferrule_status ferrule_spec_type(struct ferrule_spec spec,
                                 char *buffer,
                                 size_t capacity,
                                 size_t *length,
                                 struct ferrule_error *error);

/**
 * Describes one axis. `size` receives its size, or -1 if that is not fixed. `buffer` receives its symbol,
 * such as `batch`, or empty text if it has none. If you do not need the symbol, pass null for both `buffer`
 * and `length`.
 */
ferrule_status ferrule_spec_dim(struct ferrule_spec spec,
                                size_t axis,
                                int64_t *size,
                                char *buffer,
                                size_t capacity,
                                size_t *length,
                                struct ferrule_error *error);

/**
 * Gives the spec of a sequence's elements, a map's values or an optional's value. It has the same name as
 * `spec`.
 */
ferrule_status ferrule_spec_element(struct ferrule_spec spec,
                                    struct ferrule_spec *out,
                                    struct ferrule_error *error);

/**
 * Gives a classifier's class labels, in the order of its scores, as an int64 or string tensor.
 */
ferrule_status ferrule_spec_labels(struct ferrule_spec spec,
                                   struct ferrule_blob *out,
                                   struct ferrule_error *error);

/**
 * Makes a dummy value that fits the spec, as for a warm-up. It is filled with ones, and each dim without a
 * fixed size gets the size `free_size`.
 */
ferrule_status ferrule_spec_sample(struct ferrule_spec spec,
                                   int64_t free_size,
                                   struct ferrule_blob *out,
                                   struct ferrule_error *error);

/**
 * Releases a spec.
 */
ferrule_status ferrule_spec_release(struct ferrule_spec spec, struct ferrule_error *error);

/**
 * Makes a stream, which carries state from one step to the next: the output named `state_outputs[i]` becomes
 * the input named `state_inputs[i]` in the next step.
 *
 * `values` may be null, and its inputs are copied. A value for a state input is that state's initial value.
 * A value for any other input is passed to every step.
 *
 * A state without an initial value starts as zeros. Each dim without a fixed size starts at 1, or at 0 if it
 * grows with each step, as the length of a key-value cache does. A dim is taken to grow if it is not axis 0,
 * no input outside the state has its symbol, and the matching output has a different symbol on that axis.
 *
 * Only one thread may use a stream at a time; another gets `FERRULE_BUSY`. If the session is reloaded, the
 * stream stays on the old model until `ferrule_stream_reset`.
 */
ferrule_status ferrule_session_stream(struct ferrule_session session,
                                      const char *const *state_outputs,
                                      const char *const *state_inputs,
                                      size_t state_count,
                                      const struct ferrule_request *values,
                                      struct ferrule_stream *out,
                                      struct ferrule_error *error);

/**
 * Runs one step. This is like `ferrule_session_run`, with the state and the stream's constant values added
 * to the request's inputs. Outputs that are also state are read-only. A failed step leaves the state
 * unchanged.
 */
ferrule_status ferrule_stream_step(struct ferrule_stream stream,
                                   const struct ferrule_request *request,
                                   struct ferrule_blob *outputs,
                                   size_t capacity,
                                   struct ferrule_error *error);

/**
 * Binds buffers as `ferrule_session_bind` does, so that each `ferrule_call_run` is one step of the stream.
 * The state must keep its shape from step to step. If the `threads` option is 1 and there is no timeout and
 * no run options, Ferrule's own code in such a step does not allocate, make a system call, wait on a lock or
 * free a model. A stream can be bound only once.
 */
ferrule_status ferrule_stream_bind(struct ferrule_stream stream,
                                   const struct ferrule_request *request,
                                   const struct ferrule_blob *outputs,
                                   size_t output_count,
                                   struct ferrule_call *out,
                                   struct ferrule_error *error);

/**
 * Gives a copy of the value that the next step will pass to a state input. `name` is that input's name, or
 * the name of the output that feeds it.
 */
ferrule_status ferrule_stream_state(struct ferrule_stream stream,
                                    const char *name,
                                    struct ferrule_blob *out,
                                    struct ferrule_error *error);

/**
 * Restores the initial state. If the session was reloaded, the stream also switches to the new model.
 */
ferrule_status ferrule_stream_reset(struct ferrule_stream stream, struct ferrule_error *error);

/**
 * Releases a stream. A call that is bound to it goes on working.
 */
ferrule_status ferrule_stream_release(struct ferrule_stream stream, struct ferrule_error *error);

/**
 * Makes a string tensor by copying the strings that `count` objects of the caller's stand for. It calls `read`
 * for each, in order and on this thread, and fails at the first that is null or no string.
 */
ferrule_status ferrule_blob_gather_strings(const int64_t *shape,
                                           size_t rank,
                                           void *const *objects,
                                           size_t count,
                                           ferrule_string_reader read,
                                           struct ferrule_blob *out,
                                           struct ferrule_error *error);

/**
 * Finds the different strings of a string tensor, such as a classifier's labels. `out` receives them as a tensor
 * of rank 1, and `indices`, which has room for `capacity` numbers, the position there of each element. Returns
 * `FERRULE_LIMIT` as soon as it has found more than `most`, and may then have written to `indices`.
 */
ferrule_status ferrule_blob_distinct_strings(struct ferrule_blob blob,
                                             size_t most,
                                             size_t *indices,
                                             size_t capacity,
                                             struct ferrule_blob *out,
                                             struct ferrule_error *error);

/**
 * Fills in `out` with a blob's dtype, shape and data pointer. `out->blob` is the handle that was passed in,
 * not a new one.
 */
ferrule_status ferrule_blob_view(struct ferrule_blob blob,
                                 struct ferrule_view *out,
                                 struct ferrule_error *error);

/**
 * Does a whole run in one call, with no names or temporary handles. It is meant for language bindings, where
 * each call into native code is costly.
 *
 * `views` holds the inputs and then the outputs. Set `position` in each; positions never change, even after
 * a reload. For an input, either set `blob`, or leave it zero and set `data`, `size`, `dtype`, `rank` and
 * `shape`. That memory is used only during the call. Strings are there one after another, each followed
 * by the same terminator: a byte that none of them holds, such as NUL. `options` and `timeout` are as in `ferrule_request`.
 *
 * On success, each output's view is filled in, except that `position`, `buffer` and `capacity` are
 * unchanged. If the output is a tensor of numbers that fits in `buffer` and has at most `FERRULE_VIEW_RANK`
 * axes, it is copied there and `blob` is zero. Otherwise `blob` is a new handle, which the caller must
 * release.
 *
 * Two of an output's `flags`, which the run leaves set, let more be copied into `buffer`. With
 * `FERRULE_COPY_STRINGS`, strings may be, each followed by the same ASCII terminator, which `size` counts.
 * With `FERRULE_COPY_SCORES`, the values of a classifier's sequence of maps may be. `kind` is then
 * `FERRULE_KIND_SEQUENCE`, and the rest of the view describes the values that `ferrule_blob_table` would give.
 * The keys are the same in every run of the session.
 */
ferrule_status ferrule_session_run_views(struct ferrule_session session,
                                         struct ferrule_view *views,
                                         size_t input_count,
                                         size_t output_count,
                                         struct ferrule_run_options options,
                                         double timeout,
                                         struct ferrule_error *error);

/**
 * Queues a run as `ferrule_session_submit` does, for views as `ferrule_session_run_views` takes them. The
 * `data` of the inputs is copied, and only the `position` of each output is read.
 */
ferrule_status ferrule_session_submit_views(struct ferrule_session session,
                                            struct ferrule_view *views,
                                            size_t input_count,
                                            size_t output_count,
                                            struct ferrule_run_options options,
                                            double timeout,
                                            struct ferrule_future *out,
                                            struct ferrule_error *error);

/**
 * Starts a run as `ferrule_session_start` does, for views as `ferrule_session_run_views` takes them. If `future`
 * receives zero, the outputs' views are filled in. Otherwise, get them from `ferrule_future_views`.
 */
ferrule_status ferrule_session_start_views(struct ferrule_session session,
                                           struct ferrule_view *views,
                                           size_t input_count,
                                           size_t output_count,
                                           struct ferrule_run_options options,
                                           double timeout,
                                           struct ferrule_future *future,
                                           struct ferrule_error *error);

/**
 * Waits for a submitted run to end, and then gives its error, or fills in a view for each of its outputs as
 * `ferrule_session_run_views` does. `views` has room for `capacity` views.
 */
ferrule_status ferrule_future_views(struct ferrule_future future,
                                    struct ferrule_view *views,
                                    size_t capacity,
                                    struct ferrule_error *error);

/* These comment marks hide the closing brace from the same tools.
# */
#ifdef __cplusplus
}
#endif /*
*/

#endif
