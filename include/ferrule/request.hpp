// What goes into a run, and what comes out.
#ifndef FERRULE_REQUEST_HPP
#define FERRULE_REQUEST_HPP

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "blob.hpp"
#include "options.hpp"
#include "table.hpp"

namespace ferrule {

using NamedBlobs = std::vector<std::pair<std::string, Blob>>;

namespace detail {
class RawRequest;
using Names = std::shared_ptr<const std::vector<std::string>>;
}  // namespace detail

/// What to run: `{{"x", x}}`, or `Request{{"x", x}}.outputs({"y"}).timeout(50ms)`. It can be used many times.
class Request {
 public:
  Request() = default;
  Request(std::initializer_list<std::pair<std::string, Blob>> inputs) : inputs_(inputs) {}
  /// The table's columns give the inputs, apart from any that `input` adds.
  Request(Table table) : table_(std::move(table)) {}

  /// Adds an input, or replaces the one of that name.
  Request& input(std::string name, Blob value) {
    for (auto& input : inputs_) {
      if (input.first == name) {
        input.second = std::move(value);
        return *this;
      }
    }
    inputs_.emplace_back(std::move(name), std::move(value));
    return *this;
  }

  /// The outputs to give, in this order. By default a run gives all outputs, in the model's order.
  Request& outputs(std::vector<std::string> names) {
    outputs_ = names.empty() ? nullptr : std::make_shared<const std::vector<std::string>>(std::move(names));
    return *this;
  }

  /// The options must still exist when the run is started.
  Request& options(const RunOptions& options) {
    options_ = options.handle();
    return *this;
  }

  /// After this long, time in a queue included, the run throws DeadlineError.
  Request& timeout(std::chrono::duration<double> limit) {
    if (std::isnan(limit.count())) {
      detail::fail(Status::BadArgument, "the timeout is NaN; give a duration, or set none for no limit");
    }
    // The rest of a time budget may be zero or less. The ABI would take zero for no limit, and refuse less.
    timeout_ = std::max(limit.count(), 1e-9);
    return *this;
  }

 private:
  friend class detail::RawRequest;
  friend class Session;

  bool has_inputs() const noexcept { return !inputs_.empty() || table_; }

  NamedBlobs inputs_;
  std::optional<Table> table_;
  detail::Names outputs_;
  ferrule_run_options options_{};
  double timeout_ = 0;
};

/// The results of a run, as pairs of name and blob. They outlive later runs and the session.
class Outputs {
 public:
  const Blob& operator[](std::string_view name) const& {
    for (const auto& [key, blob] : entries_) {
      if (key == name) return blob;
    }
    std::string names;
    for (const auto& entry : entries_) names += (names.empty() ? "\"" : ", \"") + entry.first + '"';
    const std::map<std::string, std::string> fields{{"output", std::string(name)}};
    detail::fail(Status::NotFound, "no output is named \"" + std::string(name) + "\"; there are " + names, {},
                 std::make_shared<decltype(fields)>(fields));
  }
  const Blob& operator[](std::size_t position) const& {
    if (position < size()) return entries_[position].second;
    detail::fail(Status::NotFound,
                 "there is no output " + std::to_string(position) + " among " + std::to_string(size()));
  }
  // A reference into a temporary would dangle.
  Blob operator[](std::string_view name) const&& { return (*this)[name]; }
  Blob operator[](std::size_t position) const&& { return (*this)[position]; }

  std::size_t size() const noexcept { return entries_.size(); }
  NamedBlobs::const_iterator begin() const noexcept { return entries_.begin(); }
  NamedBlobs::const_iterator end() const noexcept { return entries_.end(); }

  /// The generation of the model that made these: 1 at open, plus 1 for each reload.
  std::uint64_t generation() const { return (*this)[0].generation(); }

 private:
  friend class Future;
  friend class Session;
  friend class Stream;

  template <class Function, class... Arguments>
  static Outputs from(const detail::Names& names, Function function, Arguments... arguments) {
    if (!names) detail::fail(Status::BadHandle, "the object was moved from");
    // Allocate everything before the call, so that an exception cannot leak the handles that it gives.
    Outputs outputs;
    outputs.entries_.reserve(names->size());
    for (const std::string& name : *names) outputs.entries_.emplace_back(name, Blob());
    std::vector<ferrule_blob> raw(names->size());
    detail::call(function, arguments..., raw.data(), raw.size());
    for (std::size_t i = 0; i < raw.size(); ++i) outputs.entries_[i].second = Blob(raw[i]);
    return outputs;
  }

  NamedBlobs entries_;
};

namespace detail {

/// Named blobs as the ABI's two arrays.
struct RawBlobs {
  explicit RawBlobs(const NamedBlobs& entries) {
    names.reserve(entries.size());
    blobs.reserve(entries.size());
    for (const auto& [name, blob] : entries) {
      names.push_back(c_text(name));
      blobs.push_back(blob.handle());
    }
  }

  std::vector<const char*> names;
  std::vector<ferrule_blob> blobs;
};

/// A request as the ABI takes it. It points into the request.
class RawRequest {
 public:
  explicit RawRequest(const Request& request)
      : RawRequest(request, request.outputs_ ? c_texts(*request.outputs_) : std::vector<const char*>()) {}
  RawRequest(const Request& request, std::vector<const char*> outputs)
      : request_(request), inputs_(request.inputs_), outputs_(std::move(outputs)) {
    raw_.struct_size = sizeof raw_;
    raw_.input_names = inputs_.names.data();
    raw_.inputs = inputs_.blobs.data();
    raw_.input_count = inputs_.blobs.size();
    raw_.output_names = outputs_.data();
    raw_.output_count = outputs_.size();
    raw_.options = request.options_;
    raw_.timeout = request.timeout_;
    if (request.table_) raw_.table = request.table_->handle();
  }
  RawRequest(const RawRequest&) = delete;

  const ferrule_request* get() const noexcept { return &raw_; }
  /// The names of the outputs that the run will give: those that the request names, or else `all`.
  const Names& outputs(const Names& all) const noexcept {
    return request_.outputs_ ? request_.outputs_ : all;
  }

 private:
  const Request& request_;
  RawBlobs inputs_;
  std::vector<const char*> outputs_;
  ferrule_request raw_{};
};

}  // namespace detail
}  // namespace ferrule

#endif
