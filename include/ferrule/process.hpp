// Process-wide versions, options, logs and counters.
#ifndef FERRULE_PROCESS_HPP
#define FERRULE_PROCESS_HPP

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "blob.hpp"
#include "options.hpp"

namespace ferrule {

inline std::string version() { return detail::get_text(ferrule_version); }

/// Loads ONNX Runtime, if need be, and gives its version.
inline std::string runtime_version() { return detail::get_text(ferrule_runtime_version); }

/// Sets a process option.
inline void configure(const std::string& key, const OptionValue& value) {
  detail::call(ferrule_configure, detail::c_text(key), value.text());
}

/// The names that the `provider` option takes here, registered plugins included.
inline std::vector<std::string> providers() {
  return detail::get_blob(ferrule_providers).to_vector<std::string>();
}

/// What is alive in this process, for tests of leaks.
using Counters = ferrule_counters;

inline Counters counters() {
  Counters found{};
  found.struct_size = sizeof found;
  detail::call(ferrule_read_counters, &found);
  return found;
}

/// Gives the arena's idle memory back to the system, and says how many bytes that was.
inline std::size_t trim() { return detail::get<std::size_t>(ferrule_trim); }

enum class LogLevel : std::int32_t {
  Debug = FERRULE_LOG_DEBUG,
  Info = FERRULE_LOG_INFO,
  Warning = FERRULE_LOG_WARNING,
  Error = FERRULE_LOG_ERROR,
};

struct LogRecord {
  LogLevel level;
  /// The run's tag, or empty.
  std::string tag;
  std::string message;
};

using Logger = std::function<void(const LogRecord&)>;

/// Sends log messages to `logger`, from any thread and from several at once; with null they are kept for
/// `take_logs`. What the logger throws is ignored, and it must not call `set_logger`. Nothing is logged
/// until a `log_level` option asks for it.
inline void set_logger(Logger logger) {
  static std::mutex mutex;
  // Not destroyed at exit, when other threads may still log.
  static Logger* current = nullptr;
  const ferrule_log_callback forward = [](void* context, std::int32_t level, const char* tag,
                                          const char* text) {
    try {
      (*static_cast<Logger*>(context))({static_cast<LogLevel>(level), tag, text});
    } catch (...) {
      // An exception cannot unwind through the engine, and a lost message should not fail a run.
    }
  };
  auto next = logger ? std::make_unique<Logger>(std::move(logger)) : nullptr;
  const std::lock_guard<std::mutex> lock(mutex);
  detail::call(ferrule_set_log_callback, next ? forward : nullptr, next.get());
  delete std::exchange(current, next.release());
}

/// Takes the messages that were kept while there was no logger, at most the latest 1,024.
inline std::vector<LogRecord> take_logs() {
  const std::map<std::string, LogLevel> levels = {{"debug", LogLevel::Debug},
                                                  {"info", LogLevel::Info},
                                                  {"warning", LogLevel::Warning},
                                                  {"error", LogLevel::Error}};
  const auto cells = detail::get_blob(ferrule_take_logs).to_vector<std::string>();
  std::vector<LogRecord> records;
  for (std::size_t row = 0; row < cells.size(); row += 3) {
    records.push_back({levels.at(cells[row]), cells[row + 1], cells[row + 2]});
  }
  return records;
}

}  // namespace ferrule

#endif
