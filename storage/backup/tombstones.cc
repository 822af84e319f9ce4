#include "storage/backup/tombstones.h"

#include <rocksdb/env.h>

#include "absl/strings/numbers.h"
#include "storage/util/file_util.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

std::string GetTombstoneDirectory(const Resources& resources) {
  return resources.options().data_dir + "/dropped";
}

std::string GetTombstonePath(const Resources& resources, uint64_t table_id) {
  return absl::StrCat(GetTombstoneDirectory(resources), "/", absl::Hex(table_id, absl::kZeroPad16));
}

}  // namespace

absl::Status AddTombstone(const Resources& resources, uint64_t table_id) {
  ZIPPER_RETURN_IF_ERROR(CreateDirectories(resources.env(), GetTombstoneDirectory(resources)));
  return WriteFileAtomically(resources.env(), GetTombstonePath(resources, table_id), "");
}

absl::Status RemoveTombstone(const Resources& resources, uint64_t table_id) {
  const std::string path = GetTombstonePath(resources, table_id);
  ZIPPER_ASSIGN_OR_RETURN(const bool exists, PathExists(resources.env(), path));
  if (!exists) return absl::OkStatus();
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(resources.env().DeleteFile(path)));
  return SyncDirectory(resources.env(), GetTombstoneDirectory(resources));
}

absl::StatusOr<std::set<uint64_t>> ListTombstones(const Resources& resources) {
  std::set<uint64_t> table_ids;
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                          ListDirectoryIfExists(resources.env(), GetTombstoneDirectory(resources)));
  for (const std::string& name : names) {
    if (uint64_t table_id = 0; absl::SimpleHexAtoi(name, &table_id)) table_ids.insert(table_id);
  }
  return table_ids;
}

}  // namespace zipper::storage
