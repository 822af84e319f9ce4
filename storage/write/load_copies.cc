#include "storage/write/load_copies.h"

#include <set>
#include <string>

#include "storage/engine/cursor.h"
#include "storage/engine/metadata.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

// The value of an anonymous load's index record. Any other load's is empty.
constexpr std::string_view kAnonymousLoadValue = "a";

std::string MakeDigestPrefix(std::string_view digest) {
  return MakeMetadataKey(MetadataKind::kLoadDigest).append(digest);
}

// Visits the loads in `active_loads` that have `digest`, latest first, while `visit` returns true.
absl::Status ForEachLoadWithDigest(
    const TableSnapshot& base, const ActiveLoads& active_loads, std::string_view digest,
    absl::FunctionRef<bool(LoadNumber load, bool is_anonymous)> visit) {
  const RawCursor cursor(base, ColumnFamily::kMeta, KeyRange::WithPrefix(MakeDigestPrefix(digest)));
  for (; cursor->Valid(); cursor->Next()) {
    const LoadNumber load{~DecodeLastKeyComponent(ToStringView(cursor->key()))};
    if (!active_loads.Contains(load)) continue;
    if (!visit(load, ToStringView(cursor->value()) == kAnonymousLoadValue)) break;
  }
  return FromRocksDbStatus(cursor->status());
}

absl::Status CollectActiveCopies(const TableSnapshot& base, LoadNumber load,
                                 std::set<LoadNumber>& copies) {
  ZIPPER_ASSIGN_OR_RETURN(const StoredLoad entry, ReadLoad(base, load));
  if (entry.digest().empty() || !base.active_loads.Contains(load)) return absl::OkStatus();
  bool is_load_anonymous = false;
  return ForEachLoadWithDigest(base, base.active_loads, entry.digest(),
                               [&](LoadNumber other, bool is_other_anonymous) {
                                 if (other == load) is_load_anonymous = is_other_anonymous;
                                 if (other > load ? is_other_anonymous : is_load_anonymous)
                                   copies.insert(other);
                                 return other > load || is_load_anonymous;
                               });
}

}  // namespace

absl::Status AddToDigestIndex(const StoredLoad& load, bool is_anonymous, CommitBuilder& builder) {
  ByteWriter key;
  key.WriteBytes(MakeDigestPrefix(load.digest()));
  key.WriteBigEndian(~load.load());
  return builder.PutMetadata(key.view(), is_anonymous ? kAnonymousLoadValue : "");
}

absl::StatusOr<std::optional<LoadNumber>> FindLatestLoadWithDigest(const TableSnapshot& base,
                                                                   const ActiveLoads& active_loads,
                                                                   std::string_view digest) {
  std::optional<LoadNumber> latest_load;
  ZIPPER_RETURN_IF_ERROR(
      ForEachLoadWithDigest(base, active_loads, digest, [&](LoadNumber load, bool) {
        latest_load = load;
        return false;
      }));
  return latest_load;
}

absl::StatusOr<std::vector<LoadNumber>> AddActiveCopies(const TableSnapshot& base,
                                                        const std::vector<LoadNumber>& loads) {
  std::set<LoadNumber> all_loads(loads.begin(), loads.end());
  for (const LoadNumber load : loads) {
    ZIPPER_RETURN_IF_ERROR(CollectActiveCopies(base, load, all_loads));
  }
  return std::vector(all_loads.begin(), all_loads.end());
}

}  // namespace zipper::storage
