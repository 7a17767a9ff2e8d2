/* Usage: PROGRAM [TEST]. Without a name it runs every test that can share a process. */
#include "harness.h"

#include <ferrule.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static struct {
  const char *name;
  void (*body)(void);
  int alone;
} tests[256];
static size_t test_count;
static const char *current;

void add_test(const char *name, void (*body)(void), int alone) {
  CHECK(test_count < sizeof tests / sizeof *tests);
  tests[test_count].name = name;
  tests[test_count].body = body;
  tests[test_count++].alone = alone;
}

void fail(const char *file, int line, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fprintf(stderr, "%s:%d: %s: ", file, line, current);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  _exit(1);
}

static const char *join(const char *folder, const char *separator, const char *name) {
  /* Not thread-local: with pages of 64 KiB, QEMU 7.2 fails system calls that point there. */
  static char paths[256][1024];
  static unsigned turn;
  char *path = paths[__atomic_fetch_add(&turn, 1, __ATOMIC_RELAXED) % 256];
  CHECK(folder != NULL && snprintf(path, sizeof *paths, "%s%s%s", folder, separator, name) < 1024);
  return path;
}

const char *model(const char *name) { return join(getenv("FERRULE_MODELS"), "/", name); }
const char *scratch(const char *name) { return join(current, " ", name); }

void nap(double seconds) { usleep((useconds_t)(seconds * 1e6)); }

double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static int nothing_is_alive(void) {
  ferrule_counters counters = {.struct_size = sizeof counters};
  CHECK(ferrule_read_counters(&counters, NULL) == FERRULE_OK);
  return counters.live_handles == 0 && counters.live_bytes == 0;
}

int main(int count, char **arguments) {
  int passed = 0;
  for (size_t i = 0; i < test_count; i++) {
    if (count > 1 ? strcmp(arguments[1], tests[i].name) != 0 : tests[i].alone) continue;
    current = tests[i].name;
    tests[i].body();
    EVENTUALLY(nothing_is_alive());
    passed++;
  }
  printf("%d passed\n", passed);
  return passed == 0;
}
