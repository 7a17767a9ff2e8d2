// Statuses, and the exceptions that they become.
#ifndef FERRULE_ERROR_HPP
#define FERRULE_ERROR_HPP

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "../ferrule.h"

namespace ferrule {

/// What went wrong. ferrule.h gives the meaning of each.
enum class Status : ferrule_status {
  Ok = FERRULE_OK,
  BadArgument = FERRULE_BAD_ARGUMENT,
  BadHandle = FERRULE_BAD_HANDLE,
  SpecMismatch = FERRULE_SPEC_MISMATCH,
  NotFound = FERRULE_NOT_FOUND,
  BadModel = FERRULE_BAD_MODEL,
  Unsupported = FERRULE_UNSUPPORTED,
  Limit = FERRULE_LIMIT,
  OutOfMemory = FERRULE_OUT_OF_MEMORY,
  BufferTooSmall = FERRULE_BUFFER_TOO_SMALL,
  Io = FERRULE_IO,
  Busy = FERRULE_BUSY,
  Deadline = FERRULE_DEADLINE,
  Cancelled = FERRULE_CANCELLED,
  Overloaded = FERRULE_OVERLOADED,
  Forked = FERRULE_FORKED,
  WorkerDied = FERRULE_WORKER_DIED,
  Engine = FERRULE_ENGINE,
  Internal = FERRULE_INTERNAL,
  Closed = FERRULE_CLOSED,
};

namespace detail {
/// An error's text fields by name. They are shared, so that copying an exception cannot throw.
using ErrorFields = std::shared_ptr<const std::map<std::string, std::string>>;
}  // namespace detail

/// The base of every exception that Ferrule throws.
class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message, std::optional<std::size_t> index = {},
        detail::ErrorFields fields = {})
      : std::runtime_error(message), status_(status), index_(index), fields_(std::move(fields)) {}

  Status status() const noexcept { return status_; }
  /// The position of the image or of the table's row at fault.
  std::optional<std::size_t> index() const noexcept { return index_; }
  /// For an error with an index, the message without its leading "image 3: " or "row 3: ".
  std::optional<std::string> detail() const { return field("detail"); }
  /// The name of the input at fault.
  std::optional<std::string> input() const { return field("input"); }
  /// The name of the output at fault.
  std::optional<std::string> output() const { return field("output"); }
  /// The name of the table's column at fault, or of one that the table lacks.
  std::optional<std::string> column() const { return field("column"); }
  /// The path of the file at fault.
  std::optional<std::string> file() const { return field("file"); }
  /// The key of the option at fault, or of the one that would supply what is missing.
  std::optional<std::string> option() const { return field("option"); }

 private:
  std::optional<std::string> field(const char* name) const {
    if (!fields_ || fields_->count(name) == 0) return std::nullopt;
    return fields_->at(name);
  }

  Status status_;
  std::optional<std::size_t> index_;
  ferrule::detail::ErrorFields fields_;
};

// clang-format off
struct ArgumentError : Error { using Error::Error; };
struct ClosedError : Error { using Error::Error; };
struct SpecError : Error { using Error::Error; };
struct NotFoundError : Error { using Error::Error; };
struct ModelError : Error { using Error::Error; };
struct UnsupportedError : Error { using Error::Error; };
struct LimitError : Error { using Error::Error; };
struct OutOfMemoryError : Error { using Error::Error; };
struct BufferTooSmallError : Error { using Error::Error; };
struct IoError : Error { using Error::Error; };
struct BusyError : Error { using Error::Error; };
struct DeadlineError : Error { using Error::Error; };
struct CancelledError : Error { using Error::Error; };
struct OverloadedError : Error { using Error::Error; };
struct ForkedError : Error { using Error::Error; };
struct WorkerError : Error { using Error::Error; };
struct EngineError : Error { using Error::Error; };
struct InternalError : Error { using Error::Error; };
// clang-format on

namespace detail {

[[noreturn]] inline void fail(Status status, const std::string& message,
                              std::optional<std::size_t> index = {}, const ErrorFields& fields = {}) {
  // clang-format off
  switch (status) {
    case Status::BadArgument: throw ArgumentError(status, message, index, fields);
    case Status::BadHandle: case Status::Closed: throw ClosedError(Status::Closed, message, index, fields);
    case Status::SpecMismatch: throw SpecError(status, message, index, fields);
    case Status::NotFound: throw NotFoundError(status, message, index, fields);
    case Status::BadModel: throw ModelError(status, message, index, fields);
    case Status::Unsupported: throw UnsupportedError(status, message, index, fields);
    case Status::Limit: throw LimitError(status, message, index, fields);
    case Status::OutOfMemory: throw OutOfMemoryError(status, message, index, fields);
    case Status::BufferTooSmall: throw BufferTooSmallError(status, message, index, fields);
    case Status::Io: throw IoError(status, message, index, fields);
    case Status::Busy: throw BusyError(status, message, index, fields);
    case Status::Deadline: throw DeadlineError(status, message, index, fields);
    case Status::Cancelled: throw CancelledError(status, message, index, fields);
    case Status::Overloaded: throw OverloadedError(status, message, index, fields);
    case Status::Forked: throw ForkedError(status, message, index, fields);
    case Status::WorkerDied: throw WorkerError(status, message, index, fields);
    case Status::Engine: throw EngineError(status, message, index, fields);
    case Status::Internal: throw InternalError(status, message, index, fields);
    // A later library may have statuses that this header lacks.
    default: throw Error(status, message, index, fields);
  }
  // clang-format on
}

[[noreturn]] inline void fail(const ferrule_error& error) {
  const auto fields = std::make_shared<std::map<std::string, std::string>>();
  for (const char* name : {"detail", "input", "output", "file", "option", "column"}) {
    // No field is as long as the struct that holds it.
    char text[sizeof error];
    const ferrule_status status = ferrule_error_field(&error, name, text, sizeof text, nullptr, nullptr);
    if (status == FERRULE_OK && text[0] != '\0') fields->emplace(name, text);
  }
  std::optional<std::size_t> index;
  if (error.index >= 0) index = static_cast<std::size_t>(error.index);
  fail(static_cast<Status>(error.code), error.message, index, fields);
}

}  // namespace detail
}  // namespace ferrule

#endif
