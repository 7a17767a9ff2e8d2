/* A program of ABI version 1, which uses each struct. Neither it nor the header beside it is ever changed. */
#include <ferrule.h>
#include <stdio.h>
#include <stdlib.h>

static ferrule_error error;

static void check(ferrule_status status) {
  if (status == FERRULE_OK) return;
  puts(error.message);
  exit(1);
}

static void show(const char *title, ferrule_blob blob) {
  ferrule_view view;
  check(ferrule_blob_view(blob, &view, &error));
  const float *y = view.data;
  printf("%s: [%d, %d] %g %g %g %g\n", title, (int)view.shape[0], (int)view.shape[1], y[0], y[1], y[2], y[3]);
  check(ferrule_blob_release(blob, &error));
}

int main(int count, char **arguments) {
  if (count != 2 || ferrule_abi_version() < FERRULE_ABI_VERSION) return 2;
  ferrule_options options;
  ferrule_session session;
  check(ferrule_options_new(FERRULE_SCOPE_SESSION, &options, &error));
  check(ferrule_options_set(options, "threads", "1", &error));
  check(ferrule_session_open(arguments[1], options, &session, &error));
  check(ferrule_options_release(options, &error));

  ferrule_spec spec;
  ferrule_spec_info info = {.struct_size = sizeof info};
  char name[16], symbol[16];
  int64_t size;
  check(ferrule_session_spec(session, FERRULE_INPUTS, 0, &spec, &error));
  check(ferrule_spec_describe(spec, &info, &error));
  check(ferrule_spec_name(spec, name, sizeof name, NULL, &error));
  check(ferrule_spec_dim(spec, 0, &size, symbol, sizeof symbol, NULL, &error));
  check(ferrule_spec_release(spec, &error));
  printf("%s: rank %d, dtype %d, axis 0 is %s\n", name, info.rank, info.dtype, symbol);

  float in[4] = {1, 2, 3, 4}, out[4];
  ferrule_blob x, y;
  ferrule_future future;
  check(ferrule_blob_copy(FERRULE_FLOAT32, (int64_t[]){1, 4}, 2, in, sizeof in, &x, &error));
  ferrule_request request = {sizeof request, (const char *[]){"x"}, &x, 1, (const char *[]){"y"}, 1, {0}, 60};
  check(ferrule_session_run(session, &request, &y, 1, &error));
  show("run", y);
  check(ferrule_session_submit(session, &request, &future, &error));
  check(ferrule_future_outputs(future, &y, 1, &error));
  check(ferrule_future_release(future, &error));
  show("future", y);
  ferrule_view views[2] = {{.blob = x}, {.buffer = out, .capacity = sizeof out}};
  check(ferrule_session_run_views(session, views, 1, 1, (ferrule_run_options){0}, 0, &error));
  printf("views: %g %g %g %g\n", out[0], out[1], out[2], out[3]);

  check(ferrule_session_release(session, &error));
  ferrule_session_run(session, &request, &y, 1, &error);
  printf("closed: status %d, index %d\n", error.code, error.index);
  check(ferrule_blob_release(x, &error));
  ferrule_counters counters = {.struct_size = sizeof counters};
  check(ferrule_read_counters(&counters, &error));
  printf("live handles: %zu\n", counters.live_handles);
  return 0;
}
