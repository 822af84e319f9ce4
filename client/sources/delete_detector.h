// Finds the keys that are live in a table but absent from its source, by reading only keys.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/client.h"
#include "client/sources/cell_parser.h"
#include "client/sources/key_hash_sets.h"
#include "client/sources/sync_plan.h"

namespace zipper::sources {

// Keys are compared by a hash of their canonical values, so neither the source's collation nor its
// order matters. A collision can only postpone a delete: the next run has another seed.
// The constructor's arguments must outlive the detector. Not thread-safe.
class DeleteDetector {
 public:
  using BlockCallback = absl::FunctionRef<absl::Status(RowBlock)>;

  DeleteDetector(const SyncSpec& spec, const SyncPlan& plan, uint64_t seed);

  // Exempts the keys of `block`, which the same load states. If one has been deleted since, the
  // next run finds that.
  void ExemptKeys(const RowBlock& block);

  // Passes deletes at `time` to `send_block`, in the layout of `plan.mappings`, and returns their
  // number. Also passes empty blocks, which keep the load from timing out. Fails with MASS_DELETE,
  // as a snapshot would.
  absl::StatusOr<uint64_t> SendDeletes(Client& client, Database& database,
                                       const SourceTable& source, Time time,
                                       BlockCallback send_block);

 private:
  absl::Status ReadSourceKeys(Database& database, const SourceTable& source,
                              BlockCallback send_block);
  absl::Status CompareLiveKeys(const VersionBlock& versions, Time time, BlockCallback send_block);
  ScanSpec MakeLiveKeyScan() const;
  RowBlock MakeEmptyBlock() const;
  absl::Status CheckMassDelete() const;
  // `get_value` maps an index into `key_mappings_` to that column's value.
  uint64_t HashKey(absl::FunctionRef<Value(size_t)> get_value);

  const SyncSpec& spec_;
  const SyncPlan& plan_;
  const uint64_t seed_;
  std::vector<size_t> key_mappings_;  // Indexes into `plan_.mappings`.
  std::vector<Type> key_types_;       // Parallel to `key_mappings_`.
  CellParser cell_parser_;
  BloomFilter exempt_keys_;
  HashRangeSet source_keys_;
  std::string scratch_;
  uint64_t source_key_count_ = 0;
  uint64_t live_key_count_ = 0;
  uint64_t delete_count_ = 0;
};

}  // namespace zipper::sources
