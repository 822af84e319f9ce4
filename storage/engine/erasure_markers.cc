#include "storage/engine/erasure_markers.h"

#include <algorithm>
#include <mutex>

#include "absl/time/clock.h"
#include "model/bytes.h"
#include "storage/engine/cursor.h"
#include "storage/engine/metadata.h"
#include "storage/format/key_aliases.h"
#include "storage/format/key_codec.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

// The number of markers that a scan reads in the time of one point lookup.
constexpr uint64_t kScannedMarkersPerLookup = 8;

uint64_t GetHashPrefix(std::string_view key_hash) { return ByteReader(key_hash).ReadBigEndian(); }

// `value` is that of a marker; see EncodeErasureMarker.
bool HasInferredCutoff(std::string_view value) {
  if (value.size() <= sizeof(uint64_t)) return true;
  StoredErasureMarker marker;
  return !ParseMetadata(value.substr(sizeof(uint64_t)), marker).ok() || marker.cutoff_is_inferred();
}

// Returns a marker that drops the rows that any of `markers` drops.
// REQUIRES: `markers` is not empty.
StoredErasureMarker CombineMarkers(const ErasureMarkers::MarkersByHash& markers) {
  StoredErasureMarker combined = markers.begin()->second;
  for (const auto& [key_hash, marker] : markers) {
    combined.set_cutoff_micros(std::max(combined.cutoff_micros(), marker.cutoff_micros()));
    combined.set_sequence(std::max(combined.sequence(), marker.sequence()));
    combined.set_permanent(combined.permanent() || marker.permanent());
    combined.set_cutoff_is_inferred(combined.cutoff_is_inferred() && marker.cutoff_is_inferred());
  }
  return combined;
}

}  // namespace

std::string MakeErasureMarkerKey(std::string_view key_hash) {
  return MakeMetadataKey(MetadataKind::kErasedKey).append(key_hash);
}

// The value is the commit number, then the other fields. Release 0.1.0 wrote only the number.
std::string EncodeErasureMarker(StoredErasureMarker marker) {
  ByteWriter value;
  value.WriteBigEndian(marker.commit());
  marker.clear_commit();
  value.WriteBytes(marker.SerializeAsString());
  return std::string(value.view());
}

int64_t ComputeCutoffMicros(const Calendar& calendar, int64_t erase_micros, Time latest_time) {
  if (latest_time <= calendar.ToTime({erase_micros, true})) return erase_micros;
  // At day grain, this is the last microsecond of that day.
  return calendar.MicrosOf(calendar.ToMoment(Time{latest_time.ticks + 1})) - 1;
}

// Bounds the cutoffs of markers that hold only a commit number. Such an erase ran before the next
// load, and the key had no statement after those of the earlier loads. Until there is a next load,
// the current time is the bound.
struct ErasureMarkers::InferredCutoffs {
  struct LoadBounds {
    uint64_t commit_number = 0;
    int64_t commit_micros = 0;
    Time latest_time;  // Of this load and all earlier ones.
  };

  absl::StatusOr<int64_t> GetCutoffMicros(const TableSnapshot& snapshot, uint64_t commit_number) {
    std::call_once(read_once, [&] {
      Time latest_time = Time::Beginning();
      read_status = ForEachLoad(snapshot, [&](const StoredLoad& load) {
        if (load.has_span()) latest_time = std::max(latest_time, Time{load.span().last()});
        loads.push_back({load.commit(), load.at_micros(), latest_time});
      });
    });
    ZIPPER_RETURN_IF_ERROR(read_status);
    const auto next =
        std::ranges::upper_bound(loads, commit_number, {}, &LoadBounds::commit_number);
    return ComputeCutoffMicros(
        snapshot.layout->calendar,
        next != loads.end() ? next->commit_micros : absl::ToUnixMicros(absl::Now()),
        next != loads.begin() ? std::prev(next)->latest_time : Time::Beginning());
  }

  std::once_flag read_once;
  absl::Status read_status;
  std::vector<LoadBounds> loads;
};

ErasureMarkers::ErasureMarkers(const TableSnapshot& snapshot)
    : snapshot_(&snapshot),
      hasher_(snapshot.state),
      inferred_cutoffs_(std::make_shared<InferredCutoffs>()) {
  SetKeyTypes(snapshot.state);
}

void ErasureMarkers::SetKeyTypes(const TableState& state) {
  earlier_key_types_.clear();
  const std::vector<KeyTypes> all_types = ListKeyTypes(state);
  for (const StoredConversion& conversion : state.conversions()) {
    if (conversion.key_before().empty()) continue;
    earlier_key_types_.push_back({all_types[earlier_key_types_.size()], conversion.commit()});
  }
  if (!all_types.empty()) key_types_ = all_types.back();
}

ErasureMarkers ErasureMarkers::WithKeyTypesOf(const TableState& state) const {
  ErasureMarkers markers = *this;
  markers.hasher_ = KeyHasher(state);
  markers.SetKeyTypes(state);
  return markers;
}

absl::StatusOr<ErasureMarkers> ErasureMarkers::Open(const TableSnapshot& snapshot,
                                                    uint64_t lookup_count) {
  ErasureMarkers markers(snapshot);
  bool has_inferred_cutoffs = false;
  RawCursor cursor(snapshot, ColumnFamily::kMeta, KeyRange::WithPrefix(MakeErasureMarkerKey("")));
  for (; cursor->Valid(); cursor->Next()) {
    if (markers.hash_prefixes_.size() / kScannedMarkersPerLookup >= lookup_count) {
      markers.hash_prefixes_ = {};
      return markers;
    }
    markers.hash_prefixes_.push_back(GetHashPrefix(ToStringView(cursor->key()).substr(1)));
    has_inferred_cutoffs = has_inferred_cutoffs || HasInferredCutoff(ToStringView(cursor->value()));
  }
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(cursor->status()));
  markers.is_indexed_ = true;
  markers.may_have_inferred_cutoffs_ = has_inferred_cutoffs;
  return markers;
}

absl::StatusOr<std::optional<StoredErasureMarker>> ErasureMarkers::Find(
    std::string_view key) const {
  if (empty()) return std::nullopt;
  if (!earlier_key_types_.empty()) {
    ZIPPER_ASSIGN_OR_RETURN(const MarkersByHash markers, FindActive(key));
    if (!markers.empty()) return CombineMarkers(markers);
  }
  const KeyHasher::Hash hash = hasher_.ComputeHash(key);
  return FindByHash({hash.data(), hash.size()});
}

absl::StatusOr<std::optional<StoredErasureMarker>> ErasureMarkers::FindByHash(
    std::string_view key_hash) const {
  if (!MayContain(key_hash)) return std::nullopt;
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<std::string> value,
                          GetMetadata(*snapshot_, MakeErasureMarkerKey(key_hash)));
  if (!value) return std::nullopt;
  return DecodeMarker(*value);
}

bool ErasureMarkers::MayContain(std::string_view hash) const {
  return !is_indexed_ || std::ranges::binary_search(hash_prefixes_, GetHashPrefix(hash));
}

absl::StatusOr<ErasureMarkers::MarkersByHash> ErasureMarkers::FindActive(
    std::string_view key) const {
  MarkersByHash markers;
  if (empty()) return markers;
  ZIPPER_RETURN_IF_ERROR(AddActiveMarker(hasher_.ComputeHashString(key), markers));
  const absl::TimeZone zone = snapshot_->layout->calendar.zone();
  for (size_t i = 0; i < earlier_key_types_.size(); ++i) {
    const auto& [types, end_commit] = earlier_key_types_[i];
    for (const std::string& alias : ListEarlierKeyAliases(key, key_types_, types, zone)) {
      ZIPPER_RETURN_IF_ERROR(AddActiveMarkersOfAlias(hasher_.ComputeAliasHash(alias), markers));
    }
    // An erase of the int 8 covers the string "008", but a later one of the string "8" does not.
    const std::optional<std::string> earlier_key = ReadKeyAsTypes(key, key_types_, types, zone);
    if (!earlier_key) continue;
    const KeyHasher::Hash hash = hasher_.ComputeHashWithTypes(*earlier_key, i);
    const std::string key_hash(hash.begin(), hash.end());
    if (!MayContain(key_hash)) continue;
    ZIPPER_RETURN_IF_ERROR(AddActiveMarker(key_hash, markers, end_commit));
    ZIPPER_RETURN_IF_ERROR(
        AddActiveMarkersOfAlias(ComputeEarlierErasureHash(key_hash, types), markers));
  }
  if (!may_have_inferred_cutoffs_) return markers;
  for (const std::string& padded_hash : hasher_.ComputeZeroPaddedHashes(key)) {
    ZIPPER_RETURN_IF_ERROR(AddActiveMarker(padded_hash, markers));
  }
  return markers;
}

absl::Status ErasureMarkers::AddActiveMarker(const std::string& key_hash, MarkersByHash& markers,
                                             uint64_t end_commit) const {
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<StoredErasureMarker> marker, FindByHash(key_hash));
  if (marker && !marker->lifted() && marker->commit() < end_commit) markers[key_hash] = *marker;
  return absl::OkStatus();
}

absl::Status ErasureMarkers::AddActiveMarkersOfAlias(const std::string& alias_hash,
                                                     MarkersByHash& markers) const {
  if (!MayContain(alias_hash)) return absl::OkStatus();
  const std::string prefix = MakeErasureMarkerKey(alias_hash);
  return ForEachMetadataRecord(
      *snapshot_, prefix, [&](std::string_view record_key, std::string_view) {
        const std::string key_hash(record_key.substr(prefix.size()));
        return key_hash.empty() ? absl::OkStatus() : AddActiveMarker(key_hash, markers);
      });
}

std::string ErasureMarkers::ComputeEarlierErasureHash(std::string_view key_hash,
                                                      const KeyTypes& types) const {
  std::string alias(key_hash);
  for (const ColumnDef& column : types) alias += GetTypeName(column.type);
  return hasher_.ComputeAliasHash(alias);
}

absl::StatusOr<std::set<std::string>> ErasureMarkers::ListAliasRecordKeys(
    std::string_view key) const {
  const TableLayout& layout = *snapshot_->layout;
  const std::string key_hash = hasher_.ComputeHashString(key);
  std::set<std::string> record_keys;
  for (const std::string& alias : ListKeyAliases(key, layout.key_columns, layout.calendar.zone())) {
    record_keys.insert(MakeErasureMarkerKey(hasher_.ComputeAliasHash(alias) + key_hash));
  }
  if (earlier_key_types_.empty()) return record_keys;
  // The erase replaces the commit number from which FindActive infers the types of an earlier one.
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<StoredErasureMarker> previous, FindByHash(key_hash));
  for (const auto& [types, end_commit] : earlier_key_types_) {
    if (!previous || previous->lifted() || previous->commit() >= end_commit) continue;
    record_keys.insert(MakeErasureMarkerKey(ComputeEarlierErasureHash(key_hash, types) + key_hash));
  }
  return record_keys;
}

absl::Status ErasureMarkers::ForEach(
    absl::FunctionRef<void(std::string_view key_hash, const StoredErasureMarker&)> visit) const {
  return ForEachMetadataRecord(
      *snapshot_, MakeErasureMarkerKey(""), [&](std::string_view key, std::string_view value) {
        ZIPPER_ASSIGN_OR_RETURN(const StoredErasureMarker marker, DecodeMarker(value));
        visit(key.substr(1), marker);
        return absl::OkStatus();
      });
}

absl::StatusOr<StoredErasureMarker> ErasureMarkers::DecodeMarker(std::string_view value) const {
  ByteReader reader(value);
  const uint64_t commit_number = reader.ReadBigEndian();
  if (!reader.ok()) return MakeCorruptRecordError("erasure marker");
  StoredErasureMarker marker;
  ZIPPER_RETURN_IF_ERROR(ParseMetadata(reader.remaining(), marker));
  marker.set_commit(commit_number);
  if (!reader.done()) return marker;
  ZIPPER_ASSIGN_OR_RETURN(const int64_t cutoff_micros,
                          inferred_cutoffs_->GetCutoffMicros(*snapshot_, commit_number));
  marker.set_cutoff_micros(cutoff_micros);
  marker.set_cutoff_is_inferred(true);
  // Other sequences are wall-clock microseconds, and therefore higher.
  marker.set_sequence(commit_number);
  return marker;
}

}  // namespace zipper::storage
