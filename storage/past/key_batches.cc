#include "storage/past/key_batches.h"

#include <algorithm>
#include <vector>

#include "storage/engine/resources.h"

namespace zipper::storage {
namespace {

constexpr size_t kKeysPerBatch = 2048;

void RemoveDuplicateKeys(std::vector<ExternalSorter::Record>& records) {
  size_t count = 0;
  for (const ExternalSorter::Record& record : records) {
    if (count == 0 || records[count - 1].key != record.key) {
      records[count++] = record;
    } else if (!record.value.empty()) {
      records[count - 1] = record;
    }
  }
  records.resize(count);
}

// The sorter's ranges are sized for one thread each, but all threads share a chunk here. Joins
// adjacent `ranges`, which have `total_bytes` of records, until each has about `target_bytes`.
std::vector<KeyRange> JoinRanges(const std::vector<KeyRange>& ranges, uint64_t total_bytes,
                                 uint64_t target_bytes) {
  const size_t step = std::max<uint64_t>(ranges.size() * target_bytes / (total_bytes + 1), 1);
  std::vector<KeyRange> joined_ranges;
  for (size_t i = 0; i < ranges.size(); i += step) {
    joined_ranges.push_back({ranges[i].from, ranges[std::min(i + step, ranges.size()) - 1].to});
  }
  return joined_ranges;
}

}  // namespace

absl::Status ForEachKeyBatch(
    const TableSnapshot& snapshot, ExternalSorter& keys,
    absl::FunctionRef<absl::Status(const OrderedTask&, const KeyBatch&)> process) {
  AccessPattern access_pattern = ChooseAccessPattern(snapshot, keys.record_count());
  // Recently touched keys are adjacent in the overlay, however distant they are in the pages, so a
  // cursor that has read one is usually at the next.
  if (access_pattern == AccessPattern::kRandom) access_pattern = AccessPattern::kSkipSequential;
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<KeyRange> ranges, keys.Finish());
  ExternalSorter::Chunk chunk;
  const auto process_chunk = [&](const KeyRange& /*subrange*/) {
    RemoveDuplicateKeys(chunk.records);
    const size_t batch_count = (chunk.records.size() + kKeysPerBatch - 1) / kKeysPerBatch;
    if (batch_count == 0) return absl::OkStatus();
    // One more than `thread_count` keeps the cores busy while a worker waits for earlier tasks.
    const size_t worker_count =
        std::min<size_t>(snapshot.resources().options().thread_count + 1, batch_count);
    return RunOrderedTasks(batch_count, worker_count, [&](const OrderedTask& task) {
      std::span<const ExternalSorter::Record> records = chunk.records;
      records = records.subspan(task.index * kKeysPerBatch);
      records = records.first(std::min(records.size(), kKeysPerBatch));
      return process(
          task, {records,
                 {std::string(records.front().key), KeyRange::WithPrefix(records.back().key).to},
                 access_pattern});
    });
  };
  const size_t target_bytes = snapshot.resources().memory_budget().chunk_bytes() / 4;
  for (const KeyRange& range : JoinRanges(ranges, keys.size_bytes(), target_bytes)) {
    ZIPPER_RETURN_IF_ERROR(keys.ReadRange(range, chunk, process_chunk));
  }
  return absl::OkStatus();
}

}  // namespace zipper::storage
