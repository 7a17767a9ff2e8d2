// Options of sessions, runs, image transforms and packages. docs/options.md lists the keys.
#ifndef FERRULE_OPTIONS_HPP
#define FERRULE_OPTIONS_HPP

#include <filesystem>
#include <initializer_list>
#include <limits>
#include <locale>
#include <map>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "blob.hpp"

namespace ferrule {

/// The value of an option: text, a path, a bool, a number, a vector of those, or a blob.
class OptionValue {
 public:
  OptionValue(std::string text) : text_(std::move(text)) {}
  OptionValue(std::string_view text) : text_(text) {}
  OptionValue(const char* text) {
    if (text == nullptr) detail::fail(Status::BadArgument, "the value of an option is null");
    text_ = text;
  }
  OptionValue(const std::filesystem::path& path) : text_(path.string()) {}
  OptionValue(Blob blob) : blob_(std::move(blob)), is_blob_(true) {}

  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  OptionValue(Number number) {
    std::ostringstream text;
    // The host's locale could write 0.5 as 0,5.
    text.imbue(std::locale::classic());
    text.precision(std::numeric_limits<Number>::max_digits10);
    if constexpr (std::is_same_v<Number, bool>) {
      text << std::boolalpha << number;
    } else {
      text << +number;
    }
    text_ = text.str();
  }

  template <class Item>
  OptionValue(const std::vector<Item>& items) {
    for (const Item& item : items) {
      if (&item != items.data()) text_ += ',';
      for (const char letter : OptionValue(item).text_) {
        if (letter == ',' || letter == '\\') text_ += '\\';
        text_ += letter;
      }
    }
  }

 private:
  template <ferrule_scope>
  friend class Options;
  friend class RunOptions;
  friend void configure(const std::string& key, const OptionValue& value);

  const char* text() const {
    if (is_blob_) detail::fail(Status::BadArgument, "run and process options do not take blobs");
    return detail::c_text(text_);
  }

  std::string text_;
  Blob blob_;
  bool is_blob_ = false;
};

/// Keys and values, such as `{{"threads", 1}, {"dense_maps", true}}`. A bad one is refused when it is set.
template <ferrule_scope scope>
class Options {
 public:
  Options() : handle_(detail::get<ferrule_options>(ferrule_options_new, scope)) {}
  Options(std::initializer_list<std::pair<std::string, OptionValue>> entries) : Options() {
    for (const auto& [key, value] : entries) set(key, value);
  }
  /// Takes over a handle of the C ABI.
  explicit Options(ferrule_options handle) noexcept : handle_(handle) {}

  Options& set(const std::string& key, const OptionValue& value) {
    if (value.is_blob_) {
      detail::call(ferrule_options_set_blob, handle(), detail::c_text(key), value.blob_.handle());
    } else {
      detail::call(ferrule_options_set, handle(), detail::c_text(key), value.text());
    }
    return *this;
  }

  /// A key's value, or its default.
  std::string get(const std::string& key) const {
    return detail::get_text(ferrule_options_get, handle(), detail::c_text(key));
  }

  /// The value of a key that was set as a blob. It throws NotFoundError if the key holds text or is unset.
  Blob get_blob(const std::string& key) const {
    return detail::get_blob(ferrule_options_get_blob, handle(), detail::c_text(key));
  }

  /// The keys that were set, with their values. For a blob, the text only describes it.
  std::map<std::string, std::string> entries() const {
    const Blob map = detail::get_blob(ferrule_options_entries, handle());
    return map.to_map<std::string, std::string>();
  }

  ferrule_options handle() const noexcept { return handle_.raw(); }

 private:
  detail::Handle<ferrule_options, ferrule_options_release> handle_;
};

using SessionOptions = Options<FERRULE_SCOPE_SESSION>;
using ImageOptions = Options<FERRULE_SCOPE_IMAGE>;
using PackageOptions = Options<FERRULE_SCOPE_PACKAGE>;

/// Settings that any number of runs may share, and a switch that terminates them. Any thread may change them.
class RunOptions {
 public:
  RunOptions() : handle_(detail::get<ferrule_run_options>(ferrule_run_options_new)) {}
  RunOptions(std::initializer_list<std::pair<std::string, OptionValue>> entries) : RunOptions() {
    for (const auto& [key, value] : entries) set(key, value);
  }

  RunOptions& set(const std::string& key, const OptionValue& value) {
    detail::call(ferrule_run_options_set, handle(), detail::c_text(key), value.text());
    return *this;
  }

  /// A key's value, or its default.
  std::string get(const std::string& key) const {
    return detail::get_text(ferrule_run_options_get, handle(), detail::c_text(key));
  }

  /// Makes running and later runs with these options throw CancelledError, until `terminate(false)`.
  void terminate(bool on = true) { set("terminate", on); }
  bool terminated() const { return get("terminate") == "true"; }

  ferrule_run_options handle() const noexcept { return handle_.raw(); }

 private:
  detail::Handle<ferrule_run_options, ferrule_run_options_release> handle_;
};

}  // namespace ferrule

#endif
