/* An operator library for ONNX Runtime that has no operators, and makes the folder MARKER when it is used. */
#include <stddef.h>
#include <sys/stat.h>

void *RegisterCustomOps(void *options, const void *api) {
  (void)options;
  (void)api;
  mkdir(MARKER, 0700);
  return NULL;
}
