#include "storage/write/merge.h"

#include <algorithm>
#include <deque>

#include "model/assert.h"
#include "storage/engine/row_time_keys.h"
#include "storage/util/ordered_tasks.h"
#include "storage/write/key_merger.h"

namespace zipper::storage {
namespace {

constexpr size_t kPrefetchDistance = 4;
constexpr uint64_t kTypicalRecordBytes = 128;

void PrefetchRecord(const ExternalSorter::Record& record) {
  __builtin_prefetch(record.key.data());
  __builtin_prefetch(record.value.data() + (record.value.size() / 2));
  __builtin_prefetch(record.value.data() + record.value.size());
}

class ParallelMerger {
 public:
  ParallelMerger(const MergeSpec& spec, CommitBuilder& builder)
      : spec_(spec),
        builder_(builder),
        base_(builder.base()),
        is_snapshot_load_(spec.plan != nullptr && spec.plan->spec.snapshot),
        access_(is_snapshot_load_ ? AccessPattern::kSequential
                                  : ChooseAccessPattern(base_, spec.keys.record_count())) {}

  absl::StatusOr<MergeResult> Run() {
    ZIPPER_RETURN_IF_ERROR(builder_.WaitForMemory(EstimateInputBytes()));
    ZIPPER_ASSIGN_OR_RETURN(const std::vector<KeyRange> ranges, spec_.keys.Finish());
    // One worker more than `thread_count` keeps the cores busy while a worker waits for earlier
    // tasks.
    const size_t worker_count =
        std::min<size_t>(base_.resources().options().thread_count + 1, ranges.size());
    std::deque<Worker> workers;
    for (size_t i = 0; i < worker_count; ++i) {
      workers.emplace_back(spec_, base_, builder_.commit_number());
    }
    ZIPPER_RETURN_IF_ERROR(
        RunOrderedTasks(ranges.size(), worker_count, [&](const OrderedTask& task) {
          Worker& worker = workers[task.worker_index];
          return spec_.keys.ReadRange(
              ranges[task.index], worker.chunk,
              [&](const KeyRange& subrange) { return MergeRange(task, subrange, worker); });
        }));
    ZIPPER_RETURN_IF_ERROR(GetRowErrorStatus());

    MergeResult total{.counts = {.unchanged = spec_.withheld_row_count},
                      .live_key_count = spec_.withheld_row_count};
    for (const Worker& worker : workers) {
      const MergeResult& partial = worker.merger.result();
      total.counts.inserted += partial.counts.inserted;
      total.counts.changed += partial.counts.changed;
      total.counts.deleted += partial.counts.deleted;
      total.counts.unchanged += partial.counts.unchanged;
      total.withdrawn_count += partial.withdrawn_count;
      total.dropped_row_count += partial.dropped_row_count;
      total.readded_key_count += partial.readded_key_count;
      total.ranges.Add(partial.ranges);
      total.live_key_count += partial.live_key_count;
      total.closed_key_count += partial.closed_key_count;
      total.earliest_creation_time =
          std::min(total.earliest_creation_time, partial.earliest_creation_time);
    }
    return total;
  }

 private:
  struct Worker {
    Worker(const MergeSpec& spec, const TableSnapshot& base, uint64_t commit_number)
        : merger(spec, base, commit_number) {}

    KeyMerger merger;
    ExternalSorter::Chunk chunk;
    std::string omitted_key;
  };

  uint64_t EstimateInputBytes() const {
    // An undo or a redo folds its keys again from the earliest toggled statement on.
    if (spec_.earliest_toggled_time != Time::Open()) return CommitMemory::kUnknownInputBytes;
    return spec_.keys.size_bytes() +
           (is_snapshot_load_ ? base_.state.live_keys() * kTypicalRecordBytes : 0);
  }

  absl::Status MergeRange(const OrderedTask& task, const KeyRange& range, Worker& worker) {
    HistoryReader reader(base_, access_, range);
    // A snapshot also deletes the stored keys in its scope that it omits.
    const KeyRange scope_range =
        is_snapshot_load_ ? range.Intersect(KeyRange::WithPrefix(spec_.plan->scope)) : KeyRange{};
    std::string_view previous_key;
    std::span<const ExternalSorter::Record> records = worker.chunk.records;
    while (true) {
      if (records.size() > kPrefetchDistance) PrefetchRecord(records[kPrefetchDistance]);
      std::string_view key = records.empty() ? "" : records.front().key;
      if (is_snapshot_load_ && (key.empty() || key > scope_range.from)) {
        ZIPPER_ASSIGN_OR_RETURN(const std::string_view stored_key,
                                previous_key.empty() || previous_key < scope_range.from
                                    ? reader.SeekToKey(scope_range.from)
                                    : reader.SeekPastKey(previous_key));
        if (!stored_key.empty() && (key.empty() || stored_key < key) &&
            !scope_range.EndsAtOrBefore(stored_key)) {
          key = worker.omitted_key = stored_key;
        }
      }
      if (key.empty()) break;
      size_t record_count = 0;
      while (record_count < records.size() && records[record_count].key == key) ++record_count;
      if (record_count > 0 || spec_.withheld_keys == nullptr ||
          !spec_.withheld_keys->IsUnchanged(key)) {
        ZIPPER_RETURN_IF_ERROR(worker.merger.MergeKey(key, records.first(record_count), reader));
      }
      ZIPPER_RETURN_IF_ERROR(CheckProgress(task, worker));
      records = records.subspan(record_count);
      previous_key = key;
    }
    return FlushWorker(task, worker);
  }

  // Checks for cancellation, and flushes the worker when its buffer is full.
  absl::Status CheckProgress(const OrderedTask& task, Worker& worker) {
    ZIPPER_RETURN_IF_ERROR(base_.CheckNotAborted());
    const bool is_full = worker.merger.mutations().size_bytes() >
                         2 * base_.resources().memory_budget().chunk_bytes();
    return is_full ? FlushWorker(task, worker) : absl::OkStatus();
  }

  // Waits for all earlier tasks, then moves the worker's mutations to `builder_` and its row errors
  // to `errors_`.
  absl::Status FlushWorker(const OrderedTask& task, Worker& worker) {
    ZIPPER_RETURN_IF_ERROR(task.wait_for_predecessors());
    errors_.Add(std::exchange(worker.merger.errors(), {}));
    if (errors_.empty()) return builder_.DrainBuffer(worker.merger.mutations());
    worker.merger.mutations().Clear();
    return absl::OkStatus();
  }

  absl::Status GetRowErrorStatus() const {
    return errors_.empty() ? absl::OkStatus() : errors_.ToStatus(*spec_.origins);
  }

  const MergeSpec& spec_;
  CommitBuilder& builder_;
  const TableSnapshot& base_;
  const bool is_snapshot_load_;
  const AccessPattern access_;
  RowErrors errors_;
};

}  // namespace

absl::StatusOr<MergeResult> MergeKeys(const MergeSpec& spec, CommitBuilder& builder) {
  ZIPPER_ASSERT((spec.plan == nullptr) == (spec.origins == nullptr));
  const TableSnapshot& base = builder.base();
  std::optional<IncomingSnapshot> incoming;
  if (spec.plan != nullptr && spec.plan->spec.snapshot && base.state.has_pruned()) {
    incoming = {spec.plan->date, spec.plan->scope};
  }
  if (incoming || spec.earliest_toggled_time != Time::Open()) {
    ZIPPER_RETURN_IF_ERROR(AddKeysWithAffectedRowTimes(base, base.active_loads, spec.active_loads,
                                                       spec.keys, incoming));
  }
  return ParallelMerger(spec, builder).Run();
}

}  // namespace zipper::storage
