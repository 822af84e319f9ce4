#pragma once

#include <rocksdb/wal_filter.h>

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/status.h"

namespace rocksdb {
class Env;
}  // namespace rocksdb

namespace zipper::storage {

// Detects corrupt record headers in the MANIFEST and the WALs of the database in `directory`.
// RocksDB would treat them as the end of the file, which can roll back one column family but not
// the others, or skip a commit but apply later ones; the CommitNumberFile cannot detect that.
class LogValidator final : public rocksdb::WalFilter {
 public:
  LogValidator(rocksdb::Env& env, std::string directory)
      : env_(env), directory_(std::move(directory)) {}

  // Call it while the database is closed.
  absl::Status ValidateBeforeReplay();
  // Checks that each WAL that was complete, because a later one had been started, still is. Call it
  // after opening the database read-only with this object as its WalFilter.
  absl::Status ValidateAfterReplay() const;

  const char* Name() const override { return "zipper.LogValidator"; }
  void ColumnFamilyLogNumberMap(const std::map<uint32_t, uint64_t>& first_unflushed_wals,
                                const std::map<std::string, uint32_t>& family_ids) override;
  WalProcessingOption LogRecordFound(unsigned long long wal_number,  // NOLINT(google-runtime-int)
                                     const std::string& wal_path, const rocksdb::WriteBatch& batch,
                                     rocksdb::WriteBatch* new_batch, bool* batch_changed) override;

 private:
  rocksdb::Env& env_;
  const std::string directory_;
  // The paths of the WALs that are empty or have a torn tail, by WAL number.
  std::map<uint64_t, std::string> incomplete_wals_;
  // The WALs in [first_live_wal_, last_started_wal_) are still needed, and must be complete.
  uint64_t first_live_wal_ = 0;
  uint64_t last_started_wal_ = 0;
};

}  // namespace zipper::storage
