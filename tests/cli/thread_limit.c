/* Preloaded, this refuses a new thread while THREAD_LIMIT others are running, as a container's limit does.
   RLIMIT_NPROC cannot stand in for it, because it counts all of a user's processes and does not bind root. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static atomic_int running;

struct start {
  void *(*function)(void *);
  void *argument;
};

static void *run_counted(void *pointer) {
  struct start start = *(struct start *)pointer;
  free(pointer);
  void *result = start.function(start.argument);
  running--;
  return result;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *),
                   void *argument) {
  if (running++ >= atoi(getenv("THREAD_LIMIT"))) {
    running--;
    return EAGAIN;
  }
  struct start *start = malloc(sizeof *start);
  *start = (struct start){function, argument};
  __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
  return create(thread, attributes, run_counted, start);
}
