// Runs that are repeated: on the same buffers, or with state carried between them.
#ifndef FERRULE_STREAM_HPP
#define FERRULE_STREAM_HPP

#include <cstdint>
#include <string>
#include <utility>

#include "request.hpp"

namespace ferrule {

/// A run whose buffers are bound once. It keeps its blobs alive.
class BoundCall {
 public:
  /// Runs on what the inputs hold now, and writes the outputs in place. A second thread that does so
  /// meanwhile gets BusyError.
  void run() const { detail::call(ferrule_call_run, handle()); }
  void operator()() const { run(); }

  /// The generation of the model that made the latest results; 0 before the first.
  std::uint64_t generation() const { return detail::get<std::uint64_t>(ferrule_call_generation, handle()); }

  ferrule_call handle() const noexcept { return handle_.raw(); }

 private:
  friend class Session;
  friend class Stream;

  template <class Function, class Target>
  BoundCall(Function bind, Target target, const Request& request, const NamedBlobs& outputs) {
    const detail::RawBlobs buffers(outputs);
    const detail::RawRequest raw(request, buffers.names);
    handle_ =
        Handle(detail::get<ferrule_call>(bind, target, raw.get(), buffers.blobs.data(), outputs.size()));
  }

  using Handle = detail::Handle<ferrule_call, ferrule_call_release>;
  Handle handle_;
};

/// State that is carried from one run to the next. It is for one thread at a time; a second gets BusyError.
class Stream {
 public:
  /// Runs with the state and the constants added to the inputs. A step that throws leaves the state as it
  /// was.
  Outputs step(const Request& request) {
    const detail::RawRequest raw(request);
    return Outputs::from(raw.outputs(names_), ferrule_stream_step, handle(), raw.get());
  }

  /// Binds buffers, so that each run of the call is one step. A stream can be bound once.
  [[nodiscard]] BoundCall bind(const Request& request, const NamedBlobs& outputs) {
    return BoundCall(ferrule_stream_bind, handle(), request, outputs);
  }

  /// A copy of what the next step will feed to the state input `name`.
  Blob state(const std::string& name) const {
    return detail::get_blob(ferrule_stream_state, handle(), detail::c_text(name));
  }

  /// Goes back to the initial state, and moves to the session's current model.
  void reset() { detail::call(ferrule_stream_reset, handle()); }

  ferrule_stream handle() const noexcept { return handle_.raw(); }

 private:
  friend class Session;

  Stream(ferrule_stream handle, detail::Names names) noexcept : handle_(handle), names_(std::move(names)) {}

  detail::Handle<ferrule_stream, ferrule_stream_release> handle_;
  detail::Names names_;
};

}  // namespace ferrule

#endif
