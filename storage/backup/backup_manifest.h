// The layout of the backup directory. Each backup is a subdirectory backup-N, which contains
// the manifest file CONTENTS, and in tables/NAME each table's files and archives.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace rocksdb {
class Env;
}  // namespace rocksdb

namespace zipper::storage {

struct BackupManifest {
  struct File {
    std::string table;
    std::string name;
    uint64_t size = 0;
    uint64_t checksum = 0;

    bool IsArchive() const { return name.ends_with(".archive"); }
  };

  static absl::StatusOr<BackupManifest> Read(rocksdb::Env& env, const std::string& backup_path);
  absl::Status Write(rocksdb::Env& env, const std::string& backup_path) const;
  std::vector<std::string> ListTables() const;
  uint64_t GetTotalBytes() const;

  absl::Time start_time;
  std::vector<File> files;  // The files of one table are contiguous.
};

std::string GetBackupPath(const std::string& directory, uint64_t backup_number);
std::string GetBackupTablePath(const std::string& backup_path, const std::string& table);
// Returns the numbers of the complete backups in `directory`, oldest first.
absl::StatusOr<std::vector<uint64_t>> ListBackups(rocksdb::Env& env, const std::string& directory);

}  // namespace zipper::storage
