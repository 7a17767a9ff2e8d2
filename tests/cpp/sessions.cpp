// Sessions, and what is made from them.
#include "client.hpp"

TEST(specs_are_plain_values) {
  const Session session(model("with_default.onnx"), {{"threads", 1}});
  const TensorSpec x = session.inputs().at(0);
  CHECK(x.name == "x" && x.dtype == DType::Float32 && x.type == "float32[batch, 4]" && !x.optional);
  CHECK(x.dims == std::vector<Dimension>{{std::nullopt, "batch"}, {4, ""}});
  CHECK(session.input("bias").optional && session.outputs().size() == 1);
  CHECK(floats(session.run(session.sample(1))["y"]) == Floats{2, 3, 4, 5});
  CHECK(!Session(model("relu_any.onnx")).input("x").dims &&
        Session(model("scalar.onnx")).input("x").dims->empty());
  THROWS(SpecError, "\"bias\"", session.input("bais"));
}

TEST(a_classifier_has_labels_and_a_table_of_scores) {
  const Strings species{"setosa", "versicolor", "virginica"};
  const Session maps(model("zipmap.onnx")), dense(model("zipmap.onnx"), {{"dense_maps", true}});
  const TensorSpec nested = maps.output("output_probability");
  CHECK(nested.kind == Kind::Sequence && nested.element->kind == Kind::Map);
  CHECK(nested.element->element->dtype == DType::Float32);
  CHECK(dense.output("output_probability").labels.to_vector<std::string>() == species);
  const Request flower{{"x", row({5.1f, 3.5f, 1.4f, 0.2f})}};
  const auto [keys, scores] = maps.run(flower)[1].table();
  CHECK(keys.to_vector<std::string>() == species && floats(scores) == floats(dense.run(flower)[1]));
}

TEST(a_session_with_a_transform_takes_files) {
  const Session session(model("image_folder/model.onnx"), {{"image.like", "opencv"}});
  CHECK(session.input("pixel_values").takes_images && !session.output("logits").takes_images);
  const Strings files{contents(model("colours.png")), contents(model("jay.png"))};
  const Outputs outputs = session.run({{"pixel_values", Blob::of(files)}});
  CHECK(floats(outputs["logits"]) == Floats{30, 20, 10, 255, 0, 0});
}

TEST(outputs_are_found_by_name_position_or_loop) {
  const std::string bytes = contents(model("two_outputs.onnx"));
  const Session session = Session::from_bytes(bytes.data(), bytes.size());
  Request request{{"x", row({0, 0, 0, 0})}};
  request.input("x", row({1, 2, 3, 4}));
  Strings names;
  for (const auto& [name, blob] : session.run(request)) names.push_back(name);
  CHECK(names == Strings{"double", "negative"});
  const Outputs some = session.run(request.outputs({"negative"}));
  CHECK(some.size() == 1 && floats(some[0]) == Floats{-1, -2, -3, -4} && some.generation() == 1);
  THROWS(NotFoundError, "\"negative\"", some["double"]);
  THROWS(NotFoundError, "1", some[1]);
  const Blob& kept = session.run(request)["negative"];
  CHECK(floats(session.run({{"x", kept}})["negative"]) == Floats{1, 2, 3, 4});
}

TEST(misuse_throws) {
  Session session(model("gather.onnx"));
  THROWS(SpecError, "int64", session.run({{"index", Blob::of({1.f})}}));
  THROWS(EngineError, "", session.run({{"index", Blob::of(Shape{99})}}));
  THROWS(ClosedError, "\"index\"", session.run({{"index", Blob()}}));
  Session other = std::move(session);
  THROWS(ClosedError, "", session.run({}));
  other.close();
  other.close();
  THROWS(ClosedError, "closed", other.run({}));
  THROWS(ClosedError, "", Future().get());
}

TEST(a_session_describes_its_model) {
  Session session(model("metadata.onnx"), {{"profile", std::filesystem::path(scratch("trace.json"))}});
  CHECK(session.metadata().at("custom.author") == "Zoë 😀" && session.providers() == Strings{"cpu"});
  CHECK(session.engine() == "onnxruntime" && !session.engine_reason().empty());
  CHECK(!session.transform() && session.check() == 0);
  session.run(session.sample());
  session.end_profiling();
  CHECK(session.stats().at("runs") == 1 && contents(scratch("trace.json")).find("Relu") != std::string::npos);
}

TEST(a_spent_time_budget_is_a_deadline_rather_than_no_limit) {
  const Session session(model("endless.onnx"));
  for (const auto limit : {10ms, 0ms, -5ms}) THROWS(DeadlineError, "", session.run(endless().timeout(limit)));
}

TEST(another_thread_can_close_the_session_and_terminate_a_run) {
  Session session(model("endless.onnx"));
  RunOptions options;
  Blob trips = Blob::scalar(std::int64_t{1} << 62);
  std::thread runner([&] {
    const auto run = [&] { session.run(Request{{"trips", trips}}.options(options)); };
    THROWS(CancelledError, "", [&] {
      while (throws<BusyError>(run, "")) continue;
    }());
  });
  EVENTUALLY(throws<BusyError>([&] { trips.set({}, std::int64_t{1} << 62); }, ""));
  session.close();
  options.terminate();
  runner.join();
  CHECK(options.terminated());
  options.terminate(false);
  CHECK(!options.terminated());
}

TEST(a_bound_call_works_on_the_callers_arrays_across_a_reload) {
  Session session(model("scale_2.onnx"));
  std::array<float, 4> x{1, 2, 3, 4}, y{};
  const BoundCall call = session.bind({{"x", Blob::borrow(x, {1, 4})}}, {{"y", Blob::borrow(y, {1, 4})}});
  call();
  CHECK(y[3] == 8 && call.generation() == 1);
  session.reload(model("scale_3.onnx"));
  x[3] = 5;
  call();
  CHECK(y[3] == 15 && call.generation() == 2);
  THROWS(ModelError, "", session.reload_bytes("junk", 4));
  const std::string bytes = contents(model("scale_2.onnx"));
  session.reload_bytes(bytes.data(), bytes.size(), {{"threads", 1}}, session.sample());
  CHECK(session.generation() == 3 && session.run(session.sample()).generation() == 3);
  const auto stats = session.stats();
  CHECK(stats.at("reloads") == 3 && stats.at("reload_errors") == 1 && stats.at("latency.recent.p99") > 0);
}

TEST(a_stream_carries_state_whether_stepped_or_bound) {
  const Session session(model("accumulator.onnx"), {{"threads", 1}});
  Stream stream = session.stream({{"next_state", "state"}}, {{"state", row({10, 10, 10, 10})}});
  const Request request{{"x", row({1, 2, 3, 4})}};
  stream.step(request);
  CHECK(floats(stream.step(request)["y"]) == Floats{12, 14, 16, 18});
  stream.reset();
  const Blob y = row({0, 0, 0, 0});
  stream.bind(request, {{"y", y}}).run();
  CHECK(floats(y) == Floats{11, 12, 13, 14} && floats(stream.state("state")) == floats(y));
}

TEST(futures_wait_cancel_and_continue) {
  const Session session(model("endless.onnx"), {{"concurrency", 1}, {"max_queue", 1}});
  const Future stuck = session.submit(endless());
  EVENTUALLY(session.stats().at("queue_depth") == 0);
  auto next = session.submit({{"trips", Blob::scalar(std::int64_t{0})}}).then([](const Future& done) {
    return done.get()["y"].at<float>({});
  });
  auto failed = stuck.then([](const Future& done) { done.get(); });
  THROWS(OverloadedError, "", session.submit(endless()));
  THROWS(DeadlineError, "", session.drain(1ms));
  CHECK(!stuck.done() && stuck.wait_for(-1s) == std::future_status::timeout);
  CHECK(stuck.wait_until(std::chrono::steady_clock::now() + 1ms) == std::future_status::timeout);
  stuck.cancel();
  stuck.wait();
  session.drain();
  CHECK(next.get() == 1);
  THROWS(CancelledError, "", failed.get());
}

TEST(an_inbox_collects_batched_runs) {
  const Session session(model("scale_2.onnx"), {{"max_batch", 8}});
  const Inbox inbox;
  std::map<std::uint64_t, Future> waiting;
  for (std::uint64_t tag = 0; tag < 50; ++tag) {
    waiting[tag] = session.submit({{"x", row({static_cast<float>(tag), 0, 0, 0})}});
    waiting[tag].post(inbox, tag);
  }
  while (!waiting.empty()) {
    for (const std::uint64_t tag : inbox.take()) {
      CHECK(waiting.at(tag).get()["y"].at<std::uint64_t>({0, 0}) == 2 * tag);
      waiting.erase(tag);
    }
  }
  CHECK(inbox.take_for(0s).empty());
}

TEST(a_logger_that_throws_does_no_harm) {
  std::atomic<int> heard{0};
  set_logger([&](const LogRecord& record) {
    heard += record.level == LogLevel::Info && !record.message.empty();
    throw std::runtime_error("the log is full");
  });
  Session(model("relu.onnx"), {{"log_level", "info"}}).close();
  set_logger(nullptr);
  const int before = heard;
  Session(model("relu.onnx"), {{"log_level", "info"}}).close();
  CHECK(before > 0 && heard == before && take_logs().at(0).level >= LogLevel::Info);
}

TEST(run_options_carry_an_adapter_and_a_tag_for_the_log) {
  const Session session(model("adaptable.onnx"));
  const RunOptions options{
      {"adapters", model("adaptable.onnx_adapter")}, {"tag", "mine"}, {"log_level", "debug"}};
  std::atomic<int> tagged{0};
  set_logger([&](const LogRecord& record) { tagged += record.tag == "mine"; });
  const Outputs outputs = session.run(Request{{"x", row({1, 2, 3, 4})}}.options(options));
  set_logger(nullptr);
  CHECK(floats(outputs["y"]) == Floats{11, 22, 33, 44} && tagged > 0);
}

TEST(a_session_outlives_its_file) {
  std::ofstream(scratch("copy.onnx"), std::ios::binary) << contents(model("scale_2.onnx"));
  const Session session(scratch("copy.onnx"));
  std::filesystem::resize_file(scratch("copy.onnx"), 0);
  CHECK(floats(session.run({{"x", row({1, 2, 3, 4})}})["y"]) == Floats{2, 4, 6, 8});
}

TEST(tuning_reports_its_candidates) {
  const Request sample{{"x", row({1, 2, 3, 4})}};
  const Tuning tuning = tune(model("scale_2.onnx"), sample, {{"strict_symbols", true}}, 50ms);
  CHECK(tuning.candidates.at(0).provider == "cpu" && tuning.candidates[0].median > 0s);
  CHECK(tuning.best.get("strict_symbols") == "true");
  CHECK(floats(Session(model("scale_2.onnx"), tuning.best).run(sample)[0]) == Floats{2, 4, 6, 8});
}

TEST(xgboost_and_lightgbm_files_open_and_can_be_packed) {
  const Blob rows = Blob::of(Floats{25, 0, 25, 1, 60, 2}, {3, 2});
  for (const char* file : {"churn.json", "churn.txt"}) {
    pack(model(file), scratch("churn.zip"));
    const Session session(scratch("churn.zip"));
    const Blob labels = session.run({{"x", rows.cast(session.input("x").dtype)}})["label"];
    CHECK(labels.to_vector<std::int64_t>() == std::vector<std::int64_t>{0, 1, 1});
  }
}

TEST(a_packed_caffe_net_takes_images) {
  const ImageTransform transform({{"width", 2}, {"height", 2}});
  const SessionOptions options{{"weights", model("colours.caffemodel")}};
  CHECK(!Session(model("colours.prototxt"), options).inner_names().empty());
  pack(model("colours.prototxt"), scratch("package"),
       {{"test_input.0.data", Blob::zeros(DType::Float32, {1, 3, 2, 2})}}, options, &transform);

  const Session session(scratch("package"));
  const Blob image = Blob::of(contents(model("colours.png")));
  CHECK(session.check() == 1 && session.transform()->options().get("width") == "2");
  CHECK(floats(session.run({{"data", session.transform()->apply({image})}})["score"]) == Floats{10, 50});
  try {
    transform.apply({image, Blob::of("not an image"s)});
    CHECK(false);
  } catch (const ArgumentError& error) {
    CHECK(error.index() == 1u);
  }
}

TEST(a_session_reports_its_options_files_and_rows) {
  Session session(model("scale_2.onnx"), {{"threads", 1}});
  session.reload(model("scale_3.onnx"), {{"initializer.factor", Blob::scalar(7.f)}});
  const SessionOptions options = session.options();
  CHECK(options.get("threads") == "1" && floats(options.get_blob("initializer.factor")) == Floats{7});
  THROWS(NotFoundError, "threads", options.get_blob("threads"));
  CHECK(session.files().size() == 1 && equivalent(session.files()[0], model("scale_3.onnx")));
  CHECK(session.row_independence(session.sample(2)).answer == RowIndependence::Answer::Yes);
  const auto [answer, reason] = Session(model("dynamic_quantized.onnx")).row_independence();
  CHECK(answer == RowIndependence::Answer::No && reason.find("DynamicQuantizeLinear") != std::string::npos);
}

TEST(an_input_transform_fits_the_input) {
  const Session session(model("colours.prototxt"), {{"weights", model("colours.caffemodel")}});
  const Blob image = Blob::of(contents(model("colours.png")));
  CHECK(session.input_transform().apply({image}).shape() == Shape{1, 3, 2, 2});
  const Blob halved = session.input_transform("data", {{"color", "rgb"}, {"scale", 0.5}}).apply({image});
  CHECK(floats(session.run({{"data", halved}})["score"]) == Floats{5, 25});
}

TEST(an_exception_has_the_fields_of_its_cause) {
  const Session session(model("scale_2.onnx"));
  const Error narrow = error_of([&] { session.run({{"x", row({1, 2})}}); });
  CHECK(narrow.input() == "x" && !narrow.output() && !narrow.file() && !narrow.option() && !narrow.detail());
  CHECK(error_of([&] { session.run(session.sample().outputs({"z"})); }).output() == "z");
  CHECK(error_of([&] { session.run(session.sample())["z"]; }).output() == "z");
  CHECK(error_of([] { SessionOptions{{"threads", -1}}; }).option() == "threads");
  CHECK(error_of([] { Session("/nonexistent/model.onnx"); }).file() == "/nonexistent/model.onnx");
  const Error image = error_of([] { ImageTransform().apply({Blob::of("not an image"s)}); });
  CHECK(image.what() == "image 0: " + image.detail().value());
}

TEST(the_advice_of_a_message_works) {
  const Session session(model("scale_2.onnx"));
  const std::chrono::duration<double> nan(NAN);
  THROWS(ArgumentError, "give a duration, or set none", session.run(session.sample().timeout(nan)));
  CHECK(session.run(session.sample().timeout(60s)).size() == 1 && session.run(session.sample()).size() == 1);
  THROWS(ArgumentError, "positive duration", tune(model("scale_2.onnx"), session.sample(), {}, nan));
  const std::array<int, 1> values{3};
  const Blob blob = Blob::borrow(values, {1});
  THROWS(ArgumentError, "to_vector converts", blob.data<const float>());
  THROWS(ArgumentError, "data<const T>", blob.data<int>());
  CHECK(blob.to_vector<float>() == Floats{3} && *blob.data<const int>() == 3);
}

TEST(the_death_of_a_worker_is_an_exception) {
  const Session session(model("div.onnx"), {{"isolated", true}});
  THROWS(WorkerError, "SIGFPE", session.run({{"a", Blob::of({INT32_MIN})}, {"b", Blob::of({-1})}}));
  CHECK(session.run({{"a", Blob::of({6})}, {"b", Blob::of({3})}})["y"].at<int>({0}) == 2);
}
