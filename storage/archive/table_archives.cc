#include "storage/archive/table_archives.h"

#include <rocksdb/env.h>

#include <algorithm>

#include "model/cancellation.h"
#include "storage/archive/archive_file.h"
#include "storage/archive/archive_set.h"
#include "storage/engine/database.h"
#include "storage/engine/metadata.h"
#include "storage/util/file_util.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

absl::Status CheckArchiveDirectoryIsSet(const std::string& directory) {
  if (!directory.empty()) return absl::OkStatus();
  return WithDetail(MakeError(Reason::kNotConfigured,
                              "the server has no archive directory; start it with `archive_dir`"),
                    kOptionDetail, "archive_dir");
}

// Whether the table's latest commit, which may be later than `snapshot`, refers to `file`.
absl::StatusOr<bool> IsStillReferenced(const TableSnapshot& snapshot, const std::string& file) {
  const Database& database = *snapshot.database;
  std::string value;
  ZIPPER_RETURN_IF_ERROR(
      FromRocksDbStatus(database.db().Get({}, database.family_handle(ColumnFamily::kMeta),
                                          MakeMetadataKey(MetadataKind::kTableState), &value)));
  TableState state;
  ZIPPER_RETURN_IF_ERROR(ParseMetadata(value, state));
  return std::ranges::contains(state.archives(), file, &StoredArchive::file);
}

absl::Status VerifyStoredArchive(const TableSnapshot& snapshot, const StoredArchive& archive) {
  const Resources& resources = snapshot.resources();
  ZIPPER_ASSIGN_OR_RETURN(const std::string path, GetArchivePath(resources, archive.file()));
  return CountArchivedHistory(resources.env(), path, archive.checksum(),
                              [&](std::string_view) -> absl::StatusOr<bool> {
                                ZIPPER_RETURN_IF_ERROR(snapshot.CheckNotAborted());
                                return false;
                              })
      .status();
}

absl::StatusOr<std::optional<std::string>> FindArchiveFile(rocksdb::Env& env,
                                                           std::span<const std::string> directories,
                                                           const std::string& file) {
  for (const std::string& directory : directories) {
    if (directory.empty()) continue;
    std::string path = absl::StrCat(directory, "/", file);
    ZIPPER_ASSIGN_OR_RETURN(const bool exists, PathExists(env, path));
    if (exists) return path;
  }
  return std::nullopt;
}

absl::Status CopyAndVerifyArchive(rocksdb::Env& env, const std::string& path,
                                  uint64_t expected_checksum, const std::string& target_path) {
  uint64_t size = 0;
  std::unique_ptr<rocksdb::RandomAccessFile> file;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(env.GetFileSize(path, &size)));
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(env.NewRandomAccessFile(path, &file, {})));
  ZIPPER_RETURN_IF_ERROR(CopyFile(env, *file, size, target_path).status());
  return VerifyArchive(env, target_path, expected_checksum);
}

}  // namespace

void AssignNewArchiveSet(TableState& state) {
  state.clear_retired_archives();
  state.set_archive_set_id(state.archives().empty() ? 0 : GenerateArchiveSetId());
  for (StoredArchive& archive : *state.mutable_archives()) {
    archive.clear_replacement();
    archive.set_inherited(true);
  }
}

absl::StatusOr<std::string> GetArchivePath(const Resources& resources, const std::string& file) {
  ZIPPER_RETURN_IF_ERROR(CheckArchiveDirectoryIsSet(resources.options().archive_dir));
  return absl::StrCat(resources.options().archive_dir, "/", file);
}

absl::StatusOr<std::string> AllocateArchiveFile(const TableSnapshot& base, TableState& state) {
  const Resources& resources = base.resources();
  ZIPPER_RETURN_IF_ERROR(CheckArchiveDirectoryIsSet(resources.options().archive_dir));
  ZIPPER_RETURN_IF_ERROR(CreateDirectories(resources.env(), resources.options().archive_dir));
  if (state.archive_set_id() == 0) {
    state.set_archive_set_id(GenerateArchiveSetId());
    const ArchiveSetMarker marker{ArchiveSetMarker::Kind::kCreate, state.archive_set_id(),
                                  state.table_id(), state.commit(), base.table_name};
    ZIPPER_RETURN_IF_ERROR(marker.Write(resources));
  }
  return MakeArchiveFileName(base.table_name, {state.archive_set_id(), state.commit()});
}

bool IsLegacyArchive(const StoredArchive& archive) {
  return !archive.inherited() && !ParseArchiveFileName(archive.file());
}

void RemoveLatestArchive(TableState& state) {
  const StoredArchive& archive = *state.archives().rbegin();
  if (IsLegacyArchive(archive)) *state.add_retired_archives() = archive;
  state.mutable_archives()->RemoveLast();
}

absl::Status InstallArchiveReplacement(const Resources& resources, const StoredArchive& archive) {
  if (archive.replacement().empty()) return absl::OkStatus();
  ZIPPER_ASSIGN_OR_RETURN(const std::string from, GetArchivePath(resources, archive.replacement()));
  ZIPPER_ASSIGN_OR_RETURN(const std::string to, GetArchivePath(resources, archive.file()));
  ZIPPER_ASSIGN_OR_RETURN(const bool is_pending, PathExists(resources.env(), from));
  if (!is_pending) return absl::OkStatus();
  const rocksdb::Status status = resources.env().RenameFile(from, to);
  if (!status.IsPathNotFound()) ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(status));
  return SyncDirectory(resources.env(), resources.options().archive_dir);
}

absl::StatusOr<std::vector<std::string>> VerifyArchives(const TableSnapshot& snapshot) {
  std::vector<std::string> faults;
  for (const StoredArchive& archive : snapshot.state.archives()) {
    const absl::Status status = VerifyStoredArchive(snapshot, archive);
    ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
    ZIPPER_RETURN_IF_ERROR(snapshot.CheckNotAborted());
    // A later commit may have made the file unreferenced, and deleted it.
    if (status.ok() || !IsStillReferenced(snapshot, archive.file()).value_or(true)) continue;
    faults.push_back(absl::StrCat("archive ", archive.file(), ": ",
                                  HasReason(status, Reason::kNotConfigured)
                                      ? "the server has no archive directory"
                                      : status.message()));
  }
  return faults;
}

absl::StatusOr<std::vector<std::string>> RestoreArchives(
    rocksdb::Env& env, std::string_view table, std::span<const std::string> source_directories,
    const std::string& target_directory, TableState& state) {
  AssignNewArchiveSet(state);
  std::vector<std::string> faults;
  for (StoredArchive& archive : *state.mutable_archives()) {
    ZIPPER_ASSIGN_OR_RETURN(const std::optional<std::string> source_path,
                            FindArchiveFile(env, source_directories, archive.file()));
    if (!source_path) continue;
    if (target_directory.empty()) {
      return WithDetail(MakeError(Reason::kNotConfigured,
                                  "the backup contains archives; specify the directory to restore "
                                  "them into with `archive_dir`"),
                        kOptionDetail, "archive_dir");
    }
    ZIPPER_RETURN_IF_ERROR(CreateDirectories(env, target_directory));
    const std::string file = MakeArchiveFileName(table, {state.archive_set_id(), archive.commit()});
    const std::string target_path = absl::StrCat(target_directory, "/", file);
    const absl::Status status = AddErrorContext(
        *source_path, CopyAndVerifyArchive(env, *source_path, archive.checksum(), target_path));
    if (HasReason(status, Reason::kDamaged)) {
      faults.push_back(absl::StrCat("restored without the corrupt archive ", status.message(),
                                    "; replace the file with an intact copy, or discard the "
                                    "table's archives with a prune"));
      ZIPPER_RETURN_IF_ERROR(RemoveRecursively(env, target_path));
      continue;
    }
    ZIPPER_RETURN_IF_ERROR(status);
    ZIPPER_RETURN_IF_ERROR(SyncDirectory(env, target_directory));
    archive.set_file(file);
    archive.clear_inherited();
  }
  return faults;
}

void LinkArchives(const Resources& resources, std::string_view table, TableState& state) {
  rocksdb::Env& env = resources.env();
  const std::string& directory = resources.options().archive_dir;
  if (directory.empty()) return;
  for (StoredArchive& archive : *state.mutable_archives()) {
    const std::string file = MakeArchiveFileName(table, {state.archive_set_id(), archive.commit()});
    const std::string from = absl::StrCat(directory, "/", archive.file());
    const std::string to = absl::StrCat(directory, "/", file);
    const bool has_own_file =
        env.LinkFile(from, to).ok() || CopyAndVerifyArchive(env, from, archive.checksum(), to).ok();
    if (!has_own_file || !SyncDirectory(env, directory).ok()) continue;
    archive.set_file(file);
    archive.clear_inherited();
  }
}

}  // namespace zipper::storage
