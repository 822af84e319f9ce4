// Point-in-time lookups by business key and time.
#include <algorithm>

#include "model/assert.h"
#include "storage/engine/pruned_key_reader.h"
#include "storage/engine/resources.h"
#include "storage/engine/version_iterator.h"
#include "storage/read/packed_version.h"
#include "storage/read/version_block_builder.h"
#include "storage/sort/key_sort.h"
#include "storage/table_view.h"
#include "storage/util/ordered_tasks.h"

namespace zipper::storage {
namespace {

// Estimates for each lookup: the memory that sorting it takes, and the size of its result.
constexpr size_t kSortBytesPerLookup = 48;
constexpr size_t kTypicalResultBytes = 112;
constexpr size_t kMinKeysForParallelLookup = 256;
constexpr size_t kPrefetchDistance = 8;

struct LookupResult {
  Version version;
  Miss miss = Miss::kNone;
};

// Looks up keys on one thread. Not thread-safe.
class VersionFinder {
 public:
  VersionFinder(const TableSnapshot& snapshot, AccessPattern access, bool extend_first,
                bool reads_rows)
      : snapshot_(snapshot),
        version_cursor_(snapshot, access, {}, reads_rows ? PageParts::kAll : PageParts::kNarrow),
        chain_cursor_(snapshot, AccessPattern::kRandomCached),
        pruned_keys_(snapshot),
        extend_first_(extend_first),
        reads_rows_(reads_rows) {}

  // `result.version.row` is valid until the next call.
  // REQUIRES: calls are in ascending order of `key`, then descending order of `time`.
  absl::Status FindVersion(std::string_view key, Time time, LookupResult& result) {
    result = {};
    version_cursor_.SeekForward(key, time);
    const bool has_started = version_cursor_.IsAtKey(key);
    ZIPPER_RETURN_IF_ERROR(has_started ? DecodeResult(version_cursor_, result)
                                       : version_cursor_.status());
    if (has_started && result.version.Covers(time)) return absl::OkStatus();
    if (time < snapshot_.pruned_before()) {
      result.miss = Miss::kPruned;
      return absl::OkStatus();
    }
    if (!has_started) {
      ZIPPER_ASSIGN_OR_RETURN(const auto pruned_slots, pruned_keys_.ReadPrunedSlots(key));
      if (!pruned_slots) return FindFirstVersion(key, time, result);
    }
    result.miss = Miss::kDeleted;
    return absl::OkStatus();
  }

 private:
  // Handles a time before any version of `key`: returns the first version if `extend_first_` is
  // set, and a miss otherwise.
  absl::Status FindFirstVersion(std::string_view key, Time time, LookupResult& result) {
    if (time == Time::Latest()) {
      result.miss = Miss::kUnknownKey;
      return absl::OkStatus();
    }
    if (extend_first_) {
      chain_cursor_.SeekEarliest(key);
    } else {
      chain_cursor_.SeekForward(key);
    }
    if (extend_first_ && chain_cursor_.IsAtKey(key)) {
      // Without the prune's records, the earliest retained version may not be the key's first.
      if (!pruned_keys_.is_complete()) result.miss = Miss::kPruned;
      return DecodeResult(chain_cursor_, result);
    }
    result.miss = chain_cursor_.IsAtKey(key) ? Miss::kBeforeFirst : Miss::kUnknownKey;
    return chain_cursor_.status();
  }

  absl::Status DecodeResult(VersionIterator& versions, LookupResult& result) const {
    return versions.ReadVersion(result.version, reads_rows_) ? absl::OkStatus()
                                                             : MakeCorruptRecordError("version");
  }

  const TableSnapshot& snapshot_;
  VersionIterator version_cursor_;
  VersionIterator chain_cursor_;
  PrunedKeyReader pruned_keys_;
  bool extend_first_;
  bool reads_rows_;
};

// The buffered lookup requests, and their results.
struct PendingLookups {
  ByteWriter encoded_requests;
  std::vector<size_t> request_end_offsets;
  std::vector<Miss> misses;
  std::vector<char*> packed_results;
  std::vector<Arena> arenas;
  size_t reserved_bytes = 0;  // Work memory reserved for the results.
};

// Executes lookups in key order, and sends the results in request order.
class LookupBatch final : public LookupStream {
 public:
  LookupBatch(const TableSnapshot& snapshot, LookupSpec spec, Projector projector,
              const Sink<VersionBlock>& sink)
      : snapshot_(snapshot),
        spec_(std::move(spec)),
        reads_rows_(projector.reads_row()),
        block_builder_(snapshot, std::move(projector), AccessPattern::kRandomCached, true, sink),
        reservation_(snapshot.resources().memory_budget().work_memory()) {}

  absl::Status Add(const KeyBlock& keys) override {
    const size_t size_before = pending_.encoded_requests.size();
    ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(snapshot_.table_name, EncodeRequests(keys)));
    if (!keys.defer) return Flush();
    const size_t request_bytes = pending_.encoded_requests.size() - size_before;
    const size_t result_bytes =
        request_bytes +
        (keys.rows * (reads_rows_ ? kTypicalResultBytes : sizeof(PackedVersionHeader)));
    if (!reservation_.TryReserve(request_bytes + (keys.rows * kSortBytesPerLookup) +
                                 result_bytes)) {
      return Flush();
    }
    pending_.reserved_bytes += result_bytes;
    return absl::OkStatus();
  }

  absl::Status Flush() override {
    ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(snapshot_.table_name, ExecutePending()));
    pending_ = {};
    reservation_.Release();
    return absl::OkStatus();
  }

 private:
  absl::Status EncodeRequests(const KeyBlock& block) {
    const TableLayout& layout = *snapshot_.layout;
    ZIPPER_RETURN_IF_ERROR(layout.CheckKeyColumnCount(block.keys.size()));
    for (const Column& column : block.keys) ZIPPER_RETURN_IF_ERROR(column.CheckShape(block.rows));
    if (!block.times.empty()) ZIPPER_RETURN_IF_ERROR(block.times.CheckShape(block.rows));
    Time time = Time::Latest();
    if (!spec_.as_of.empty()) {
      ZIPPER_ASSIGN_OR_RETURN(time, layout.calendar.Parse(spec_.as_of));
    }
    for (size_t row = 0; row < block.rows; ++row) {
      absl::Status status = EncodeRequest(block, row, time);
      if (!status.ok()) {
        if (row_count_ + block.rows == 1) return status;
        return AddErrorContext(absl::StrCat("row ", row_count_ + row + 1), status);
      }
      pending_.request_end_offsets.push_back(pending_.encoded_requests.size());
    }
    row_count_ += block.rows;
    return absl::OkStatus();
  }

  // Executes the pending lookups in passes. Halves `max_keys_per_pass_` whenever the results of a
  // pass exceed the memory limit.
  absl::Status ExecutePending() {
    const size_t request_count = pending_.misses.size();
    const size_t memory_limit =
        snapshot_.resources().memory_budget().max_thread_bytes() + pending_.reserved_bytes;
    for (size_t begin = 0; begin < request_count;) {
      const size_t count =
          std::min({max_keys_per_pass_, memory_limit / kSortBytesPerLookup, request_count - begin});
      const absl::Status status = FindVersions(begin, count, memory_limit);
      if (HasReason(status, Reason::kTooLarge) && count > 1) {
        max_keys_per_pass_ = count / 2;
        continue;
      }
      ZIPPER_RETURN_IF_ERROR(status);
      ZIPPER_RETURN_IF_ERROR(SendResults(begin, count));
      begin += count;
    }
    return block_builder_.Flush();
  }

  absl::Status EncodeRequest(const KeyBlock& block, size_t row, Time time) {
    const TableLayout& layout = *snapshot_.layout;
    Miss& miss = pending_.misses.emplace_back(Miss::kNone);
    if (std::ranges::any_of(block.keys, [&](const Column& column) { return column[row].null; })) {
      miss = Miss::kNullKey;
      return absl::OkStatus();
    }
    if (!block.times.empty()) {
      if (block.times[row].null) {
        miss = Miss::kNullTime;
        return absl::OkStatus();
      }
      ZIPPER_ASSIGN_OR_RETURN(const Moment moment, layout.ReadMoment(block.times, row));
      time = layout.calendar.ToTime(moment);
    }
    for (size_t i = 0; i < block.keys.size(); ++i) {
      ZIPPER_RETURN_IF_ERROR(layout.AppendKeyColumn(i, block.keys[i][row], block.keys[i].type,
                                                    pending_.encoded_requests, scratch_));
    }
    pending_.encoded_requests.WriteBigEndian(EncodeTime(time));
    return absl::OkStatus();
  }

  // Returns the business key and time of `row`, encoded as a version's record key. It is empty if
  // the key or the time is NULL, which is already recorded as a miss.
  std::string_view GetRequest(size_t row) const {
    const size_t begin = row == 0 ? 0 : pending_.request_end_offsets[row - 1];
    return pending_.encoded_requests.view().substr(begin,
                                                   pending_.request_end_offsets[row] - begin);
  }

  // Looks up the requests [begin, begin + count). Returns TOO_LARGE if their results exceed
  // `memory_limit`.
  absl::Status FindVersions(size_t begin, size_t count, size_t memory_limit) {
    ZIPPER_ASSERT(begin + count <= pending_.request_end_offsets.size());
    std::vector<std::string_view> requests(count);
    for (size_t i = 0; i < count; ++i) requests[i] = GetRequest(begin + i);
    const std::vector<uint32_t> sorted_indexes = ArgSortKeys(requests);
    const AccessPattern access = ChooseAccessPattern(snapshot_, count);
    const size_t task_count =
        count < kMinKeysForParallelLookup ? 1 : snapshot_.resources().options().thread_count;
    pending_.packed_results.resize(count);
    pending_.arenas = std::vector<Arena>(task_count);
    return RunOrderedTasks(task_count, task_count, [&](const OrderedTask& task) {
      VersionFinder finder(snapshot_, access, spec_.extend_first, reads_rows_);
      LookupResult result;
      Arena arena;
      size_t remaining_bytes = memory_limit / task_count;
      const size_t end = count * (task.index + 1) / task_count;
      for (size_t i = count * task.index / task_count; i < end; ++i) {
        if (i + (2 * kPrefetchDistance) < end) {
          __builtin_prefetch(&requests[sorted_indexes[i + (2 * kPrefetchDistance)]]);
          __builtin_prefetch(requests[sorted_indexes[i + kPrefetchDistance]].data());
          __builtin_prefetch(
              static_cast<void*>(&pending_.packed_results[sorted_indexes[i + kPrefetchDistance]]),
              1);
        }
        const std::string_view request = requests[sorted_indexes[i]];
        if (request.empty()) continue;
        ZIPPER_RETURN_IF_ERROR(snapshot_.CheckNotAborted());
        const std::string_view key = GetBusinessKey(ColumnFamily::kVersions, request);
        const RecordSuffix suffix{ByteReader(request.substr(key.size())).ReadBigEndian()};
        ZIPPER_RETURN_IF_ERROR(finder.FindVersion(key, suffix.time(), result));
        if (result.miss != Miss::kNone) {
          pending_.misses[begin + sorted_indexes[i]] = result.miss;
          continue;
        }
        const size_t packed_size = GetPackedSize(key, result.version);
        if (packed_size > remaining_bytes) {
          return MakeError(Reason::kTooLarge, "the lookup results exceed the memory limit of ",
                           memory_limit, " bytes");
        }
        remaining_bytes -= packed_size;
        PackVersion(key, result.version,
                    pending_.packed_results[sorted_indexes[i]] = arena.Allocate(packed_size));
      }
      pending_.arenas[task.index] = std::move(arena);
      return absl::OkStatus();
    });
  }

  absl::Status SendResults(size_t begin, size_t count) {
    for (size_t i = 0; i < count; ++i) {
      if (const size_t next = i + kPrefetchDistance;
          next < count && pending_.packed_results[next] != nullptr) {
        __builtin_prefetch(pending_.packed_results[next]);
        __builtin_prefetch(pending_.packed_results[next] + kTypicalResultBytes / 2);
        __builtin_prefetch(pending_.packed_results[next] + kTypicalResultBytes);
      }
      if (const Miss miss = pending_.misses[begin + i]; miss != Miss::kNone) {
        ZIPPER_RETURN_IF_ERROR(block_builder_.AddMiss(miss));
        continue;
      }
      const char* packed = pending_.packed_results[i];
      ZIPPER_ASSERT(packed != nullptr);
      const auto [key, version] = UnpackVersion(packed);
      ZIPPER_RETURN_IF_ERROR(block_builder_.Add(key, version));
    }
    return absl::OkStatus();
  }

  const TableSnapshot& snapshot_;
  const LookupSpec spec_;
  const bool reads_rows_;
  VersionBlockBuilder block_builder_;
  Quota::Reservation reservation_;
  size_t max_keys_per_pass_ = SIZE_MAX;
  uint64_t row_count_ = 0;  // Of the earlier blocks.
  PendingLookups pending_;
  std::string scratch_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<LookupStream>> TableView::BeginLookups(
    LookupSpec spec, const Sink<VersionBlock>& sink) const {
  absl::StatusOr<Projector> projector = Projector::Make(*snapshot_->layout, spec.projection);
  ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(snapshot_->table_name, projector.status()));
  return std::make_unique<LookupBatch>(*snapshot_, std::move(spec), *std::move(projector), sink);
}

absl::Status TableView::LookUpAsOf(const LookupSpec& spec, const KeyBlock& keys,
                                   const Sink<VersionBlock>& sink) const {
  ZIPPER_ASSIGN_OR_RETURN(const std::unique_ptr<LookupStream> lookups, BeginLookups(spec, sink));
  ZIPPER_RETURN_IF_ERROR(lookups->Add(keys));
  return lookups->Flush();
}

}  // namespace zipper::storage
