// Statuses, and the exceptions that they become.
#ifndef FERRULE_ERROR_HPP
#define FERRULE_ERROR_HPP

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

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

/// The base of every exception that Ferrule throws.
class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message, std::optional<std::size_t> index = {})
      : std::runtime_error(message), status_(status), index_(index) {}

  Status status() const noexcept { return status_; }
  /// The position of the image at fault, if ImageTransform::apply threw this.
  std::optional<std::size_t> index() const noexcept { return index_; }

 private:
  Status status_;
  std::optional<std::size_t> index_;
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
                              std::optional<std::size_t> index = {}) {
  // clang-format off
  switch (status) {
    case Status::BadArgument: throw ArgumentError(status, message, index);
    case Status::BadHandle: case Status::Closed: throw ClosedError(Status::Closed, message, index);
    case Status::SpecMismatch: throw SpecError(status, message, index);
    case Status::NotFound: throw NotFoundError(status, message, index);
    case Status::BadModel: throw ModelError(status, message, index);
    case Status::Unsupported: throw UnsupportedError(status, message, index);
    case Status::Limit: throw LimitError(status, message, index);
    case Status::OutOfMemory: throw OutOfMemoryError(status, message, index);
    case Status::BufferTooSmall: throw BufferTooSmallError(status, message, index);
    case Status::Io: throw IoError(status, message, index);
    case Status::Busy: throw BusyError(status, message, index);
    case Status::Deadline: throw DeadlineError(status, message, index);
    case Status::Cancelled: throw CancelledError(status, message, index);
    case Status::Overloaded: throw OverloadedError(status, message, index);
    case Status::Forked: throw ForkedError(status, message, index);
    case Status::WorkerDied: throw WorkerError(status, message, index);
    case Status::Engine: throw EngineError(status, message, index);
    case Status::Internal: throw InternalError(status, message, index);
    // A later library may have statuses that this header lacks.
    default: throw Error(status, message, index);
  }
  // clang-format on
}

[[noreturn]] inline void fail(const ferrule_error& error) {
  const auto status = static_cast<Status>(error.code);
  if (error.index < 0) fail(status, error.message);
  fail(status, error.message, static_cast<std::size_t>(error.index));
}

}  // namespace detail
}  // namespace ferrule

#endif
