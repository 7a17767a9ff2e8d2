/*
 * Ferrule runs trained models inside other programs. This header is the reference of its C ABI.
 * It is generated from the Rust source: run `make header` rather than editing it.
 *
 * Statuses  Every function but `ferrule_abi_version` returns a status. On failure it fills in its last
 *           parameter, a `ferrule_error` that may be null, and writes no output but a required length.
 * Handles   Each handle that a function gives is the caller's to release, once, in any order. Zero is no
 *           handle, and releasing it does nothing. A released, forged or wrong-kind handle gives
 *           FERRULE_BAD_HANDLE. Handles that are passed in stay the caller's.
 * Threads   Any function may be called from any thread, on any object, at the same time as any other,
 *           release included: an object is freed when the last call that uses it ends. Where that cannot
 *           work, the function says so and gives FERRULE_BUSY.
 * Pointers  Null is refused unless the function allows it or the length is 0. Any other pointer must be
 *           valid for the stated length: that is the one thing that Ferrule cannot check.
 * Text      Names, paths and options are NUL-terminated UTF-8. Text comes out through `buffer`, `capacity`
 *           and `length`: `length`, which may be null, gets the bytes without the NUL, and with too little
 *           room the status is FERRULE_BUFFER_TOO_SMALL. Lists and tables come out as blobs.
 * Tensors   Elements are row-major, in native byte order. A bool is a byte of 0 or 1. Elements of 4 and 2
 *           bits are packed, lowest bits first. A shape has at most 64 axes.
 * Stability Functions, constants and option keys are only added. A struct that may grow starts with its size.
 */
#ifndef FERRULE_H
#define FERRULE_H

#include <stddef.h>
#include <stdint.h>

/* A foreign-function interface that drops the preprocessor lines finds the C++ part inside this comment.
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

/* Dtypes */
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

/* Kinds. An optional blob is an absent one. */
enum {
  FERRULE_KIND_TENSOR = 1,
  FERRULE_KIND_SEQUENCE = 2,
  FERRULE_KIND_MAP = 3,
  FERRULE_KIND_OPTIONAL = 4,
  FERRULE_KIND_SPARSE = 5,
};

/* Scopes */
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

/* Others */
enum {
  FERRULE_ABI_VERSION = 2, /* The version of this header. */
  FERRULE_INPUTS = 1, /* The side of a session's specs. */
  FERRULE_OUTPUTS = 2,
  FERRULE_READ_ONLY = 1, /* A flag of a blob. */
  FERRULE_VIEW_RANK = 8, /* The axes that a view holds. */
};

/* Defined by dlpack.h. */
struct DLManagedTensorVersioned;

/**
 * `FERRULE_OK` or a failure, such as `FERRULE_BAD_ARGUMENT`.
 */
typedef int32_t ferrule_status;

/**
 * An element type, such as `FERRULE_FLOAT32`.
 */
typedef int32_t ferrule_dtype;

/**
 * A value: a tensor, a sparse tensor, a sequence, a map or an absent optional.
 */
typedef struct ferrule_blob {
  /**
   * Opaque; 0 is no handle.
   */
  uint64_t id;
} ferrule_blob;

/**
 * Where a failed call says what went wrong. The caller owns it, and it needs no initialising or freeing.
 */
typedef struct ferrule_error {
  /**
   * The status that the call returned.
   */
  ferrule_status code;
  /**
   * The position of the image at fault in `ferrule_transform_apply`; otherwise -1.
   */
  int32_t index;
  /**
   * Ferrule writes zeros here.
   */
  uint64_t reserved[3];
  /**
   * NUL-terminated UTF-8. A longer message is cut at a character boundary. The bytes after the NUL
   * are for `ferrule_error_field`.
   */
  char message[2048];
} ferrule_error;

/**
 * Frees adopted memory. It runs exactly once, under no lock, on whichever thread drops the last reference.
 */
typedef void (*ferrule_deleter)(void *context);

/**
 * A loaded model.
 */
typedef struct ferrule_session {
  /**
   * Opaque; 0 is no handle.
   */
  uint64_t id;
} ferrule_session;

/**
 * Reusable settings for runs, and a switch that terminates them.
 */
typedef struct ferrule_run_options {
  /**
   * Opaque; 0 is no handle.
   */
  uint64_t id;
} ferrule_run_options;

/**
 * What to run. Zero it, set `struct_size`, and fill in what you need. It is read only during the call.
 */
typedef struct ferrule_request {
  /**
   * `sizeof(ferrule_request)`.
   */
  size_t struct_size;
  /**
   * The name of each input, or null for the model's own order.
   */
  const char *const *input_names;
  /**
   * The inputs. Their handles stay the caller's.
   */
  const struct ferrule_blob *inputs;
  /**
   * How many inputs there are.
   */
  size_t input_count;
  /**
   * The outputs to give, in this order; or null, with `output_count` 0, for all in the model's order.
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
   * Seconds, time in a queue included, after which the run stops with `FERRULE_DEADLINE`; 0 for no limit.
   */
  double timeout;
} ferrule_request;

/**
 * A run whose buffers are bound once.
 */
typedef struct ferrule_call {
  /**
   * Opaque; 0 is no handle.
   */
  uint64_t id;
} ferrule_call;

/**
 * A run that was submitted.
 */
typedef struct ferrule_future {
  /**
   * Opaque; 0 is no handle.
   */
  uint64_t id;
} ferrule_future;

/**
 * Hears that a future is done. `future` is the id of its handle, which is stale if it was released.
 */
typedef void (*ferrule_done_callback)(void *context, uint64_t future);

/**
 * A queue of the tags of finished futures.
 */
typedef struct ferrule_inbox {
  /**
   * Opaque; 0 is no handle.
   */
  uint64_t id;
} ferrule_inbox;

/**
 * Keys and values that configure a session, an image transform or a package.
 */
typedef struct ferrule_options {
  /**
   * Opaque; 0 is no handle.
   */
  uint64_t id;
} ferrule_options;

/**
 * A recipe that turns images into an input tensor.
 */
typedef struct ferrule_transform {
  /**
   * Opaque; 0 is no handle.
   */
  uint64_t id;
} ferrule_transform;

/**
 * What options configure, such as `FERRULE_SCOPE_SESSION`.
 */
typedef int32_t ferrule_scope;

/**
 * Receives a log message. `level` is a `FERRULE_LOG_` value and `tag` is the run's tag, or empty. The texts
 * are valid only during the call, which may come from any thread, and from several at once.
 */
typedef void (*ferrule_log_callback)(void *context, int32_t level, const char *tag, const char *message);

/**
 * What is alive in this process, for tests of leaks.
 */
typedef struct ferrule_counters {
  /**
   * Set it to `sizeof(ferrule_counters)` before the call.
   */
  size_t struct_size;
  /**
   * Handles that are not released, or that a call still uses.
   */
  size_t live_handles;
  /**
   * The bytes that blobs own or have adopted.
   */
  size_t live_bytes;
  /**
   * The bytes in the arena's large blocks that blobs, weights and runs use.
   */
  size_t arena_used_bytes;
  /**
   * The bytes that the arena keeps for reuse, and that `ferrule_trim` would return.
   */
  size_t arena_idle_bytes;
} ferrule_counters;

/**
 * The description of an input or output. It is a copy, and outlives its session.
 */
typedef struct ferrule_spec {
  /**
   * Opaque; 0 is no handle.
   */
  uint64_t id;
} ferrule_spec;

/**
 * A kind of value, such as `FERRULE_KIND_TENSOR`.
 */
typedef int32_t ferrule_kind;

/**
 * The fixed-size part of a spec.
 */
typedef struct ferrule_spec_info {
  /**
   * Set it to `sizeof(ferrule_spec_info)` before the call.
   */
  size_t struct_size;
  /**
   * What the value is.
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
   * 1 if a run may leave this input out.
   */
  int32_t optional;
  /**
   * The number of class labels.
   */
  size_t label_count;
} ferrule_spec_info;

/**
 * State that is carried from one run to the next.
 */
typedef struct ferrule_stream {
  /**
   * Opaque; 0 is no handle.
   */
  uint64_t id;
} ferrule_stream;

/**
 * The description of a value. Its size is fixed, because views lie in arrays.
 */
typedef struct ferrule_view {
  /**
   * The value's handle, or zero when the value is just the memory at `data`.
   */
  struct ferrule_blob blob;
  /**
   * A dense tensor's elements, valid while the blob lives; null for strings and for other kinds. Access
   * through it is not checked against runs.
   */
  void *data;
  /**
   * The bytes of a dense tensor's elements.
   */
  size_t size;
  /**
   * The elements of a tensor or sequence, the entries of a map, or the values of a sparse tensor.
   */
  size_t count;
  /**
   * The generation of the model whose run gave this output: 1 at open, plus 1 a reload. Otherwise 0.
   */
  uint64_t generation;
  /**
   * What the value is.
   */
  ferrule_kind kind;
  /**
   * The dtype of a dense or sparse tensor; otherwise 0.
   */
  ferrule_dtype dtype;
  /**
   * 0 or `FERRULE_READ_ONLY`.
   */
  uint32_t flags;
  /**
   * The number of axes. Above `FERRULE_VIEW_RANK`, ask `ferrule_blob_shape` for them.
   */
  uint32_t rank;
  /**
   * The first axes, then zeros.
   */
  int64_t shape[8];
  /**
   * The number of parts that `ferrule_blob_parts` has.
   */
  size_t parts;
  /**
   * For `ferrule_session_run_views`: the position of the input or output among the session's.
   */
  size_t position;
  /**
   * For `ferrule_session_run_views`: null, or where to copy an output that fits.
   */
  void *buffer;
  /**
   * The bytes of `buffer`.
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
 * Makes a tensor by copying `size` bytes, which must be exactly its elements. They need no alignment.
 */
ferrule_status ferrule_blob_copy(ferrule_dtype dtype,
                                 const int64_t *shape,
                                 size_t rank,
                                 const void *data,
                                 size_t size,
                                 struct ferrule_blob *out,
                                 struct ferrule_error *error);

/**
 * Makes a tensor over the caller's memory, which must be aligned for `dtype`. Keep the memory valid until
 * this blob is released, along with every blob, bound call and export made from it. `flags` is 0 or
 * `FERRULE_READ_ONLY`, which refuses writes.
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
 * Like `ferrule_blob_borrow`, but takes the memory over: `deleter(context)` runs exactly once, when nothing
 * uses the memory any more, or before this returns if it fails. `deleter` may be null.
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
 * Makes a string tensor by copying `count` strings that lie end to end in `bytes`, with no terminators.
 * `lengths` gives the bytes of each, and they add up to `size`.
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
 * Gives another handle to the same blob. Each is released on its own.
 */
ferrule_status ferrule_blob_retain(struct ferrule_blob blob,
                                   struct ferrule_blob *out,
                                   struct ferrule_error *error);

/**
 * Makes a blob, of any kind, with the same contents in writable memory of its own.
 */
ferrule_status ferrule_blob_clone(struct ferrule_blob blob,
                                  struct ferrule_blob *out,
                                  struct ferrule_error *error);

/**
 * Makes a tensor of another shape that shares the memory. One size may be -1, to be worked out.
 */
ferrule_status ferrule_blob_reshape(struct ferrule_blob blob,
                                    const int64_t *shape,
                                    size_t rank,
                                    struct ferrule_blob *out,
                                    struct ferrule_error *error);

/**
 * Makes a copy with another dtype. Floats round to the nearest value. A finite number that overflows, or
 * that an integer type cannot hold exactly, is an error that gives its position.
 */
ferrule_status ferrule_blob_cast(struct ferrule_blob blob,
                                 ferrule_dtype dtype,
                                 struct ferrule_blob *out,
                                 struct ferrule_error *error);

/**
 * Copies out a shape of any rank. `rank`, which may be null, is written even if there is too little room.
 */
ferrule_status ferrule_blob_shape(struct ferrule_blob blob,
                                  int64_t *shape,
                                  size_t capacity,
                                  size_t *rank,
                                  struct ferrule_error *error);

/**
 * Releases a handle. The memory goes when no other handle, run, bound call or stream refers to it.
 */
ferrule_status ferrule_blob_release(struct ferrule_blob blob, struct ferrule_error *error);

/**
 * Binds the request's inputs, and a buffer for each of its outputs, for `ferrule_call_run`. All are dense
 * tensors of numbers with the specs' own dtypes, and no output overlaps another buffer. The call keeps the
 * blobs alive, and keeps the request's options and timeout for every run. It is never batched.
 */
ferrule_status ferrule_session_bind(struct ferrule_session session,
                                    const struct ferrule_request *request,
                                    const struct ferrule_blob *outputs,
                                    size_t output_count,
                                    struct ferrule_call *out,
                                    struct ferrule_error *error);

/**
 * Runs on what the bound buffers hold now, and writes the outputs in place; after a failure they hold nothing
 * meaningful. A second thread that runs the same call meanwhile gets `FERRULE_BUSY`.
 */
ferrule_status ferrule_call_run(struct ferrule_call call, struct ferrule_error *error);

/**
 * Gives the generation of the model that made the call's latest results; 0 before the first.
 */
ferrule_status ferrule_call_generation(struct ferrule_call call, uint64_t *out, struct ferrule_error *error);

/**
 * Releases a bound call, and its hold on the buffers. A stream holds those of its call until it is released.
 */
ferrule_status ferrule_call_release(struct ferrule_call call, struct ferrule_error *error);

/**
 * Makes a sequence, which may be empty. It shares the elements, whose handles stay the caller's.
 */
ferrule_status ferrule_blob_sequence(const struct ferrule_blob *elements,
                                     size_t count,
                                     struct ferrule_blob *out,
                                     struct ferrule_error *error);

/**
 * Makes a map from two tensors of rank 1 and equal length. The keys are distinct, and int64 or string.
 */
ferrule_status ferrule_blob_map(struct ferrule_blob keys,
                                struct ferrule_blob values,
                                struct ferrule_blob *out,
                                struct ferrule_error *error);

/**
 * Makes an optional that holds no value. An optional with a value is just that value.
 */
ferrule_status ferrule_blob_absent(struct ferrule_blob *out, struct ferrule_error *error);

/**
 * Makes a sparse tensor of a dense `shape` in coordinate form. `values` has rank 1. `indices` is
 * int64[values, rank], or int64[values] of row-major positions.
 */
ferrule_status ferrule_blob_sparse_coo(const int64_t *shape,
                                       size_t rank,
                                       struct ferrule_blob values,
                                       struct ferrule_blob indices,
                                       struct ferrule_blob *out,
                                       struct ferrule_error *error);

/**
 * Makes a sparse matrix in compressed-row form. `columns` is int64[values] and `row_starts` int64[rows + 1].
 */
ferrule_status ferrule_blob_sparse_csr(const int64_t *shape,
                                       size_t rank,
                                       struct ferrule_blob values,
                                       struct ferrule_blob columns,
                                       struct ferrule_blob row_starts,
                                       struct ferrule_blob *out,
                                       struct ferrule_error *error);

/**
 * Gives a new handle to each of `count` parts from position `first`. The parts of a sequence are its
 * elements; of a map, its keys and its values; of a sparse tensor, the blobs that it was made from, in order.
 */
ferrule_status ferrule_blob_parts(struct ferrule_blob blob,
                                  size_t first,
                                  size_t count,
                                  struct ferrule_blob *out,
                                  struct ferrule_error *error);

/**
 * Reads a sequence of maps in bulk, as a classifier's ZipMap gives it: the keys that they share, and one
 * [maps, keys] tensor of values. Gives `FERRULE_UNSUPPORTED` for other blobs, or if the maps' keys differ.
 */
ferrule_status ferrule_blob_table(struct ferrule_blob blob,
                                  struct ferrule_blob *keys,
                                  struct ferrule_blob *values,
                                  struct ferrule_error *error);

/**
 * Takes over a DLPack tensor in host memory; one that is not compact is copied. Its deleter runs exactly once,
 * on failure too.
 */
ferrule_status ferrule_blob_from_dlpack(struct DLManagedTensorVersioned *tensor,
                                        struct ferrule_blob *out,
                                        struct ferrule_error *error);

/**
 * Gives a DLPack tensor that shares the blob's memory, and keeps it alive until its deleter is called.
 */
ferrule_status ferrule_blob_to_dlpack(struct ferrule_blob blob,
                                      struct DLManagedTensorVersioned **out,
                                      struct ferrule_error *error);

/**
 * Turns an index with one entry an axis into a row-major position, checking it against the shape.
 */
ferrule_status ferrule_blob_offset(struct ferrule_blob blob,
                                   const int64_t *index,
                                   size_t rank,
                                   size_t *out,
                                   struct ferrule_error *error);

/**
 * Copies `count` elements, from row-major position `first`, into `buffer` of `size` bytes. They are
 * converted to `dtype` as by `ferrule_blob_cast`, which reads half floats as floats, or unpacks 4-bit
 * integers. Gives `FERRULE_BUSY` while a bound call is writing the blob.
 */
ferrule_status ferrule_blob_read(struct ferrule_blob blob,
                                 size_t first,
                                 size_t count,
                                 ferrule_dtype dtype,
                                 void *buffer,
                                 size_t size,
                                 struct ferrule_error *error);

/**
 * Overwrites `count` elements, from position `first`, with `data` of `size` bytes, converted from `dtype`.
 * Gives `FERRULE_BUSY` while a run is using the blob.
 */
ferrule_status ferrule_blob_write(struct ferrule_blob blob,
                                  size_t first,
                                  size_t count,
                                  ferrule_dtype dtype,
                                  const void *data,
                                  size_t size,
                                  struct ferrule_error *error);

/**
 * Overwrites a tensor with another of the same dtype and shape. Gives `FERRULE_BUSY` while a run is using it.
 */
ferrule_status ferrule_blob_copy_from(struct ferrule_blob blob,
                                      struct ferrule_blob source,
                                      struct ferrule_error *error);

/**
 * Copies `count` strings, from position `first`, end to end into `buffer`, with no terminators, and their
 * lengths into `lengths`. `size`, which may be null, gets their total bytes even if there is too little
 * room; for all the strings that is the `size` of the blob's view.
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
 * Copies out a field of `failure`, which a failed call has filled in. The text is empty if that error does not
 * have the field. `input` and `output` are the name at fault, and `file` is the path at fault. `option` is the
 * key at fault, or the one that would supply what is missing. For an error with an `index`, `detail` says what
 * is wrong with that item, without its position.
 */
ferrule_status ferrule_error_field(const struct ferrule_error *failure,
                                   const char *field,
                                   char *buffer,
                                   size_t capacity,
                                   size_t *length,
                                   struct ferrule_error *error);

/**
 * Queues a run and returns at once. Borrowed inputs are copied and the others retained, so the caller may
 * release them now. Inputs are checked here, and a full queue gives `FERRULE_OVERLOADED`.
 */
ferrule_status ferrule_session_submit(struct ferrule_session session,
                                      const struct ferrule_request *request,
                                      struct ferrule_future *out,
                                      struct ferrule_error *error);

/**
 * Waits until every run that was submitted before this call is done. Gives `FERRULE_DEADLINE` after `seconds`;
 * a negative number waits for ever.
 */
ferrule_status ferrule_session_drain(struct ferrule_session session,
                                     double seconds,
                                     struct ferrule_error *error);

/**
 * Waits up to `seconds` for the run to end, well or badly, and sets `done` to 1 or 0. With 0 seconds this
 * polls; a negative number waits for ever.
 */
ferrule_status ferrule_future_wait(struct ferrule_future future,
                                   double seconds,
                                   int32_t *done,
                                   struct ferrule_error *error);

/**
 * Waits for the run to end, and then answers as `ferrule_session_run` would have. It may be called again, and
 * gives new handles each time.
 */
ferrule_status ferrule_future_outputs(struct ferrule_future future,
                                      struct ferrule_blob *outputs,
                                      size_t capacity,
                                      struct ferrule_error *error);

/**
 * Stops the run, which then ends with `FERRULE_CANCELLED` unless it was done already.
 */
ferrule_status ferrule_future_cancel(struct ferrule_future future, struct ferrule_error *error);

/**
 * Has `callback` called once when the run is done, even if it is already. Callbacks run one at a time on a
 * thread that runs no model. They may call Ferrule, and a slow one delays only other callbacks.
 */
ferrule_status ferrule_future_on_done(struct ferrule_future future,
                                      ferrule_done_callback callback,
                                      void *context,
                                      struct ferrule_error *error);

/**
 * Has `tag` put into `inbox` when the run is done, even if it is already: a callback without a callback.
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
 * Waits up to `seconds` for a tag, as `ferrule_future_wait` does, then takes up to `capacity` of them, oldest
 * first, and sets `count`, which is 0 if none came or the inbox was released meanwhile.
 */
ferrule_status ferrule_inbox_take(struct ferrule_inbox inbox,
                                  double seconds,
                                  uint64_t *tags,
                                  size_t capacity,
                                  size_t *count,
                                  struct ferrule_error *error);

/**
 * Releases an inbox, and wakes whoever waits on it.
 */
ferrule_status ferrule_inbox_release(struct ferrule_inbox inbox, struct ferrule_error *error);

/**
 * Makes a transform from image options, or from their defaults if `options` is zero.
 */
ferrule_status ferrule_transform_new(struct ferrule_options options,
                                     struct ferrule_transform *out,
                                     struct ferrule_error *error);

/**
 * Gives the transform that came with the model, from a package or a Caffe data layer, or `FERRULE_NOT_FOUND`.
 */
ferrule_status ferrule_session_transform(struct ferrule_session session,
                                         struct ferrule_transform *out,
                                         struct ferrule_error *error);

/**
 * Gives the transform that feeds the input named `input`, or with null the first input of rank 4. `options` are
 * image options or zero. They are laid over the model's own transform or, if it has none or their `inherit` is
 * false, over the layout, colours and size that the input's spec implies.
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
 * Turns a batch of images into one float32 tensor. Each image is a uint8 tensor: of rank 1, an encoded JPEG or
 * PNG file; of shape [height, width] or [height, width, channels], grey, RGB or RGBA pixels. A bad image
 * fails the call and sets the error's `index`.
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
 * Writes the ONNX or Caffe model at `path` as a package: a zip if `destination` ends in `.zip`, else a folder.
 * `session_options` open the model and become the package's defaults. Each handle may be zero.
 */
ferrule_status ferrule_pack(const char *path,
                            const char *destination,
                            struct ferrule_options package_options,
                            struct ferrule_options session_options,
                            struct ferrule_transform transform,
                            struct ferrule_error *error);

/**
 * Gives every option as a string tensor [options, 5]: scope, key, type, default and meaning. A key that ends
 * in `<...>` stands for a family, such as `dim.batch`.
 */
ferrule_status ferrule_option_table(struct ferrule_blob *out, struct ferrule_error *error);

/**
 * Makes options with every key at its default, for a session, an image transform or a package.
 */
ferrule_status ferrule_options_new(ferrule_scope scope,
                                   struct ferrule_options *out,
                                   struct ferrule_error *error);

/**
 * Sets a key. An unknown key or a malformed value is refused here. The items of a list are separated by
 * commas, with a backslash before a comma or backslash that is part of an item.
 */
ferrule_status ferrule_options_set(struct ferrule_options options,
                                   const char *key,
                                   const char *value,
                                   struct ferrule_error *error);

/**
 * Sets a key that takes a blob, or a file's bytes as a uint8 tensor. The options keep a copy.
 */
ferrule_status ferrule_options_set_blob(struct ferrule_options options,
                                        const char *key,
                                        struct ferrule_blob value,
                                        struct ferrule_error *error);

/**
 * Copies out a key's value, or its default.
 */
ferrule_status ferrule_options_get(struct ferrule_options options,
                                   const char *key,
                                   char *buffer,
                                   size_t capacity,
                                   size_t *length,
                                   struct ferrule_error *error);

/**
 * Gives the read-only value of a key that was set as a blob, or `FERRULE_NOT_FOUND`.
 */
ferrule_status ferrule_options_get_blob(struct ferrule_options options,
                                        const char *key,
                                        struct ferrule_blob *out,
                                        struct ferrule_error *error);

/**
 * Gives the keys that were set as a map blob from string to string. A blob value is only described.
 */
ferrule_status ferrule_options_entries(struct ferrule_options options,
                                       struct ferrule_blob *out,
                                       struct ferrule_error *error);

/**
 * Releases options. What was made with them is unaffected.
 */
ferrule_status ferrule_options_release(struct ferrule_options options, struct ferrule_error *error);

/**
 * Makes run options. Any number of runs, of any sessions, may use them at once.
 */
ferrule_status ferrule_run_options_new(struct ferrule_run_options *out, struct ferrule_error *error);

/**
 * Sets a key for runs that start later. `terminate` also acts on those under way: while it is `true`, runs
 * with these options stop with `FERRULE_CANCELLED`.
 */
ferrule_status ferrule_run_options_set(struct ferrule_run_options options,
                                       const char *key,
                                       const char *value,
                                       struct ferrule_error *error);

/**
 * Copies out a key's value, or its default.
 */
ferrule_status ferrule_run_options_get(struct ferrule_run_options options,
                                       const char *key,
                                       char *buffer,
                                       size_t capacity,
                                       size_t *length,
                                       struct ferrule_error *error);

/**
 * Releases run options. Runs and bound calls that use them are unaffected.
 */
ferrule_status ferrule_run_options_release(struct ferrule_run_options options, struct ferrule_error *error);

/**
 * The library's `FERRULE_ABI_VERSION`. It rises when something is added, and nothing is ever changed, so a
 * program works with any library whose version is at least that of the header it was built with.
 */
uint32_t ferrule_abi_version(void);

/**
 * Copies out Ferrule's own version, such as `0.1.0`.
 */
ferrule_status ferrule_version(char *buffer, size_t capacity, size_t *length, struct ferrule_error *error);

/**
 * Loads ONNX Runtime, if need be, and copies out its version.
 */
ferrule_status ferrule_runtime_version(char *buffer,
                                       size_t capacity,
                                       size_t *length,
                                       struct ferrule_error *error);

/**
 * Sets a process option.
 */
ferrule_status ferrule_configure(const char *key, const char *value, struct ferrule_error *error);

/**
 * Gives the names that the `provider` option takes here, registered plugins included, as a string tensor.
 */
ferrule_status ferrule_providers(struct ferrule_blob *out, struct ferrule_error *error);

/**
 * Sends log messages to `callback`, or with null keeps them for `ferrule_take_logs`. When this returns, the
 * earlier callback is not running and will not be called again; so a callback must not call this. Nothing is
 * logged until a `log_level` option asks for it, and an error that a call returns is not logged as well.
 */
ferrule_status ferrule_set_log_callback(ferrule_log_callback callback,
                                        void *context,
                                        struct ferrule_error *error);

/**
 * Takes the messages kept while there was no callback, at most the latest 1,024, as a string tensor
 * [messages, 3]: level, tag and message.
 */
ferrule_status ferrule_take_logs(struct ferrule_blob *out, struct ferrule_error *error);

/**
 * Fills in `out`, whose `struct_size` the caller has set.
 */
ferrule_status ferrule_read_counters(struct ferrule_counters *out, struct ferrule_error *error);

/**
 * Gives the arena's idle memory back to the system. `bytes`, which may be null, gets how much that was.
 */
ferrule_status ferrule_trim(size_t *bytes, struct ferrule_error *error);

/**
 * Runs the model, and writes a new handle for each output into `outputs`, which has room for `capacity`.
 * The outputs are the caller's: they outlive later runs, their inputs and the session. This returns only
 * when nothing reads the inputs any more. Any number of threads may run one session at once.
 */
ferrule_status ferrule_session_run(struct ferrule_session session,
                                   const struct ferrule_request *request,
                                   struct ferrule_blob *outputs,
                                   size_t capacity,
                                   struct ferrule_error *error);

/**
 * Opens a model: an ONNX or ORT file, a Caffe prototxt, a package, or a TensorFlow SavedModel. `options` are
 * session options or zero, and are copied. The session does not depend on its files afterwards.
 */
ferrule_status ferrule_session_open(const char *path,
                                    struct ferrule_options options,
                                    struct ferrule_session *out,
                                    struct ferrule_error *error);

/**
 * Like `ferrule_session_open`, from the contents of a file. They are not needed after the call.
 */
ferrule_status ferrule_session_open_bytes(const void *data,
                                          size_t size,
                                          struct ferrule_options options,
                                          struct ferrule_session *out,
                                          struct ferrule_error *error);

/**
 * Loads and warms up another model, then swaps it in; runs go on meanwhile. A model that is broken, or whose
 * specs or class labels would break callers, is refused and the old one stays. `options`, which may be zero,
 * are laid over those of the session, less its `external_data` and any `weights` given as bytes.
 * `warm_up` may be null, for inputs made from the specs.
 */
ferrule_status ferrule_session_reload(struct ferrule_session session,
                                      const char *path,
                                      struct ferrule_options options,
                                      const struct ferrule_request *warm_up,
                                      struct ferrule_error *error);

/**
 * Like `ferrule_session_reload`, from the contents of a file.
 */
ferrule_status ferrule_session_reload_bytes(struct ferrule_session session,
                                            const void *data,
                                            size_t size,
                                            struct ferrule_options options,
                                            const struct ferrule_request *warm_up,
                                            struct ferrule_error *error);

/**
 * Gives the generation of the model that serves new runs: 1 at open, plus 1 a reload.
 */
ferrule_status ferrule_session_generation(struct ferrule_session session,
                                          uint64_t *out,
                                          struct ferrule_error *error);

/**
 * Gives the model's metadata as a map blob from string to string. An ONNX model has `producer`, `graph_name`,
 * `domain`, `description`, `graph_description` and `version`, and its own entries as `custom.<key>`.
 */
ferrule_status ferrule_session_metadata(struct ferrule_session session,
                                        struct ferrule_blob *out,
                                        struct ferrule_error *error);

/**
 * Gives the providers that execute the model's operators, as a string tensor.
 */
ferrule_status ferrule_session_providers(struct ferrule_session session,
                                         struct ferrule_blob *out,
                                         struct ferrule_error *error);

/**
 * Gives the names of the inner blobs that the `expose` option takes, as a string tensor.
 */
ferrule_status ferrule_session_inner_names(struct ferrule_session session,
                                           struct ferrule_blob *out,
                                           struct ferrule_error *error);

/**
 * Gives the session options in force, as new options: the caller's over a package's defaults, with those of
 * each reload merged in and every path absolute. They leave out `external_data`, and `weights` given as bytes.
 */
ferrule_status ferrule_session_options(struct ferrule_session session,
                                       struct ferrule_options *out,
                                       struct ferrule_error *error);

/**
 * Gives the absolute paths of the files that the model was read from, as a string tensor. For a model that is
 * not a folder, its own file comes first.
 */
ferrule_status ferrule_session_files(struct ferrule_session session,
                                     struct ferrule_blob *out,
                                     struct ferrule_error *error);

/**
 * Says whether each row's result depends on that row alone, so that rows may be batched. `answer` gets a
 * `FERRULE_ROWS_` value, and the text is the reason why they are dependent or why that is unknown. If the graph
 * leaves it unknown and `sample` is not null, a few of the sample's rows are run alone and together, and
 * compared. The answer stays unknown if the sample lacks two different rows, or if the model fails on it.
 */
ferrule_status ferrule_session_row_independence(struct ferrule_session session,
                                                const struct ferrule_request *sample,
                                                int32_t *answer,
                                                char *buffer,
                                                size_t capacity,
                                                size_t *length,
                                                struct ferrule_error *error);

/**
 * Gives cumulative statistics as a map blob from string to float64: `runs`, `errors`, `errors.<status>`,
 * `generation`, `threads`, `queue_depth`, `batches`, `batch_size.mean`, `.p50`, `.p90`, `.p99` and `.max` in
 * rows, and the same five of `latency` in seconds. More keys may be added.
 */
ferrule_status ferrule_session_stats(struct ferrule_session session,
                                     struct ferrule_blob *out,
                                     struct ferrule_error *error);

/**
 * Ends the recording that the `profile` option began, and writes the trace to that option's path.
 */
ferrule_status ferrule_session_end_profiling(struct ferrule_session session, struct ferrule_error *error);

/**
 * Replays the test cases of the session's package. A difference gives `FERRULE_BAD_MODEL` and names the case
 * and the output. `cases`, which may be null, gets how many passed: 0 for a model that has none.
 */
ferrule_status ferrule_session_check(struct ferrule_session session,
                                     size_t *cases,
                                     struct ferrule_error *error);

/**
 * Closes a session, from any thread. Running calls finish, and the model is freed after the last. Queued
 * runs, and later uses of its bound calls and streams, give `FERRULE_CLOSED`. Outputs stay valid. A stream
 * keeps its model until it is released.
 */
ferrule_status ferrule_session_release(struct ferrule_session session, struct ferrule_error *error);

/**
 * Times the model at `path` with each available provider and several thread counts, on the inputs of `sample`,
 * for about `seconds` in all (0 for 3). Candidates whose outputs disagree with the CPU provider's are dropped.
 * `best` gets new session options: `options`, which may be zero, plus the fastest choice. `report`, which may
 * be null, gets a string tensor [candidates, 4]: provider, threads, median seconds, and why it was dropped.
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
 * Gives the position of a named input or output. An unknown name gives the error that a run would.
 */
ferrule_status ferrule_session_position(struct ferrule_session session,
                                        int32_t side,
                                        const char *name,
                                        size_t *out,
                                        struct ferrule_error *error);

/**
 * Fills in `out`, whose `struct_size` the caller has set.
 */
ferrule_status ferrule_spec_describe(struct ferrule_spec spec,
                                     struct ferrule_spec_info *out,
                                     struct ferrule_error *error);

/**
 * Copies out the name.
 */
ferrule_status ferrule_spec_name(struct ferrule_spec spec,
                                 char *buffer,
                                 size_t capacity,
                                 size_t *length,
                                 struct ferrule_error *error);

/**
 * Copies out the type as errors write it, such as `int64[batch, tokens]` or `sequence<map<string, float32>>`.
 */
ferrule_status ferrule_spec_type(struct ferrule_spec spec,
                                 char *buffer,
                                 size_t capacity,
                                 size_t *length,
                                 struct ferrule_error *error);

/**
 * Gives one dim: its `size`, or -1 if any will do, and its symbol, which is empty if it has none. Pass a null
 * `buffer` and `length` to do without the symbol.
 */
ferrule_status ferrule_spec_dim(struct ferrule_spec spec,
                                size_t axis,
                                int64_t *size,
                                char *buffer,
                                size_t capacity,
                                size_t *length,
                                struct ferrule_error *error);

/**
 * Gives the spec of a sequence's elements, a map's values or an optional's value, under the same name.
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
 * Makes a value that fits the spec, filled with ones, with `free_size` for each dim that has no fixed size.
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
 * Makes a stream that feeds each of `state_outputs` to the same entry of `state_inputs` in the next step.
 *
 * The inputs of `values`, which may be null, are copied. One that names a state input is its initial state;
 * any other is a constant of every step. Without one, a state starts as zeros: a dim with no fixed size is 1,
 * or 0 if it grows, as in a key-value cache: that is, if it is not axis 0, no other input has its symbol, and
 * the output calls it by another. A stream is for one
 * thread at a time; a second gets `FERRULE_BUSY`. It keeps its model, across reloads, until it is reset.
 */
ferrule_status ferrule_session_stream(struct ferrule_session session,
                                      const char *const *state_outputs,
                                      const char *const *state_inputs,
                                      size_t state_count,
                                      const struct ferrule_request *values,
                                      struct ferrule_stream *out,
                                      struct ferrule_error *error);

/**
 * Runs one step, as `ferrule_session_run` does, with the state and the constants added to the inputs. Outputs
 * that are state are read-only. A failed step leaves the state as it was.
 */
ferrule_status ferrule_stream_step(struct ferrule_stream stream,
                                   const struct ferrule_request *request,
                                   struct ferrule_blob *outputs,
                                   size_t capacity,
                                   struct ferrule_error *error);

/**
 * Binds buffers as `ferrule_session_bind` does, so that `ferrule_call_run` is one step. The state must keep
 * its shape. With `threads` 1 and no timeout or run options, such a step makes no allocation or system call
 * of Ferrule's, waits on no lock and never frees a model. A stream can be bound once.
 */
ferrule_status ferrule_stream_bind(struct ferrule_stream stream,
                                   const struct ferrule_request *request,
                                   const struct ferrule_blob *outputs,
                                   size_t output_count,
                                   struct ferrule_call *out,
                                   struct ferrule_error *error);

/**
 * Gives a copy of what the next step will feed to the state input `name`.
 */
ferrule_status ferrule_stream_state(struct ferrule_stream stream,
                                    const char *name,
                                    struct ferrule_blob *out,
                                    struct ferrule_error *error);

/**
 * Goes back to the initial state, and moves to the session's current model.
 */
ferrule_status ferrule_stream_reset(struct ferrule_stream stream, struct ferrule_error *error);

/**
 * Releases a stream. A call that is bound to it goes on working.
 */
ferrule_status ferrule_stream_release(struct ferrule_stream stream, struct ferrule_error *error);

/**
 * Describes a blob. `out->blob` is the handle that was given, not a new one.
 */
ferrule_status ferrule_blob_view(struct ferrule_blob blob,
                                 struct ferrule_view *out,
                                 struct ferrule_error *error);

/**
 * A whole run in one call, without names or temporary handles; for bindings, whose calls are dear.
 *
 * `views` holds the inputs and then the outputs, each with its `position` set. Positions never change, even
 * at a reload. An input is its `blob` or, if that is zero, the memory that `data`, `size`, `dtype`, `rank`
 * and `shape` describe, borrowed for the call. On success every output is described. It was copied to its
 * `buffer`, and its `blob` is zero, if it is a tensor of numbers that fits and has at most
 * `FERRULE_VIEW_RANK` axes; otherwise `blob` is a new handle to release. `position`, `buffer` and `capacity`
 * are left alone. `options` and `timeout` are as in `ferrule_request`.
 */
ferrule_status ferrule_session_run_views(struct ferrule_session session,
                                         struct ferrule_view *views,
                                         size_t input_count,
                                         size_t output_count,
                                         struct ferrule_run_options options,
                                         double timeout,
                                         struct ferrule_error *error);

/* As at the top.
# */
#ifdef __cplusplus
}
#endif /*
*/

#endif
