/* Making, reading and writing blobs. */
#include "client.h"

TEST(a_copy_is_independent_and_needs_no_alignment) {
  char bytes[1 + 2 * sizeof(float)];
  memcpy(bytes + 1, (float[]){1.5f, -2}, 2 * sizeof(float));
  ferrule_blob blob;
  OK(ferrule_blob_copy, FERRULE_FLOAT32, SHAPE(2), bytes + 1, 8, &blob);
  memset(bytes, 0, sizeof bytes);
  CHECK(gave(blob, VALUES(1.5, -2)));
}

TEST(a_borrowed_blob_is_the_callers_memory) {
  float values[2] = {1, 2};
  ferrule_blob blob, frozen;
  OK(ferrule_blob_borrow, FERRULE_FLOAT32, SHAPE(2), values, sizeof values, 0, &blob);
  OK(ferrule_blob_borrow, FERRULE_FLOAT32, SHAPE(2), values, sizeof values, FERRULE_READ_ONLY, &frozen);
  OK(ferrule_blob_write, blob, 1, 1, FERRULE_INT32, &(int32_t){7}, 4);
  CHECK(view(blob).data == values && values[1] == 7 && view(frozen).flags == FERRULE_READ_ONLY);
  FAILS(FERRULE_BAD_ARGUMENT, "read-only", ferrule_blob_write, frozen, 0, 1, FERRULE_FLOAT32, values, 4);
  RELEASE(blob, frozen);
  FAILS(FERRULE_BAD_ARGUMENT, "align", ferrule_blob_borrow, FERRULE_FLOAT32, SHAPE(1), (char *)values + 1, 4,
        0, &blob);
}

TEST(a_deleter_runs_once_after_the_last_reference) {
  float values[4] = {0};
  int deleted = 0;
  ferrule_blob blob, again, square, sequence;
  OK(ferrule_blob_adopt, FERRULE_FLOAT32, SHAPE(4), values, sizeof values, 0, count_call, &deleted, &blob);
  OK(ferrule_blob_retain, blob, &again);
  OK(ferrule_blob_reshape, blob, SHAPE(2, -1), &square);
  OK(ferrule_blob_sequence, &square, 1, &sequence);
  RELEASE(blob, again, square);
  CHECK(deleted == 0);
  RELEASE(sequence);
  FAILS(FERRULE_BAD_HANDLE, "released", ferrule_blob_release, sequence);
  CHECK(deleted == 1);
}

TEST(a_deleter_runs_once_when_adopting_fails) {
  float values[4] = {0};
  int deleted = 0;
  ferrule_blob blob;
#define REFUSED(dtype, length, flags, out)                                                                 \
  FAILS(FERRULE_BAD_ARGUMENT, "", ferrule_blob_adopt, dtype, SHAPE(length), values, 16, flags, count_call, \
        &deleted, out)
  REFUSED(999, 4, 0, &blob);
  REFUSED(FERRULE_FLOAT32, 5, 0, &blob);
  REFUSED(FERRULE_FLOAT32, 4, 64, &blob);
  REFUSED(FERRULE_FLOAT32, 4, 0, NULL);
  CHECK(deleted == 4);
}

static void release_another(void *other) { RELEASE(*(ferrule_blob *)other, ROW(1)); }

TEST(a_deleter_may_call_the_library) {
  float value = 0;
  ferrule_blob blob, other = ROW(1);
  OK(ferrule_blob_adopt, FERRULE_FLOAT32, SCALAR, &value, 4, 0, release_another, &other, &blob);
  RELEASE(blob);
  FAILS(FERRULE_BAD_HANDLE, "", ferrule_blob_release, other);
}

TEST(bad_shapes_name_the_axis) {
  ferrule_blob blob = {42};
  int64_t deep[65] = {0};
  FAILS(FERRULE_BAD_ARGUMENT, "axis 1", ferrule_blob_zeros, FERRULE_FLOAT32, SHAPE(2, -1), &blob);
  FAILS(FERRULE_BAD_ARGUMENT, "axis 1", ferrule_blob_zeros, FERRULE_FLOAT32, SHAPE(INT64_MAX, 3), &blob);
  FAILS(FERRULE_LIMIT, "64", ferrule_blob_zeros, FERRULE_FLOAT32, deep, 65, &blob);
  FAILS(FERRULE_OUT_OF_MEMORY, "", ferrule_blob_zeros, FERRULE_FLOAT32, SHAPE(INT64_C(1) << 55), &blob);
  CHECK(blob.id == 42);
}

TEST(a_shape_longer_than_a_view_is_copied_out) {
  ferrule_blob blob;
  OK(ferrule_blob_zeros, FERRULE_INT8, SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 2, 3), &blob);
  int64_t shape[10];
  size_t rank = 0;
  FAILS(FERRULE_BUFFER_TOO_SMALL, "10", ferrule_blob_shape, blob, shape, 9, &rank);
  OK(ferrule_blob_shape, blob, shape, rank, NULL);
  CHECK(view(blob).rank == 10 && shape[8] == 2 && shape[9] == 3);
  RELEASE(blob);
}

TEST(element_access_is_checked) {
  ferrule_blob blob = FLOATS(SHAPE(2, 3), VALUES(0, 1, 2, 3, 4, 5));
  size_t offset;
  float found[2];
  OK(ferrule_blob_offset, blob, SHAPE(1, 1), &offset);
  OK(ferrule_blob_read, blob, offset, 2, FERRULE_FLOAT32, found, sizeof found);
  CHECK(found[0] == 4 && found[1] == 5);
  FAILS(FERRULE_BAD_ARGUMENT, "axis 1", ferrule_blob_offset, blob, SHAPE(0, 3), &offset);
  FAILS(FERRULE_BAD_ARGUMENT, "do not fit", ferrule_blob_read, blob, 5, 2, FERRULE_FLOAT32, found,
        sizeof found);
  FAILS(FERRULE_BAD_ARGUMENT, "do not fit", ferrule_blob_read, blob, SIZE_MAX, 2, FERRULE_FLOAT32, found,
        sizeof found);
  CHECK(ferrule_blob_read(blob, 0, 3, FERRULE_FLOAT32, found, sizeof found, NULL) != FERRULE_OK);
  RELEASE(blob);
}

TEST(a_reshape_shares_memory_and_a_clone_does_not) {
  ferrule_blob blob = ROW(1, 2, 3, 4), other = ROW(5, 6, 7, 8), square, clone;
  OK(ferrule_blob_reshape, blob, SHAPE(2, 2), &square);
  OK(ferrule_blob_clone, blob, &clone);
  OK(ferrule_blob_copy_from, blob, other);
  FAILS(FERRULE_BAD_ARGUMENT, "reshape", ferrule_blob_copy_from, blob, square);
  CHECK(gave(square, VALUES(5, 6, 7, 8)) && gave(clone, VALUES(1, 2, 3, 4)));
  RELEASE(blob, other);
}

TEST(half_floats_and_packed_integers_have_their_standard_bits) {
  ferrule_blob values = ROW(1, -2, 7), half, brain, packed, refused;
  OK(ferrule_blob_cast, values, FERRULE_FLOAT16, &half);
  OK(ferrule_blob_cast, values, FERRULE_BFLOAT16, &brain);
  OK(ferrule_blob_cast, values, FERRULE_INT4, &packed);
  CHECK(memcmp(view(half).data, (uint16_t[]){0x3C00, 0xC000, 0x4700}, 6) == 0);
  CHECK(memcmp(view(brain).data, (uint16_t[]){0x3F80, 0xC000, 0x40E0}, 6) == 0);
  CHECK(view(packed).size == 2 && memcmp(view(packed).data, "\xE1\x07", 2) == 0);
  FAILS(FERRULE_BAD_ARGUMENT, "-2", ferrule_blob_cast, values, FERRULE_UINT8, &refused);
  CHECK(gave(half, VALUES(1, -2, 7)) && gave(brain, VALUES(1, -2, 7)) && gave(packed, VALUES(1, -2, 7)));
  RELEASE(values);
}

TEST(strings_reach_the_model_byte_for_byte) {
  const char bytes[] =
      "a\xF0\x9F\x98\x80"
      "ba\0b";
  ferrule_session session = open_model("strings.onnx", "");
  ferrule_blob text, outputs[3];
  OK(ferrule_blob_strings, SHAPE(3), bytes, 9, ARRAY(size_t, 6, 3, 0), &text);
  ferrule_request request = REQUEST(text);
  OK(ferrule_session_run, session, &request, outputs, 3);
  CHECK(gave(outputs[0], VALUES(1, 0, 0)) && gave(outputs[1], VALUES(0, 1, 0)));

  char found[9];
  size_t lengths[2], size = 0;
  FAILS(FERRULE_BUFFER_TOO_SMALL, "", ferrule_blob_read_strings, outputs[2], 0, 2, found, 8, lengths, &size);
  OK(ferrule_blob_read_strings, outputs[2], 0, 2, found, size, lengths, NULL);
  CHECK(size == 9 && lengths[0] == 6 && lengths[1] == 3 && memcmp(found, bytes, 9) == 0);
  FAILS(FERRULE_BAD_ARGUMENT, "", ferrule_blob_strings, SHAPE(2), bytes, 9, ARRAY(size_t, SIZE_MAX, 10),
        &text);
  RELEASE(text, outputs[2]);
  OK(ferrule_session_release, session);
}

TEST(sequences_go_in_and_come_out_even_when_empty) {
  ferrule_session session = open_model("sequence.onnx", "");
  ferrule_blob items[] = {FLOATS(SHAPE(1), VALUES(1)), FLOATS(SHAPE(2), VALUES(2, 3))};
  for (size_t count = 0; count <= 2; count += 2) {
    ferrule_blob sequence, outputs[2], last;
    OK(ferrule_blob_sequence, items, count, &sequence);
    ferrule_request request = REQUEST(sequence);
    OK(ferrule_session_run, session, &request, outputs, 2);
    CHECK(view(outputs[0]).kind == FERRULE_KIND_SEQUENCE && view(outputs[0]).parts == count);
    CHECK(gave(outputs[1], VALUES(count)));
    if (count > 0) {
      OK(ferrule_blob_parts, outputs[0], 1, 1, &last);
      CHECK(gave(last, VALUES(2, 3)));
    }
    FAILS(FERRULE_BAD_ARGUMENT, "", ferrule_blob_parts, outputs[0], count, 1, &last);
    RELEASE(sequence, outputs[0]);
  }
  RELEASE(items[0], items[1]);
  OK(ferrule_session_release, session);
}

TEST(a_map_is_an_input) {
  ferrule_session session = open_model("map.onnx", "");
  ferrule_blob keys = strings(TEXTS("c", "a")), twice = strings(TEXTS("a", "a"));
  ferrule_blob values = FLOATS(SHAPE(2), VALUES(3, 1)), map;
  FAILS(FERRULE_BAD_ARGUMENT, "repeats", ferrule_blob_map, twice, values, &map);
  OK(ferrule_blob_map, keys, values, &map);
  RELEASE(keys, twice, values);
  CHECK(gave(run_one(session, map), VALUES(1, 0, 3)));
  OK(ferrule_session_release, session);
}

TEST(an_optional_is_absent_or_just_its_value) {
  ferrule_session session = open_model("optional.onnx", "");
  ferrule_blob inputs[2] = {{0}, FLOATS(SHAPE(1), VALUES(4))};
  OK(ferrule_blob_absent, &inputs[0]);
  for (int present = 0; present < 2; present++) {
    ferrule_blob outputs[2];
    ferrule_request request = REQUEST(inputs[present]);
    OK(ferrule_session_run, session, &request, outputs, 2);
    CHECK(gave(outputs[0], VALUES(present)));
    CHECK(view(outputs[1]).kind == (present ? FERRULE_KIND_TENSOR : FERRULE_KIND_OPTIONAL));
    RELEASE(inputs[present], outputs[1]);
  }
  OK(ferrule_session_release, session);
}

TEST(both_sparse_forms_give_the_dense_product) {
  ferrule_session session = open_model("sparse.onnx", "");
  ferrule_blob values = FLOATS(SHAPE(2), VALUES(1, 2)), places = INTEGERS(SHAPE(2, 2), VALUES(0, 1, 2, 3));
  ferrule_blob columns = INTEGERS(SHAPE(2), VALUES(1, 3)), starts = INTEGERS(SHAPE(4), VALUES(0, 1, 1, 2));
  ferrule_blob coo, csr;
  FAILS(FERRULE_BAD_ARGUMENT, "outside", ferrule_blob_sparse_coo, SHAPE(3, 3), values, places, &coo);
  OK(ferrule_blob_sparse_coo, SHAPE(3, 4), values, places, &coo);
  OK(ferrule_blob_sparse_csr, SHAPE(3, 4), values, columns, starts, &csr);
  RELEASE(values, places, columns, starts);
  CHECK(gave(run_one(session, coo), VALUES(3, 4, 0, 0, 14, 16)));
  CHECK(gave(run_one(session, csr), VALUES(3, 4, 0, 0, 14, 16)));
  OK(ferrule_session_release, session);
}
