/* Caffe nets, boosted trees, inner blobs, images and packages. */
#include "client.h"

static ferrule_transform transform_of(const char *settings) {
  ferrule_options options = options_of(FERRULE_SCOPE_IMAGE, settings);
  ferrule_transform transform;
  OK(ferrule_transform_new, options, &transform);
  OK(ferrule_options_release, options);
  return transform;
}

static ferrule_blob apply_one(ferrule_transform transform, ferrule_blob image) {
  ferrule_blob pixels;
  OK(ferrule_transform_apply, transform, &image, 1, &pixels);
  RELEASE(image);
  return pixels;
}

TEST(a_caffe_net_from_bytes_scores_an_image_and_shows_an_inner_blob) {
  ferrule_blob net = file_bytes(model("colours.prototxt")), weights = file_bytes(model("colours.caffemodel"));
  ferrule_options options = options_of(FERRULE_SCOPE_SESSION, "expose=pool");
  ferrule_session session;
  OK(ferrule_options_set_blob, options, "weights", weights);
  OK(ferrule_session_open_bytes, view(net).data, view(net).size, options, &session);
  ferrule_transform transform = transform_of("width=2 height=2 color=bgr"), none;
  FAILS(FERRULE_NOT_FOUND, "", ferrule_session_transform, session, &none);

  ferrule_blob data = apply_one(transform, file_bytes(model("colours.png"))), outputs[2], names;
  ferrule_request request = REQUEST(data);
  OK(ferrule_session_run, session, &request, outputs, 2);
  OK(ferrule_session_inner_names, session, &names);
  CHECK(gave(outputs[0], VALUES(30, 30)) && gave(outputs[1], VALUES(30, 20, 10)));
  CHECK(position_of(names, "pool") >= 0);
  RELEASE(net, weights, data, names);
  OK(ferrule_options_release, options);
  OK(ferrule_transform_release, transform);
  OK(ferrule_session_release, session);
}

TEST(a_session_with_a_transform_takes_a_file) {
  ferrule_options options = options_of(FERRULE_SCOPE_SESSION, "image.like=opencv image.mean=1,2,3");
  ferrule_session session;
  ferrule_spec spec;
  int32_t takes_images = 0;
  OK(ferrule_session_open, model("image_folder/model.onnx"), options, &session);
  OK(ferrule_session_spec, session, FERRULE_INPUTS, 0, &spec);
  OK(ferrule_spec_takes_images, spec, &takes_images);
  CHECK(takes_images == 1);

  ferrule_blob file = file_bytes(model("colours.png")), logits;
  ferrule_request request = REQUEST(file);
  OK(ferrule_session_run, session, &request, &logits, 1);
  CHECK(gave(logits, VALUES(29, 18, 7)));
  RELEASE(file);
  OK(ferrule_spec_release, spec);
  OK(ferrule_options_release, options);
  OK(ferrule_session_release, session);
}

TEST(raw_pixels_are_mirrored_and_normalised) {
  ferrule_transform transform = transform_of("mirror=true mean=1,2,3 scale=0.5 layout=nhwc");
  ferrule_blob image = tensor(FERRULE_UINT8, SHAPE(1, 2, 3), VALUES(1, 2, 3, 11, 22, 33));
  CHECK(gave(apply_one(transform, image), VALUES(5, 10, 15, 0, 0, 0)));
  OK(ferrule_transform_release, transform);
}

TEST(a_bad_image_is_reported_by_its_index) {
  ferrule_transform transform = transform_of("");
  ferrule_blob images[] = {file_bytes(model("colours.png")), file_bytes(model("colours.jpg")),
                           file_bytes(model("colours.prototxt"))};
  ferrule_blob batch;
  FAILS(FERRULE_BAD_ARGUMENT, "2", ferrule_transform_apply, transform, images, 3, &batch);
  CHECK(error.index == 2);
  OK(ferrule_transform_apply, transform, images, 2, &batch);
  CHECK(memcmp(view(batch).shape, (int64_t[]){2, 3, 4, 4}, 32) == 0);
  RELEASE(batch, images[0], images[1], images[2]);
  OK(ferrule_transform_release, transform);
}

TEST(a_package_carries_its_names_transform_and_test_case) {
  ferrule_options package = options_of(FERRULE_SCOPE_PACKAGE, "rename.data=image"), recipe;
  ferrule_options defaults = options_of(FERRULE_SCOPE_SESSION, "");
  ferrule_transform transform = transform_of("width=2 height=2"), carried;
  ferrule_blob sample = FLOATS(SHAPE(1, 3, 2, 2), VALUES(1, 2, 3));
  OK(ferrule_options_set, defaults, "weights", model("colours.caffemodel"));
  OK(ferrule_options_set_blob, package, "test_input.0.image", sample);
  OK(ferrule_pack, model("colours.prototxt"), scratch("colours.zip"), package, defaults, transform);

  ferrule_session session;
  size_t cases, position;
  char width[8];
  OK(ferrule_session_open, scratch("colours.zip"), NO_OPTIONS, &session);
  OK(ferrule_session_check, session, &cases);
  OK(ferrule_session_position, session, FERRULE_INPUTS, "image", &position);
  OK(ferrule_session_transform, session, &carried);
  OK(ferrule_transform_options, carried, &recipe);
  OK(ferrule_options_get, recipe, "width", width, sizeof width, NULL);
  CHECK(cases == 1 && strcmp(width, "2") == 0);
  CHECK(gave(run_one(session, apply_one(carried, file_bytes(model("colours.png")))), VALUES(10, 50)));

  RELEASE(sample);
  OK(ferrule_options_release, package);
  OK(ferrule_options_release, defaults);
  OK(ferrule_options_release, recipe);
  OK(ferrule_transform_release, transform);
  OK(ferrule_transform_release, carried);
  OK(ferrule_session_release, session);
}

TEST(xgboost_and_lightgbm_files_open_and_can_be_packed) {
  const char *const files[] = {"churn.ubj", "churn.txt"};
  const ferrule_dtype dtypes[] = {FERRULE_FLOAT32, FERRULE_FLOAT64};
  for (size_t at = 0; at < 2; at++) {
    ferrule_session session;
    ferrule_blob rows = tensor(dtypes[at], SHAPE(3, 2), VALUES(25, 0, 25, 1, 60, 2)), outputs[3];
    const ferrule_request request = request_of(&rows, 1);
    OK(ferrule_pack, model(files[at]), scratch("churn.zip"), NO_OPTIONS, NO_OPTIONS, (ferrule_transform){0});
    OK(ferrule_session_open, scratch("churn.zip"), NO_OPTIONS, &session);
    OK(ferrule_session_run, session, &request, outputs, 3);
    CHECK(holds(outputs[2], VALUES(0, 1, 1)));
    RELEASE(rows, outputs[0], outputs[1], outputs[2]);
    OK(ferrule_session_release, session);
  }
}
