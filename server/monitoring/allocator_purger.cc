#include "server/monitoring/allocator_purger.h"

#include <cstddef>

#include "model/mutex.h"
#include "server/monitoring/memory.h"

// Null unless the program links jemalloc.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak]] int mallctl(const char* name, void* old_value, size_t* old_size,
                                     void* new_value, size_t new_size);

namespace zipper::server {
namespace {

// 4096 is MALLCTL_ARENAS_ALL.
constexpr char kPurgeAllArenas[] = "arena.4096.purge";
// The intervals between checks, below and above half of the memory budget.
constexpr absl::Duration kLongPurgeInterval = absl::Milliseconds(100);
constexpr absl::Duration kShortPurgeInterval = absl::Milliseconds(10);

void RunPurgeLoop(const std::stop_token& stop, uint64_t memory_bytes) {
  for (absl::Duration interval = kLongPurgeInterval; SleepUnlessStopped(stop, interval);) {
    const uint64_t resident_bytes = GetResidentBytes();
    if (resident_bytes > memory_bytes / 8 * 7)
      mallctl(kPurgeAllArenas, nullptr, nullptr, nullptr, 0);
    interval = resident_bytes > memory_bytes / 2 ? kShortPurgeInterval : kLongPurgeInterval;
  }
}

}  // namespace

AllocatorPurger::AllocatorPurger(uint64_t memory_bytes) {
  if (mallctl != nullptr) thread_ = std::jthread(RunPurgeLoop, memory_bytes);
}

}  // namespace zipper::server
