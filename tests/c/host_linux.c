/* The threads of a host, as Linux shows them. */
#include <dirent.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client.h"

static int thread_count(void) {
  struct dirent **entries;
  int count = scandir("/proc/self/task", &entries, NULL, NULL);
  for (int i = 0; i < count; i++) free(entries[i]);
  free(entries);
  return count - 2;
}

TEST_ALONE(under_a_one_cpu_mask_a_plain_session_starts_no_thread) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
  ferrule_session session = open_model("scale_2.onnx", "");
  CHECK(gave(run_one(session, ROW(1, 2, 3, 4)), VALUES(2, 4, 6, 8)));
  CHECK(statistic(session, "threads") == 1 && thread_count() == 1);
  OK(ferrule_session_release, session);
}

TEST_ALONE(sessions_can_share_one_pool_of_threads) {
  OK(ferrule_configure, "shared_pool_threads", "3");
  ferrule_session sessions[4];
  for (int i = 0; i < 4; i++) sessions[i] = open_model("scale_2.onnx", "");
  CHECK(thread_count() == 3);
  for (int i = 0; i < 4; i++) {
    CHECK(gave(run_one(sessions[i], ROW(1, 2, 3, 4)), VALUES(2, 4, 6, 8)));
    OK(ferrule_session_release, sessions[i]);
  }
}

static ferrule_options shared_options;
static char model_path[4096];
static int stops;

/* Each async run of a new session starts a thread. */
static void open_and_submit(void) {
  ferrule_session session;
  OK(ferrule_session_open, model_path, shared_options, &session);
  CHECK(gave(result_of(submit_one(session, ROW(1, 2, 3, 4), 0)), VALUES(2, 4, 6, 8)));
  OK(ferrule_session_release, session);
}

static void *keep_opening(void *unused) {
  while (!count_of(&stops)) open_and_submit();
  return unused;
}

TEST_ALONE(a_fork_while_other_threads_read_options_and_start_threads_leaves_a_sound_child) {
  shared_options = options_of(FERRULE_SCOPE_SESSION, "threads=2");
  snprintf(model_path, sizeof model_path, "%s/scale_2.onnx", getenv("FERRULE_MODELS"));
  open_and_submit();
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) CHECK(pthread_create(&threads[i], NULL, keep_opening, NULL) == 0);
  for (int i = 0; i < 400; i++) {
    usleep(i * 37 % 500);
    pid_t child = fork();
    if (child == 0) {
      alarm(20);
      open_and_submit();
      _exit(0);
    }
    int outcome;
    CHECK(waitpid(child, &outcome, 0) == child && outcome == 0);
  }
  count_call(&stops);
  for (int i = 0; i < 3; i++) CHECK(pthread_join(threads[i], NULL) == 0);
  OK(ferrule_options_release, shared_options);
}
