/* Serves the conformance suite through the C API. wire.py describes the format. */
#include <ferrule.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

enum { OPEN = 1, RUN, CLOSE };
enum { TENSOR = 1, SEQUENCE, MAP, ABSENT, COO, CSR, ZEROS };
enum { MAX_RANK = 64, TEXT = 4096 };

static FILE *commands, *answers;
static ferrule_session session;

/* The first error of the current command. A command is read to its end even after one. */
static ferrule_error failure, latest;

static void note(ferrule_status status) {
  if (status != FERRULE_OK && failure.code == FERRULE_OK) failure = latest;
}

static void require(int condition, const char *what) {
  if (condition) return;
  fprintf(stderr, "driver.c: %s (%s)\n", what, latest.message);
  exit(1);
}

/* TRY is for a call that a case may expect to fail, and MUST for one that cannot. */
#define TRY(function, ...) note(function(__VA_ARGS__, &latest))
#define MUST(function, ...) require(function(__VA_ARGS__, &latest) == FERRULE_OK, #function)

static void *allocate(size_t count, size_t size) {
  void *memory = calloc(count + 1, size);
  require(memory != NULL, "out of memory");
  return memory;
}

static void get(void *into, size_t size) {
  require(fread(into, 1, size, commands) == size, "cut-off command");
}

static int64_t get_number(void) {
  int64_t number;
  get(&number, sizeof number);
  return number;
}

/* The caller frees the result, which ends in an extra NUL. */
static char *get_bytes(size_t *size) {
  size_t length = (size_t)get_number();
  char *bytes = allocate(length, 1);
  get(bytes, length);
  if (size) *size = length;
  return bytes;
}

static size_t get_shape(int64_t shape[MAX_RANK]) {
  size_t rank = (size_t)get_number();
  require(rank <= MAX_RANK, "too many axes");
  get(shape, rank * sizeof *shape);
  return rank;
}

static void put_number(int64_t number) { fwrite(&number, sizeof number, 1, answers); }

static void put_bytes(const void *bytes, size_t size) {
  put_number((int64_t)size);
  if (size) fwrite(bytes, 1, size, answers);
}

static void put_text(const char *text) { put_bytes(text, strlen(text)); }

/* Answers with the command's status, and tells whether it succeeded. */
static int put_status(void) {
  put_number(failure.code);
  if (failure.code != FERRULE_OK) put_text(failure.message);
  return failure.code == FERRULE_OK;
}

static void release_all(ferrule_blob *blobs, size_t count) {
  for (size_t i = 0; i < count; i++) {
    MUST(ferrule_blob_release, blobs[i]);
    blobs[i].id = 0;
  }
}

static ferrule_blob get_tensor(void) {
  ferrule_blob blob = {0};
  ferrule_dtype dtype = (ferrule_dtype)get_number();
  int64_t shape[MAX_RANK];
  size_t rank = get_shape(shape), size = 0;
  if (dtype != FERRULE_STRING) {
    char *data = get_bytes(&size);
    TRY(ferrule_blob_adopt, dtype, shape, rank, data, size, 0, free, data, &blob);
    return blob;
  }
  size_t count = (size_t)get_number();
  size_t *lengths = allocate(count, sizeof *lengths);
  char *bytes = NULL;
  for (size_t i = 0; i < count; i++) {
    lengths[i] = (size_t)get_number();
    bytes = realloc(bytes, size + lengths[i] + 1);
    require(bytes != NULL, "out of memory");
    get(bytes + size, lengths[i]);
    size += lengths[i];
  }
  TRY(ferrule_blob_strings, shape, rank, bytes, size, lengths, count, &blob);
  free(bytes);
  free(lengths);
  return blob;
}

static ferrule_blob get_value(void) {
  ferrule_blob blob = {0};
  int64_t tag = get_number(), shape[MAX_RANK];
  if (tag == TENSOR) return get_tensor();
  ferrule_dtype dtype = tag == ZEROS ? (ferrule_dtype)get_number() : 0;
  size_t rank = tag == ZEROS || tag == COO || tag == CSR ? get_shape(shape) : 0;
  size_t count = tag == SEQUENCE ? (size_t)get_number() : tag == CSR ? 3 : tag == MAP || tag == COO ? 2 : 0;
  ferrule_blob *parts = allocate(count, sizeof *parts);
  for (size_t i = 0; i < count; i++) parts[i] = get_value();
  switch (tag) {
    case SEQUENCE:
      TRY(ferrule_blob_sequence, parts, count, &blob);
      break;
    case MAP:
      TRY(ferrule_blob_map, parts[0], parts[1], &blob);
      break;
    case ABSENT:
      TRY(ferrule_blob_absent, &blob);
      break;
    case COO:
      TRY(ferrule_blob_sparse_coo, shape, rank, parts[0], parts[1], &blob);
      break;
    case CSR:
      TRY(ferrule_blob_sparse_csr, shape, rank, parts[0], parts[1], parts[2], &blob);
      break;
    case ZEROS:
      TRY(ferrule_blob_zeros, dtype, shape, rank, &blob);
      break;
    default:
      require(0, "unknown tag");
  }
  release_all(parts, count);
  free(parts);
  return blob;
}

static void put_strings(const ferrule_view *view) {
  size_t *lengths = allocate(view->count, sizeof *lengths);
  char *bytes = allocate(view->size, 1);
  MUST(ferrule_blob_read_strings, view->blob, 0, view->count, bytes, view->size, lengths, NULL);
  put_number((int64_t)view->count);
  for (size_t i = 0, at = 0; i < view->count; at += lengths[i++]) put_bytes(bytes + at, lengths[i]);
  free(bytes);
  free(lengths);
}

static void put_shape(ferrule_blob blob) {
  int64_t shape[MAX_RANK];
  size_t rank;
  MUST(ferrule_blob_shape, blob, shape, MAX_RANK, &rank);
  put_number((int64_t)rank);
  fwrite(shape, sizeof *shape, rank, answers);
}

static void put_value(ferrule_blob blob) {
  ferrule_view view;
  MUST(ferrule_blob_view, blob, &view);
  switch (view.kind) {
    case FERRULE_KIND_TENSOR:
      put_number(TENSOR);
      put_number(view.dtype);
      put_shape(blob);
      if (view.dtype == FERRULE_STRING) {
        put_strings(&view);
      } else {
        put_bytes(view.data, view.size);
      }
      return;
    case FERRULE_KIND_SEQUENCE:
      put_number(SEQUENCE);
      put_number((int64_t)view.parts);
      break;
    case FERRULE_KIND_SPARSE:
      put_number(view.parts == 2 ? COO : CSR);
      put_shape(blob);
      break;
    default:
      put_number(view.kind == FERRULE_KIND_MAP ? MAP : ABSENT);
  }
  for (size_t i = 0; i < view.parts; i++) {
    ferrule_blob part;
    MUST(ferrule_blob_parts, blob, i, 1, &part);
    put_value(part);
    release_all(&part, 1);
  }
}

static void put_labels(ferrule_spec spec) {
  ferrule_blob labels;
  ferrule_view view;
  MUST(ferrule_spec_labels, spec, &labels);
  MUST(ferrule_blob_view, labels, &view);
  if (view.dtype == FERRULE_STRING) {
    put_strings(&view);
  } else {
    put_number((int64_t)view.count);
    for (size_t i = 0; i < view.count; i++) {
      char text[32];
      snprintf(text, sizeof text, "%" PRId64, ((const int64_t *)view.data)[i]);
      put_text(text);
    }
  }
  release_all(&labels, 1);
}

static size_t spec_count(int32_t side) {
  size_t count;
  MUST(ferrule_session_spec_count, session, side, &count);
  return count;
}

static void put_specs(int32_t side) {
  put_number((int64_t)spec_count(side));
  for (size_t i = 0; i < spec_count(side); i++) {
    ferrule_spec spec;
    ferrule_spec_info info = {.struct_size = sizeof info};
    char text[TEXT];
    MUST(ferrule_session_spec, session, side, i, &spec);
    MUST(ferrule_spec_describe, spec, &info);
    MUST(ferrule_spec_name, spec, text, sizeof text, NULL);
    put_text(text);
    MUST(ferrule_spec_type, spec, text, sizeof text, NULL);
    put_text(text);
    put_number(info.optional);
    if (info.label_count) {
      put_labels(spec);
    } else {
      put_number(0);
    }
    MUST(ferrule_spec_release, spec);
  }
}

static void open_contents(const char *path, ferrule_options options) {
  FILE *file = fopen(path, "rb");
  require(file && fseek(file, 0, SEEK_END) == 0, path);
  size_t size = (size_t)ftell(file);
  char *contents = allocate(size, 1);
  rewind(file);
  require(fread(contents, 1, size, file) == size, path);
  fclose(file);
  TRY(ferrule_session_open_bytes, contents, size, options, &session);
  /* The session must not depend on them. */
  memset(contents, 0xff, size);
  free(contents);
}

static void open_session(void) {
  char *path = get_bytes(NULL);
  int64_t from_bytes = get_number();
  ferrule_options options;
  MUST(ferrule_options_new, FERRULE_SCOPE_SESSION, &options);
  for (int64_t left = get_number(); left > 0; left--) {
    char *key = get_bytes(NULL);
    char *value = get_bytes(NULL);
    TRY(ferrule_options_set, options, key, value);
    free(key);
    free(value);
  }
  if (from_bytes) {
    open_contents(path, options);
  } else {
    TRY(ferrule_session_open, path, options, &session);
  }
  MUST(ferrule_options_release, options);
  free(path);
  if (!put_status()) return;
  put_specs(FERRULE_INPUTS);
  put_specs(FERRULE_OUTPUTS);
}

static void put_output_name(size_t position) {
  ferrule_spec spec;
  char name[TEXT];
  MUST(ferrule_session_spec, session, FERRULE_OUTPUTS, position, &spec);
  MUST(ferrule_spec_name, spec, name, sizeof name, NULL);
  MUST(ferrule_spec_release, spec);
  put_text(name);
}

static void free_names(char **names) {
  for (char **name = names; *name; name++) free(*name);
  free(names);
}

static void run_session(void) {
  ferrule_request request = {.struct_size = sizeof request, .input_count = (size_t)get_number()};
  char **input_names = allocate(request.input_count, sizeof *input_names);
  ferrule_blob *inputs = allocate(request.input_count, sizeof *inputs);
  for (size_t i = 0; i < request.input_count; i++) {
    input_names[i] = get_bytes(NULL);
    inputs[i] = get_value();
  }
  request.output_count = (size_t)get_number();
  char **output_names = allocate(request.output_count, sizeof *output_names);
  for (size_t i = 0; i < request.output_count; i++) output_names[i] = get_bytes(NULL);
  request.input_names = (const char *const *)input_names;
  request.inputs = inputs;
  request.output_names = request.output_count ? (const char *const *)output_names : NULL;
  request.timeout = (double)get_number() / 1e6;

  size_t count = request.output_count ? request.output_count : spec_count(FERRULE_OUTPUTS);
  ferrule_blob *outputs = allocate(count, sizeof *outputs);
  for (int64_t left = get_number(); left > 0 && failure.code == FERRULE_OK; left--) {
    release_all(outputs, count);
    TRY(ferrule_session_run, session, &request, outputs, count);
  }
  /* The outputs must outlive the inputs. */
  release_all(inputs, request.input_count);
  if (put_status()) {
    put_number((int64_t)count);
    for (size_t i = 0; i < count; i++) {
      if (request.output_count) {
        put_text(output_names[i]);
      } else {
        put_output_name(i);
      }
      put_value(outputs[i]);
    }
  }
  release_all(outputs, count);
  free(outputs);
  free(inputs);
  free_names(input_names);
  free_names(output_names);
}

static void close_session(void) {
  ferrule_counters counters = {.struct_size = sizeof counters};
  MUST(ferrule_session_release, session);
  session.id = 0;
  MUST(ferrule_read_counters, &counters);
  put_status();
  put_number((int64_t)counters.live_handles);
}

int main(void) {
  commands = stdin;
  answers = stdout;
#ifdef _WIN32
  _setmode(_fileno(commands), _O_BINARY);
  _setmode(_fileno(answers), _O_BINARY);
#endif
  for (int64_t command; fread(&command, sizeof command, 1, commands) == 1; fflush(answers)) {
    failure.code = FERRULE_OK;
    switch (command) {
      case OPEN:
        open_session();
        break;
      case RUN:
        run_session();
        break;
      case CLOSE:
        close_session();
        break;
      default:
        require(0, "unknown command");
    }
  }
  return 0;
}
