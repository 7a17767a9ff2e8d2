/* A producer of Arrow data, written against the specification of the C data interface. */
#ifndef TEST_ARROW_H
#define TEST_ARROW_H

#include <stdint.h>
#include <string.h>

struct ArrowSchema {
  const char *format, *name, *metadata;
  int64_t flags, n_children;
  struct ArrowSchema **children, *dictionary;
  void (*release)(struct ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  int64_t length, null_count, offset, n_buffers, n_children;
  const void** buffers;
  struct ArrowArray **children, *dictionary;
  void (*release)(struct ArrowArray*);
  void* private_data;
};

struct ArrowArrayStream {
  int (*get_schema)(struct ArrowArrayStream*, struct ArrowSchema*);
  int (*get_next)(struct ArrowArrayStream*, struct ArrowArray*);
  const char* (*get_last_error)(struct ArrowArrayStream*);
  void (*release)(struct ArrowArrayStream*);
  void* private_data;
};

/* The state of a stream, and how many of the structs that it gave out are not released yet. */
typedef struct {
  int batches_left, alive;
} producer;

static void release_schema(struct ArrowSchema* schema) {
  ((producer*)schema->private_data)->alive--;
  schema->release = NULL;
}

static void release_array(struct ArrowArray* array) {
  ((producer*)array->private_data)->alive--;
  array->release = NULL;
}

static void release_stream(struct ArrowArrayStream* stream) {
  ((producer*)stream->private_data)->alive--;
  stream->release = NULL;
}

/* One column "x", in which each row is a list of 4 doubles. */
static int get_schema(struct ArrowArrayStream* stream, struct ArrowSchema* out) {
  static struct ArrowSchema item = {"g", "item", NULL, 0, 0, NULL, NULL, release_schema, NULL},
                            *items = &item;
  static struct ArrowSchema x = {"+w:4", "x", NULL, 0, 1, &items, NULL, release_schema, NULL}, *columns = &x;
  struct ArrowSchema batch = {"+s", "", NULL, 0, 1, &columns, NULL, release_schema, stream->private_data};
  ((producer*)stream->private_data)->alive++;
  *out = batch;
  return 0;
}

/* Each batch is the one row 1, 2, 3, 4. */
static int get_next(struct ArrowArrayStream* stream, struct ArrowArray* out) {
  static const double numbers[] = {1, 2, 3, 4};
  static const void* buffers[] = {NULL, numbers};
  static struct ArrowArray item = {4, 0, 0, 2, 0, buffers, NULL, NULL, release_array, NULL}, *items = &item;
  static struct ArrowArray x = {1, 0, 0, 1, 1, buffers, &items, NULL, release_array, NULL}, *columns = &x;
  struct ArrowArray batch = {1, 0, 0, 1, 1, buffers, &columns, NULL, release_array, stream->private_data};
  producer* state = (producer*)stream->private_data;
  memset(out, 0, sizeof *out);
  if (state->batches_left-- > 0) {
    state->alive++;
    *out = batch;
  }
  return 0;
}

static struct ArrowArrayStream stream_of(producer* state, int batches) {
  struct ArrowArrayStream stream = {get_schema, get_next, NULL, release_stream, state};
  state->batches_left = batches;
  state->alive++;
  return stream;
}

#endif
