#include "storage/sort/external_sorter.h"

#include <algorithm>
#include <utility>

#include "model/assert.h"
#include "model/cancellation.h"
#include "model/error.h"
#include "storage/sort/key_sort.h"
#include "storage/sort/spill_file.h"

namespace zipper::storage {
namespace {

// The size of the input buffer of a sorter that has no buffer memory.
constexpr size_t kUnreservedInputBytes = size_t{64} << 10;
// The memory overhead of a caller: its thread, and the network buffers of its call.
constexpr size_t kCallerOverheadBytes = size_t{1} << 20;
constexpr size_t kInitialRunBytes = size_t{1} << 20;
constexpr size_t kInitialIndexInterval = 4096;
constexpr size_t kMinChunkBytes = size_t{16} << 10;
constexpr size_t kChunksPerThread = 8;
constexpr size_t kPrefetchDistance = 12;
// CollectRange requires that the length of a key is a varint of at most two bytes.
constexpr size_t kMaxSortKeyBytes = 16'383;

// A record is a length-prefixed key and a length-prefixed value, so the address of `key` locates
// the value.
std::string_view GetValueAfterKey(std::string_view key) {
  return ByteReader({key.data() + key.size(), SIZE_MAX / 4}).ReadLengthPrefixed();
}

// Assigning an empty buffer would keep the capacity.
void FreeBuffer(ByteWriter& buffer) { const ByteWriter freed = std::exchange(buffer, {}); }

void CollectKeys(std::string_view records, const KeyRange& range,
                 std::vector<std::string_view>& keys) {
  for (ByteReader in(records); !in.done(); in.ReadLengthPrefixed()) {
    const std::string_view key = in.ReadLengthPrefixed();
    if (range.EndsAtOrBefore(key)) return;
    if (key >= range.from) keys.push_back(key);
  }
}

template <typename Visit>
void VisitSorted(const std::vector<std::string_view>& keys, const Visit& visit) {
  const std::vector<uint32_t> order = ArgSortKeys(keys);
  for (size_t i = 0; i < order.size(); ++i) {
    if (i + (2 * kPrefetchDistance) < order.size()) {
      __builtin_prefetch(&keys[order[i + (2 * kPrefetchDistance)]]);
      __builtin_prefetch(keys[order[i + kPrefetchDistance]].data());
      __builtin_prefetch(keys[order[i + kPrefetchDistance]].data() + 64);
    }
    visit(keys[order[i]], GetValueAfterKey(keys[order[i]]));
  }
}

}  // namespace

ExternalSorter::ExternalSorter(MemoryBudget& memory_budget, StagingArea& staging_area)
    : memory_budget_(memory_budget),
      staging_area_(staging_area),
      memory_reservation_(memory_budget.work_memory()),
      buffer_reservation_(memory_budget.buffer_memory()),
      overhead_reservation_(memory_budget.required_memory()),
      max_input_bytes_(kUnreservedInputBytes),
      target_run_bytes_(kInitialRunBytes),
      index_interval_(kInitialIndexInterval),
      index_jitter_(memory_budget.run_bytes()) {}

ExternalSorter::~ExternalSorter() = default;

absl::Status ExternalSorter::Add(std::string_view key, std::string_view value) {
  ZIPPER_ASSERT(!is_finished_ && !key.empty() && key.size() <= kMaxSortKeyBytes);
  input_buffer_.WriteLengthPrefixed(key);
  input_buffer_.WriteLengthPrefixed(value);
  ++record_count_;
  return input_buffer_.size() < max_input_bytes_ ? absl::OkStatus() : ProcessFullInputBuffer();
}

absl::Status ExternalSorter::ProcessFullInputBuffer() {
  ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
  if (defers_sorting_) return SpillUnsorted();
  if (max_input_bytes_ == target_run_bytes_) {
    ZIPPER_RETURN_IF_ERROR(SwapRunBuffers());
    sort_task_.Start([this] { return SortAndStoreRun(); });
  }
  if (buffer_reservation_.TryGrowTo(MemoryBudget::kRunBuffersPerSort * target_run_bytes_)) {
    max_input_bytes_ = target_run_bytes_;
    return absl::OkStatus();
  }
  ZIPPER_RETURN_IF_ERROR(sort_task_.Wait());
  defers_sorting_ = true;
  max_input_bytes_ = kUnreservedInputBytes;
  overhead_reservation_.TryReserve(kCallerOverheadBytes);
  ZIPPER_RETURN_IF_ERROR(SpillUnsorted());
  FreeRunBuffers();
  return absl::OkStatus();
}

void ExternalSorter::FreeRunBuffers() {
  FreeBuffer(input_buffer_);
  FreeBuffer(sort_input_);
  FreeBuffer(sort_output_);
  buffer_reservation_.Release();
}

absl::StatusOr<uint64_t> ExternalSorter::AppendToSpillFile(std::string_view bytes) {
  if (spill_file_ == nullptr) spill_file_ = std::make_unique<SpillFile>(staging_area_);
  return spill_file_->Append(bytes);
}

absl::Status ExternalSorter::SpillUnsorted() {
  const size_t size = input_buffer_.size();
  if (size == 0) return absl::OkStatus();
  ZIPPER_ASSIGN_OR_RETURN(const uint64_t offset, AppendToSpillFile(input_buffer_.view()));
  if (runs_.empty() || !runs_.back().sparse_index.empty() ||
      runs_.back().size >= memory_budget_.run_bytes()) {
    runs_.push_back({.file_offset = offset});
  }
  runs_.back().size += size;
  total_bytes_ += size;
  input_buffer_.Clear();
  if (size > 2 * kUnreservedInputBytes) FreeBuffer(input_buffer_);
  return absl::OkStatus();
}

absl::Status ExternalSorter::SortSpilledRun(Run& run) {
  sort_input_.Clear();
  ZIPPER_RETURN_IF_ERROR(
      spill_file_->Read(run.file_offset, run.size, sort_input_.Extend(run.size)));
  SortRun(run, sort_output_);
  return spill_file_->Overwrite(run.file_offset, sort_output_.view());
}

absl::Status ExternalSorter::SwapRunBuffers() {
  ZIPPER_RETURN_IF_ERROR(sort_task_.Wait());
  std::swap(input_buffer_, sort_input_);
  input_buffer_.Clear();
  total_bytes_ += sort_input_.size();
  // Small initial runs let a small load be sorted while it is still arriving.
  target_run_bytes_ =
      std::clamp<size_t>(total_bytes_ / 4, kInitialRunBytes, memory_budget_.run_bytes());
  return absl::OkStatus();
}

absl::Status ExternalSorter::SortAndStoreRun() {
  Run& run = runs_.emplace_back();
  run.size = sort_input_.size();
  const bool in_memory = memory_reservation_.TryReserve(run.size);
  SortRun(run, in_memory ? run.bytes : sort_output_);
  if (in_memory) return absl::OkStatus();
  ZIPPER_ASSIGN_OR_RETURN(run.file_offset, AppendToSpillFile(sort_output_.view()));
  return absl::OkStatus();
}

void ExternalSorter::SortRun(Run& run, ByteWriter& out) {
  std::vector<std::string_view> keys;
  CollectKeys(sort_input_.view(), {}, keys);
  out.Clear();
  out.Reserve(run.size + kMaxVarintBytes);
  size_t next_index_offset = 0;
  VisitSorted(keys, [&](std::string_view key, std::string_view value) {
    if (out.size() >= next_index_offset) {
      next_index_offset = out.size() + index_interval_ -
                          (run.sparse_index.empty() ? index_jitter_() % index_interval_ : 0);
      run.sparse_index.push_back({std::string(key), out.size()});
      index_bytes_ += sizeof(IndexEntry) + key.size();
    }
    out.WriteLengthPrefixed(key);
    out.WriteLengthPrefixed(value);
  });
  if (index_bytes_ > memory_budget_.max_thread_bytes() / 2) DownsampleIndexes();
}

void ExternalSorter::DownsampleIndexes() {
  index_interval_ *= 2;
  index_bytes_ /= 2;
  for (Run& run : runs_) {
    if (run.sparse_index.empty()) continue;
    std::vector<IndexEntry> kept_entries;
    kept_entries.reserve((run.sparse_index.size() / 2) + 1);
    kept_entries.push_back(std::move(run.sparse_index[0]));
    for (size_t i = 1 + (index_jitter_() % 2); i < run.sparse_index.size(); i += 2) {
      kept_entries.push_back(std::move(run.sparse_index[i]));
    }
    run.sparse_index = std::move(kept_entries);
  }
}

absl::StatusOr<std::vector<KeyRange>> ExternalSorter::Finish() {
  is_finished_ = true;
  ZIPPER_RETURN_IF_ERROR(SwapRunBuffers());
  if (!sort_input_.empty()) ZIPPER_RETURN_IF_ERROR(SortAndStoreRun());
  for (Run& run : runs_) {
    if (!run.sparse_index.empty()) continue;
    ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
    ZIPPER_RETURN_IF_ERROR(SortSpilledRun(run));
  }
  FreeRunBuffers();
  std::vector<std::string_view> keys;
  std::vector<uint32_t> sizes;
  for (const Run& run : runs_) {
    for (size_t i = 0; i < run.sparse_index.size(); ++i) {
      const size_t end =
          i + 1 < run.sparse_index.size() ? run.sparse_index[i + 1].offset : run.size;
      keys.emplace_back(run.sparse_index[i].key);
      sizes.push_back(
          static_cast<uint32_t>(std::max(end - run.sparse_index[i].offset, index_interval_)));
    }
  }
  // Reading a chunk continues to the next index entry of every run. That overhead must not be much
  // larger than the chunk.
  const size_t max_chunk_bytes =
      std::clamp(runs_.size() * index_interval_, memory_budget_.chunk_bytes(),
                 memory_budget_.max_thread_bytes() / 4);
  const size_t chunk_bytes =
      std::clamp<size_t>(total_bytes_ / (kChunksPerThread * memory_budget_.thread_count()),
                         kMinChunkBytes, max_chunk_bytes);
  std::vector<KeyRange> ranges(1);
  size_t range_bytes = 0;
  for (const uint32_t entry_index : ArgSortKeys(keys)) {
    if (range_bytes >= chunk_bytes && keys[entry_index] > ranges.back().from) {
      ranges.back().to = keys[entry_index];
      ranges.push_back({std::string(keys[entry_index]), ""});
      range_bytes = 0;
    }
    range_bytes += sizes[entry_index];
  }
  return ranges;
}

absl::StatusOr<bool> ExternalSorter::CollectRange(const KeyRange& range, ByteWriter& spill_buffer,
                                                  std::vector<std::string_view>& keys) const {
  ByteWriter read_buffer;
  size_t collected_bytes = 0;
  spill_buffer.Clear();
  keys.clear();
  for (const Run& run : runs_) {
    const auto first = std::ranges::lower_bound(run.sparse_index, range.from, {}, &IndexEntry::key);
    const auto last = range.to.empty() ? run.sparse_index.end()
                                       : std::ranges::lower_bound(run.sparse_index, range.to, {},
                                                                  &IndexEntry::key);
    const size_t begin = first == run.sparse_index.begin() ? 0 : std::prev(first)->offset;
    const size_t size = (last == run.sparse_index.end() ? run.size : last->offset) - begin;
    if (size == 0) continue;
    const size_t previous_key_count = keys.size();
    if (run.bytes.empty()) {
      read_buffer.Clear();
      ZIPPER_RETURN_IF_ERROR(
          spill_file_->Read(run.file_offset + begin, size, read_buffer.Extend(size)));
    }
    const std::string_view records =
        run.bytes.empty() ? read_buffer.view() : run.bytes.view().substr(begin, size);
    CollectKeys(records, range, keys);
    if (keys.size() == previous_key_count) continue;
    const std::string_view last_value = GetValueAfterKey(keys.back());
    const char* start =
        keys[previous_key_count].data() - (keys[previous_key_count].size() < 0x80 ? 1 : 2);
    const std::string_view records_in_range(start, last_value.data() + last_value.size() - start);
    if (run.bytes.empty()) {
      keys.resize(previous_key_count);
      spill_buffer.WriteBytes(records_in_range);
    }
    collected_bytes += records_in_range.size();
    if (collected_bytes > memory_budget_.max_thread_bytes()) break;
  }
  CollectKeys(spill_buffer.view(), {}, keys);
  return collected_bytes <= memory_budget_.max_thread_bytes();
}

absl::Status ExternalSorter::ReadRange(
    const KeyRange& range, Chunk& chunk,
    absl::FunctionRef<absl::Status(const KeyRange& part)> visit) const {
  ZIPPER_ASSERT(is_finished_);
  std::vector<std::string_view> keys;
  for (KeyRange subrange = range;;) {
    ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
    ZIPPER_ASSIGN_OR_RETURN(const bool fits, CollectRange(subrange, chunk.spill_buffer, keys));
    if (!fits) {
      std::ranges::sort(keys);
      keys.erase(std::ranges::unique(keys).begin(), keys.end());
      if (keys.size() == 1) {
        return MakeError(Reason::kTooLarge, "one key has over ",
                         memory_budget_.max_thread_bytes() >> 20,
                         " MiB of rows in this load; check the key, split the load, or give the "
                         "server more memory");
      }
      subrange.to = keys[keys.size() / 2];
      continue;
    }
    chunk.records.clear();
    chunk.records.reserve(keys.size());
    VisitSorted(keys, [&](std::string_view key, std::string_view value) {
      chunk.records.push_back({key, value});
    });
    ZIPPER_RETURN_IF_ERROR(visit(subrange));
    if (subrange.to == range.to) return absl::OkStatus();
    subrange = {subrange.to, range.to};
  }
}

absl::Status ExternalSorter::Drain(absl::FunctionRef<absl::Status(const Record&)> visit) {
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<KeyRange> ranges, Finish());
  Chunk chunk;
  for (const KeyRange& range : ranges) {
    ZIPPER_RETURN_IF_ERROR(ReadRange(range, chunk, [&](const KeyRange& /*part*/) {
      for (const Record& record : chunk.records) ZIPPER_RETURN_IF_ERROR(visit(record));
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

}  // namespace zipper::storage
