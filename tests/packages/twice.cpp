/* A TensorFlow operator that doubles floats. */
#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"

static void compute(void* kernel, TF_OpKernelContext* context) {
  (void)kernel;
  TF_Status* status = TF_NewStatus();
  TF_Tensor* input = nullptr;
  TF_GetInput(context, 0, &input, status);
  int64_t count = TF_TensorElementCount(input);
  TF_Tensor* output = TF_AllocateOutput(context, 0, TF_FLOAT, &count, 1, TF_TensorByteSize(input), status);
  for (int64_t at = 0; at < count; at++) {
    ((float*)TF_TensorData(output))[at] = 2 * ((const float*)TF_TensorData(input))[at];
  }
  TF_DeleteTensor(output);
  TF_DeleteTensor(input);
  TF_DeleteStatus(status);
}

__attribute__((constructor)) static void register_twice(void) {
  TF_Status* status = TF_NewStatus();
  TF_OpDefinitionBuilder* definition = TF_NewOpDefinitionBuilder("Twice");
  TF_OpDefinitionBuilderAddInput(definition, "x: float");
  TF_OpDefinitionBuilderAddOutput(definition, "y: float");
  TF_OpDefinitionBuilderSetShapeInferenceFunction(definition, TF_ShapeInferenceContextSetUnknownShape);
  TF_RegisterOpDefinition(definition, status);
  TF_RegisterKernelBuilder("Twice", TF_NewKernelBuilder("Twice", "CPU", nullptr, compute, nullptr), status);
  TF_DeleteStatus(status);
}
