/* Bound calls, streams and reloads. */
#include "client.h"

static const char *const NEXT_STATE[] = {"next_state"}, *const STATE[] = {"state"}, *const Y[] = {"y"};

static ferrule_call bind_one(ferrule_session session, ferrule_blob x, ferrule_blob y) {
  ferrule_request request = REQUEST(x);
  ferrule_call call;
  OK(ferrule_session_bind, session, &request, &y, 1, &call);
  return call;
}

static ferrule_request asking_for_y(const ferrule_blob *x) {
  ferrule_request request = request_of(x, 1);
  request.output_names = Y;
  request.output_count = 1;
  return request;
}

static ferrule_blob step(ferrule_stream stream, ferrule_blob x) {
  ferrule_request request = asking_for_y(&x);
  ferrule_blob y;
  OK(ferrule_stream_step, stream, &request, &y, 1);
  RELEASE(x);
  return y;
}

TEST(a_bound_call_reruns_on_its_buffers_and_keeps_them_alive) {
  ferrule_session session = open_model("scale_2.onnx", "");
  float in[4] = {0}, out[4];
  int deleted = 0;
  ferrule_blob x, y;
  OK(ferrule_blob_adopt, FERRULE_FLOAT32, SHAPE(1, 4), in, sizeof in, 0, count_call, &deleted, &x);
  OK(ferrule_blob_adopt, FERRULE_FLOAT32, SHAPE(1, 4), out, sizeof out, 0, count_call, &deleted, &y);
  ferrule_call call = bind_one(session, x, y);
  RELEASE(x, y);
  for (in[3] = 1; in[3] < 4; in[3]++) {
    OK(ferrule_call_run, call);
    CHECK(out[3] == 2 * in[3] && deleted == 0);
  }
  OK(ferrule_session_release, session);
  FAILS(FERRULE_CLOSED, "closed", ferrule_call_run, call);
  OK(ferrule_call_release, call);
  CHECK(deleted == 2);
}

TEST(binding_refuses_buffers_that_overlap_or_would_need_converting) {
  ferrule_session session = open_model("scale_2.onnx", "");
  float memory[7] = {0};
  ferrule_blob x, overlapping, wide = tensor(FERRULE_FLOAT64, SHAPE(1, 4), VALUES(0));
  OK(ferrule_blob_borrow, FERRULE_FLOAT32, SHAPE(1, 4), memory, 16, 0, &x);
  OK(ferrule_blob_borrow, FERRULE_FLOAT32, SHAPE(1, 4), memory + 3, 16, 0, &overlapping);
  ferrule_request request = REQUEST(x);
  ferrule_call call;
  FAILS(FERRULE_BAD_ARGUMENT, "overlap", ferrule_session_bind, session, &request, &overlapping, 1, &call);
  FAILS(FERRULE_SPEC_MISMATCH, "float64", ferrule_session_bind, session, &request, &wide, 1, &call);
  RELEASE(x, overlapping, wide);
  OK(ferrule_session_release, session);
}

typedef struct {
  ferrule_call call;
  int busy, cancelled;
} rivals;

static void *compete(void *context) {
  rivals *race = context;
  ferrule_status status = ferrule_call_run(race->call, NULL);
  CHECK(status == FERRULE_BUSY || status == FERRULE_CANCELLED);
  count_call(status == FERRULE_BUSY ? &race->busy : &race->cancelled);
  return NULL;
}

TEST(of_two_threads_on_one_bound_call_the_second_gets_busy) {
  ferrule_session session = open_model("endless.onnx", "");
  ferrule_blob trips = endless_trips(), y = FLOATS(SCALAR, VALUES(0));
  ferrule_request request = REQUEST(trips);
  rivals race = {{0}, 0, 0};
  OK(ferrule_run_options_new, &request.options);
  OK(ferrule_session_bind, session, &request, &y, 1, &race.call);
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) CHECK(pthread_create(&threads[i], NULL, compete, &race) == 0);
  EVENTUALLY(count_of(&race.busy) == 1);
  float value;
  nap(0.2); /* Wait until the thread that won the race has claimed the output, before competing for it. */
  EVENTUALLY(ferrule_blob_read(y, 0, 1, FERRULE_FLOAT32, &value, sizeof value, NULL) == FERRULE_BUSY);
  OK(ferrule_call_release, race.call);
  OK(ferrule_run_options_set, request.options, "terminate", "true");
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
  CHECK(race.busy == 1 && race.cancelled == 1);
  RELEASE(trips, y);
  OK(ferrule_run_options_release, request.options);
  OK(ferrule_session_release, session);
}

TEST(streams_of_one_session_keep_their_own_state) {
  ferrule_session session = open_model("accumulator.onnx", "");
  ferrule_blob start = ROW(10, 10, 10, 10), narrow = ROW(1), state;
  ferrule_request values = REQUEST(start), bad = asking_for_y(&narrow);
  values.input_names = STATE;
  ferrule_stream from_zero, from_ten;
  OK(ferrule_session_stream, session, NEXT_STATE, STATE, 1, NULL, &from_zero);
  OK(ferrule_session_stream, session, NEXT_STATE, STATE, 1, &values, &from_ten);
  CHECK(gave(step(from_zero, ROW(1, 2, 3, 4)), VALUES(1, 2, 3, 4)));
  CHECK(gave(step(from_ten, ROW(1, 2, 3, 4)), VALUES(11, 12, 13, 14)));
  FAILS(FERRULE_SPEC_MISMATCH, "\"x\"", ferrule_stream_step, from_zero, &bad, &state, 1);
  CHECK(gave(step(from_zero, ROW(1, 1, 1, 1)), VALUES(2, 3, 4, 5)));
  OK(ferrule_stream_reset, from_ten);
  OK(ferrule_stream_state, from_ten, "state", &state);
  CHECK(gave(state, VALUES(10, 10, 10, 10)));
  OK(ferrule_session_release, session);
  bad.inputs = &start;
  FAILS(FERRULE_CLOSED, "closed", ferrule_stream_step, from_zero, &bad, &state, 1);
  RELEASE(start, narrow);
  OK(ferrule_stream_release, from_zero);
  OK(ferrule_stream_release, from_ten);
}

TEST(a_key_value_cache_starts_empty_and_grows) {
  ferrule_session session = open_model("kv_cache.onnx", "");
  ferrule_stream stream;
  ferrule_blob past;
  OK(ferrule_session_stream, session, (const char *[]){"present"}, TEXTS("past"), NULL, &stream);
  for (int i = 1; i <= 3; i++)
    CHECK(gave(step(stream, FLOATS(SHAPE(1, 1, 4), VALUES(2))), VALUES(2 * i, 0, 0, 0)));
  OK(ferrule_stream_state, stream, "past", &past);
  CHECK(view(past).shape[1] == 3);
  RELEASE(past);
  OK(ferrule_stream_release, stream);
  OK(ferrule_session_release, session);
}

TEST(a_bound_stream_steps_after_its_handle_is_released) {
  ferrule_session session = open_model("accumulator.onnx", "threads=1");
  ferrule_blob x = ROW(1, 2, 3, 4), y = ROW(0, 0, 0, 0);
  ferrule_request request = asking_for_y(&x);
  ferrule_stream stream;
  ferrule_call call;
  OK(ferrule_session_stream, session, NEXT_STATE, STATE, 1, NULL, &stream);
  OK(ferrule_stream_bind, stream, &request, &y, 1, &call);
  OK(ferrule_call_run, call);
  OK(ferrule_stream_reset, stream);
  OK(ferrule_stream_release, stream);
  for (int i = 0; i < 3; i++) OK(ferrule_call_run, call);
  CHECK(gave(y, VALUES(3, 6, 9, 12)));
  RELEASE(x);
  OK(ferrule_call_release, call);
  OK(ferrule_session_release, session);
}

TEST(a_reload_moves_runs_and_bound_calls_to_the_new_model) {
  ferrule_session session = open_model("scale_2.onnx", "");
  ferrule_blob x = ROW(1, 1, 1, 1), y = ROW(0, 0, 0, 0), old = run_one(session, ROW(1, 1, 1, 1));
  ferrule_call call = bind_one(session, x, y);
  uint64_t generation;
  OK(ferrule_session_reload, session, model("scale_3.onnx"), NO_OPTIONS, NULL);
  OK(ferrule_call_run, call);
  OK(ferrule_call_generation, call, &generation);
  CHECK(generation == 2 && gave(y, VALUES(3, 3, 3, 3)));
  CHECK(view(old).generation == 1 && gave(old, VALUES(2, 2, 2, 2)));

  ferrule_blob bytes = file_bytes(model("scale_2.onnx"));
  ferrule_request warm_up = REQUEST(x);
  OK(ferrule_session_reload_bytes, session, view(bytes).data, view(bytes).size, NO_OPTIONS, &warm_up);
  ferrule_blob latest = run_one(session, x);
  CHECK(view(latest).generation == 3 && gave(latest, VALUES(2, 2, 2, 2)));
  RELEASE(bytes);
  OK(ferrule_call_release, call);
  OK(ferrule_session_release, session);
}

TEST(a_refused_reload_leaves_the_old_model_serving) {
  ferrule_session session = open_model("scale_2.onnx", ""), classifier = open_model("zipmap.onnx", "");
  uint64_t generation;
  FAILS(FERRULE_BAD_MODEL, "", ferrule_session_reload_bytes, session, "junk", 4, NO_OPTIONS, NULL);
  CHECK(ferrule_session_reload(session, model("relu.onnx"), NO_OPTIONS, NULL, &error) != FERRULE_OK);
  CHECK(strstr(error.message, "\"x\"") != NULL);
  CHECK(ferrule_session_reload(classifier, model("zipmap_other.onnx"), NO_OPTIONS, NULL, &error) !=
        FERRULE_OK);
  CHECK(strstr(error.message, "label") != NULL);
  OK(ferrule_session_generation, session, &generation);
  CHECK(generation == 1 && gave(run_one(session, ROW(1, 1, 1, 1)), VALUES(2, 2, 2, 2)));
  CHECK(statistic(session, "reloads") == 2 && statistic(session, "reload_errors") == 2);
  CHECK(statistic(session, "latency.le.10") == 1 && statistic(session, "latency.recent.count") == 1);
  OK(ferrule_session_release, session);
  OK(ferrule_session_release, classifier);
}
