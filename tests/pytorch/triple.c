/* The PyTorch operator ferrule_test::triple, through PyTorch's stable C interface, which compiles in no time.
 */

#include <stdint.h>
#include <stdlib.h>

typedef void (*kernel)(uint64_t *stack, uint64_t inputs, uint64_t outputs);

int32_t aoti_torch_library_init_def(const char *space, const char *file, uint32_t line, void **library);
int32_t aoti_torch_library_def(void *library, const char *schema);
int32_t aoti_torch_library_init_impl(const char *space, const char *key, const char *file, uint32_t line,
                                     void **library);
int32_t aoti_torch_library_impl(void *library, const char *name, kernel function);

static void triple(uint64_t *stack, uint64_t inputs, uint64_t outputs) {
  if (inputs == 1 && outputs == 1) stack[0] *= 3;
}

__attribute__((constructor)) static void register_operator(void) {
  void *schemas, *kernels;
  if (aoti_torch_library_init_def("ferrule_test", __FILE__, __LINE__, &schemas) ||
      aoti_torch_library_def(schemas, "triple(int number) -> int") ||
      aoti_torch_library_init_impl("ferrule_test", "CompositeExplicitAutograd", __FILE__, __LINE__,
                                   &kernels) ||
      aoti_torch_library_impl(kernels, "triple", triple))
    abort();
}
