// Loaded models, and tuning and packing them.
#ifndef FERRULE_SESSION_HPP
#define FERRULE_SESSION_HPP

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <locale>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "future.hpp"
#include "image.hpp"
#include "request.hpp"
#include "spec.hpp"
#include "stream.hpp"

namespace ferrule {

/// Whether each row of a model's outputs depends only on the same row of its inputs.
struct RowIndependence {
  enum class Answer : std::int32_t {
    Unknown = FERRULE_ROWS_UNKNOWN,
    Yes = FERRULE_ROWS_INDEPENDENT,
    No = FERRULE_ROWS_DEPENDENT,
  };

  Answer answer = Answer::Unknown;
  /// Why the answer is not Yes; otherwise empty.
  std::string reason;
};

/// A loaded model. Any number of threads may run it at once, and reload or close it meanwhile.
class Session {
 public:
  /// Opens an ONNX, ORT, XGBoost or LightGBM file, a Caffe prototxt, a package, or a TensorFlow SavedModel.
  explicit Session(const std::filesystem::path& path, const SessionOptions& options = {})
      : Session(open(ferrule_session_open, detail::c_text(path.string()), options.handle())) {}

  /// Opens the contents of a file, which are not needed afterwards.
  static Session from_bytes(const void* data, std::size_t size, const SessionOptions& options = {}) {
    return Session(open(ferrule_session_open_bytes, data, size, options.handle()));
  }

  std::vector<TensorSpec> inputs() const { return specs(FERRULE_INPUTS); }
  std::vector<TensorSpec> outputs() const { return specs(FERRULE_OUTPUTS); }
  TensorSpec input(const std::string& name) const { return named_spec(FERRULE_INPUTS, name); }
  TensorSpec output(const std::string& name) const { return named_spec(FERRULE_OUTPUTS, name); }

  /// The required inputs, filled with ones, with `free_size` for each dim that has no fixed size.
  Request sample(std::int64_t free_size = 1) const {
    Request request;
    for (std::size_t i = 0, total = count(FERRULE_INPUTS); i < total; ++i) {
      const detail::SpecHandle input = spec(FERRULE_INPUTS, i);
      const TensorSpec described = detail::read_spec(input);
      if (described.optional) continue;
      request.inputs_.emplace_back(described.name,
                                   detail::get_blob(ferrule_spec_sample, input.raw(), free_size));
    }
    return request;
  }

  std::map<std::string, std::string> metadata() const {
    return detail::get_blob(ferrule_session_metadata, handle()).to_map<std::string, std::string>();
  }
  /// The options in force: a package's defaults, the caller's, and those of each reload. Paths are absolute.
  /// `external_data.*`, and `weights` given as bytes, are left out.
  SessionOptions options() const {
    return SessionOptions(detail::get<ferrule_options>(ferrule_session_options, handle()));
  }
  /// The absolute paths of the files that the model was read from, starting with its own.
  std::vector<std::filesystem::path> files() const {
    const auto paths = detail::get_blob(ferrule_session_files, handle()).to_vector<std::string>();
    return {paths.begin(), paths.end()};
  }
  /// Whether rows may be batched. If the graph leaves that unknown, a few rows of `sample` are tried.
  RowIndependence row_independence(const Request& sample = {}) const {
    const detail::RawRequest raw(sample);
    std::int32_t answer = FERRULE_ROWS_UNKNOWN;
    // Room for any usual reason, because a second call would run the sample again.
    std::string reason = detail::get_text<4096>(ferrule_session_row_independence, handle(),
                                                sample.has_inputs() ? raw.get() : nullptr, &answer);
    return {static_cast<RowIndependence::Answer>(answer), std::move(reason)};
  }
  /// The engine that runs the model: `builtin`, `onnxruntime`, `tensorflow` or `python`; `none` if none can.
  std::string engine() const {
    return detail::get_blob(ferrule_session_engine, handle()).to_vector<std::string>().at(0);
  }
  /// Why the built-in engine does not run the model; empty if it does.
  std::string engine_reason() const {
    return detail::get_blob(ferrule_session_engine, handle()).to_vector<std::string>().at(1);
  }
  /// The providers that execute the model's operators.
  std::vector<std::string> providers() const {
    return detail::get_blob(ferrule_session_providers, handle()).to_vector<std::string>();
  }
  /// The inner blobs that the `expose` option takes.
  std::vector<std::string> inner_names() const {
    return detail::get_blob(ferrule_session_inner_names, handle()).to_vector<std::string>();
  }
  /// The generation of the model that serves new runs: 1 at open, plus 1 for each reload.
  std::uint64_t generation() const {
    return detail::get<std::uint64_t>(ferrule_session_generation, handle());
  }
  /// Statistics, under the keys of `ferrule_session_stats`.
  std::map<std::string, double> stats() const {
    return detail::get_blob(ferrule_session_stats, handle()).to_map<std::string, double>();
  }
  /// The image transform that came with the model, from a package or a Caffe data layer.
  std::optional<ImageTransform> transform() const {
    try {
      return ImageTransform(detail::get<ferrule_transform>(ferrule_session_transform, handle()));
    } catch (const NotFoundError&) {
      return std::nullopt;
    }
  }
  /// The transform that feeds images to an input; an empty name means the first of rank 4. `options` override
  /// the model's own transform or, if it has none, the layout, colour and size that the input's spec implies.
  ImageTransform input_transform(const std::string& name = {}, const ImageOptions& options = {}) const {
    const char* input = name.empty() ? nullptr : detail::c_text(name);
    return ImageTransform(
        detail::get<ferrule_transform>(ferrule_session_input_transform, handle(), input, options.handle()));
  }

  /// The columns that the model looks for in a table: its feature names, or else its required inputs.
  std::vector<std::string> column_names() const {
    return detail::get_blob(ferrule_session_column_names, handle()).to_vector<std::string>();
  }
  /// The columns of `table` that a run would use, in the order of each input's features.
  std::vector<ColumnMatch> match_columns(const Table& table) const {
    return detail::match_columns(handle(), table);
  }
  /// The tensors that a run would make of `table`, by the names of their inputs.
  std::map<std::string, Blob> convert_table(const Table& table) const {
    const std::vector<TensorSpec> all = inputs();
    std::vector<ferrule_blob> raw(all.size());
    std::vector<std::optional<Blob>> owned(all.size());
    detail::call(ferrule_session_convert_table, handle(), table.handle(), raw.data(), raw.size());
    std::transform(raw.begin(), raw.end(), owned.begin(), detail::optional_blob);
    std::map<std::string, Blob> tensors;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (owned[i]) tensors.emplace(all[i].name, std::move(*owned[i]));
    }
    return tensors;
  }

  /// Runs the model. When this returns or throws, nothing reads the inputs any more.
  Outputs run(const Request& request) const {
    const detail::RawRequest raw(request);
    return Outputs::from(raw.outputs(names_), ferrule_session_run, handle(), raw.get());
  }

  /// Binds the request's inputs, and a buffer for each output wanted. All are dense tensors of numbers with
  /// the specs' own dtypes, and no output overlaps another buffer.
  [[nodiscard]] BoundCall bind(const Request& request, const NamedBlobs& outputs) const {
    return BoundCall(ferrule_session_bind, handle(), request, outputs);
  }

  /// Queues a run and returns at once; the inputs may be dropped now. A full queue throws OverloadedError.
  Future submit(const Request& request) const {
    const detail::RawRequest raw(request);
    Future::Handle future(detail::get<ferrule_future>(ferrule_session_submit, handle(), raw.get()));
    return Future(std::move(future), raw.outputs(names_));
  }

  /// Waits until every run that was submitted before this call is done.
  void drain() const { detail::call(ferrule_session_drain, handle(), detail::forever); }
  /// The same, but throws DeadlineError once `limit` has passed.
  void drain(std::chrono::duration<double> limit) const {
    detail::call(ferrule_session_drain, handle(), detail::wait_seconds(limit));
  }

  /// Makes a stream that feeds outputs back to inputs: `state` has pairs of an output's name and an input's.
  /// An input of `values` that is state gives its initial value, and any other is a constant of every step.
  [[nodiscard]] Stream stream(std::initializer_list<std::pair<const std::string, std::string>> state,
                              const Request& values = {}) const {
    return stream(std::map<std::string, std::string>(state), values);
  }
  [[nodiscard]] Stream stream(const std::map<std::string, std::string>& state,
                              const Request& values = {}) const {
    std::vector<const char*> from, to;
    for (const auto& [output, input] : state) {
      from.push_back(detail::c_text(output));
      to.push_back(detail::c_text(input));
    }
    const detail::RawRequest raw(values);
    return Stream(detail::get<ferrule_stream>(ferrule_session_stream, handle(), from.data(), to.data(),
                                              state.size(), raw.get()),
                  names_);
  }

  /// Loads and warms up another model, then swaps it in. If this throws, the old one goes on serving.
  /// `options` override the session's. Without `warm_up`, inputs are made from the specs.
  void reload(const std::filesystem::path& path, const SessionOptions& options = {},
              const Request& warm_up = {}) {
    reload_with(warm_up, ferrule_session_reload, detail::c_text(path.string()), options.handle());
  }
  void reload_bytes(const void* data, std::size_t size, const SessionOptions& options = {},
                    const Request& warm_up = {}) {
    reload_with(warm_up, ferrule_session_reload_bytes, data, size, options.handle());
  }

  /// Ends the recording that the `profile` option began, and writes the trace to that option's path.
  void end_profiling() { detail::call(ferrule_session_end_profiling, handle()); }

  /// Replays the test cases of the session's package, and gives how many there are. A difference throws
  /// ModelError.
  std::size_t check() const { return detail::get<std::size_t>(ferrule_session_check, handle()); }

  /// Closes it before the destructor would. Running calls finish; queued and later ones throw ClosedError.
  void close() noexcept { handle_.close(); }

  /// For calls to the C ABI. This object still owns it.
  ferrule_session handle() const noexcept { return handle_.raw(); }

 private:
  using Handle = detail::Handle<ferrule_session, ferrule_session_release>;

  explicit Session(Handle handle) : handle_(std::move(handle)) {
    std::vector<std::string> names(count(FERRULE_OUTPUTS));
    for (std::size_t i = 0; i < names.size(); ++i) {
      names[i] = detail::get_text(ferrule_spec_name, spec(FERRULE_OUTPUTS, i).raw());
    }
    names_ = std::make_shared<const std::vector<std::string>>(std::move(names));
  }

  template <class Function, class... Arguments>
  static Handle open(Function function, Arguments... arguments) {
    if (const std::uint32_t found = ferrule_abi_version(); found < FERRULE_ABI_VERSION) {
      detail::fail(Status::Unsupported,
                   "libferrule has ABI version " + std::to_string(found) +
                       ", which is older than this program's header; install a later one");
    }
    return Handle(detail::get<ferrule_session>(function, arguments...));
  }

  template <class Function, class... Arguments>
  void reload_with(const Request& warm_up, Function function, Arguments... arguments) {
    const detail::RawRequest raw(warm_up);
    detail::call(function, handle(), arguments..., warm_up.has_inputs() ? raw.get() : nullptr);
  }

  std::size_t count(std::int32_t side) const {
    return detail::get<std::size_t>(ferrule_session_spec_count, handle(), side);
  }

  detail::SpecHandle spec(std::int32_t side, std::size_t position) const {
    return detail::SpecHandle(detail::get<ferrule_spec>(ferrule_session_spec, handle(), side, position));
  }

  TensorSpec named_spec(std::int32_t side, const std::string& name) const {
    const auto position =
        detail::get<std::size_t>(ferrule_session_position, handle(), side, detail::c_text(name));
    return detail::read_spec(spec(side, position));
  }

  std::vector<TensorSpec> specs(std::int32_t side) const {
    std::vector<TensorSpec> all(count(side));
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = detail::read_spec(spec(side, i));
    return all;
  }

  Handle handle_;
  // The names of the outputs, which a reload never changes.
  detail::Names names_;
};

/// One candidate that `tune` tried.
struct Candidate {
  std::string provider;
  int threads = 0;
  /// The median time of a run; absent if the candidate was dropped.
  std::optional<std::chrono::duration<double>> median;
  /// Why it was dropped, or empty.
  std::string dropped;
};

struct Tuning {
  /// The options that were given, plus the fastest choice.
  SessionOptions best;
  std::vector<Candidate> candidates;
};

/// Times a model with each available provider and several thread counts, for about `budget` in all.
/// A budget of zero means 3 seconds.
inline Tuning tune(const std::filesystem::path& path, const Request& sample,
                   const SessionOptions& options = {}, std::chrono::duration<double> budget = {}) {
  if (!(budget.count() >= 0)) detail::fail(Status::BadArgument, "the budget must be a positive duration");
  ferrule_options best{};
  const Blob report = detail::get_blob(ferrule_tune, detail::c_text(path.string()), options.handle(),
                                       detail::RawRequest(sample).get(), budget.count(), &best);
  Tuning tuning{SessionOptions(best), {}};
  const auto cells = report.to_vector<std::string>();
  for (std::size_t row = 0; row < cells.size(); row += 4) {
    Candidate candidate{cells[row], std::stoi(cells[row + 1]), {}, cells[row + 3]};
    std::istringstream text(cells[row + 2]);
    text.imbue(std::locale::classic());
    if (double seconds = 0; text >> seconds) candidate.median.emplace(seconds);
    tuning.candidates.push_back(std::move(candidate));
  }
  return tuning;
}

/// Writes an ONNX, XGBoost, LightGBM, Caffe or PyTorch model as a package: a zip if `destination` ends in
/// `.zip`, else a folder. `options` open the model and become the package's defaults.
inline void pack(const std::filesystem::path& path, const std::filesystem::path& destination,
                 const PackageOptions& package = {}, const SessionOptions& options = {},
                 const ImageTransform* transform = nullptr) {
  detail::call(ferrule_pack, detail::c_text(path.string()), detail::c_text(destination.string()),
               package.handle(), options.handle(), transform ? transform->handle() : ferrule_transform{});
}

}  // namespace ferrule

#endif
