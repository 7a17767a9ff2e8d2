/* Usage: soak MODELS CALLS. See __main__.py. */
#include <ferrule.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { CALLERS = 3, ROUND = 200 };

static const char *const PATHS[] = {"scale_3.onnx", "scale_2.onnx"};
static uint64_t current;
static ferrule_run_options options;
static long wanted, calls, results, closed, cancelled, reloads, reopens;
static __thread ferrule_error error;

#define ADD(counter, amount) __atomic_add_fetch(&counter, amount, __ATOMIC_RELAXED)
#define FINISHED() (ADD(calls, 0) >= wanted)

static void require(int condition, const char *what) {
  if (condition) return;
  printf("%s: %s\n", what, error.message);
  exit(1);
}

/* Whether a call worked. Losing a race is the only way in which it may fail. */
static int worked(ferrule_status status) {
  if (status == FERRULE_CANCELLED) {
    ADD(cancelled, 1);
  } else if (status == FERRULE_BAD_HANDLE || status == FERRULE_CLOSED) {
    ADD(closed, 1);
  } else {
    require(status == FERRULE_OK, "unexpected status");
  }
  return status == FERRULE_OK;
}

static void verify(const float *x, const float *y, uint64_t generation) {
  for (int i = 0; i < 4; i++) require(y[i] == x[i] * (generation % 2 ? 2 : 3), "wrong result");
  ADD(results, 1);
}

static void verify_and_release(const float *x, ferrule_blob y) {
  ferrule_view view;
  require(ferrule_blob_view(y, &view, &error) == FERRULE_OK, "lost output");
  verify(x, view.data, view.generation);
  ferrule_blob_release(y, NULL);
}

static void play_round(void) {
  ferrule_session session = {__atomic_load_n(&current, __ATOMIC_ACQUIRE)};
  float x[4] = {0, 1, 2, 3}, y[4];
  ferrule_blob input, buffer, output;
  ferrule_blob_borrow(FERRULE_FLOAT32, (int64_t[]){1, 4}, 2, x, sizeof x, 0, &input, NULL);
  ferrule_blob_borrow(FERRULE_FLOAT32, (int64_t[]){1, 4}, 2, y, sizeof y, 0, &buffer, NULL);
  ferrule_request plain = {.struct_size = sizeof plain, .inputs = &input, .input_count = 1}, limited = plain;
  limited.options = options;
  limited.timeout = 600;
  ferrule_call call = {0};
  worked(ferrule_session_bind(session, &plain, &buffer, 1, &call, &error));

  for (int turn = 0; turn < ROUND; turn++, x[0]++) {
    if (turn % 20 == 0) {
      ferrule_future future;
      if (!worked(ferrule_session_submit(session, &plain, &future, &error))) continue;
      if (turn % 40 == 0) ferrule_future_cancel(future, NULL);
      if (worked(ferrule_future_outputs(future, &output, 1, &error))) verify_and_release(x, output);
      ferrule_future_release(future, NULL);
    } else if (turn % 2 == 0) {
      uint64_t generation = 0;
      if (!worked(ferrule_call_run(call, &error))) continue;
      ferrule_call_generation(call, &generation, NULL);
      verify(x, y, generation);
    } else if (worked(ferrule_session_run(session, turn % 10 == 1 ? &limited : &plain, &output, 1, &error))) {
      verify_and_release(x, output);
    }
  }
  ferrule_call_release(call, NULL);
  ferrule_blob_release(input, NULL);
  ferrule_blob_release(buffer, NULL);
}

static void *keep_calling(void *unused) {
  for (; !FINISHED(); ADD(calls, ROUND)) play_round();
  return unused;
}

/* Replaces the current session with a new one, and closes the old one while its callers still use it. */
static ferrule_session reopen(void) {
  ferrule_options settings;
  ferrule_session session;
  ferrule_options_new(FERRULE_SCOPE_SESSION, &settings, NULL);
  ferrule_options_set(settings, "threads", "1", NULL);
  ferrule_options_set(settings, "max_batch", reopens++ % 4 == 3 ? "8" : "0", NULL);
  require(ferrule_session_open(PATHS[1], settings, &session, &error) == FERRULE_OK, "open");
  ferrule_options_release(settings, NULL);
  ferrule_session_release((ferrule_session){__atomic_exchange_n(&current, session.id, __ATOMIC_ACQ_REL)},
                          NULL);
  return session;
}

int main(int count, char **arguments) {
  require(count == 3 && chdir(arguments[1]) == 0, "usage: soak MODELS CALLS");
  wanted = atol(arguments[2]);
  ferrule_run_options_new(&options, NULL);
  ferrule_session session = reopen();
  pthread_t callers[CALLERS];
  for (int i = 0; i < CALLERS; i++)
    require(pthread_create(&callers[i], NULL, keep_calling, NULL) == 0, "thread");
  while (!FINISHED()) {
    for (int generation = 2; generation <= 3; generation++, reloads++) {
      usleep(5000);
      require(!ferrule_session_reload(session, PATHS[generation % 2], (ferrule_options){0}, NULL, &error),
              "reload");
    }
    ferrule_run_options_set(options, "terminate", "true", NULL);
    usleep(200);
    ferrule_run_options_set(options, "terminate", "false", NULL);
    session = reopen();
  }
  for (int i = 0; i < CALLERS; i++) pthread_join(callers[i], NULL);
  ferrule_session_release(session, NULL);
  ferrule_run_options_release(options, NULL);

  ferrule_counters counters = {.struct_size = sizeof counters};
  ferrule_read_counters(&counters, NULL);
  printf("calls=%ld results=%ld closed=%ld cancelled=%ld reloads=%ld reopens=%ld live_handles=%zu\n", calls,
         results, closed, cancelled, reloads, reopens, counters.live_handles);
  return 0;
}
