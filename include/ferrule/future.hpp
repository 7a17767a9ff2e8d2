// Runs that were submitted.
#ifndef FERRULE_FUTURE_HPP
#define FERRULE_FUTURE_HPP

#include <chrono>
#include <cstdint>
#include <future>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "request.hpp"

namespace ferrule {

/// A queue of the tags of finished futures, so that one thread can wait for many.
class Inbox {
 public:
  Inbox() : handle_(detail::get<ferrule_inbox>(ferrule_inbox_new)) {}

  /// Waits for a tag, and takes up to 256 that have arrived, oldest first. It gives none if another thread
  /// closes the inbox.
  std::vector<std::uint64_t> take() const { return take_within(detail::forever); }
  /// The same, but gives none once `limit` has passed.
  std::vector<std::uint64_t> take_for(std::chrono::duration<double> limit) const {
    return take_within(detail::wait_seconds(limit));
  }

  void close() noexcept { handle_.close(); }
  ferrule_inbox handle() const noexcept { return handle_.raw(); }

 private:
  std::vector<std::uint64_t> take_within(double seconds) const {
    std::vector<std::uint64_t> tags(256);
    tags.resize(detail::get<std::size_t>(ferrule_inbox_take, handle(), seconds, tags.data(), tags.size()));
    return tags;
  }

  detail::Handle<ferrule_inbox, ferrule_inbox_release> handle_;
};

/// A run that was submitted. Like a std::shared_future, it can be copied and asked for its result many times.
/// Destroying it neither waits nor cancels.
class Future {
 public:
  /// No run.
  Future() noexcept = default;

  /// Waits, and then gives or throws what Session::run would have.
  Outputs get() const { return Outputs::from(names_, ferrule_future_outputs, handle()); }

  bool done() const { return done_within(0); }
  void wait() const { done_within(detail::forever); }
  std::future_status wait_for(std::chrono::duration<double> limit) const {
    return done_within(detail::wait_seconds(limit)) ? std::future_status::ready : std::future_status::timeout;
  }
  template <class Clock, class Duration>
  std::future_status wait_until(std::chrono::time_point<Clock, Duration> time) const {
    return wait_for(time - Clock::now());
  }

  /// Stops the run. `get` then throws CancelledError, unless the run was done already.
  void cancel() const { detail::call(ferrule_future_cancel, handle()); }

  /// Calls `continuation(future)` when the run is done, on a thread that runs no model, one continuation at a
  /// time. What it returns or throws goes to the std::future that this returns.
  template <class Continuation>
  auto then(Continuation continuation) const {
    using Task = std::packaged_task<std::invoke_result_t<Continuation&, const Future&>()>;
    auto task = std::make_unique<Task>([continuation = std::move(continuation), self = *this]() mutable {
      // Moved out, because the std::future keeps this lambda alive, and must not keep the run's outputs too.
      return continuation(Future(std::move(self)));
    });
    auto result = task->get_future();
    const ferrule_done_callback run = [](void* context, std::uint64_t) {
      (*std::unique_ptr<Task>(static_cast<Task*>(context)))();
    };
    detail::call(ferrule_future_on_done, handle(), run, task.get());
    static_cast<void>(task.release());
    return result;
  }

  /// Has `tag` put into `inbox` when the run is done.
  void post(const Inbox& inbox, std::uint64_t tag) const {
    detail::call(ferrule_future_post, handle(), inbox.handle(), tag);
  }

  ferrule_future handle() const noexcept { return handle_ ? handle_->raw() : ferrule_future{}; }

 private:
  friend class Session;
  using Handle = detail::Handle<ferrule_future, ferrule_future_release>;

  Future(Handle handle, detail::Names names)
      : handle_(std::make_shared<Handle>(std::move(handle))), names_(std::move(names)) {}

  bool done_within(double seconds) const {
    return detail::get<std::int32_t>(ferrule_future_wait, handle(), seconds) != 0;
  }

  std::shared_ptr<const Handle> handle_;
  detail::Names names_;
};

}  // namespace ferrule

#endif
