#include "storage/util/memory_budget.h"

#include "model/cancellation.h"
#include "model/error.h"

namespace zipper::storage {
namespace {

// The resident memory of an idle server, which a quarter of a small budget does not cover.
constexpr uint64_t kIdleProcessBytes = uint64_t{48} << 20;
static_assert(kIdleProcessBytes < StoreOptions::kMinMemoryBytes);
// The buffers of a commit whose input is empty.
constexpr uint64_t kMinCommitBytes = uint64_t{1} << 20;
// The buffers of the SST writers of one commit.
constexpr uint64_t kSstWriterBytes = uint64_t{4} << 20;
// A byte of input is copied to a chunk, a history, a mutation buffer and the commit.
constexpr uint64_t kCopiesPerInputByte = 4;
// The messages that one streamed read is receiving, building and sending.
constexpr uint64_t kStreamedReadBytes = uint64_t{8} << 20;

// Half of the budget, but less of a small one, which the idle process and the network buffers of
// waiting calls also occupy.
uint64_t GetStreamedReadsCapacity(uint64_t total_bytes) {
  const uint64_t free_bytes = total_bytes - std::min(total_bytes, 2 * kIdleProcessBytes);
  return std::max(std::min(total_bytes / 2, free_bytes), 4 * kStreamedReadBytes);
}

struct ReadPermit final : ReadMemory {
  ReadPermit(WeightedSemaphore& semaphore, Quota& quota) : permit(semaphore), reservation(quota) {}

  WeightedSemaphore::Permit permit;
  Quota::Reservation reservation;
};

}  // namespace

MemoryBudget::MemoryBudget(const StoreOptions& options, const std::function<void()>& on_change)
    : total_bytes_(options.memory_bytes),
      thread_count_(options.thread_count),
      work_memory_(total_bytes_ / 4, on_change),
      buffer_memory_(total_bytes_ / 8, on_change),
      required_memory_(UINT64_MAX, on_change),
      small_commits_(total_bytes_ / 16),
      large_commits_(total_bytes_ / 4),
      streamed_reads_(GetStreamedReadsCapacity(total_bytes_)) {}

absl::StatusOr<std::unique_ptr<ReadMemory>> MemoryBudget::ReserveReadMemory() {
  auto memory = std::make_unique<ReadPermit>(streamed_reads_, required_memory_);
  ZIPPER_RETURN_IF_ERROR(memory->permit.Acquire(kStreamedReadBytes, CheckNotCancelled));
  memory->reservation.TryReserve(kStreamedReadBytes);
  return memory;
}

uint64_t MemoryBudget::cache_capacity() const {
  const uint64_t buffer_bytes = buffer_memory_.used() + required_memory_.used();
  const uint64_t reserved_bytes =
      work_memory_.used() + buffer_bytes - std::min(buffer_bytes, total_bytes_ / 16);
  const uint64_t max_capacity = std::min(total_bytes_ / 4 * 3, total_bytes_ - kIdleProcessBytes);
  return std::max(max_capacity - std::min(reserved_bytes, max_capacity), total_bytes_ / 16);
}

absl::Status CommitMemory::Acquire(uint64_t input_bytes,
                                   absl::FunctionRef<absl::Status()> check_cancelled) {
  if (permit_) return absl::OkStatus();
  const uint64_t max_bytes =
      MemoryBudget::kRunBuffersPerSort * budget_.run_bytes() + kSstWriterBytes +
      ((budget_.thread_count() + 1) * kCopiesPerInputByte * budget_.chunk_bytes());
  const uint64_t bytes = std::min(
      kMinCommitBytes + (kCopiesPerInputByte * std::min(input_bytes, max_bytes)), max_bytes);
  const bool is_small = bytes <= budget_.small_commits_.capacity() / 2;
  permit_.emplace(is_small ? budget_.small_commits_ : budget_.large_commits_);
  absl::Status status = permit_->Acquire(bytes, check_cancelled);
  if (status.ok()) {
    reservation_.TryReserve(bytes);
  } else {
    permit_.reset();
  }
  return status;
}

}  // namespace zipper::storage
