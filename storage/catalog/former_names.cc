#include "storage/catalog/former_names.h"

#include <rocksdb/env.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "storage/util/file_util.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

std::string GetFormerNamesDirectory(const Resources& resources) {
  return resources.options().data_dir + "/former-names";
}

}  // namespace

// The file is written in place. A torn write lacks the newline, and so reads as unknown.
absl::Status RecordFormerName(const Resources& resources, const Table& table) {
  uint64_t commit_number = UINT64_MAX;
  if (const auto snapshot = table.GetSnapshot();
      snapshot.ok() && (*snapshot)->state.restore_id() == 0) {
    commit_number = std::max((*snapshot)->state.commit(), (*snapshot)->state.reused_commit());
  }
  const std::string directory = GetFormerNamesDirectory(resources);
  ZIPPER_RETURN_IF_ERROR(CreateDirectories(resources.env(), directory));
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(
      rocksdb::WriteStringToFile(&resources.env(), absl::StrCat(commit_number, "\n"),
                                 directory + "/" + table.name(), /*should_sync=*/true)));
  return SyncDirectory(resources.env(), directory);
}

absl::StatusOr<uint64_t> ReadReusedCommit(const Resources& resources, const std::string& name) {
  const std::string path = GetFormerNamesDirectory(resources) + "/" + name;
  ZIPPER_ASSIGN_OR_RETURN(const bool exists, PathExists(resources.env(), path));
  if (!exists) return 0;
  std::string line;
  ZIPPER_RETURN_IF_ERROR(
      FromRocksDbStatus(rocksdb::ReadFileToString(&resources.env(), path, &line)));
  uint64_t commit_number = 0;
  return line.ends_with('\n') && absl::SimpleAtoi(line, &commit_number) ? commit_number
                                                                        : UINT64_MAX;
}

}  // namespace zipper::storage
