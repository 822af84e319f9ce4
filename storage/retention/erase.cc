#include "storage/retention/erase.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "model/erase_limit.h"
#include "storage/engine/erasure_markers.h"
#include "storage/engine/history_reader.h"
#include "storage/engine/metadata.h"
#include "storage/retention/key_removal.h"
#include "storage/retention/retention.h"

namespace zipper::storage {
namespace {

absl::StatusOr<std::vector<std::string>> EncodeDistinctKeys(const TableLayout& layout,
                                                            const EraseSpec& spec) {
  std::vector<std::string> keys;
  for (const std::vector<std::string>& key_values : spec.keys) {
    absl::StatusOr<std::string> key = layout.EncodeKey(key_values);
    if (!key.ok() && spec.keys.size() > 1) {
      return AddErrorContext(absl::StrCat("keys[", keys.size(), "]"), key.status());
    }
    ZIPPER_ASSIGN_OR_RETURN(keys.emplace_back(), std::move(key));
  }
  std::ranges::sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  return keys;
}

absl::StatusOr<Time> FindLatestActiveTime(const TableSnapshot& base, HistoryReader& reader,
                                          std::string_view key) {
  Arena arena;
  StoredHistory stored;
  ZIPPER_RETURN_IF_ERROR(reader.Read(key, Time::Open(), arena, stored));
  Time latest_time = Time::Beginning();
  for (const Statement& statement : stored.history.statements) {
    if (base.active_loads.Contains(statement.load)) latest_time = statement.time;
  }
  // A snapshot has a statement for every key in its scope, which is usually implicit.
  for (Position position{latest_time};
       const SnapshotLoad* snapshot = base.ledger->snapshots.FindNext(key, position);
       position = snapshot->position) {
    if (base.active_loads.Contains(snapshot->position.load)) latest_time = snapshot->position.time;
  }
  return latest_time;
}

// A repeated erase never lowers the cutoff, and never ends a permanent erasure.
absl::Status WriteMarkers(std::span<const std::string> keys, bool permanent, int64_t now_micros,
                          CommitBuilder& builder) {
  const TableSnapshot& base = builder.base();
  ZIPPER_ASSIGN_OR_RETURN(const ErasureMarkers markers, ErasureMarkers::Open(base, keys.size()));
  HistoryReader reader(base, AccessPattern::kRandom);
  for (const std::string& key : keys) {
    ZIPPER_RETURN_IF_ERROR(base.CheckNotAborted());
    const std::string key_hash = markers.hasher().ComputeHashString(key);
    ZIPPER_ASSIGN_OR_RETURN(const auto previous, markers.Find(key));
    ZIPPER_ASSIGN_OR_RETURN(const Time latest_time, FindLatestActiveTime(base, reader, key));
    StoredErasureMarker marker;
    marker.set_commit(builder.commit_number());
    marker.set_cutoff_micros(ComputeCutoffMicros(base.layout->calendar, now_micros, latest_time));
    marker.set_permanent(permanent);
    marker.set_sequence(std::max<uint64_t>(now_micros, previous ? previous->sequence() + 1 : 0));
    if (previous && !previous->lifted()) {
      marker.set_cutoff_micros(std::max(marker.cutoff_micros(), previous->cutoff_micros()));
      marker.set_permanent(permanent || previous->permanent());
    }
    const std::string value = EncodeErasureMarker(marker);
    ZIPPER_RETURN_IF_ERROR(builder.PutMetadata(MakeErasureMarkerKey(key_hash), value));
    ZIPPER_ASSIGN_OR_RETURN(const auto alias_record_keys, markers.ListAliasRecordKeys(key));
    for (const std::string& record_key : alias_record_keys) {
      ZIPPER_RETURN_IF_ERROR(builder.PutMetadata(record_key, value));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<RetentionResult> RemoveKeysAndArchivedHistory(std::span<const std::string> keys,
                                                             CommitBuilder& builder) {
  ZIPPER_ASSIGN_OR_RETURN(RetentionResult result, RemoveKeys(keys, builder));
  const auto is_erased = [&](std::string_view key) {
    return std::ranges::binary_search(keys, key, std::less<>());
  };
  ZIPPER_ASSIGN_OR_RETURN(const RetentionResult archived,
                          EraseFromArchives(is_erased, MissingArchivePolicy::kReject, builder));
  result.versions += archived.versions;
  result.statements += archived.statements;
  return result;
}

// Returns the number of `keys` whose erasures it lifts. Their markers stay, so that archives and
// backups still omit the erased history.
absl::StatusOr<uint64_t> LiftMarkers(std::span<const std::string> keys, CommitBuilder& builder) {
  ZIPPER_ASSIGN_OR_RETURN(const ErasureMarkers markers,
                          ErasureMarkers::Open(builder.base(), keys.size()));
  uint64_t lifted_count = 0;
  ErasureMarkers::MarkersByHash lifted_markers;
  for (const std::string& key : keys) {
    ZIPPER_ASSIGN_OR_RETURN(ErasureMarkers::MarkersByHash active_markers, markers.FindActive(key));
    if (!active_markers.empty()) ++lifted_count;
    lifted_markers.merge(active_markers);
  }
  for (auto& [key_hash, marker] : lifted_markers) {
    marker.set_lifted(true);
    ZIPPER_RETURN_IF_ERROR(
        builder.PutMetadata(MakeErasureMarkerKey(key_hash), EncodeErasureMarker(marker)));
  }
  return lifted_count;
}

}  // namespace

absl::Status AppendErasure(StoredErasure erasure, CommitBuilder& builder) {
  TableState& state = builder.state();
  erasure.set_after_load(state.loads());
  const uint64_t index = state.erasures();
  state.set_erasures(index + 1);
  return builder.PutMetadata(MakeMetadataKey(MetadataKind::kErasure, {index}),
                             erasure.SerializeAsString());
}

absl::StatusOr<RetentionResult> EraseKeys(const EraseSpec& spec, CommitBuilder& builder) {
  if (spec.keys.empty()) return MakeError(Reason::kBadRequest, "specify at least one key");
  ZIPPER_RETURN_IF_ERROR(CheckErasedKeyCount(spec.keys.size()));
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> keys,
                          EncodeDistinctKeys(*builder.base().layout, spec));
  StoredErasure erasure;
  erasure.set_kind(static_cast<uint32_t>(spec.kind));
  erasure.set_author(spec.author);
  erasure.set_at_micros(absl::ToUnixMicros(absl::Now()));
  // A lift deletes nothing, but each node copies its markers to its backup directory after a purge.
  builder.RequirePurge();
  if (spec.dry_run) builder.Discard();
  ZIPPER_RETURN_IF_ERROR(builder.WaitForMemory());
  RetentionResult result;
  if (spec.kind == ErasureKind::kLift) {
    ZIPPER_ASSIGN_OR_RETURN(result.keys, LiftMarkers(keys, builder));
    if (result.keys == 0) builder.Discard();
    erasure.set_keys(result.keys);
  } else {
    if (!spec.dry_run) {
      ZIPPER_RETURN_IF_ERROR(
          WriteMarkers(keys, spec.kind == ErasureKind::kPermanent, erasure.at_micros(), builder));
    }
    ZIPPER_ASSIGN_OR_RETURN(result, RemoveKeysAndArchivedHistory(keys, builder));
    erasure.set_keys(keys.size());
  }
  const bool is_lift = spec.kind == ErasureKind::kLift;
  ZIPPER_RETURN_IF_ERROR(builder.RecordCommit(
      is_lift ? CommitKind::kLift : CommitKind::kErase, spec.author,
      absl::StrCat(is_lift ? "lifted the erasure of " : "erased ", erasure.keys(),
                   erasure.keys() == 1 ? " key" : " keys",
                   spec.kind == ErasureKind::kPermanent ? " permanently" : "")));
  ZIPPER_RETURN_IF_ERROR(AppendErasure(std::move(erasure), builder));
  return result;
}

}  // namespace zipper::storage
