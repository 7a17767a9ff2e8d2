/* For LD_PRELOAD. While SOAK_THREAD_LIMIT is set, a process can start only that many more threads.
 * It stands in for RLIMIT_NPROC, which does not bind root and counts all of a user's processes. */

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*work)(void *),
                   void *argument) {
  static int started;
  int (*create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
  const char *limit = getenv("SOAK_THREAD_LIMIT");
  if (limit && __sync_fetch_and_add(&started, 1) >= atoi(limit)) return EAGAIN;
  *(void **)&create = dlsym(RTLD_NEXT, "pthread_create");
  return create(thread, attributes, work, argument);
}
