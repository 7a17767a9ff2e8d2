/* Deadlines, async runs, batching and statistics. */
#include <math.h>

#include "client.h"

TEST(a_deadline_stops_a_run_and_marks_nothing_else) {
  ferrule_session session = open_model("endless.onnx", "");
  ferrule_blob trips = endless_trips(), once = INTEGERS(SCALAR, VALUES(1)), y;
  ferrule_request request = REQUEST(trips);
  OK(ferrule_run_options_new, &request.options);
  request.timeout = -1;
  FAILS(FERRULE_BAD_ARGUMENT, "timeout", ferrule_session_run, session, &request, &y, 1);
  request.timeout = 0.02;
  FAILS(FERRULE_DEADLINE, "", ferrule_session_run, session, &request, &y, 1);
  OK(ferrule_blob_copy_from, trips, once);
  request.timeout = 60;
  OK(ferrule_session_run, session, &request, &y, 1);
  CHECK(gave(y, VALUES(cos(1))) && statistic(session, "errors.deadline") == 1);
  RELEASE(trips, once);
  OK(ferrule_run_options_release, request.options);
  OK(ferrule_session_release, session);
}

TEST(terminate_holds_until_it_is_undone) {
  ferrule_session session = open_model("scale_2.onnx", "");
  ferrule_blob x = ROW(1, 2, 3, 4), y;
  ferrule_request request = REQUEST(x);
  char value[8];
  OK(ferrule_run_options_new, &request.options);
  OK(ferrule_run_options_set, request.options, "terminate", "true");
  for (int i = 0; i < 2; i++) FAILS(FERRULE_CANCELLED, "", ferrule_session_run, session, &request, &y, 1);
  OK(ferrule_run_options_get, request.options, "terminate", value, sizeof value, NULL);
  OK(ferrule_run_options_set, request.options, "terminate", "false");
  OK(ferrule_session_run, session, &request, &y, 1);
  CHECK(strcmp(value, "true") == 0 && gave(y, VALUES(2, 4, 6, 8)));
  RELEASE(x);
  OK(ferrule_run_options_release, request.options);
  OK(ferrule_session_release, session);
}

/* Submits an endless run, and waits until it has left the queue. */
static ferrule_future occupy(ferrule_session session) {
  ferrule_future future = submit_one(session, endless_trips(), 0);
  EVENTUALLY(statistic(session, "queue_depth") == 0);
  return future;
}

static void ends_with(ferrule_status status, ferrule_future future) {
  ferrule_blob y;
  FAILS(status, "", ferrule_future_outputs, future, &y, 1);
  OK(ferrule_future_release, future);
}

/* Starts a run on `x`, which it releases. If the run is done at once, the future is zero and `y` is set. */
static ferrule_future start_one(ferrule_session session, ferrule_blob x, ferrule_blob *y) {
  ferrule_request request = REQUEST(x);
  ferrule_future future;
  OK(ferrule_session_start, session, &request, y, 1, &future);
  RELEASE(x);
  return future;
}

/* No run is tiny under Valgrind, which leaves out the tests that run alone. */
TEST_ALONE(a_started_run_is_queued_until_such_runs_have_proved_tiny) {
  ferrule_session session = open_model("scale_2.onnx", "");
  for (int factor = 2; factor <= 3; factor++) {
    ferrule_blob y;
    ferrule_future future = start_one(session, ROW(1, 1, 1, 1), &y);
    CHECK(future.id != 0);
    for (int tries = 0; future.id != 0; tries++) {
      CHECK(tries < 1000 && gave(result_of(future), VALUES(factor, factor, factor, factor)));
      future = start_one(session, ROW(1, 1, 1, 1), &y);
    }
    CHECK(gave(y, VALUES(factor, factor, factor, factor)));
    OK(ferrule_session_reload, session, model("scale_3.onnx"), NO_OPTIONS, NULL);
  }
  OK(ferrule_session_release, session);
}

TEST(started_views_give_the_same_outputs_whether_queued_or_not) {
  ferrule_session session = open_model("scale_2.onnx", "");
  for (int i = 0; i < 10; i++) {
    float x[] = {(float)i, 0, 0, 0}, y[4] = {-1};
    ferrule_view views[] = {
        {.data = x, .size = sizeof x, .dtype = FERRULE_FLOAT32, .rank = 2, .shape = {1, 4}},
        {.buffer = y, .capacity = sizeof y},
    };
    ferrule_future future;
    OK(ferrule_session_start_views, session, views, 1, 1, (ferrule_run_options){0}, 0, &future);
    x[0] = -1;
    if (future.id != 0) {
      OK(ferrule_future_views, future, views + 1, 1);
      OK(ferrule_future_release, future);
    }
    CHECK(views[1].blob.id == 0 && y[0] == (float)(2 * i));
  }
  OK(ferrule_session_release, session);
}

TEST(started_runs_of_a_loop_are_always_queued_and_max_queue_does_not_limit_them) {
  ferrule_session session = open_model("endless.onnx", "max_queue=1 concurrency=1");
  ferrule_future futures[300];
  ferrule_blob y;
  for (int i = 0; i < 20; i++) {
    CHECK(gave(result_of(start_one(session, INTEGERS(SCALAR, VALUES(1)), &y)), VALUES(cos(1))));
  }
  for (int i = 0; i < 300; i++) futures[i] = start_one(session, endless_trips(), &y);
  for (int i = 299; i >= 0; i--) {
    OK(ferrule_future_cancel, futures[i]);
    ends_with(FERRULE_CANCELLED, futures[i]);
  }
  CHECK(statistic(session, "runs") == 320 && statistic(session, "errors.cancelled") == 300);
  OK(ferrule_session_release, session);
}

TEST(attached_options_stop_the_runs_of_this_thread_until_they_are_detached) {
  ferrule_session session = open_model("scale_2.onnx", "");
  ferrule_blob x = ROW(1, 2, 3, 4), y;
  ferrule_request request = REQUEST(x);
  ferrule_run_options stop, none = {0};
  OK(ferrule_run_options_new, &stop);
  OK(ferrule_run_options_set, stop, "terminate", "true");
  OK(ferrule_run_options_attach, stop);
  OK(ferrule_run_options_release, stop);
  FAILS(FERRULE_CANCELLED, "", ferrule_session_run, session, &request, &y, 1);
  OK(ferrule_run_options_attach, none);
  CHECK(gave(run_one(session, x), VALUES(2, 4, 6, 8)));
  OK(ferrule_session_release, session);
}

TEST(a_queued_run_copies_what_it_borrowed_and_retains_the_rest) {
  ferrule_session session = open_model("endless.onnx", "concurrency=1");
  ferrule_future first = occupy(session);
  int64_t lent = 1, given = 2;
  int deleted = 0;
  ferrule_blob borrowed, adopted;
  OK(ferrule_blob_borrow, FERRULE_INT64, SCALAR, &lent, 8, 0, &borrowed);
  OK(ferrule_blob_adopt, FERRULE_INT64, SCALAR, &given, 8, 0, count_call, &deleted, &adopted);
  ferrule_future second = submit_one(session, borrowed, 0), third = submit_one(session, adopted, 0);
  lent = 5;
  CHECK(count_of(&deleted) == 0);
  OK(ferrule_future_cancel, first);
  ends_with(FERRULE_CANCELLED, first);
  CHECK(gave(result_of(second), VALUES(cos(1))) && gave(result_of(third), VALUES(cos(cos(1)))));
  EVENTUALLY(count_of(&deleted) == 1);
  OK(ferrule_session_release, session);
}

TEST(a_full_queue_refuses_at_once_and_closing_fails_what_waits) {
  ferrule_session session = open_model("endless.onnx", "concurrency=1 max_queue=1");
  ferrule_future running = occupy(session), late = submit_one(session, endless_trips(), 0.02), refused;
  ends_with(FERRULE_DEADLINE, late);
  ferrule_future queued = submit_one(session, endless_trips(), 0);
  ferrule_blob trips = endless_trips();
  ferrule_request request = REQUEST(trips);
  FAILS(FERRULE_OVERLOADED, "max_queue", ferrule_session_submit, session, &request, &refused);
  FAILS(FERRULE_DEADLINE, "", ferrule_session_drain, session, 0.01);
  int32_t done = 1;
  OK(ferrule_future_wait, queued, 0, &done);
  CHECK(done == 0);
  OK(ferrule_session_release, session);
  ends_with(FERRULE_CLOSED, queued);
  OK(ferrule_future_cancel, running);
  ends_with(FERRULE_CANCELLED, running);
  RELEASE(trips);
}

static void collect(void *counter, uint64_t future) {
  CHECK(gave(result_of((ferrule_future){future}), VALUES(2, 4, 6, 8)));
  count_call(counter);
}

TEST(a_callback_comes_once_even_for_a_run_that_is_done) {
  ferrule_session session = open_model("scale_2.onnx", "");
  int calls = 0;
  for (int i = 0; i < 20; i++) {
    ferrule_future future = submit_one(session, ROW(1, 2, 3, 4), 0);
    int32_t done;
    if (i % 2) OK(ferrule_future_wait, future, -1, &done);
    OK(ferrule_future_on_done, future, collect, &calls);
  }
  OK(ferrule_session_drain, session, -1);
  CHECK(statistic(session, "runs") == 20);
  EVENTUALLY(count_of(&calls) == 20);
  OK(ferrule_session_release, session);
}

TEST(an_inbox_gets_each_tag_once) {
  ferrule_session session = open_model("scale_2.onnx", "");
  ferrule_inbox inbox;
  ferrule_future futures[10];
  OK(ferrule_inbox_new, &inbox);
  for (uint64_t tag = 0; tag < 10; tag++) {
    futures[tag] = submit_one(session, ROW(tag, 0, 0, 0), 0);
    OK(ferrule_future_post, futures[tag], inbox, tag);
  }
  uint64_t tags[3];
  size_t count;
  for (size_t taken = 0; taken < 10; taken += count) {
    OK(ferrule_inbox_take, inbox, -1, tags, 3, &count);
    for (size_t i = 0; i < count; i++) CHECK(gave(result_of(futures[tags[i]]), VALUES(2 * tags[i], 0, 0, 0)));
  }
  OK(ferrule_inbox_take, inbox, 0.01, tags, 3, &count);
  CHECK(count == 0);
  OK(ferrule_inbox_release, inbox);
  OK(ferrule_session_release, session);
}

static void *await_tags(void *inbox) {
  uint64_t tag;
  size_t count = 0;
  ferrule_status status = ferrule_inbox_take(*(ferrule_inbox *)inbox, -1, &tag, 1, &count, NULL);
  CHECK((status == FERRULE_OK || status == FERRULE_BAD_HANDLE) && count == 0);
  return NULL;
}

TEST(releasing_an_inbox_wakes_its_reader) {
  ferrule_inbox inbox;
  pthread_t reader;
  OK(ferrule_inbox_new, &inbox);
  CHECK(pthread_create(&reader, NULL, await_tags, &inbox) == 0);
  nap(0.05);
  OK(ferrule_inbox_release, inbox);
  CHECK(pthread_join(reader, NULL) == 0);
}

TEST(batched_callers_get_their_own_rows_and_their_own_failures) {
  ferrule_session session = open_model("gather.onnx", "max_batch=8 concurrency=1");
  /* Runs are joined only if they arrive while another executes, which takes some tries. */
  for (int round = 0; round == 0 || statistic(session, "batch_size.max") < 2; round++) {
    CHECK(round < 1000);
    ferrule_future futures[44];
    for (int i = 0; i < 44; i++) futures[i] = submit_one(session, INTEGERS(SHAPE(1), VALUES(i % 11)), 0);
    for (int i = 0; i < 44; i++) {
      double first = 4 * (i % 11);
      if (i % 11 == 10) {
        ends_with(FERRULE_ENGINE, futures[i]);
      } else {
        CHECK(gave(result_of(futures[i]), VALUES(first, first + 1, first + 2, first + 3)));
      }
    }
  }
  CHECK(statistic(session, "batch_size.max") <= 8 && statistic(session, "latency.p50") > 0);
  OK(ferrule_session_release, session);
}

TEST(a_model_that_cannot_be_batched_is_refused_with_the_reason) {
  ferrule_options options = options_of(FERRULE_SCOPE_SESSION, "max_batch=8");
  ferrule_session session;
  CHECK(ferrule_session_open(model("scalar.onnx"), options, &session, &error) != FERRULE_OK);
  CHECK(strstr(error.message, "\"x\"") != NULL);
  CHECK(ferrule_session_open(model("dynamic_quantized.onnx"), options, &session, &error) != FERRULE_OK);
  CHECK(strstr(error.message, "DynamicQuantizeLinear") != NULL);
  OK(ferrule_options_release, options);
  OK(ferrule_session_release,
     open_model("dynamic_quantized.onnx", "max_batch=8 assume_independent_rows=true"));
}
