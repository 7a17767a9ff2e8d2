/* Usage: fork MODEL FORKS. Forks while other threads are busy in Ferrule, and has each child open the model,
 * whose input is float32[n, 16], and run it. A child that hangs is ended by an alarm, and fails the program.
 */
#include <ferrule.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *model;
static ferrule_session shared;

static void check(ferrule_status status) {
  if (status != FERRULE_OK) _exit(status);
}

/* The input is large enough to come from the arena. */
static void run_async(ferrule_session session) {
  const int64_t shape[] = {2048, 16};
  ferrule_blob input, output;
  ferrule_future future;
  ferrule_request request = {
      .struct_size = sizeof request, .inputs = &input, .input_count = 1, .timeout = 60};
  check(ferrule_blob_zeros(FERRULE_FLOAT32, shape, 2, &input, NULL));
  check(ferrule_session_submit(session, &request, &future, NULL));
  check(ferrule_future_outputs(future, &output, 1, NULL));
  check(ferrule_future_release(future, NULL));
  check(ferrule_blob_release(output, NULL));
  check(ferrule_blob_release(input, NULL));
}

static void *keep_running(void *unused) {
  for (;;) run_async(shared);
  return unused;
}

static void *keep_reloading(void *unused) {
  for (;;) check(ferrule_session_reload(shared, model, (ferrule_options){0}, NULL, NULL));
  return unused;
}

static void *keep_taking_global_locks(void *unused) {
  const int64_t size = 1 << 20;
  for (;;) {
    ferrule_blob blob;
    check(ferrule_blob_zeros(FERRULE_UINT8, &size, 1, &blob, NULL));
    check(ferrule_blob_release(blob, NULL));
    check(ferrule_trim(NULL, NULL));
    check(ferrule_configure("log_level", "off", NULL));
    check(ferrule_set_log_callback(NULL, NULL, NULL));
  }
  return unused;
}

int main(int count, char **arguments) {
  void *(*const work[])(void *) = {keep_running, keep_reloading, keep_taking_global_locks};
  if (count != 3) return 100;
  model = arguments[1];
  check(ferrule_session_open(model, (ferrule_options){0}, &shared, NULL));
  for (int i = 0; i < 3; i++) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, work[i], NULL)) return 101;
  }
  for (int i = 0; i < atoi(arguments[2]); i++) {
    int status;
    if (fork() == 0) {
      ferrule_session own;
      alarm(30);
      check(ferrule_set_log_callback(NULL, NULL, NULL));
      check(ferrule_session_open(model, (ferrule_options){0}, &own, NULL));
      run_async(own);
      check(ferrule_session_release(own, NULL));
      _exit(0);
    }
    if (wait(&status) < 0 || status != 0) {
      printf("child %d ended with wait status %d\n", i, status);
      return 1;
    }
  }
  return 0;
}
