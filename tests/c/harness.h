/* A small test runner for C and C++. A test ends the process at its first failure, and fails if it leaks. */
#ifndef HARNESS_H
#define HARNESS_H

#ifdef __cplusplus
extern "C" {
#endif

void add_test(const char* name, void (*body)(void), int alone);
void fail(const char* file, int line, const char* format, ...)
    __attribute__((noreturn, format(printf, 3, 4)));

/* The path of a generated model, or of a file in the test's own folder. It stays valid for 8 more calls. */
const char* model(const char* name);
const char* scratch(const char* name);

void nap(double seconds);
double now(void);

#ifdef __cplusplus
}
#endif

#define DEFINE_TEST(name, alone)                                                              \
  static void name(void);                                                                     \
  __attribute__((constructor)) static void add_##name(void) { add_test(#name, name, alone); } \
  static void name(void)

#define TEST(name) DEFINE_TEST(name, 0)
/* A test that changes or ends its process, or starts others, and so runs only when it is named. */
#define TEST_ALONE(name) DEFINE_TEST(name, 1)

#define CHECK(...) ((__VA_ARGS__) ? (void)0 : fail(__FILE__, __LINE__, "%s", #__VA_ARGS__))

/* Waits for another thread to make a condition true. The limit is generous because Valgrind is slow. */
#define EVENTUALLY(...)                                       \
  for (double limit = now() + 60; !(__VA_ARGS__); nap(0.001)) \
    if (now() > limit) fail(__FILE__, __LINE__, "never true: %s", #__VA_ARGS__)

#endif
