// Streams frames through a recurrent model, as an audio callback would.
//
// Usage: stream MODEL FRAMES. FRAMES holds raw float32 frames of input `x`; each one's `y` is printed on a
// line. The model's output `next_state` is fed back to its input `state`.
#include <array>
#include <cstdio>
#include <ferrule.hpp>
#include <fstream>
#include <iostream>

int main(int argc, char** argv) try {
  std::ifstream frames(argc == 3 ? argv[2] : "", std::ios::binary);
  if (!frames) {
    std::cerr << "usage: stream MODEL FRAMES\n";
    return 2;
  }

  const ferrule::Session session(argv[1], {{"threads", 1}});
  ferrule::Stream stream = session.stream({{"next_state", "state"}});

  // Once bound, a step works on these arrays in place: Ferrule allocates nothing and takes no lock.
  std::array<float, 8> x{};
  std::array<float, 4> y{};
  const ferrule::BoundCall step =
      stream.bind({{"x", ferrule::Blob::borrow(x, {1, 8})}}, {{"y", ferrule::Blob::borrow(y, {1, 4})}});

  while (frames.read(reinterpret_cast<char*>(x.data()), sizeof x)) {
    step();
    std::printf("%.9g %.9g %.9g %.9g\n", y[0], y[1], y[2], y[3]);
  }
} catch (const ferrule::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
