/* A host's forks, children and signals. */
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client.h"

static void use_timer_and_queue(void) {
  ferrule_session session = open_model("endless.onnx", "threads=2");
  ferrule_future future = submit_one(session, endless_trips(), 0.02);
  ferrule_blob y;
  FAILS(FERRULE_DEADLINE, "", ferrule_future_outputs, future, &y, 1);
  CHECK(gave(result_of(submit_one(session, INTEGERS(SCALAR, VALUES(0)), 60)), VALUES(1)));
  OK(ferrule_future_release, future);
  OK(ferrule_session_release, session);
}

/* Runs a session that the parent opened in a child, where it must give `status`, and then in the parent. */
static void fork_with(const char *settings, ferrule_status status) {
  ferrule_session session = open_model("scale_2.onnx", settings);
  use_timer_and_queue();
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    ferrule_blob x = ROW(1, 2, 3, 4), y;
    ferrule_request request = REQUEST(x);
    FAILS(status, "fork", ferrule_session_run, session, &request, &y, 1);
    CHECK(status != FERRULE_OK || gave(y, VALUES(2, 4, 6, 8)));
    OK(ferrule_session_release, session);
    use_timer_and_queue();
    exit(0);
  }
  int outcome;
  CHECK(waitpid(child, &outcome, 0) == child && outcome == 0);
  CHECK(gave(run_one(session, ROW(1, 2, 3, 4)), VALUES(2, 4, 6, 8)));
  OK(ferrule_session_release, session);
}

TEST_ALONE(a_forked_child_keeps_a_plain_session_of_one_thread) { fork_with("threads=1", FERRULE_OK); }
TEST_ALONE(a_forked_child_is_refused_a_session_with_threads) { fork_with("threads=2", FERRULE_FORKED); }
TEST_ALONE(a_forked_child_leaves_its_parents_worker_alone) {
  fork_with("threads=1 isolated=true", FERRULE_FORKED);
}

TEST_ALONE(an_isolated_session_leaves_no_child_and_no_signal_handler) {
  ferrule_session session = open_model("scale_2.onnx", "isolated=true");
  CHECK(gave(run_one(session, ROW(1, 2, 3, 4)), VALUES(2, 4, 6, 8)));
  OK(ferrule_session_release, session);

  siginfo_t child;
  EVENTUALLY(waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == -1 && errno == ECHILD);
  const int signals[] = {SIGCHLD, SIGPIPE, SIGFPE, SIGSEGV};
  for (int i = 0; i < 4; i++) CHECK(signal(signals[i], SIG_DFL) == SIG_DFL);
}
