/* Opening, describing and running sessions. */
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "client.h"

static ferrule_spec_info describe(ferrule_spec spec) {
  ferrule_spec_info info = {.struct_size = sizeof info};
  OK(ferrule_spec_describe, spec, &info);
  return info;
}

TEST(a_spec_describes_its_input_and_outlives_its_session) {
  ferrule_session session = open_model("with_default.onnx", "");
  size_t count, position, length;
  ferrule_spec x, bias;
  OK(ferrule_session_spec_count, session, FERRULE_INPUTS, &count);
  OK(ferrule_session_position, session, FERRULE_INPUTS, "bias", &position);
  OK(ferrule_session_spec, session, FERRULE_INPUTS, 0, &x);
  OK(ferrule_session_spec, session, FERRULE_INPUTS, position, &bias);
  OK(ferrule_session_release, session);
  CHECK(count == 2 && describe(bias).optional == 1 && describe(x).optional == 0);
  CHECK(describe(x).kind == FERRULE_KIND_TENSOR && describe(x).dtype == FERRULE_FLOAT32 &&
        describe(x).rank == 2);

  char text[32];
  int64_t size;
  FAILS(FERRULE_BUFFER_TOO_SMALL, "", ferrule_spec_name, bias, text, 4, &length);
  OK(ferrule_spec_name, bias, text, length + 1, NULL);
  CHECK(strcmp(text, "bias") == 0);
  OK(ferrule_spec_type, x, text, sizeof text, NULL);
  CHECK(strcmp(text, "float32[batch, 4]") == 0);
  OK(ferrule_spec_dim, x, 0, &size, text, sizeof text, NULL);
  CHECK(size == -1 && strcmp(text, "batch") == 0);
  OK(ferrule_spec_dim, x, 1, &size, NULL, 0, NULL);
  CHECK(size == 4);
  ferrule_blob sample;
  OK(ferrule_spec_sample, x, 2, &sample);
  CHECK(gave(sample, VALUES(1, 1, 1, 1, 1, 1, 1, 1)));
  OK(ferrule_spec_release, x);
  OK(ferrule_spec_release, bias);
}

TEST(a_classifier_gives_the_same_scores_as_maps_and_as_a_tensor) {
  ferrule_session maps = open_model("zipmap.onnx", ""), dense = open_model("zipmap.onnx", "dense_maps=true");
  ferrule_spec nested, map, flat;
  OK(ferrule_session_spec, maps, FERRULE_OUTPUTS, 1, &nested);
  OK(ferrule_spec_element, nested, &map);
  OK(ferrule_session_spec, dense, FERRULE_OUTPUTS, 1, &flat);
  CHECK(describe(map).kind == FERRULE_KIND_MAP && describe(map).dtype == FERRULE_STRING);

  ferrule_blob setosa = ROW(5.1, 3.5, 1.4, 0.2), from_maps[2], from_dense[2], keys, table, labels;
  ferrule_request request = REQUEST(setosa);
  OK(ferrule_session_run, maps, &request, from_maps, 2);
  OK(ferrule_session_run, dense, &request, from_dense, 2);
  OK(ferrule_blob_table, from_maps[1], &keys, &table);
  OK(ferrule_spec_labels, flat, &labels);
  const float *scores = view(from_dense[1]).data;
  CHECK(position_of(from_maps[0], "setosa") == 0 && position_of(keys, "virginica") == 2);
  CHECK(describe(flat).label_count == 3 && position_of(labels, "virginica") == 2);
  CHECK(scores[0] > 0.9 && gave(table, VALUES(scores[0], scores[1], scores[2])));

  RELEASE(setosa, from_maps[0], from_maps[1], from_dense[0], from_dense[1], keys, labels);
  OK(ferrule_spec_release, nested);
  OK(ferrule_spec_release, map);
  OK(ferrule_spec_release, flat);
  OK(ferrule_session_release, maps);
  OK(ferrule_session_release, dense);
}

TEST(inputs_are_checked_before_the_engine_sees_them) {
  ferrule_session session = open_model("add.onnx", "strict_symbols=true");
  ferrule_blob row = ROW(1, 2, 3, 4), narrow = ROW(1), sum = {7};
  ferrule_blob tall = FLOATS(SHAPE(3, 4), VALUES(0)), whole = INTEGERS(SHAPE(1, 4), VALUES(0));
  const struct {
    ferrule_request request;
    const char *words;
  } mistakes[] = {
      {REQUEST(row), "\"b\""},
      {REQUEST(row, narrow), "axis 1"},
      {REQUEST(row, whole), "int64"},
      {REQUEST(row, tall), "input \"b\": axis 0 (batch) is 3, but \"a\" has batch = 1"},
  };
  for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
    FAILS(FERRULE_SPEC_MISMATCH, mistakes[i].words, ferrule_session_run, session, &mistakes[i].request, &sum,
          1);
  }
  ferrule_request request = REQUEST(row, row);
  request.input_names = (const char *[]){"a", "bb"};
  FAILS(FERRULE_SPEC_MISMATCH, "\"b\"", ferrule_session_run, session, &request, &sum, 1);
  request.input_names = (const char *[]){"a", NULL};
  FAILS(FERRULE_BAD_ARGUMENT, "input_names[1]", ferrule_session_run, session, &request, &sum, 1);
  request.struct_size = 0;
  FAILS(FERRULE_BAD_ARGUMENT, "struct_size", ferrule_session_run, session, &request, &sum, 1);
  CHECK(sum.id == 7);
  RELEASE(row, narrow, tall, whole);
  OK(ferrule_session_release, session);
}

TEST(a_run_gives_the_outputs_asked_for_in_that_order) {
  ferrule_session session = open_model("two_outputs.onnx", "");
  ferrule_blob x = ROW(1, 2, 3, 4), outputs[2];
  ferrule_request request = REQUEST(x);
  FAILS(FERRULE_BUFFER_TOO_SMALL, "2", ferrule_session_run, session, &request, outputs, 1);
  request.output_names = (const char *[]){"negative", "double"};
  request.output_count = 2;
  OK(ferrule_session_run, session, &request, outputs, 2);
  CHECK(gave(outputs[0], VALUES(-1, -2, -3, -4)) && gave(outputs[1], VALUES(2, 4, 6, 8)));
  RELEASE(x);
  OK(ferrule_session_release, session);
}

TEST(an_output_outlives_its_borrowed_input_and_its_session) {
  ferrule_session session = open_model("passthrough.onnx", "");
  float *values = memcpy(malloc(16), (float[]){1, 2, 3, 4}, 16);
  ferrule_blob x, outputs[2];
  OK(ferrule_blob_borrow, FERRULE_FLOAT32, SHAPE(1, 4), values, 16, 0, &x);
  ferrule_request request = REQUEST(x);
  OK(ferrule_session_run, session, &request, outputs, 2);
  RELEASE(x);
  free(memset(values, 0, 16));
  OK(ferrule_session_release, session);
  CHECK(gave(outputs[0], VALUES(1, 2, 3, 4)) && gave(outputs[1], VALUES(-1, -2, -3, -4)));
}

TEST(views_make_a_whole_run_one_call) {
  ferrule_session session = open_model("two_outputs.onnx", "");
  float x[4] = {1, 2, 3, 4}, negative[4], too_small[3];
  ferrule_view views[] = {
      {.data = x, .size = sizeof x, .dtype = FERRULE_FLOAT32, .rank = 2, .shape = {1, 4}},
      {.position = 1, .buffer = negative, .capacity = sizeof negative},
      {.position = 0, .buffer = too_small, .capacity = sizeof too_small},
  };
  OK(ferrule_session_run_views, session, views, 1, 2, (ferrule_run_options){0}, 0);
  CHECK(views[1].blob.id == 0 && views[1].shape[1] == 4 && views[1].generation == 1 && negative[3] == -4);
  CHECK(gave(views[2].blob, VALUES(2, 4, 6, 8)));
  OK(ferrule_session_release, session);
}

TEST(views_carry_strings_with_terminators_if_the_caller_asks) {
  ferrule_session session = open_model("identity_string.onnx", "");
  char x[] = {'a', 0, 'b', '|', '|', 'c', '|'}, y[sizeof x];
  ferrule_view views[] = {
      {.data = x, .size = sizeof x, .dtype = FERRULE_STRING, .rank = 1, .shape = {3}},
      {.buffer = y, .capacity = sizeof y},
  };
  OK(ferrule_session_run_views, session, views, 1, 1, (ferrule_run_options){0}, 0);
  CHECK(position_of(views[1].blob, "c") == 2);
  RELEASE(views[1].blob);

  views[1].flags = FERRULE_COPY_STRINGS;
  OK(ferrule_session_run_views, session, views, 1, 1, (ferrule_run_options){0}, 0);
  CHECK(views[1].blob.id == 0 && views[1].size == sizeof y && views[1].flags == FERRULE_COPY_STRINGS);
  CHECK(memcmp(y, (char[]){'a', 0, 'b', 1, 1, 'c', 1}, sizeof y) == 0);

  views[1].capacity--;
  OK(ferrule_session_run_views, session, views, 1, 1, (ferrule_run_options){0}, 0);
  RELEASE(views[1].blob);
  CHECK(views[1].blob.id != 0 && views[1].size == 4);

  views[0].shape[0] = 2;
  FAILS(FERRULE_BAD_ARGUMENT, "3 strings", ferrule_session_run_views, session, views, 1, 1,
        (ferrule_run_options){0}, 0);
  OK(ferrule_session_release, session);
}

TEST(a_submitted_run_gives_a_classifiers_scores_through_views) {
  ferrule_session session = open_model("zipmap.onnx", "");
  float setosa[] = {5.1f, 3.5f, 1.4f, 0.2f}, scores[3];
  ferrule_view views[] = {
      {.data = setosa, .size = sizeof setosa, .dtype = FERRULE_FLOAT32, .rank = 2, .shape = {1, 4}},
      {.position = 1, .flags = FERRULE_COPY_SCORES, .buffer = scores, .capacity = sizeof scores},
  };
  ferrule_future future;
  OK(ferrule_session_submit_views, session, views, 1, 1, (ferrule_run_options){0}, 0, &future);
  memset(setosa, 0, sizeof setosa);
  FAILS(FERRULE_BUFFER_TOO_SMALL, "views", ferrule_future_views, future, views + 1, 0);
  OK(ferrule_future_views, future, views + 1, 1);
  CHECK(views[1].blob.id == 0 && views[1].kind == FERRULE_KIND_SEQUENCE && views[1].generation == 1);
  CHECK(views[1].shape[0] == 1 && views[1].shape[1] == 3 && scores[0] > 0.9f && scores[2] < 0.01f);

  /* As a blob, they are maps whose values can be written, which a later table shows. */
  ferrule_blob map, parts[2], keys, values;
  views[1].flags = 0;
  OK(ferrule_future_views, future, views + 1, 1);
  OK(ferrule_blob_parts, views[1].blob, 0, 1, &map);
  OK(ferrule_blob_parts, map, 0, 2, parts);
  CHECK(position_of(parts[0], "virginica") == 2 && holds(parts[1], VALUES(scores[0], scores[1], scores[2])));
  OK(ferrule_blob_write, parts[1], 0, 1, FERRULE_FLOAT32, (float[]){7}, sizeof(float));
  OK(ferrule_blob_table, views[1].blob, &keys, &values);
  CHECK(gave(values, VALUES(7, scores[1], scores[2])));
  RELEASE(views[1].blob, map, parts[0], parts[1], keys);
  OK(ferrule_future_release, future);
  OK(ferrule_session_release, session);
}

static const char *read_c_string(void *object, size_t *size) {
  *size = strlen(object);
  return *size < 9 ? object : NULL;
}

TEST(strings_are_gathered_from_objects_and_reduced_to_the_distinct_ones) {
  void *objects[] = {"yes", "no", "", "yes", "far too long"};
  ferrule_blob texts, distinct;
  size_t indices[4];
  FAILS(FERRULE_BAD_ARGUMENT, "objects[4]", ferrule_blob_gather_strings, SHAPE(5), objects, 5, read_c_string,
        &texts);
  OK(ferrule_blob_gather_strings, SHAPE(2, 2), objects, 4, read_c_string, &texts);
  FAILS(FERRULE_LIMIT, "more than 2", ferrule_blob_distinct_strings, texts, 2, indices, 4, &distinct);
  OK(ferrule_blob_distinct_strings, texts, 3, indices, 4, &distinct);
  CHECK(view(distinct).count == 3);
  for (int i = 0; i < 4; i++) CHECK(position_of(distinct, objects[i]) == (int)indices[i]);
  RELEASE(texts, distinct);
}

static int32_t is_predictable(const char *name, const char *settings) {
  ferrule_session session = open_model(name, settings);
  int32_t answer = -1;
  OK(ferrule_session_is_predictable, session, &answer);
  OK(ferrule_session_release, session);
  return answer;
}

TEST(a_session_is_predictable_unless_values_or_other_callers_decide_how_long_a_run_takes) {
  CHECK(is_predictable("relu.onnx", "") == 1 && is_predictable("relu.onnx", "max_batch=4") == 0);
  CHECK(is_predictable("endless.onnx", "") == 0 && is_predictable("nonzero.onnx", "") == 0);
}

TEST(a_model_from_bytes_takes_its_external_weights_as_a_buffer) {
  ferrule_blob graph = file_bytes(model("external.onnx")), weights = file_bytes(model("external.data"));
  ferrule_options options = options_of(FERRULE_SCOPE_SESSION, "");
  ferrule_session session, whole = open_model("mlp.onnx", "");
  OK(ferrule_options_set_blob, options, "external_data.external.data", weights);
  OK(ferrule_session_open_bytes, view(graph).data, view(graph).size, options, &session);
  OK(ferrule_options_release, options);
  RELEASE(graph, weights);
  ferrule_blob found = run_one(session, FLOATS(SHAPE(1, 16), VALUES(1, 2, 3)));
  ferrule_blob expected = run_one(whole, FLOATS(SHAPE(1, 16), VALUES(1, 2, 3)));
  CHECK(memcmp(view(found).data, view(expected).data, 64) == 0);
  RELEASE(found, expected);
  OK(ferrule_session_release, session);
  OK(ferrule_session_release, whole);
}

TEST(a_file_that_is_no_model_is_refused_with_what_it_seems_to_be) {
  const char page[] = "<!DOCTYPE html><html></html>";
  ferrule_session session;
  FAILS(FERRULE_NOT_FOUND, "absent.onnx", ferrule_session_open, "absent.onnx", NO_OPTIONS, &session);
  FAILS(FERRULE_BAD_MODEL, "HTML", ferrule_session_open_bytes, page, strlen(page), NO_OPTIONS, &session);
  FAILS(FERRULE_BAD_MODEL, "empty", ferrule_session_open_bytes, NULL, 0, NO_OPTIONS, &session);
}

TEST(a_long_message_is_cut_between_characters) {
  char key[3001] = "";
  for (int i = 0; i < 1000; i++) memcpy(key + 3 * i, "\xE2\x82\xAC", 3);
  FAILS(FERRULE_BAD_ARGUMENT, "", ferrule_configure, key, "1");
  size_t length = strnlen(error.message, sizeof error.message);
  CHECK(length < sizeof error.message && !strchr("\xE2\x82", error.message[length - 1]));
}

TEST(options_are_checked_when_they_are_set) {
  ferrule_options options = options_of(FERRULE_SCOPE_SESSION, "threads=3");
  FAILS(FERRULE_BAD_ARGUMENT, "\"threads\"", ferrule_options_set, options, "thread", "1");
  FAILS(FERRULE_BAD_ARGUMENT, "threads", ferrule_options_set, options, "threads", "many");
  FAILS(FERRULE_BAD_ARGUMENT, "UTF-8", ferrule_options_set, options, "cache_dir", "\xFF");
  char value[16];
  OK(ferrule_options_get, options, "threads", value, sizeof value, NULL);
  CHECK(strcmp(value, "3") == 0);
  OK(ferrule_options_get, options, "provider", value, sizeof value, NULL);
  CHECK(strcmp(value, "cpu") == 0);
  ferrule_blob entries, table;
  OK(ferrule_options_entries, options, &entries);
  OK(ferrule_option_table, &table);
  CHECK(view(entries).count == 1 && position_of(table, "max_batch") % 5 == 1);
  RELEASE(entries, table);
  OK(ferrule_options_release, options);
}

TEST(options_replace_a_weight_and_fix_a_dim) {
  ferrule_options options = options_of(FERRULE_SCOPE_SESSION, "dim.batch=1");
  ferrule_blob ten = FLOATS(SCALAR, VALUES(10)), tall = FLOATS(SHAPE(2, 4), VALUES(0)), y;
  OK(ferrule_options_set_blob, options, "initializer.factor", ten);
  ferrule_session session;
  OK(ferrule_session_open, model("scale_2.onnx"), options, &session);
  OK(ferrule_options_release, options);
  CHECK(gave(run_one(session, ROW(1, 2, 3, 4)), VALUES(10, 20, 30, 40)));
  ferrule_request request = REQUEST(tall);
  FAILS(FERRULE_SPEC_MISMATCH, "axis 0", ferrule_session_run, session, &request, &y, 1);
  RELEASE(ten, tall);
  OK(ferrule_session_release, session);
}

TEST(a_cached_or_saved_model_gives_the_same_results_and_a_trace_is_written) {
  const char *keys[] = {"cache_dir", "cache_dir", "save_optimized", "profile"};
  const char *files[] = {"cache", "cache", "saved.ort", "trace.json"};
  ferrule_session session;
  for (int i = 0; i < 4; i++) {
    ferrule_options options = options_of(FERRULE_SCOPE_SESSION, "");
    OK(ferrule_options_set, options, keys[i], scratch(files[i]));
    OK(ferrule_session_open, i == 3 ? scratch("saved.ort") : model("scale_3.onnx"), options, &session);
    CHECK(gave(run_one(session, ROW(1, 2, 3, 4)), VALUES(3, 6, 9, 12)));
    if (i == 3) OK(ferrule_session_end_profiling, session);
    CHECK(access(scratch(files[i]), R_OK) == 0);
    OK(ferrule_options_release, options);
    OK(ferrule_session_release, session);
  }
}

TEST(a_missing_provider_is_an_error_unless_a_fallback_is_listed) {
  ferrule_options options = options_of(FERRULE_SCOPE_SESSION, "provider=cuda");
  ferrule_session session;
  CHECK(ferrule_session_open(model("relu.onnx"), options, &session, &error) != FERRULE_OK);
  CHECK(strstr(error.message, "cuda") != NULL);
  OK(ferrule_options_release, options);

  session = open_model("metadata.onnx", "provider=cuda,cpu");
  ferrule_blob available, used, metadata, parts[2];
  OK(ferrule_providers, &available);
  OK(ferrule_session_providers, session, &used);
  CHECK(position_of(available, "cpu") >= 0 && view(used).count == 1 && position_of(used, "cpu") == 0);
  OK(ferrule_session_metadata, session, &metadata);
  OK(ferrule_blob_parts, metadata, 0, 2, parts);
  CHECK(position_of(parts[0], "custom.license") >= 0);
  CHECK(position_of(parts[0], "custom.license") == position_of(parts[1], "MIT"));
  RELEASE(available, used, metadata, parts[0], parts[1]);
  OK(ferrule_session_release, session);
}

TEST(a_session_names_its_engine_and_why_it_is_not_the_built_in_one) {
  ferrule_session chosen = open_model("mlp.onnx", ""), asked = open_model("mlp.onnx", "engine=onnxruntime");
  ferrule_blob first, second;
  OK(ferrule_session_engine, chosen, &first);
  OK(ferrule_session_engine, asked, &second);
  CHECK(position_of(first, "builtin") == 0 && position_of(first, "") == 1);
  CHECK(position_of(second, "onnxruntime") == 0 && position_of(second, "") < 0);
  RELEASE(first, second);
  OK(ferrule_session_release, chosen);
  OK(ferrule_session_release, asked);
}

TEST(tuning_gives_options_that_open_the_model) {
  ferrule_blob x = ROW(1, 2, 3, 4), report;
  ferrule_request sample = REQUEST(x);
  ferrule_options best;
  ferrule_session session;
  OK(ferrule_tune, model("scale_2.onnx"), NO_OPTIONS, &sample, 0.05, &best, &report);
  CHECK(view(report).shape[1] == 4 && position_of(report, "cpu") % 4 == 0);
  OK(ferrule_session_open, model("scale_2.onnx"), best, &session);
  CHECK(gave(run_one(session, x), VALUES(2, 4, 6, 8)));
  RELEASE(report);
  OK(ferrule_options_release, best);
  OK(ferrule_session_release, session);
}

TEST(a_session_that_is_released_during_a_run_lets_it_end) {
  ferrule_session session = open_model("endless.onnx", "");
  spinner run;
  start_spinning(&run, session);
  ferrule_blob other = INTEGERS(SCALAR, VALUES(1));
  FAILS(FERRULE_BUSY, "run", ferrule_blob_copy_from, run.trips, other);
  CHECK(gave(run_one(session, other), VALUES(cos(1))));
  OK(ferrule_session_release, session);
  FAILS(FERRULE_BAD_HANDLE, "closed", ferrule_session_release, session);
  CHECK(stop_spinning(&run) == FERRULE_CANCELLED);
}
