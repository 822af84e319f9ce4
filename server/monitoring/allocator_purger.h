#pragma once

#include <cstdint>
#include <thread>

namespace zipper::server {

// jemalloc keeps freed pages resident for several seconds, which makes their reuse cheap. While the
// resident memory is near `memory_bytes`, this returns them to the kernel instead. Does nothing
// with another allocator.
class AllocatorPurger {
 public:
  explicit AllocatorPurger(uint64_t memory_bytes);

 private:
  std::jthread thread_;
};

}  // namespace zipper::server
