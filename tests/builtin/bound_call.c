/* Usage: bound_call MODEL OUTPUT ROWS COLUMNS. Runs a bound call 100 times on the float32[ROWS, 4] in the
 * file "x", and writes the output to the file "y". It fails if those calls allocate. They lie between two
 * calls of getppid, so that a trace shows their system calls.
 */
#include <ferrule.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

static long allocations;

void *malloc(size_t size) { return allocations++, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return allocations++, __libc_calloc(count, size); }
void *realloc(void *start, size_t size) { return allocations++, __libc_realloc(start, size); }
int posix_memalign(void **out, size_t alignment, size_t size) {
  allocations++;
  return !(*out = __libc_memalign(alignment, size));
}

static void require(int condition, const char *what) {
  if (!condition) exit(printf("failed: %s\n", what));
}

int main(int count, char **arguments) {
  require(count == 5, "usage");
  const int64_t rows = atoi(arguments[3]), x_shape[] = {rows, 4}, y_shape[] = {rows, atoi(arguments[4])};
  const size_t x_size = rows * 4 * sizeof(float), y_size = rows * y_shape[1] * sizeof(float);
  const char *const names[] = {arguments[2]};
  void *x = malloc(x_size), *y = malloc(y_size);
  require(fread(x, x_size, 1, fopen("x", "rb")) == 1, "read");
  ferrule_session session;
  ferrule_blob input, output;
  ferrule_call call;
  ferrule_request request = {.struct_size = sizeof request, .inputs = &input, .input_count = 1};
  request.output_names = names;
  request.output_count = 1;
  require(!ferrule_session_open(arguments[1], (ferrule_options){0}, &session, NULL), "open");
  require(!ferrule_blob_borrow(FERRULE_FLOAT32, x_shape, 2, x, x_size, 0, &input, NULL), "input");
  require(!ferrule_blob_borrow(FERRULE_FLOAT32, y_shape, 2, y, y_size, 0, &output, NULL), "output");
  require(!ferrule_session_bind(session, &request, &output, 1, &call, NULL), "bind");
  require(allocations > 10, "the library's allocations are counted");

  allocations = 0;
  getppid();
  for (int round = 0; round < 100; round++) require(!ferrule_call_run(call, NULL), "run");
  getppid();
  require(allocations == 0, "no allocation");
  require(fwrite(y, y_size, 1, fopen("y", "wb")) == 1, "write");
  return 0;
}
