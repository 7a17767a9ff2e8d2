#include "client.h"

#include <math.h>
#include <stdio.h>

__thread ferrule_error error;

void expect(const char *file, int line, ferrule_status expected, const char *words, ferrule_status found) {
  if (found == FERRULE_OK && expected == FERRULE_OK) return;
  if (found == expected && error.code == found && strstr(error.message, words)) return;
  fail(file, line, "expected status %d \"%s\", but got %d \"%s\"", expected, words, found,
       found ? error.message : "");
}

ferrule_request request_of(const ferrule_blob *inputs, size_t count) {
  return (ferrule_request){.struct_size = sizeof(ferrule_request), .inputs = inputs, .input_count = count};
}

void release_blobs(const ferrule_blob *blobs, size_t count) {
  for (size_t i = 0; i < count; i++) OK(ferrule_blob_release, blobs[i]);
}

ferrule_blob tensor(ferrule_dtype dtype, const int64_t *shape, size_t rank, const double *values,
                    size_t count) {
  ferrule_blob blob;
  OK(ferrule_blob_zeros, dtype, shape, rank, &blob);
  OK(ferrule_blob_write, blob, 0, count, FERRULE_FLOAT64, values, count * sizeof *values);
  return blob;
}

ferrule_blob strings(const char *const *texts, size_t count) {
  char bytes[256] = "";
  size_t lengths[16] = {0};
  for (size_t i = 0; i < count; i++) {
    lengths[i] = strlen(texts[i]);
    strcat(bytes, texts[i]);
  }
  ferrule_blob blob;
  OK(ferrule_blob_strings, SHAPE(count), bytes, strlen(bytes), lengths, count, &blob);
  return blob;
}

ferrule_blob file_bytes(const char *path) {
  FILE *file = fopen(path, "rb");
  CHECK(file && fseek(file, 0, SEEK_END) == 0);
  ferrule_blob blob;
  OK(ferrule_blob_zeros, FERRULE_UINT8, SHAPE(ftell(file)), &blob);
  rewind(file);
  CHECK(fread(view(blob).data, view(blob).size, 1, file) == 1);
  fclose(file);
  return blob;
}

ferrule_view view(ferrule_blob blob) {
  ferrule_view found;
  OK(ferrule_blob_view, blob, &found);
  return found;
}

int holds(ferrule_blob blob, const double *values, size_t count) {
  double found[64];
  if (view(blob).count != count) return 0;
  OK(ferrule_blob_read, blob, 0, count, FERRULE_FLOAT64, found, count * sizeof *found);
  for (size_t i = 0; i < count; i++) {
    if (fabs(found[i] - values[i]) <= 1e-5 * (1 + fabs(values[i]))) continue;
    fprintf(stderr, "element %zu is %g, not %g\n", i, found[i], values[i]);
    return 0;
  }
  return 1;
}

int gave(ferrule_blob blob, const double *values, size_t count) {
  int same = holds(blob, values, count);
  RELEASE(blob);
  return same;
}

int position_of(ferrule_blob texts, const char *text) {
  for (size_t i = 0; i < view(texts).count; i++) {
    char found[4096];
    size_t length;
    OK(ferrule_blob_read_strings, texts, i, 1, found, sizeof found, &length, NULL);
    if (length == strlen(text) && memcmp(found, text, length) == 0) return (int)i;
  }
  return -1;
}

ferrule_options options_of(ferrule_scope scope, const char *settings) {
  ferrule_options options;
  OK(ferrule_options_new, scope, &options);
  char key[64], value[64];
  for (int used; sscanf(settings, " %63[^=]=%63s%n", key, value, &used) == 2; settings += used) {
    OK(ferrule_options_set, options, key, value);
  }
  return options;
}

ferrule_session open_model(const char *name, const char *settings) {
  ferrule_options options = options_of(FERRULE_SCOPE_SESSION, settings);
  ferrule_session session;
  OK(ferrule_session_open, model(name), options, &session);
  OK(ferrule_options_release, options);
  return session;
}

ferrule_blob run_one(ferrule_session session, ferrule_blob input) {
  ferrule_request request = REQUEST(input);
  ferrule_blob output;
  OK(ferrule_session_run, session, &request, &output, 1);
  RELEASE(input);
  return output;
}

ferrule_future submit_one(ferrule_session session, ferrule_blob input, double timeout) {
  ferrule_request request = REQUEST(input);
  request.timeout = timeout;
  ferrule_future future;
  OK(ferrule_session_submit, session, &request, &future);
  RELEASE(input);
  return future;
}

ferrule_blob result_of(ferrule_future future) {
  ferrule_blob output;
  OK(ferrule_future_outputs, future, &output, 1);
  OK(ferrule_future_release, future);
  return output;
}

double statistic(ferrule_session session, const char *key) {
  ferrule_blob stats, parts[2];
  OK(ferrule_session_stats, session, &stats);
  OK(ferrule_blob_parts, stats, 0, 2, parts);
  int position = position_of(parts[0], key);
  CHECK(position >= 0);
  double value = ((double *)view(parts[1]).data)[position];
  RELEASE(stats, parts[0], parts[1]);
  return value;
}

ferrule_blob endless_trips(void) { return INTEGERS(SCALAR, VALUES(0x1p62)); }

static void *spin(void *context) {
  spinner *run = context;
  ferrule_request request = REQUEST(run->trips);
  request.options = run->options;
  ferrule_blob output;
  /* The run is refused as busy if it starts while `start_spinning` is writing to its input. */
  do run->status = ferrule_session_run(run->session, &request, &output, 1, NULL);
  while (run->status == FERRULE_BUSY);
  return NULL;
}

void start_spinning(spinner *run, ferrule_session session) {
  run->session = session;
  run->trips = endless_trips();
  OK(ferrule_run_options_new, &run->options);
  CHECK(pthread_create(&run->thread, NULL, spin, run) == 0);
  const int64_t same = INT64_C(1) << 62;
  EVENTUALLY(ferrule_blob_write(run->trips, 0, 1, FERRULE_INT64, &same, sizeof same, NULL) == FERRULE_BUSY);
}

ferrule_status stop_spinning(spinner *run) {
  OK(ferrule_run_options_set, run->options, "terminate", "true");
  CHECK(pthread_join(run->thread, NULL) == 0);
  OK(ferrule_run_options_release, run->options);
  RELEASE(run->trips);
  return run->status;
}

void count_call(void *counter) { __atomic_add_fetch((int *)counter, 1, __ATOMIC_SEQ_CST); }
int count_of(int *counter) { return __atomic_load_n(counter, __ATOMIC_SEQ_CST); }
