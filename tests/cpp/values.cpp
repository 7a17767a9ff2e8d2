// Blobs, options and errors.
#include "client.hpp"

static_assert(std::is_nothrow_move_constructible_v<Blob> && std::is_copy_constructible_v<Blob>);
static_assert(std::is_nothrow_move_constructible_v<Session> && !std::is_copy_constructible_v<Session>);
static_assert(dtype_of<long long>() == DType::Int64 && dtype_of<const std::uint16_t>() == DType::Uint16);

template <class Argument, class = void>
constexpr bool can_borrow = false;
template <class Argument>
constexpr bool can_borrow<Argument, decltype(void(Blob::borrow(std::declval<Argument>(), {})))> = true;
static_assert(can_borrow<Floats&> && can_borrow<const Floats&> && !can_borrow<Floats>);

TEST(containers_lists_and_scalars_become_tensors) {
  const Blob matrix = Blob::of(std::array<std::int32_t, 6>{0, 1, 2, 3, 4, 5}, {2, 3});
  CHECK(matrix.dtype() == DType::Int32 && matrix.shape() == Shape{2, 3} && matrix.size_bytes() == 24);
  CHECK(matrix.at<double>({1, 2}) == 5 && matrix.data<std::int32_t>()[4] == 4);
  CHECK(Blob::scalar(2.5).shape().empty() && Blob::scalar(2.5).at<float>({}) == 2.5f);
  CHECK(Blob::of({true, false}).to_vector<bool>() == std::vector<bool>{true, false});
  CHECK(Blob::of(Floats{}, {2, 0, 3}).shape() == Shape{2, 0, 3} && floats(Blob::of(Floats{})).empty());
  CHECK(Blob::zeros(DType::Int8, Shape(12, 1)).shape() == Shape(12, 1));
  THROWS(ArgumentError, "axis 1", matrix.at<int>({0, 3}));
  THROWS(ArgumentError, "to_vector", matrix.data<float>());
  THROWS(ArgumentError, "", Blob::of({1, 2, 3}, {2, 2}));
}

TEST(dtypes_without_a_cpp_type_are_converted) {
  const std::uint16_t bits[] = {0x3C00, 0xC000};
  CHECK(floats(Blob::from_bytes(DType::Float16, {2}, bits, sizeof bits)) == Floats{1, -2});
  CHECK(*static_cast<std::uint8_t*>(Blob::of({1, -2}).cast(DType::Int4).data<void>()) == 0xE1);
}

TEST(copies_share_memory_and_clones_do_not) {
  Blob first = Blob::of({1.f, 2.f});
  const Blob copy = first, clone = first.clone();
  first.set({0}, 7);
  CHECK(floats(copy) == Floats{7, 2} && floats(clone) == Floats{1, 2});
  first.copy_from(clone);
  const Blob moved = std::move(first);
  CHECK(!first && floats(moved) == Floats{1, 2});
  THROWS(ClosedError, "", first.shape());
}

TEST(a_borrowed_const_container_is_read_only) {
  Floats open{1, 2};
  const Floats shut{3, 4};
  Blob::borrow(open, {2}).set({1}, 9);
  Blob frozen = Blob::borrow(shut, {2});
  CHECK(open[1] == 9 && frozen.read_only() && frozen.data<const float>() == shut.data());
  THROWS(ArgumentError, "read-only", frozen.data<float>());
  THROWS(ArgumentError, "read-only", frozen.set({0}, 1));
}

TEST(adopted_memory_is_not_copied_and_is_let_go_even_on_failure) {
  Floats values{1, 2};
  const float* address = values.data();
  CHECK(Blob::adopt(std::move(values), {2}).data<float>() == address);

  const auto owner = std::make_shared<float>(3.f);
  THROWS(ArgumentError, "", Blob::adopt(DType::Float32, {2}, owner.get(), 4, owner));
  DLManagedTensorVersioned* exported = Blob::adopt(DType::Float32, {}, owner.get(), 4, owner).to_dlpack();
  CHECK(owner.use_count() == 2);
  CHECK(Blob::from_dlpack(exported).data<float>() == owner.get());
  CHECK(owner.use_count() == 1);
}

TEST(strings_keep_emoji_and_nul_inside_the_model) {
  const Strings texts{"a😀b", "a\0b"s};
  const Outputs outputs = Session(model("strings.onnx")).run({{"text", Blob::of(texts)}});
  CHECK(floats(outputs["is_emoji"]) == Floats{1, 0} && floats(outputs["is_nul"]) == Floats{0, 1});
  CHECK(outputs["constants"].to_vector<std::string>() == texts);
  CHECK(Blob::of({"a", "", "c"}).at<std::string>({2}) == "c");
  THROWS(ArgumentError, "string", outputs["is_nul"].to_vector<std::string>());
}

TEST(sequences_maps_optionals_and_sparse_tensors_run) {
  const Blob items = Blob::sequence({Blob::of({1.f}), Blob::of({2.f, 3.f})});
  CHECK(floats(Session(model("sequence.onnx")).run({{"items", items}})["same"].parts()[1]) == Floats{2, 3});

  const std::map<std::string, float> scores{{"a", 1}, {"c", 3}};
  CHECK(Blob::map(scores).to_map<std::string, float>() == scores);
  CHECK(floats(Session(model("map.onnx")).run({{"scores", Blob::map(scores)}})[0]) == Floats{1, 0, 3});
  THROWS(ArgumentError, "not a map", items.to_map<std::string, float>());

  CHECK(Session(model("optional.onnx")).run({{"x", Blob::absent()}})["y"].kind() == Kind::Optional);

  const Blob values = Blob::of({1.f, 2.f}), columns = Blob::of(Shape{1, 3});
  for (const Blob& x : {Blob::sparse_coo({3, 4}, values, Blob::of(Shape{0, 1, 2, 3}, {2, 2})),
                        Blob::sparse_csr({3, 4}, values, columns, Blob::of(Shape{0, 1, 1, 2}))}) {
    CHECK(floats(Session(model("sparse.onnx")).run({{"x", x}})[0]) == Floats{3, 4, 0, 0, 14, 16});
  }
}

struct DecimalComma : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '.'; }
  std::string do_grouping() const override { return "\3"; }
};

TEST(option_values_are_written_the_same_in_any_locale) {
  const std::locale before = std::locale::global(std::locale(std::locale(), new DecimalComma));
  const ImageOptions options{{"scale", 0.5}, {"width", 1024}, {"mirror", true}, {"mean", Floats{1.5, 2, 3}}};
  std::locale::global(before);
  const std::map<std::string, std::string> expected{
      {"scale", "0.5"}, {"width", "1024"}, {"mirror", "true"}, {"mean", "1.5,2,3"}};
  CHECK(options.entries() == expected);
}

TEST(option_text_stays_text) {
  SessionOptions options{{"expose", Strings{"a,b", "c\\"}}, {"cache_dir", std::string(500, 'x')}};
  CHECK(options.get("expose") == "a\\,b,c\\\\" && options.get("cache_dir") == std::string(500, 'x'));
  THROWS(ArgumentError, "NUL", options.set("cache_dir", "a\0b"s));
  THROWS(ArgumentError, "\"threads\"", options.set("thread", 1));
  THROWS(ArgumentError, "blobs", RunOptions().set("tag", row({1})));
}

TEST(an_error_has_its_status) {
  try {
    Session("absent.onnx");
    CHECK(false);
  } catch (const Error& error) {
    CHECK(error.status() == Status::NotFound && !error.index());
  }
  THROWS(ModelError, "empty", Session::from_bytes("", 0));
  THROWS(LimitError, "64", Blob::zeros(DType::Int8, Shape(65, 1)));
  THROWS(OutOfMemoryError, "", Blob::zeros(DType::Int8, {std::int64_t{1} << 58}));
  THROWS(UnsupportedError, "maps", row({1}).table());
}

TEST(the_process_tells_its_versions_providers_and_counters) {
  CHECK(version().find('.') != std::string::npos && runtime_version().rfind("1.", 0) == 0);
  const Strings available = providers();
  CHECK(std::count(available.begin(), available.end(), "cpu") == 1);
  const Blob blob = Blob::zeros(DType::Float32, {100});
  CHECK(counters().live_handles == 1 && counters().live_bytes == 400);
  trim();
  CHECK(counters().arena_idle_bytes == 0);
  THROWS(ArgumentError, "log_level", configure("log_level", "loud"));
}
