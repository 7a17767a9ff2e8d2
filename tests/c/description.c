/* What a session reports about its model, and what an error reports about its cause. */
#include <limits.h>

#include "client.h"

#ifdef _WIN32
#define realpath(path, absolute) _fullpath(absolute, path, PATH_MAX)
#endif

static int option_is(ferrule_options options, const char *key, const char *expected) {
  char value[PATH_MAX];
  OK(ferrule_options_get, options, key, value, sizeof value, NULL);
  return strcmp(value, expected) == 0;
}

/* Whether the last failure has this value in a field. */
static int field_is(const char *field, const char *expected) {
  char value[PATH_MAX];
  CHECK(ferrule_error_field(&error, field, value, sizeof value, NULL, NULL) == FERRULE_OK);
  return strcmp(value, expected) == 0;
}

TEST(effective_options_have_those_of_the_open_and_of_each_reload) {
  ferrule_session session = open_model("scale_2.onnx", "threads=1");
  ferrule_options changes = options_of(FERRULE_SCOPE_SESSION, "arena=false"), effective;
  ferrule_blob factor = FLOATS(SCALAR, VALUES(7)), found;
  OK(ferrule_options_set_blob, changes, "initializer.factor", factor);
  OK(ferrule_session_reload, session, model("scale_2.onnx"), changes, NULL);
  OK(ferrule_session_options, session, &effective);
  OK(ferrule_session_release, session);

  CHECK(option_is(effective, "threads", "1") && option_is(effective, "arena", "false"));
  FAILS(FERRULE_NOT_FOUND, "threads", ferrule_options_get_blob, effective, "threads", &found);
  FAILS(FERRULE_NOT_FOUND, "weights", ferrule_options_get_blob, effective, "weights", &found);
  OK(ferrule_options_get_blob, effective, "initializer.factor", &found);
  CHECK(gave(found, VALUES(7)));
  RELEASE(factor);
  OK(ferrule_options_release, changes);
  OK(ferrule_options_release, effective);
}

TEST(a_session_lists_its_files_with_the_model_first) {
  ferrule_session session = open_model("external.onnx", "");
  ferrule_blob files;
  char path[PATH_MAX];
  OK(ferrule_session_files, session, &files);
  CHECK(view(files).count == 2 && position_of(files, realpath(model("external.onnx"), path)) == 0);
  CHECK(position_of(files, realpath(model("external.data"), path)) == 1);
  RELEASE(files);
  OK(ferrule_session_release, session);
}

TEST(row_independence_comes_with_its_reason) {
  ferrule_session plain = open_model("scale_2.onnx", ""), mixer = open_model("dynamic_quantized.onnx", "");
  ferrule_blob rows = FLOATS(SHAPE(2, 4), VALUES(1, 2, 3, 4, 5, 6, 7, 8));
  ferrule_request sample = REQUEST(rows);
  int32_t answer;
  char reason[1024];
  OK(ferrule_session_row_independence, plain, &sample, &answer, reason, sizeof reason, NULL);
  CHECK(answer == FERRULE_ROWS_INDEPENDENT && reason[0] == '\0');
  OK(ferrule_session_row_independence, mixer, NULL, &answer, reason, sizeof reason, NULL);
  CHECK(answer == FERRULE_ROWS_DEPENDENT && strstr(reason, "DynamicQuantizeLinear"));
  RELEASE(rows);
  OK(ferrule_session_release, plain);
  OK(ferrule_session_release, mixer);
}

TEST(an_input_transform_has_the_size_of_the_spec_and_the_callers_options) {
  ferrule_options weights = options_of(FERRULE_SCOPE_SESSION, "");
  ferrule_options changes = options_of(FERRULE_SCOPE_IMAGE, "color=rgb scale=0.5");
  ferrule_session session;
  ferrule_transform transform;
  ferrule_blob image = file_bytes(model("colours.png")), pixels;
  OK(ferrule_options_set, weights, "weights", model("colours.caffemodel"));
  OK(ferrule_session_open, model("colours.prototxt"), weights, &session);
  OK(ferrule_session_input_transform, session, NULL, changes, &transform);
  OK(ferrule_transform_apply, transform, &image, 1, &pixels);
  CHECK(gave(run_one(session, pixels), VALUES(5, 25)));
  RELEASE(image);
  OK(ferrule_transform_release, transform);
  OK(ferrule_options_release, weights);
  OK(ferrule_options_release, changes);
  OK(ferrule_session_release, session);
}

TEST(an_error_has_only_the_fields_of_the_latest_failure) {
  ferrule_session session = open_model("scale_2.onnx", ""), none;
  ferrule_options options = options_of(FERRULE_SCOPE_SESSION, "");
  ferrule_blob narrow = ROW(1, 2), y;
  ferrule_request request = REQUEST(narrow);
  FAILS(FERRULE_SPEC_MISMATCH, "", ferrule_session_run, session, &request, &y, 1);
  CHECK(field_is("input", "x") && field_is("option", ""));
  FAILS(FERRULE_BAD_ARGUMENT, "", ferrule_options_set, options, "threads", "many");
  CHECK(field_is("option", "threads") && field_is("input", ""));
  FAILS(FERRULE_NOT_FOUND, "", ferrule_session_open, "/nonexistent/model.onnx", options, &none);
  CHECK(field_is("file", "/nonexistent/model.onnx") && field_is("option", ""));
  RELEASE(narrow);
  OK(ferrule_options_release, options);
  OK(ferrule_session_release, session);
}
