/* For LD_PRELOAD. While SOAK_THREAD_LIMIT is set, a process can start only that many more threads.
 * Removing the file SOAK_THREAD_LIMIT_FILE lifts the limit in the workers that inherited it too.
 * It stands in for RLIMIT_NPROC, which does not bind root and counts all of a user's processes. */

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*work)(void *),
                   void *argument) {
  static int started;
  int (*create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
  const char *limit = getenv("SOAK_THREAD_LIMIT");
  int is_limited = limit && access(getenv("SOAK_THREAD_LIMIT_FILE"), F_OK) == 0;
  if (is_limited && __sync_fetch_and_add(&started, 1) >= atoi(limit)) return EAGAIN;
  *(void **)&create = dlsym(RTLD_NEXT, "pthread_create");
  return create(thread, attributes, work, argument);
}
