/* Exchange through DLPack. */
#include "client.h"

/* The layout of DLPack 1, as a program that includes dlpack.h would see it. */
struct DLManagedTensorVersioned {
  uint32_t major, minor;
  void *context;
  void (*deleter)(struct DLManagedTensorVersioned *);
  uint64_t flags;
  void *data;
  int32_t device_type, device_id, rank;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
};
typedef struct DLManagedTensorVersioned dl_tensor;
enum { DL_CPU = 1, DL_CUDA = 2, DL_FLOAT = 2, DL_READ_ONLY = 1 };

static void count_deletion(dl_tensor *self) { count_call(self->context); }

static dl_tensor two_by_three(int *deleted) {
  static float values[] = {0, 1, 2, 3, 4, 5};
  static int64_t shape[] = {2, 3};
  return (dl_tensor){1, 0, deleted, count_deletion, 0, values, DL_CPU, 0, 2, DL_FLOAT, 32, 1, shape, NULL, 0};
}

TEST(a_compact_dlpack_tensor_is_shared_until_release) {
  int deleted = 0;
  dl_tensor theirs = two_by_three(&deleted);
  theirs.flags = DL_READ_ONLY;
  ferrule_blob blob;
  OK(ferrule_blob_from_dlpack, &theirs, &blob);
  CHECK(view(blob).data == theirs.data && view(blob).flags == FERRULE_READ_ONLY && deleted == 0);
  CHECK(gave(blob, VALUES(0, 1, 2, 3, 4, 5)) && deleted == 1);
}

TEST(a_strided_dlpack_tensor_is_put_in_order) {
  int deleted = 0;
  dl_tensor theirs = two_by_three(&deleted);
  theirs.strides = (int64_t[]){-1, 2};
  theirs.byte_offset = sizeof(float);
  ferrule_blob blob;
  OK(ferrule_blob_from_dlpack, &theirs, &blob);
  CHECK(gave(blob, VALUES(1, 3, 5, 0, 2, 4)) && deleted == 1);
}

TEST(a_refused_dlpack_tensor_is_deleted_once) {
  int deleted = 0;
  dl_tensor remote = two_by_three(&deleted), newer = remote, vector = remote;
  remote.device_type = DL_CUDA;
  newer.major = 2;
  vector.lanes = 4;
  ferrule_blob blob;
  FAILS(FERRULE_UNSUPPORTED, "CPU", ferrule_blob_from_dlpack, &remote, &blob);
  FAILS(FERRULE_UNSUPPORTED, "version 2", ferrule_blob_from_dlpack, &newer, &blob);
  FAILS(FERRULE_UNSUPPORTED, "4 lanes", ferrule_blob_from_dlpack, &vector, &blob);
  CHECK(deleted == 3);
}

TEST(an_exported_dlpack_tensor_outlives_its_blob) {
  ferrule_blob blob = FLOATS(SHAPE(2, 2), VALUES(1, 2, 3, 4)), text = strings(TEXTS("a"));
  dl_tensor *ours;
  FAILS(FERRULE_UNSUPPORTED, "string", ferrule_blob_to_dlpack, text, &ours);
  OK(ferrule_blob_to_dlpack, blob, &ours);
  CHECK(ours->data == view(blob).data);
  RELEASE(blob, text);
  CHECK(ours->major == 1 && ours->device_type == DL_CPU && ours->code == DL_FLOAT && ours->bits == 32);
  CHECK(ours->rank == 2 && ours->shape[1] == 2 && ours->strides[0] == 2 && ((float *)ours->data)[3] == 4);
  ours->deleter(ours);
}
