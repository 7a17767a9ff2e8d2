/* Behaviour inside a host program: logs, memory, exit and isolation. */
#include <stdio.h>

#include "client.h"

static void count_tagged(void *counter, int32_t level, const char *tag, const char *message) {
  CHECK(level >= FERRULE_LOG_DEBUG && level <= FERRULE_LOG_ERROR && *message);
  if (strcmp(tag, "request 7") == 0) count_call(counter);
}

TEST(logs_carry_the_run_tag_to_a_callback_or_wait_to_be_taken) {
  ferrule_session session = open_model("scale_2.onnx", "");
  ferrule_blob x = ROW(1, 2, 3, 4), outputs[3], logs;
  ferrule_request request = REQUEST(x);
  int tagged = 0;
  OK(ferrule_run_options_new, &request.options);
  OK(ferrule_run_options_set, request.options, "tag", "request 7");
  OK(ferrule_set_log_callback, count_tagged, &tagged);
  OK(ferrule_session_run, session, &request, &outputs[0], 1);
  CHECK(tagged == 0);
  OK(ferrule_run_options_set, request.options, "log_level", "debug");
  OK(ferrule_session_run, session, &request, &outputs[1], 1);
  OK(ferrule_set_log_callback, NULL, NULL);
  int heard = tagged;
  OK(ferrule_session_run, session, &request, &outputs[2], 1);
  OK(ferrule_take_logs, &logs);
  CHECK(heard > 0 && tagged == heard && position_of(logs, "request 7") % 3 == 1);
  RELEASE(x, outputs[0], outputs[1], outputs[2], logs);
  OK(ferrule_run_options_release, request.options);
  OK(ferrule_session_release, session);
}

TEST(an_adapter_applies_to_the_runs_that_name_it) {
  ferrule_session session = open_model("adaptable.onnx", "");
  ferrule_blob x = ROW(1, 2, 3, 4), y;
  ferrule_request request = REQUEST(x);
  OK(ferrule_run_options_new, &request.options);
  OK(ferrule_run_options_set, request.options, "adapters", model("adaptable.onnx_adapter"));
  OK(ferrule_session_run, session, &request, &y, 1);
  CHECK(gave(y, VALUES(11, 22, 33, 44)) && gave(run_one(session, x), VALUES(1, 2, 3, 4)));
  OK(ferrule_run_options_release, request.options);
  OK(ferrule_session_release, session);
}

TEST(the_arena_can_be_capped_and_trimmed) {
  ferrule_blob first, second;
  ferrule_counters counters = {.struct_size = sizeof counters};
  size_t returned;
  OK(ferrule_configure, "arena_limit", "3000000");
  OK(ferrule_blob_zeros, FERRULE_UINT8, SHAPE(2000000), &first);
  FAILS(FERRULE_OUT_OF_MEMORY, "arena_limit", ferrule_blob_zeros, FERRULE_UINT8, SHAPE(2000000), &second);
  OK(ferrule_configure, "arena_limit", "0");
  OK(ferrule_read_counters, &counters);
  CHECK(counters.live_handles == 1 && counters.live_bytes == 2000000 && counters.arena_used_bytes >= 2000000);
  RELEASE(first);
  OK(ferrule_read_counters, &counters);
  OK(ferrule_trim, &returned);
  CHECK(returned == counters.arena_idle_bytes);
  OK(ferrule_read_counters, &counters);
  CHECK(counters.arena_idle_bytes == 0);
}

static void *open_for_ever(void *opened) {
  for (;; count_call(opened)) {
    ferrule_session session = open_model("mlp.onnx", "threads=2");
    RELEASE(run_one(session, FLOATS(SHAPE(64, 16), VALUES(1))));
    OK(ferrule_session_release, session);
  }
  return NULL;
}

static void linger(void) { nap(0.1); }

TEST_ALONE(exit_while_threads_open_and_run_sessions_keeps_its_code) {
  /* Registered first, so that it runs after any destructors of the runtime, with the threads still at work.
   */
  atexit(linger);
  static spinner run;
  static int opened;
  ferrule_session session = open_model("endless.onnx", "");
  start_spinning(&run, session);
  submit_one(session, endless_trips(), 600);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, open_for_ever, &opened) == 0);
  EVENTUALLY(count_of(&opened) > 2);
  puts("1 passed");
  exit(0);
}

#ifdef _WIN32
#define DIVISION_FAULT "exception 0xC000009"
#else
#define DIVISION_FAULT "SIGFPE"
#endif

TEST_ALONE(an_isolated_session_survives_a_fault_in_the_engine) {
  ferrule_session session = open_model("div.onnx", "isolated=true");
  ferrule_blob least = tensor(FERRULE_INT32, SHAPE(1), VALUES(INT32_MIN)), y;
  ferrule_blob minus_one = tensor(FERRULE_INT32, SHAPE(1), VALUES(-1));
  ferrule_request fatal = REQUEST(least, minus_one), harmless = REQUEST(minus_one, minus_one);
  FAILS(FERRULE_WORKER_DIED, DIVISION_FAULT, ferrule_session_run, session, &fatal, &y, 1);
  OK(ferrule_session_run, session, &harmless, &y, 1);
  CHECK(gave(y, VALUES(1)));
  RELEASE(least, minus_one);
  OK(ferrule_session_release, session);
}

static void *open_isolated(void *session) {
  *(ferrule_session *)session = open_model("relu.onnx", "isolated=true");
  return NULL;
}

TEST_ALONE(a_worker_outlives_the_thread_that_opened_it_and_takes_large_tensors) {
  ferrule_session session;
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, open_isolated, &session) == 0 && pthread_join(thread, NULL) == 0);
  nap(0.1);
  ferrule_blob x = FLOATS(SHAPE(1 << 16, 16), VALUES(-1));
  ((float *)view(x).data)[(1 << 20) - 1] = 5;
  ferrule_blob y = run_one(session, x);
  OK(ferrule_session_release, session);
  CHECK(((float *)view(y).data)[0] == 0 && ((float *)view(y).data)[(1 << 20) - 1] == 5);
  RELEASE(y);
}
