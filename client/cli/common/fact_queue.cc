#include "client/cli/common/fact_queue.h"

#include <algorithm>
#include <chrono>

namespace zipper::cli {
namespace {

// The size of the facts that the server looks up as one batch. The queue holds two batches, so that
// the next is read during the lookup.
constexpr size_t kBatchBytes = size_t{48} << 20;

void AppendStrings(const Column& source, size_t first_row, size_t row_count, Column& destination) {
  const uint32_t begin = first_row == 0 ? 0 : source.ends[first_row - 1];
  if (first_row < source.nulls.size()) {
    destination.nulls.resize(destination.size());
    destination.nulls.insert(
        destination.nulls.end(), source.nulls.begin() + first_row,
        source.nulls.begin() + std::min(first_row + row_count, source.nulls.size()));
  }
  const auto offset_delta = static_cast<uint32_t>(destination.text.size()) - begin;
  for (size_t row = first_row; row < first_row + row_count; ++row) {
    destination.ends.push_back(source.ends[row] + offset_delta);
  }
  destination.text.append(source.text, begin, source.ends[first_row + row_count - 1] - begin);
}

}  // namespace

bool FactQueue::WaitForCapacity() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
  const MutexLock lock(mutex_);
  while (queued_bytes_ >= 2 * kBatchBytes) {
    if (block_removed_.wait_until(mutex_, deadline) == std::cv_status::timeout) return false;
  }
  return true;
}

bool FactQueue::Push(Block facts) {
  const MutexLock lock(mutex_);
  queued_bytes_ += GetBlockBytes(facts);
  deferred_bytes_ += GetBlockBytes(facts);
  blocks_.push_back(std::move(facts));
  if (deferred_bytes_ < kBatchBytes) return true;
  deferred_bytes_ = 0;
  return false;
}

bool FactQueue::Pop(size_t row_count, Block& out) {
  for (Column& column : out) column.Clear();
  const MutexLock lock(mutex_);
  while (row_count > 0 && !blocks_.empty()) {
    const Block& block = blocks_.front();
    const size_t count = std::min(row_count, block[0].size() - front_offset_);
    for (size_t i = 0; i < block.size(); ++i) AppendStrings(block[i], front_offset_, count, out[i]);
    row_count -= count;
    front_offset_ += count;
    if (front_offset_ < block[0].size()) break;
    queued_bytes_ -= GetBlockBytes(block);
    blocks_.pop_front();
    front_offset_ = 0;
    block_removed_.notify_one();
  }
  return row_count == 0;
}

bool FactQueue::empty() {
  const MutexLock lock(mutex_);
  return blocks_.empty();
}

}  // namespace zipper::cli
