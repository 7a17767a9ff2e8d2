// How the C ABI is called and its handles owned. Nothing here is public.
#ifndef FERRULE_HANDLE_HPP
#define FERRULE_HANDLE_HPP

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "error.hpp"

namespace ferrule::detail {

/// Calls a function of the ABI, and throws its error.
template <class Function, class... Arguments>
void call(Function function, Arguments... arguments) {
  ferrule_error error;
  if (function(arguments..., &error) != FERRULE_OK) fail(error);
}

/// The same, for a function whose last parameter before the error is its result.
template <class Result, class Function, class... Arguments>
Result get(Function function, Arguments... arguments) {
  Result result{};
  call(function, arguments..., &result);
  return result;
}

/// The same, for a function that copies text out. It is called again if the text is longer than `capacity`.
template <std::size_t capacity = 64, class Function, class... Arguments>
std::string get_text(Function function, Arguments... arguments) {
  std::string text;
  std::size_t length = capacity;
  ferrule_error error;
  ferrule_status status;
  do {
    text.resize(length + 1);
    status = function(arguments..., text.data(), text.size(), &length, &error);
  } while (status == FERRULE_BUFFER_TOO_SMALL);
  if (status != FERRULE_OK) fail(error);
  text.resize(length);
  return text;
}

/// A name, key or path as a C string. One that holds a NUL is refused, because the ABI would cut it there.
inline const char* c_text(const std::string& text) {
  if (text.find('\0') == std::string::npos) return text.c_str();
  fail(Status::BadArgument, "the text that starts \"" + std::string(text.c_str()) + "\" holds a NUL");
}

inline std::vector<const char*> c_texts(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers(texts.size());
  std::transform(texts.begin(), texts.end(), pointers.begin(), c_text);
  return pointers;
}

using Seconds = std::chrono::duration<double>;

constexpr double forever = -1;

/// A time to wait, for the ABI. A negative time becomes 0, because the ABI would take it for no limit.
inline double wait_seconds(Seconds time) { return std::max(time.count(), 0.0); }

/// Owns one handle.
template <class Raw, ferrule_status (*release)(Raw, ferrule_error*)>
class Handle {
 public:
  explicit Handle(Raw raw = {}) noexcept : raw_(raw) {}
  Handle(Handle&& other) noexcept : raw_(std::exchange(other.raw_, Raw{})) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(raw_, other.raw_);
    return *this;
  }
  ~Handle() { close(); }

  Raw raw() const noexcept { return raw_; }

  /// Leaves the id in place, so that another thread may still read it. The library refuses a released id.
  void close() const noexcept {
    if (raw_.id != 0) release(raw_, nullptr);
  }

 private:
  Raw raw_;
};

}  // namespace ferrule::detail

#endif
