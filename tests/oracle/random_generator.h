#pragma once

#include <cstdint>
#include <iterator>
#include <random>
#include <utility>
#include <vector>

namespace zipper::oracle {

// A seeded generator that returns the same values with every standard library, which the std
// distributions do not guarantee.
class RandomGenerator {
 public:
  explicit RandomGenerator(uint64_t seed) : engine_(seed) {}

  // Returns a value in [0, bound).
  int NextBelow(int64_t bound) {
    return static_cast<int>(engine_() % static_cast<uint64_t>(bound));
  }
  // Returns a value in [min_value, max_value].
  int NextInRange(int min_value, int max_value) {
    return min_value + NextBelow(max_value - min_value + 1);
  }
  // Returns true with a probability of `percent` / 100.
  bool NextChance(int percent) { return NextBelow(100) < percent; }

  template <typename T>
  T Choose(const std::vector<T>& choices) {
    return choices[NextBelow(std::ssize(choices))];
  }

  template <typename T>
  void Shuffle(std::vector<T>& items) {
    for (auto i = std::ssize(items); i > 1; --i) std::swap(items[i - 1], items[NextBelow(i)]);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace zipper::oracle
