/* The threads of a host, as Linux shows them. */
#include <dirent.h>
#include <sched.h>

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
