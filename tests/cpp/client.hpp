// Shorthands for the C++ tests.
#ifndef CLIENT_HPP
#define CLIENT_HPP

#include <array>
#include <atomic>
#include <cmath>
#include <ferrule.hpp>
#include <fstream>
#include <thread>

#include "../c/harness.h"

using namespace ferrule;
using namespace std::chrono_literals;
using namespace std::string_literals;

using Floats = std::vector<float>;
using Strings = std::vector<std::string>;

/// Whether `action` throws an `Exception` with these words in its message.
template <class Exception, class Action>
bool throws(Action action, std::string_view words) {
  try {
    action();
  } catch (const Exception& error) {
    return std::string_view(error.what()).find(words) != std::string_view::npos;
  }
  return false;
}

/// The exception that `action` throws.
template <class Action>
Error error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  fail(__FILE__, __LINE__, "nothing was thrown");
}

#define THROWS(Exception, words, ...) CHECK(throws<Exception>([&] { static_cast<void>(__VA_ARGS__); }, words))

inline Blob row(const Floats& values) { return Blob::of(values).reshape({1, -1}); }
inline Floats floats(const Blob& blob) { return blob.to_vector<float>(); }
inline Request endless() { return {{"trips", Blob::scalar(std::int64_t{1} << 62)}}; }

inline std::string contents(const char* path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

#endif
