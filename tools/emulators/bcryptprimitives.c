/* The one function of this Windows DLL that Rust's standard library calls. Wine 8.0 lacks it. */
#include <stddef.h>

unsigned char SystemFunction036(void *buffer, unsigned long size);

__declspec(dllexport) int ProcessPrng(void *buffer, size_t size) {
  return SystemFunction036(buffer, (unsigned long)size);
}
