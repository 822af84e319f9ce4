#include "storage/archive/archive_set.h"

#include <rocksdb/env.h>

#include <format>

#include "absl/random/random.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "storage/util/file_util.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

std::string GetMarkerDirectory(const Resources& resources) {
  return resources.options().data_dir + "/archive-sets";
}

std::string FormatMarkerName(const ArchiveSetMarker& marker) {
  return std::format("{}-{:016x}-{:016x}-{}-{}",
                     marker.kind == ArchiveSetMarker::Kind::kDrop ? "drop" : "create",
                     marker.set_id, marker.table_id, marker.commit_number, marker.table);
}

std::optional<ArchiveSetMarker> ParseMarkerName(const std::string& name) {
  const std::vector<std::string> parts = absl::StrSplit(name, absl::MaxSplits('-', 4));
  if (parts.size() != 5) return std::nullopt;
  ArchiveSetMarker marker{.table = parts[4]};
  if (parts[0] == "drop") marker.kind = ArchiveSetMarker::Kind::kDrop;
  const bool is_valid = absl::SimpleHexAtoi(parts[1], &marker.set_id) &&
                        absl::SimpleHexAtoi(parts[2], &marker.table_id) &&
                        absl::SimpleAtoi(parts[3], &marker.commit_number) &&
                        FormatMarkerName(marker) == name;
  return is_valid ? std::optional(marker) : std::nullopt;
}

}  // namespace

uint64_t GenerateArchiveSetId() {
  return absl::Uniform<uint64_t>(absl::IntervalClosed, absl::BitGen(), 1, UINT64_MAX);
}

std::string MakeArchiveFileName(std::string_view table, ArchiveFileOwner owner) {
  return std::format("{}-{}-{:016x}-set{:016x}.archive", table, owner.commit_number,
                     absl::Uniform<uint64_t>(absl::BitGen()), owner.set_id);
}

std::optional<ArchiveFileOwner> ParseArchiveFileName(std::string_view file_name) {
  // The table's name may contain '-'.
  const std::vector<absl::string_view> parts = absl::StrSplit(ToAbsl(file_name), '-');
  if (parts.size() < 4) return std::nullopt;
  absl::string_view set_id = parts.back();
  ArchiveFileOwner owner;
  const bool is_valid = absl::ConsumePrefix(&set_id, "set") &&
                        absl::ConsumeSuffix(&set_id, ".archive") &&
                        absl::SimpleHexAtoi(set_id, &owner.set_id) &&
                        absl::SimpleAtoi(parts[parts.size() - 3], &owner.commit_number);
  return is_valid ? std::optional(owner) : std::nullopt;
}

absl::StatusOr<std::vector<ArchiveSetMarker>> ArchiveSetMarker::List(const Resources& resources) {
  std::vector<ArchiveSetMarker> markers;
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                          ListDirectoryIfExists(resources.env(), GetMarkerDirectory(resources)));
  for (const std::string& name : names) {
    if (std::optional<ArchiveSetMarker> marker = ParseMarkerName(name)) {
      markers.push_back(*std::move(marker));
    }
  }
  return markers;
}

absl::Status ArchiveSetMarker::DeleteAll(const Resources& resources) {
  const std::string directory = GetMarkerDirectory(resources);
  ZIPPER_ASSIGN_OR_RETURN(const bool exists, PathExists(resources.env(), directory));
  if (!exists) return absl::OkStatus();
  ZIPPER_RETURN_IF_ERROR(RemoveDirectoryContents(resources.env(), directory));
  return SyncDirectory(resources.env(), directory);
}

absl::Status ArchiveSetMarker::Write(const Resources& resources) const {
  const std::string directory = GetMarkerDirectory(resources);
  ZIPPER_RETURN_IF_ERROR(CreateDirectories(resources.env(), directory));
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(rocksdb::WriteStringToFile(
      &resources.env(), "", directory + "/" + FormatMarkerName(*this), /*should_sync=*/true)));
  return SyncDirectory(resources.env(), directory);
}

absl::Status ArchiveSetMarker::Delete(const Resources& resources) const {
  const std::string directory = GetMarkerDirectory(resources);
  const rocksdb::Status status =
      resources.env().DeleteFile(directory + "/" + FormatMarkerName(*this));
  // Another thread may have deleted it.
  if (!status.IsPathNotFound()) ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(status));
  return SyncDirectory(resources.env(), directory);
}

}  // namespace zipper::storage
