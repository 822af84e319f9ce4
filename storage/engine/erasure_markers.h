// The markers of erased keys: metadata records of kind kErasedKey, by the key's salted hash.
//
// An alias record has the same kind. Its key has the hash of an alias
// (storage/format/key_aliases.h) and then that of the erased key, whose marker decides whether it
// applies.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "storage/engine/key_hasher.h"
#include "storage/engine/table_snapshot.h"
#include "storage/format/key_converter.h"

namespace zipper::storage {

std::string MakeErasureMarkerKey(std::string_view key_hash);
std::string EncodeErasureMarker(StoredErasureMarker marker);

// Returns the cutoff of an erase at `erase_micros` whose key has no statement after `latest_time`.
int64_t ComputeCutoffMicros(const Calendar& calendar, int64_t erase_micros, Time latest_time);

// Reads the markers of a snapshot. Thread-safe.
class ErasureMarkers {
 public:
  using MarkersByHash = std::map<std::string, StoredErasureMarker>;

  // Indexes the markers in memory, unless that costs more than `lookup_count` point lookups.
  // `snapshot` must outlive the result.
  static absl::StatusOr<ErasureMarkers> Open(const TableSnapshot& snapshot, uint64_t lookup_count);

  // Returns the same markers, for keys of the types that an alter has set in `state`.
  ErasureMarkers WithKeyTypesOf(const TableState& state) const;

  bool empty() const { return is_indexed_ && hash_prefixes_.empty(); }
  const KeyHasher& hasher() const { return hasher_; }

  // Return nullopt if the key was never erased. A lifted erasure keeps its marker. If several
  // erasures apply to `key`, Find combines them.
  absl::StatusOr<std::optional<StoredErasureMarker>> Find(std::string_view key) const;
  absl::StatusOr<std::optional<StoredErasureMarker>> FindByHash(std::string_view key_hash) const;
  // Returns the markers that apply to `key` and are not lifted, by their hashes. After a change of
  // the key's type, they include those of the keys that a load read, or now reads, as `key`.
  absl::StatusOr<MarkersByHash> FindActive(std::string_view key) const;
  // Returns the metadata keys of the alias records that an erase of `key` must write.
  absl::StatusOr<std::set<std::string>> ListAliasRecordKeys(std::string_view key) const;
  // Visits the markers and the alias records in order of hash.
  absl::Status ForEach(
      absl::FunctionRef<void(std::string_view key_hash, const StoredErasureMarker&)> visit) const;

 private:
  struct InferredCutoffs;

  // The key types that the table had until commit `end_commit` changed them.
  struct EarlierKeyTypes {
    KeyTypes types;
    uint64_t end_commit = 0;
  };

  explicit ErasureMarkers(const TableSnapshot& snapshot);
  void SetKeyTypes(const TableState& state);
  bool MayContain(std::string_view hash) const;
  // The hash of an alias that records that the key with `key_hash` was erased while it had `types`.
  std::string ComputeEarlierErasureHash(std::string_view key_hash, const KeyTypes& types) const;
  // Adds the marker of `key_hash` to `markers`, unless it is lifted or not before `end_commit`.
  absl::Status AddActiveMarker(const std::string& key_hash, MarkersByHash& markers,
                               uint64_t end_commit = UINT64_MAX) const;
  absl::Status AddActiveMarkersOfAlias(const std::string& alias_hash, MarkersByHash& markers) const;
  absl::StatusOr<StoredErasureMarker> DecodeMarker(std::string_view value) const;

  const TableSnapshot* snapshot_;
  KeyHasher hasher_;
  KeyTypes key_types_;                              // Only set if they have changed.
  std::vector<EarlierKeyTypes> earlier_key_types_;  // Oldest first.
  bool may_have_inferred_cutoffs_ = true;
  bool is_indexed_ = false;
  std::vector<uint64_t> hash_prefixes_;  // The first 8 bytes of each hash, sorted.
  std::shared_ptr<InferredCutoffs> inferred_cutoffs_;
};

}  // namespace zipper::storage
