/* A library that answers as a release of ONNX Runtime from before the API that Ferrule needs. */
#include <stddef.h>
#include <stdint.h>

static const void *no_api(uint32_t version) {
  (void)version;
  return NULL;
}

static const char *version_string(void) { return "1.10.0"; }

const void *OrtGetApiBase(void) {
  static const struct {
    const void *(*get_api)(uint32_t);
    const char *(*get_version_string)(void);
  } base = {no_api, version_string};
  return &base;
}
