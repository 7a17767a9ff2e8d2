// Usage: soak MODELS CALLS. See __main__.py.
#include <array>
#include <atomic>
#include <ferrule.hpp>
#include <iostream>
#include <thread>

using namespace ferrule;
using namespace std::chrono_literals;

namespace {

constexpr int round_length = 200;
using Row = std::array<float, 4>;

std::atomic<long> calls, results, closed, cancelled;

void verify(const Row& x, const float* y, std::uint64_t generation) {
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (y[i] != x[i] * (generation % 2 ? 2 : 3)) throw std::logic_error("wrong result");
  }
  ++results;
}

void verify(const Row& x, const Outputs& outputs) {
  verify(x, outputs["y"].data<const float>(), outputs.generation());
}

// A round ends early if its session is closed. Any exception but the two caught here ends the program.
void play_round(const Session& session, const RunOptions& options) try {
  Row x{0, 1, 2, 3}, y{};
  const Request plain{{"x", Blob::borrow(x, {1, 4})}};
  const BoundCall call = session.bind(plain, {{"y", Blob::borrow(y, {1, 4})}});
  for (int turn = 0; turn < round_length; ++turn, ++x[0]) {
    ++calls;
    try {
      if (turn % 20 == 0) {
        const Future future = session.submit(plain);
        if (turn % 40 == 0) future.cancel();
        verify(x,
               turn == 20 ? future.then([](const Future& done) { return done.get(); }).get() : future.get());
      } else if (turn % 2 == 0) {
        call();
        verify(x, y.data(), call.generation());
      } else if (turn % 10 == 1) {
        verify(x, session.run(Request{{"x", Blob::of(x, {1, 4})}}.options(options).timeout(10min)));
      } else {
        verify(x, session.run(plain));
      }
    } catch (const CancelledError&) {
      ++cancelled;
    }
  }
} catch (const ClosedError&) {
  ++closed;
}

std::pair<long, long> race(long wanted) {
  RunOptions options;
  long reloads = 0, reopens = 0;
  const auto open = [&] {
    return std::make_shared<Session>(
        "scale_2.onnx", SessionOptions{{"threads", 1}, {"max_batch", reopens++ % 4 == 3 ? 8 : 0}});
  };
  std::shared_ptr<Session> current = open();
  std::array<std::thread, 3> callers;
  for (std::thread& caller : callers) {
    caller = std::thread([&] {
      while (calls < wanted) play_round(*std::atomic_load(&current), options);
    });
  }
  while (calls < wanted) {
    for (const char* path : {"scale_3.onnx", "scale_2.onnx"}) {
      std::this_thread::sleep_for(5ms);
      current->reload(path);
      ++reloads;
    }
    options.terminate();
    std::this_thread::sleep_for(200us);
    options.terminate(false);
    std::atomic_exchange(&current, open())->close();
  }
  for (std::thread& caller : callers) caller.join();
  return {reloads, reopens};
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  std::filesystem::current_path(arguments[1]);
  const auto [reloads, reopens] = race(std::stol(arguments[2]));
  std::cout << "calls=" << calls << " results=" << results << " closed=" << closed
            << " cancelled=" << cancelled << " reloads=" << reloads << " reopens=" << reopens
            << " live_handles=" << counters().live_handles << '\n';
}
