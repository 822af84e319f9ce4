#include "storage/retention/erasure_log.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "storage/engine/erasure_markers.h"
#include "storage/engine/history_reader.h"
#include "storage/engine/metadata.h"
#include "storage/retention/erase.h"
#include "storage/retention/key_removal.h"
#include "storage/retention/retention.h"

namespace zipper::storage {
namespace {

// A lift keeps the sequence of the erase that it follows.
bool IsLaterMarker(const StoredErasureMarker& a, const StoredErasureMarker& b) {
  return std::tuple(a.sequence(), a.lifted()) > std::tuple(b.sequence(), b.lifted());
}

// Returns the records of `from` that `log` lacks. A record is identified by its time.
std::vector<StoredErasure> FindMissingErasures(const StoredErasureLog& from,
                                               const StoredErasureLog& log) {
  absl::flat_hash_set<int64_t> known_times;
  for (const StoredErasure& erasure : log.erasures()) known_times.insert(erasure.at_micros());
  std::vector<StoredErasure> missing_erasures;
  for (const StoredErasure& erasure : from.erasures()) {
    if (!known_times.contains(erasure.at_micros())) missing_erasures.push_back(erasure);
  }
  return missing_erasures;
}

// Returns the keys that match `predicate`, sorted. Pruned keys are only in the key lists, and a key
// that has only deletes may be in none.
absl::StatusOr<std::vector<std::string>> FindKeys(
    const TableSnapshot& base, absl::FunctionRef<bool(std::string_view key)> predicate) {
  std::set<std::string> keys;
  ZIPPER_RETURN_IF_ERROR(ForEachListedKey(base, [&](std::string_view key) {
    if (predicate(key)) keys.emplace(key);
  }));
  HistoryReader reader(base, AccessPattern::kSequential);
  ZIPPER_ASSIGN_OR_RETURN(std::string_view key, reader.SeekToKey(""));
  while (!key.empty()) {
    ZIPPER_RETURN_IF_ERROR(base.CheckNotAborted());
    if (predicate(key)) keys.emplace(key);
    ZIPPER_ASSIGN_OR_RETURN(key, reader.SeekPastKey(std::string(key)));
  }
  return std::vector(keys.begin(), keys.end());
}

absl::Status RemoveKeysByHash(const absl::flat_hash_set<std::string>& key_hashes,
                              CommitBuilder& builder) {
  ZIPPER_RETURN_IF_ERROR(builder.WaitForMemory());
  const KeyHasher hasher(builder.base().state);
  const auto is_erased = [&](std::string_view key) {
    const KeyHasher::Hash hash = hasher.ComputeHash(key);
    return key_hashes.contains(absl::string_view(hash.data(), hash.size()));
  };
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> keys, FindKeys(builder.base(), is_erased));
  ZIPPER_RETURN_IF_ERROR(RemoveKeys(keys, builder).status());
  // If a skipped file is repaired later, UnarchiveHistory omits the keys that have markers.
  return EraseFromArchives(is_erased, MissingArchivePolicy::kSkipMissingOrCorrupt, builder)
      .status();
}

}  // namespace

absl::StatusOr<StoredErasureLog> ExportErasureLog(const TableSnapshot& snapshot) {
  StoredErasureLog log;
  log.set_table_id(snapshot.state.table_id());
  ZIPPER_ASSIGN_OR_RETURN(const ErasureMarkers markers, ErasureMarkers::Open(snapshot, 0));
  ZIPPER_RETURN_IF_ERROR(
      markers.ForEach([&](std::string_view key_hash, const StoredErasureMarker& marker) {
        StoredErasureLog::Entry& entry = *log.add_entries();
        entry.set_key_hash(std::string(key_hash));
        *entry.mutable_marker() = marker;
      }));
  for (uint64_t index = 0; index < snapshot.state.erasures(); ++index) {
    ZIPPER_ASSIGN_OR_RETURN(*log.add_erasures(), ReadErasure(snapshot, index));
  }
  return log;
}

bool MergeErasureLog(const StoredErasureLog& from, StoredErasureLog& into) {
  into.set_table_id(from.table_id());
  const std::vector<StoredErasure> missing_erasures = FindMissingErasures(from, into);
  into.mutable_erasures()->Add(missing_erasures.begin(), missing_erasures.end());
  bool has_changed = !missing_erasures.empty();

  std::map<std::string, StoredErasureMarker> markers_by_hash;
  for (const auto& entry : into.entries()) markers_by_hash[entry.key_hash()] = entry.marker();
  for (const auto& entry : from.entries()) {
    StoredErasureMarker& marker = markers_by_hash[entry.key_hash()];
    if (!IsLaterMarker(entry.marker(), marker)) continue;
    marker = entry.marker();
    has_changed = true;
  }
  into.clear_entries();
  for (const auto& [key_hash, marker] : markers_by_hash) {
    StoredErasureLog::Entry& entry = *into.add_entries();
    entry.set_key_hash(key_hash);
    *entry.mutable_marker() = marker;
  }
  return has_changed;
}

absl::Status ApplyErasureLog(const StoredErasureLog& log, CommitBuilder& builder) {
  const TableSnapshot& base = builder.base();
  builder.RequirePurge();
  ZIPPER_ASSIGN_OR_RETURN(const ErasureMarkers markers,
                          ErasureMarkers::Open(base, log.entries_size()));
  absl::flat_hash_set<std::string> erased_hashes;
  bool has_new_marker = false;
  for (const StoredErasureLog::Entry& entry : log.entries()) {
    ZIPPER_ASSIGN_OR_RETURN(const auto stored, markers.FindByHash(entry.key_hash()));
    StoredErasureMarker marker = entry.marker();
    if (stored && !IsLaterMarker(marker, *stored)) continue;
    // If only the lift is new, the table's history of the key was loaded after the erase.
    const bool has_erase = stored && stored->sequence() == marker.sequence();
    marker.set_commit(has_erase ? stored->commit() : builder.commit_number());
    if (!has_erase) erased_hashes.insert(entry.key_hash());
    has_new_marker = true;
    ZIPPER_RETURN_IF_ERROR(
        builder.PutMetadata(MakeErasureMarkerKey(entry.key_hash()), EncodeErasureMarker(marker)));
  }
  if (!has_new_marker) {
    builder.Discard();
    return absl::OkStatus();
  }
  ZIPPER_ASSIGN_OR_RETURN(const StoredErasureLog table_log, ExportErasureLog(base));
  for (const StoredErasure& erasure : FindMissingErasures(log, table_log)) {
    ZIPPER_RETURN_IF_ERROR(AppendErasure(erasure, builder));
  }
  ZIPPER_RETURN_IF_ERROR(
      builder.RecordCommit(erased_hashes.empty() ? CommitKind::kLift : CommitKind::kErase, "",
                           "repeated the erasures that this copy of the table lacked"));
  return erased_hashes.empty() ? absl::OkStatus() : RemoveKeysByHash(erased_hashes, builder);
}

}  // namespace zipper::storage
