#include "storage/past/record_run.h"

#include <algorithm>
#include <bit>

namespace zipper::storage {
namespace {

// A seek scans one block from its start. Spilled blocks are larger, to keep their index small.
constexpr size_t kHeapBlockBytes = size_t{4} << 10;
constexpr size_t kSpilledBlockBytes = size_t{32} << 10;
constexpr size_t kMinBlockBytesPerKeyByte = 256;

}  // namespace

absl::Status RecordRun::Add(std::string_view key, std::string_view value) {
  if (!blocks_.empty() &&
      open_block_.size() >= std::max(spill_file_ ? kSpilledBlockBytes : kHeapBlockBytes,
                                     kMinBlockBytesPerKeyByte * blocks_.back().first_key.size())) {
    ZIPPER_RETURN_IF_ERROR(CloseBlock());
  }
  if (open_block_.empty()) blocks_.push_back({std::string(key)});
  open_block_.WriteLengthPrefixed(key);
  open_block_.WriteLengthPrefixed(value);
  return absl::OkStatus();
}

absl::Status RecordRun::CloseBlock() {
  RecordBlock& block = blocks_.back();
  heap_bytes_ += open_block_.size();
  const size_t max_heap_bytes = resources_.memory_budget().run_bytes();
  // Each change of a reservation resizes the cache, so it grows by doubling.
  if (spill_file_ == nullptr && heap_bytes_ <= max_heap_bytes &&
      memory_.TryGrowTo(std::min(std::bit_ceil(heap_bytes_), max_heap_bytes))) {
    block.bytes = open_block_.view();
  } else {
    if (spill_file_ == nullptr)
      spill_file_ = std::make_unique<SpillFile>(resources_.staging_area());
    ZIPPER_ASSIGN_OR_RETURN(block.file_offset, spill_file_->Append(open_block_.view()));
    block.spilled_size = open_block_.size();
    spilled_bytes_ += block.spilled_size;
  }
  open_block_.Clear();
  return absl::OkStatus();
}

size_t RecordRun::CountBlocksUpTo(std::string_view key) const {
  return std::ranges::upper_bound(blocks_, key, std::less<>(), &RecordBlock::first_key) -
         blocks_.begin();
}

void RecordRun::Iterator::SeekToBlock(size_t index) {
  valid_ = false;
  if (index >= run_.blocks_.size() || !status_.ok()) return;
  if (std::exchange(block_index_, index) != index) {
    const RecordBlock& block = run_.blocks_[index];
    block_ = index + 1 == run_.blocks_.size() ? run_.open_block_.view() : block.bytes;
    if (block.spilled_size > 0) {
      spill_buffer_.resize(block.spilled_size);
      status_ = run_.spill_file_->Read(block.file_offset, block.spilled_size, spill_buffer_.data());
      if (!status_.ok()) return;
      block_ = spill_buffer_;
    }
  }
  remaining_ = ByteReader(block_);
  ReadRecord();
}

void RecordRun::Iterator::ReadRecord() {
  key_ = remaining_.ReadLengthPrefixed();
  value_ = remaining_.ReadLengthPrefixed();
  valid_ = true;
}

void RecordRun::Iterator::Next() {
  if (remaining_.done()) return SeekToBlock(block_index_ + 1);
  ReadRecord();
}

void RecordRun::Iterator::Seek(std::string_view target) {
  const size_t index = std::max<size_t>(run_.CountBlocksUpTo(target), 1) - 1;
  if (!valid_ || index != block_index_ || key_ > target) SeekToBlock(index);
  while (valid_ && key_ < target) Next();
}

void RecordRun::Iterator::SeekForPrev(std::string_view target) {
  const size_t block_count = run_.CountBlocksUpTo(target);
  valid_ = false;
  if (block_count > 0) SeekToBlock(block_count - 1);
  while (valid_ && !remaining_.done() && ByteReader(remaining_).ReadLengthPrefixed() <= target) {
    ReadRecord();
  }
}

}  // namespace zipper::storage
