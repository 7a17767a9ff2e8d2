/* The declarations of ABI version 1, as programs that are already built saw them. Never change this file. */
#include <stddef.h>
#include <stdint.h>
enum {
  FERRULE_OK = 0,
  FERRULE_BAD_ARGUMENT = 1,
  FERRULE_BAD_HANDLE = 2,
  FERRULE_SPEC_MISMATCH = 3,
  FERRULE_NOT_FOUND = 4,
  FERRULE_BAD_MODEL = 5,
  FERRULE_UNSUPPORTED = 6,
  FERRULE_LIMIT = 7,
  FERRULE_OUT_OF_MEMORY = 8,
  FERRULE_BUFFER_TOO_SMALL = 9,
  FERRULE_IO = 10,
  FERRULE_BUSY = 11,
  FERRULE_DEADLINE = 12,
  FERRULE_CANCELLED = 13,
  FERRULE_OVERLOADED = 14,
  FERRULE_FORKED = 15,
  FERRULE_WORKER_DIED = 16,
  FERRULE_ENGINE = 17,
  FERRULE_INTERNAL = 18,
  FERRULE_CLOSED = 19,
};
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
enum {
  FERRULE_KIND_TENSOR = 1,
  FERRULE_KIND_SEQUENCE = 2,
  FERRULE_KIND_MAP = 3,
  FERRULE_KIND_OPTIONAL = 4,
  FERRULE_KIND_SPARSE = 5,
};
enum {
  FERRULE_SCOPE_SESSION = 1,
  FERRULE_SCOPE_RUN = 2,
  FERRULE_SCOPE_PROCESS = 3,
  FERRULE_SCOPE_IMAGE = 4,
  FERRULE_SCOPE_PACKAGE = 5,
};
enum {
  FERRULE_LOG_DEBUG = 0,
  FERRULE_LOG_INFO = 1,
  FERRULE_LOG_WARNING = 2,
  FERRULE_LOG_ERROR = 3,
};
enum {
  FERRULE_ABI_VERSION = 1,
  FERRULE_INPUTS = 1,
  FERRULE_OUTPUTS = 2,
  FERRULE_READ_ONLY = 1,
  FERRULE_VIEW_RANK = 8,
};
struct DLManagedTensorVersioned;
typedef int32_t ferrule_status;
typedef int32_t ferrule_dtype;
typedef struct ferrule_blob {
  uint64_t id;
} ferrule_blob;
typedef struct ferrule_error {
  ferrule_status code;
  int32_t index;
  uint64_t reserved[3];
  char message[2048];
} ferrule_error;
typedef void (*ferrule_deleter)(void *context);
typedef struct ferrule_session {
  uint64_t id;
} ferrule_session;
typedef struct ferrule_run_options {
  uint64_t id;
} ferrule_run_options;
typedef struct ferrule_request {
  size_t struct_size;
  const char *const *input_names;
  const struct ferrule_blob *inputs;
  size_t input_count;
  const char *const *output_names;
  size_t output_count;
  struct ferrule_run_options options;
  double timeout;
} ferrule_request;
typedef struct ferrule_call {
  uint64_t id;
} ferrule_call;
typedef struct ferrule_future {
  uint64_t id;
} ferrule_future;
typedef void (*ferrule_done_callback)(void *context, uint64_t future);
typedef struct ferrule_inbox {
  uint64_t id;
} ferrule_inbox;
typedef struct ferrule_options {
  uint64_t id;
} ferrule_options;
typedef struct ferrule_transform {
  uint64_t id;
} ferrule_transform;
typedef int32_t ferrule_scope;
typedef void (*ferrule_log_callback)(void *context, int32_t level, const char *tag, const char *message);
typedef struct ferrule_counters {
  size_t struct_size;
  size_t live_handles;
  size_t live_bytes;
  size_t arena_used_bytes;
  size_t arena_idle_bytes;
} ferrule_counters;
typedef struct ferrule_spec {
  uint64_t id;
} ferrule_spec;
typedef int32_t ferrule_kind;
typedef struct ferrule_spec_info {
  size_t struct_size;
  ferrule_kind kind;
  ferrule_dtype dtype;
  int32_t rank;
  int32_t optional;
  size_t label_count;
} ferrule_spec_info;
typedef struct ferrule_stream {
  uint64_t id;
} ferrule_stream;
typedef struct ferrule_view {
  struct ferrule_blob blob;
  void *data;
  size_t size;
  size_t count;
  uint64_t generation;
  ferrule_kind kind;
  ferrule_dtype dtype;
  uint32_t flags;
  uint32_t rank;
  int64_t shape[8];
  size_t parts;
  size_t position;
  void *buffer;
  size_t capacity;
  uint64_t reserved[2];
} ferrule_view;
ferrule_status ferrule_blob_zeros(ferrule_dtype dtype, const int64_t *shape, size_t rank,
                                  struct ferrule_blob *out, struct ferrule_error *error);
ferrule_status ferrule_blob_copy(ferrule_dtype dtype, const int64_t *shape, size_t rank, const void *data,
                                 size_t size, struct ferrule_blob *out, struct ferrule_error *error);
ferrule_status ferrule_blob_borrow(ferrule_dtype dtype, const int64_t *shape, size_t rank, const void *data,
                                   size_t size, uint32_t flags, struct ferrule_blob *out,
                                   struct ferrule_error *error);
ferrule_status ferrule_blob_adopt(ferrule_dtype dtype, const int64_t *shape, size_t rank, void *data,
                                  size_t size, uint32_t flags, ferrule_deleter deleter, void *context,
                                  struct ferrule_blob *out, struct ferrule_error *error);
ferrule_status ferrule_blob_strings(const int64_t *shape, size_t rank, const char *bytes, size_t size,
                                    const size_t *lengths, size_t count, struct ferrule_blob *out,
                                    struct ferrule_error *error);
ferrule_status ferrule_blob_retain(struct ferrule_blob blob, struct ferrule_blob *out,
                                   struct ferrule_error *error);
ferrule_status ferrule_blob_clone(struct ferrule_blob blob, struct ferrule_blob *out,
                                  struct ferrule_error *error);
ferrule_status ferrule_blob_reshape(struct ferrule_blob blob, const int64_t *shape, size_t rank,
                                    struct ferrule_blob *out, struct ferrule_error *error);
ferrule_status ferrule_blob_cast(struct ferrule_blob blob, ferrule_dtype dtype, struct ferrule_blob *out,
                                 struct ferrule_error *error);
ferrule_status ferrule_blob_shape(struct ferrule_blob blob, int64_t *shape, size_t capacity, size_t *rank,
                                  struct ferrule_error *error);
ferrule_status ferrule_blob_release(struct ferrule_blob blob, struct ferrule_error *error);
ferrule_status ferrule_session_bind(struct ferrule_session session, const struct ferrule_request *request,
                                    const struct ferrule_blob *outputs, size_t output_count,
                                    struct ferrule_call *out, struct ferrule_error *error);
ferrule_status ferrule_call_run(struct ferrule_call call, struct ferrule_error *error);
ferrule_status ferrule_call_generation(struct ferrule_call call, uint64_t *out, struct ferrule_error *error);
ferrule_status ferrule_call_release(struct ferrule_call call, struct ferrule_error *error);
ferrule_status ferrule_blob_sequence(const struct ferrule_blob *elements, size_t count,
                                     struct ferrule_blob *out, struct ferrule_error *error);
ferrule_status ferrule_blob_map(struct ferrule_blob keys, struct ferrule_blob values,
                                struct ferrule_blob *out, struct ferrule_error *error);
ferrule_status ferrule_blob_absent(struct ferrule_blob *out, struct ferrule_error *error);
ferrule_status ferrule_blob_sparse_coo(const int64_t *shape, size_t rank, struct ferrule_blob values,
                                       struct ferrule_blob indices, struct ferrule_blob *out,
                                       struct ferrule_error *error);
ferrule_status ferrule_blob_sparse_csr(const int64_t *shape, size_t rank, struct ferrule_blob values,
                                       struct ferrule_blob columns, struct ferrule_blob row_starts,
                                       struct ferrule_blob *out, struct ferrule_error *error);
ferrule_status ferrule_blob_parts(struct ferrule_blob blob, size_t first, size_t count,
                                  struct ferrule_blob *out, struct ferrule_error *error);
ferrule_status ferrule_blob_table(struct ferrule_blob blob, struct ferrule_blob *keys,
                                  struct ferrule_blob *values, struct ferrule_error *error);
ferrule_status ferrule_blob_from_dlpack(struct DLManagedTensorVersioned *tensor, struct ferrule_blob *out,
                                        struct ferrule_error *error);
ferrule_status ferrule_blob_to_dlpack(struct ferrule_blob blob, struct DLManagedTensorVersioned **out,
                                      struct ferrule_error *error);
ferrule_status ferrule_blob_offset(struct ferrule_blob blob, const int64_t *index, size_t rank, size_t *out,
                                   struct ferrule_error *error);
ferrule_status ferrule_blob_read(struct ferrule_blob blob, size_t first, size_t count, ferrule_dtype dtype,
                                 void *buffer, size_t size, struct ferrule_error *error);
ferrule_status ferrule_blob_write(struct ferrule_blob blob, size_t first, size_t count, ferrule_dtype dtype,
                                  const void *data, size_t size, struct ferrule_error *error);
ferrule_status ferrule_blob_copy_from(struct ferrule_blob blob, struct ferrule_blob source,
                                      struct ferrule_error *error);
ferrule_status ferrule_blob_read_strings(struct ferrule_blob blob, size_t first, size_t count, char *buffer,
                                         size_t capacity, size_t *lengths, size_t *size,
                                         struct ferrule_error *error);
ferrule_status ferrule_session_submit(struct ferrule_session session, const struct ferrule_request *request,
                                      struct ferrule_future *out, struct ferrule_error *error);
ferrule_status ferrule_session_drain(struct ferrule_session session, double seconds,
                                     struct ferrule_error *error);
ferrule_status ferrule_future_wait(struct ferrule_future future, double seconds, int32_t *done,
                                   struct ferrule_error *error);
ferrule_status ferrule_future_outputs(struct ferrule_future future, struct ferrule_blob *outputs,
                                      size_t capacity, struct ferrule_error *error);
ferrule_status ferrule_future_cancel(struct ferrule_future future, struct ferrule_error *error);
ferrule_status ferrule_future_on_done(struct ferrule_future future, ferrule_done_callback callback,
                                      void *context, struct ferrule_error *error);
ferrule_status ferrule_future_post(struct ferrule_future future, struct ferrule_inbox inbox, uint64_t tag,
                                   struct ferrule_error *error);
ferrule_status ferrule_future_release(struct ferrule_future future, struct ferrule_error *error);
ferrule_status ferrule_inbox_new(struct ferrule_inbox *out, struct ferrule_error *error);
ferrule_status ferrule_inbox_take(struct ferrule_inbox inbox, double seconds, uint64_t *tags, size_t capacity,
                                  size_t *count, struct ferrule_error *error);
ferrule_status ferrule_inbox_release(struct ferrule_inbox inbox, struct ferrule_error *error);
ferrule_status ferrule_transform_new(struct ferrule_options options, struct ferrule_transform *out,
                                     struct ferrule_error *error);
ferrule_status ferrule_session_transform(struct ferrule_session session, struct ferrule_transform *out,
                                         struct ferrule_error *error);
ferrule_status ferrule_transform_options(struct ferrule_transform transform, struct ferrule_options *out,
                                         struct ferrule_error *error);
ferrule_status ferrule_transform_apply(struct ferrule_transform transform, const struct ferrule_blob *images,
                                       size_t count, struct ferrule_blob *out, struct ferrule_error *error);
ferrule_status ferrule_transform_release(struct ferrule_transform transform, struct ferrule_error *error);
ferrule_status ferrule_pack(const char *path, const char *destination, struct ferrule_options package_options,
                            struct ferrule_options session_options, struct ferrule_transform transform,
                            struct ferrule_error *error);
ferrule_status ferrule_option_table(struct ferrule_blob *out, struct ferrule_error *error);
ferrule_status ferrule_options_new(ferrule_scope scope, struct ferrule_options *out,
                                   struct ferrule_error *error);
ferrule_status ferrule_options_set(struct ferrule_options options, const char *key, const char *value,
                                   struct ferrule_error *error);
ferrule_status ferrule_options_set_blob(struct ferrule_options options, const char *key,
                                        struct ferrule_blob value, struct ferrule_error *error);
ferrule_status ferrule_options_get(struct ferrule_options options, const char *key, char *buffer,
                                   size_t capacity, size_t *length, struct ferrule_error *error);
ferrule_status ferrule_options_entries(struct ferrule_options options, struct ferrule_blob *out,
                                       struct ferrule_error *error);
ferrule_status ferrule_options_release(struct ferrule_options options, struct ferrule_error *error);
ferrule_status ferrule_run_options_new(struct ferrule_run_options *out, struct ferrule_error *error);
ferrule_status ferrule_run_options_set(struct ferrule_run_options options, const char *key, const char *value,
                                       struct ferrule_error *error);
ferrule_status ferrule_run_options_get(struct ferrule_run_options options, const char *key, char *buffer,
                                       size_t capacity, size_t *length, struct ferrule_error *error);
ferrule_status ferrule_run_options_release(struct ferrule_run_options options, struct ferrule_error *error);
uint32_t ferrule_abi_version(void);
ferrule_status ferrule_version(char *buffer, size_t capacity, size_t *length, struct ferrule_error *error);
ferrule_status ferrule_runtime_version(char *buffer, size_t capacity, size_t *length,
                                       struct ferrule_error *error);
ferrule_status ferrule_configure(const char *key, const char *value, struct ferrule_error *error);
ferrule_status ferrule_providers(struct ferrule_blob *out, struct ferrule_error *error);
ferrule_status ferrule_set_log_callback(ferrule_log_callback callback, void *context,
                                        struct ferrule_error *error);
ferrule_status ferrule_take_logs(struct ferrule_blob *out, struct ferrule_error *error);
ferrule_status ferrule_read_counters(struct ferrule_counters *out, struct ferrule_error *error);
ferrule_status ferrule_trim(size_t *bytes, struct ferrule_error *error);
ferrule_status ferrule_session_run(struct ferrule_session session, const struct ferrule_request *request,
                                   struct ferrule_blob *outputs, size_t capacity,
                                   struct ferrule_error *error);
ferrule_status ferrule_session_open(const char *path, struct ferrule_options options,
                                    struct ferrule_session *out, struct ferrule_error *error);
ferrule_status ferrule_session_open_bytes(const void *data, size_t size, struct ferrule_options options,
                                          struct ferrule_session *out, struct ferrule_error *error);
ferrule_status ferrule_session_reload(struct ferrule_session session, const char *path,
                                      struct ferrule_options options, const struct ferrule_request *warm_up,
                                      struct ferrule_error *error);
ferrule_status ferrule_session_reload_bytes(struct ferrule_session session, const void *data, size_t size,
                                            struct ferrule_options options,
                                            const struct ferrule_request *warm_up,
                                            struct ferrule_error *error);
ferrule_status ferrule_session_generation(struct ferrule_session session, uint64_t *out,
                                          struct ferrule_error *error);
ferrule_status ferrule_session_metadata(struct ferrule_session session, struct ferrule_blob *out,
                                        struct ferrule_error *error);
ferrule_status ferrule_session_providers(struct ferrule_session session, struct ferrule_blob *out,
                                         struct ferrule_error *error);
ferrule_status ferrule_session_inner_names(struct ferrule_session session, struct ferrule_blob *out,
                                           struct ferrule_error *error);
ferrule_status ferrule_session_stats(struct ferrule_session session, struct ferrule_blob *out,
                                     struct ferrule_error *error);
ferrule_status ferrule_session_end_profiling(struct ferrule_session session, struct ferrule_error *error);
ferrule_status ferrule_session_check(struct ferrule_session session, size_t *cases,
                                     struct ferrule_error *error);
ferrule_status ferrule_session_release(struct ferrule_session session, struct ferrule_error *error);
ferrule_status ferrule_tune(const char *path, struct ferrule_options options,
                            const struct ferrule_request *sample, double seconds,
                            struct ferrule_options *best, struct ferrule_blob *report,
                            struct ferrule_error *error);
ferrule_status ferrule_session_spec_count(struct ferrule_session session, int32_t side, size_t *out,
                                          struct ferrule_error *error);
ferrule_status ferrule_session_spec(struct ferrule_session session, int32_t side, size_t position,
                                    struct ferrule_spec *out, struct ferrule_error *error);
ferrule_status ferrule_session_position(struct ferrule_session session, int32_t side, const char *name,
                                        size_t *out, struct ferrule_error *error);
ferrule_status ferrule_spec_describe(struct ferrule_spec spec, struct ferrule_spec_info *out,
                                     struct ferrule_error *error);
ferrule_status ferrule_spec_name(struct ferrule_spec spec, char *buffer, size_t capacity, size_t *length,
                                 struct ferrule_error *error);
ferrule_status ferrule_spec_type(struct ferrule_spec spec, char *buffer, size_t capacity, size_t *length,
                                 struct ferrule_error *error);
ferrule_status ferrule_spec_dim(struct ferrule_spec spec, size_t axis, int64_t *size, char *buffer,
                                size_t capacity, size_t *length, struct ferrule_error *error);
ferrule_status ferrule_spec_element(struct ferrule_spec spec, struct ferrule_spec *out,
                                    struct ferrule_error *error);
ferrule_status ferrule_spec_labels(struct ferrule_spec spec, struct ferrule_blob *out,
                                   struct ferrule_error *error);
ferrule_status ferrule_spec_sample(struct ferrule_spec spec, int64_t free_size, struct ferrule_blob *out,
                                   struct ferrule_error *error);
ferrule_status ferrule_spec_release(struct ferrule_spec spec, struct ferrule_error *error);
ferrule_status ferrule_session_stream(struct ferrule_session session, const char *const *state_outputs,
                                      const char *const *state_inputs, size_t state_count,
                                      const struct ferrule_request *values, struct ferrule_stream *out,
                                      struct ferrule_error *error);
ferrule_status ferrule_stream_step(struct ferrule_stream stream, const struct ferrule_request *request,
                                   struct ferrule_blob *outputs, size_t capacity,
                                   struct ferrule_error *error);
ferrule_status ferrule_stream_bind(struct ferrule_stream stream, const struct ferrule_request *request,
                                   const struct ferrule_blob *outputs, size_t output_count,
                                   struct ferrule_call *out, struct ferrule_error *error);
ferrule_status ferrule_stream_state(struct ferrule_stream stream, const char *name, struct ferrule_blob *out,
                                    struct ferrule_error *error);
ferrule_status ferrule_stream_reset(struct ferrule_stream stream, struct ferrule_error *error);
ferrule_status ferrule_stream_release(struct ferrule_stream stream, struct ferrule_error *error);
ferrule_status ferrule_blob_view(struct ferrule_blob blob, struct ferrule_view *out,
                                 struct ferrule_error *error);
ferrule_status ferrule_session_run_views(struct ferrule_session session, struct ferrule_view *views,
                                         size_t input_count, size_t output_count,
                                         struct ferrule_run_options options, double timeout,
                                         struct ferrule_error *error);
