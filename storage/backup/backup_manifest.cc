#include "storage/backup/backup_manifest.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "model/error.h"
#include "model/schema.h"
#include "storage/backup/checksummed_file.h"
#include "storage/util/file_util.h"

namespace zipper::storage {
namespace {

constexpr absl::string_view kBackupNamePrefix = "backup-";

std::string GetManifestPath(const std::string& backup_path) { return backup_path + "/CONTENTS"; }

bool ParseFileLine(absl::string_view line, BackupManifest::File& file) {
  const std::vector<absl::string_view> fields = absl::StrSplit(line, ' ');
  if (fields.size() != 4) return false;
  file.table = std::string(fields[0]);
  file.name = std::string(fields[1]);
  return ValidateTableName(file.table).ok() && !file.name.contains('/') &&
         absl::SimpleAtoi(fields[2], &file.size) && absl::SimpleHexAtoi(fields[3], &file.checksum);
}

}  // namespace

// The first line is the start time, and each other line describes one file.
absl::Status BackupManifest::Write(rocksdb::Env& env, const std::string& backup_path) const {
  std::vector<std::string> lines = {absl::FormatTime(start_time, absl::UTCTimeZone())};
  for (const File& file : files) {
    lines.push_back(absl::StrCat(file.table, " ", file.name, " ", file.size, " ",
                                 absl::Hex(file.checksum, absl::kZeroPad16)));
  }
  return WriteChecksummedLines(env, GetManifestPath(backup_path), lines);
}

absl::StatusOr<BackupManifest> BackupManifest::Read(rocksdb::Env& env,
                                                    const std::string& backup_path) {
  const std::string path = GetManifestPath(backup_path);
  ZIPPER_ASSIGN_OR_RETURN(const bool exists, PathExists(env, path));
  if (!exists) return MakeError(Reason::kDamaged, path, " is missing");
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> lines, ReadChecksummedLines(env, path));
  BackupManifest manifest;
  if (lines.empty() ||
      !absl::ParseTime(absl::RFC3339_full, lines[0], &manifest.start_time, nullptr)) {
    return MakeChecksumError(path);
  }
  for (size_t i = 1; i < lines.size(); ++i) {
    if (!ParseFileLine(lines[i], manifest.files.emplace_back())) return MakeChecksumError(path);
  }
  return manifest;
}

std::vector<std::string> BackupManifest::ListTables() const {
  std::vector<std::string> tables;
  for (const File& file : files) {
    if (tables.empty() || tables.back() != file.table) tables.push_back(file.table);
  }
  return tables;
}

uint64_t BackupManifest::GetTotalBytes() const {
  uint64_t bytes = 0;
  for (const File& file : files) bytes += file.size;
  return bytes;
}

std::string GetBackupPath(const std::string& directory, uint64_t backup_number) {
  return absl::StrCat(directory, "/", kBackupNamePrefix, backup_number);
}

std::string GetBackupTablePath(const std::string& backup_path, const std::string& table) {
  return absl::StrCat(backup_path, "/tables/", table);
}

absl::StatusOr<std::vector<uint64_t>> ListBackups(rocksdb::Env& env, const std::string& directory) {
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(env, directory));
  std::vector<uint64_t> backup_numbers;
  for (const std::string& name : names) {
    uint64_t backup_number = 0;
    if (absl::SimpleAtoi(absl::StripPrefix(name, kBackupNamePrefix), &backup_number) &&
        name == absl::StrCat(kBackupNamePrefix, backup_number)) {
      backup_numbers.push_back(backup_number);
    }
  }
  std::ranges::sort(backup_numbers);
  return backup_numbers;
}

}  // namespace zipper::storage
