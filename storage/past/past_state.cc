#include "storage/past/past_state.h"

#include <algorithm>

#include "storage/past/key_batches.h"

namespace zipper::storage {
namespace {

// An OverlayIndex has two bits for each version that it is sized for.
constexpr uint64_t kIndexVersionsPerKey = 8;
constexpr size_t kTypicalShadowRecordBytes = 256;
// Retained records take at most the staging quota divided by this.
constexpr uint64_t kRetainedStagingDivisor = 64;

// Refolds the keys of `batch` in parallel with other tasks, and adds their records in order.
absl::Status AddBatchRecords(const TableSnapshot& snapshot, const PastLedger& ledger,
                             const OrderedTask& task, const KeyBatch& batch,
                             ShadowRecords& records) {
  ByteWriter buffer;
  const auto flush_buffer = [&] {
    ZIPPER_RETURN_IF_ERROR(task.wait_for_predecessors());
    for (ByteReader in(buffer.view()); !in.done();) {
      const std::string_view record_key = in.ReadLengthPrefixed();
      records.keys.Add(GetBusinessKey(ColumnFamily::kVersions, record_key));
      ZIPPER_RETURN_IF_ERROR(records.run.Add(record_key, in.ReadLengthPrefixed()));
    }
    buffer.Clear();
    return absl::OkStatus();
  };
  const size_t max_buffer_bytes = snapshot.resources().memory_budget().chunk_bytes();
  const auto buffer_record = [&](std::string_view record_key, std::string_view value) {
    buffer.WriteLengthPrefixed(record_key);
    buffer.WriteLengthPrefixed(value);
    return buffer.size() < max_buffer_bytes ? absl::OkStatus() : flush_buffer();
  };
  KeyRefolder refolder(snapshot, ledger, batch.access_pattern, batch.range);
  for (const ExternalSorter::Record& record : batch.records) {
    ZIPPER_RETURN_IF_ERROR(AddShadowRecords(record.key, ledger, refolder, buffer_record));
  }
  return flush_buffer();
}

}  // namespace

ShadowRecords::ShadowRecords(Resources& resources, uint64_t max_key_count)
    : run(resources),
      keys(std::min<uint64_t>(kIndexVersionsPerKey * max_key_count,
                              2 * resources.memory_budget().run_bytes()),
           resources.memory_budget().required_memory()) {
  keys.MarkComplete();
}

absl::Status AddShadowRecords(
    std::string_view key, const PastLedger& ledger, KeyRefolder& refolder,
    absl::FunctionRef<absl::Status(std::string_view record_key, std::string_view value)> add) {
  ZIPPER_RETURN_IF_ERROR(refolder.Read(key, ledger.earliest_time));
  ZIPPER_RETURN_IF_ERROR(refolder.Refold(key));
  ByteWriter record;
  record.Reserve(kTypicalShadowRecordBytes);
  // Without a `version`, adds a tombstone.
  const auto add_record = [&](Time start, const Version* version) {
    record.Clear();
    AppendRecordKey(ColumnFamily::kVersions, key, {EncodeTime(start)}, record);
    const size_t key_size = record.size();
    if (version != nullptr) {
      record.WriteVarint(static_cast<uint64_t>(Number(version->surrogate_key)));
      AppendVersionBody({.version = *version}, record);
    }
    return add(record.view().substr(0, key_size), record.GetSuffix(key_size));
  };
  const std::span<const Version> past = refolder.past_versions();
  const std::span<const Version> current = refolder.current_versions();
  auto past_version = past.rbegin();
  auto current_version = current.rbegin();
  while (past_version != past.rend() || current_version != current.rend()) {
    const bool has_current = current_version != current.rend();
    if (past_version == past.rend() ||
        (has_current && current_version->start > past_version->start)) {
      ZIPPER_RETURN_IF_ERROR(add_record((current_version++)->start, nullptr));
      continue;
    }
    const Version& version = *past_version++;
    refolder.RecordRead(version.row);
    const bool is_replaced = has_current && current_version->start == version.start;
    if (is_replaced && IsSameVersion(*current_version++, version)) continue;
    ZIPPER_RETURN_IF_ERROR(add_record(version.start, &version));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const ShadowRecords>> PastState::GetOrBuildRecords(
    const TableSnapshot& snapshot) {
  ZIPPER_RETURN_IF_ERROR(ledger_.missing_keys_status);
  if (!LockUnlessCancelled(build_mutex_)) return MakeCancelledError();
  const MutexLock lock(build_mutex_, std::adopt_lock);
  if (auto built_records = FindRecords()) return built_records;
  ExternalSorter keys = snapshot.resources().MakeSorter();
  ZIPPER_RETURN_IF_ERROR(ledger_.AddChangedKeys(snapshot, keys));
  auto records = std::make_shared<ShadowRecords>(snapshot.resources(), keys.record_count());
  ZIPPER_RETURN_IF_ERROR(
      ForEachKeyBatch(snapshot, keys, [&](const OrderedTask& task, const KeyBatch& batch) {
        return AddBatchRecords(snapshot, ledger_, task, batch, *records);
      }));
  const uint64_t staging_bytes = snapshot.resources().staging_area().quota().limit();
  if (records->run.spilled_bytes() <= staging_bytes / kRetainedStagingDivisor) {
    retained_records_ = records;
  }
  records_.store(records);
  return records;
}

}  // namespace zipper::storage
