/* Misuses the memory of a large blob in the way that its argument names, for a memory checker to find. */
#include <ferrule.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Whole pages of any size, so that no rounding leaves room after the blob. */
#define SIZE (1 << 20)

static void require(int condition) {
  if (!condition) exit(2);
}

static volatile char *data_of(ferrule_blob blob) {
  ferrule_view view;
  require(ferrule_blob_view(blob, &view, NULL) == FERRULE_OK);
  return (volatile char *)view.data;
}

static ferrule_blob zeros(int64_t size) {
  ferrule_blob blob;
  require(ferrule_blob_zeros(FERRULE_UINT8, &size, 1, &blob, NULL) == FERRULE_OK);
  return blob;
}

static void release(ferrule_blob blob) { require(ferrule_blob_release(blob, NULL) == FERRULE_OK); }

/* Uses memory that has been a blob's, in every way that is allowed. */
static void reuse(void) {
  ferrule_blob blob = zeros(2 * SIZE + 1);
  volatile char *data = data_of(blob);
  require(data[0] == 0 && data[SIZE] == 0 && data[2 * SIZE] == 0);
  release(blob);
  require(ferrule_trim(NULL, NULL) == FERRULE_OK);
  data = mmap((void *)data, SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(data != MAP_FAILED && data[0] == 0);
}

int main(int count, char **arguments) {
  ferrule_blob blob = zeros(SIZE), neighbour = zeros(SIZE);
  volatile char *data = data_of(blob);
  require(count == 2);
  data[0] = data[SIZE - 1] = 1;
  if (!strcmp(arguments[1], "overrun")) printf("%d\n", data[SIZE]);
  if (!strcmp(arguments[1], "undefined_argument")) {
    int64_t *size = malloc(sizeof *size);
    ferrule_blob other;
    if (ferrule_blob_zeros(FERRULE_UINT8, size, 1, &other, NULL) == FERRULE_OK) release(other);
    free(size);
  }
  release(neighbour);
  release(blob);
  if (!strcmp(arguments[1], "use_after_release")) printf("%d\n", data[100]);
  reuse();
  return 0;
}
