#include "storage/backup/table_copy.h"

#include <algorithm>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "model/cancellation.h"
#include "storage/archive/archive_file.h"
#include "storage/engine/database.h"
#include "storage/util/file_util.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

class TableCopier {
 public:
  TableCopier(Resources& resources, Table& table, const std::string& previous_directory,
              const std::string& directory)
      : resources_(resources),
        env_(resources.env()),
        table_(table),
        previous_directory_(previous_directory),
        directory_(directory),
        pin_directory_(resources.staging_area().NewPath()) {}

  absl::StatusOr<TableCopy> CopyAndVerify() && {
    const absl::Cleanup unpin_files = [&] {
      RemoveRecursively(env_, pin_directory_).IgnoreError();
    };
    ZIPPER_RETURN_IF_ERROR(CreateDirectories(env_, directory_));
    // A file list taken during an ingestion can contain one load without the previous one.
    ZIPPER_RETURN_IF_ERROR(table_.ReadBetweenCommits(
        [&](Database& database, uint64_t) { return PinFiles(database); }));
    // Archives cannot be pinned in the staging directory, which may be on another file system.
    for (const StoredArchive& archive : copy_.state.archives()) {
      absl::Status status = AddErrorContext("archive " + archive.file(), CopyArchive(archive));
      if (status.ok()) continue;
      if (HasReason(status, Reason::kNoSpace)) return status;
      ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
      ZIPPER_RETURN_IF_ERROR(CheckArchiveIsReferenced(archive));
      copy_.archive_status.Update(status);
    }
    for (const PinnedFile& file : pinned_files_) {
      ZIPPER_RETURN_IF_ERROR(LinkOrCopyFile(pin_directory_, file.name, file.size));
    }
    generated_files_[CommitNumberFile::kFileName] = CommitNumberFile::Encode(copy_.state.commit());
    for (const auto& [name, contents] : generated_files_) {
      ZIPPER_RETURN_IF_ERROR(WriteFile(name, contents));
    }
    ZIPPER_RETURN_IF_ERROR(SyncDirectory(env_, directory_));
    // An exact copy of corrupt files must not cause valid backups to be deleted.
    ZIPPER_RETURN_IF_ERROR(AddErrorContext("the copy failed verification",
                                           Table::VerifyFiles(resources_, directory_)));
    return std::move(copy_);
  }

 private:
  struct PinnedFile {
    std::string name;
    uint64_t size = 0;
  };

  std::string GetCopyPath(const std::string& name) const {
    return absl::StrCat(directory_, "/", name);
  }

  // Hard-links the files into `pin_directory_`, where they outlast a compaction or a drop. A file
  // that cannot be linked, as on a full disk, is copied at once, which blocks the table's writes.
  absl::Status PinFiles(Database& database) {
    ZIPPER_ASSIGN_OR_RETURN(const auto snapshot, table_.GetSnapshot());
    copy_.state = snapshot->state;
    env_.CreateDir(pin_directory_).PermitUncheckedError();
    return database.ForEachLiveFile([&](const rocksdb::LiveFileStorageInfo& file) {
      const std::string& name = file.relative_filename;
      if (!file.replacement_contents.empty()) {
        generated_files_[name] = file.replacement_contents;
      } else if (env_.LinkFile(absl::StrCat(file.directory, "/", name),
                               absl::StrCat(pin_directory_, "/", name))
                     .ok()) {
        pinned_files_.push_back({name, file.size});
      } else {
        ZIPPER_RETURN_IF_ERROR(LinkOrCopyFile(file.directory, name, file.size));
      }
      return absl::OkStatus();
    });
  }

  absl::Status WriteFile(const std::string& name, const std::string& contents) {
    ZIPPER_RETURN_IF_ERROR(WriteFileAtomically(env_, GetCopyPath(name), contents));
    const uint64_t size = contents.size();
    ZIPPER_ASSIGN_OR_RETURN(const uint64_t checksum,
                            ComputeChecksum(env_, GetCopyPath(name), size));
    copy_.files.push_back({table_.name(), name, size, checksum});
    return absl::OkStatus();
  }

  // Hard-links the previous backup's file `name` if it equals the first `size` bytes of that in
  // `source_directory`, or else copies those. Equal names are not enough: a recreated or restored
  // table reuses file names.
  absl::Status LinkOrCopyFile(const std::string& source_directory, const std::string& name,
                              uint64_t size) {
    ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
    std::unique_ptr<rocksdb::RandomAccessFile> source;
    ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(
        env_.NewRandomAccessFile(absl::StrCat(source_directory, "/", name), &source, {})));
    const std::string previous_path = absl::StrCat(previous_directory_, "/", name);
    absl::StatusOr<uint64_t> checksum = ComputeChecksum(env_, previous_path, size);
    if (!checksum.ok() || checksum != ComputeChecksum(*source, size) ||
        !env_.LinkFile(previous_path, GetCopyPath(name)).ok()) {
      checksum = CopyFile(env_, *source, size, GetCopyPath(name));
    }
    ZIPPER_RETURN_IF_ERROR(AddErrorContext(name, checksum.status()));
    copy_.files.push_back({table_.name(), name, size, *checksum});
    return absl::OkStatus();
  }

  // If the original is missing or corrupt, takes the previous backup's copy.
  absl::Status CopyArchive(const StoredArchive& archive) {
    const std::string& archive_directory = resources_.options().archive_dir;
    absl::Status status = MakeError(Reason::kNotConfigured, "the server has no archive directory");
    if (!archive_directory.empty()) {
      status = CopyArchiveFrom(archive_directory, archive);
      // An erase may have replaced the file during the first attempt.
      if (!status.ok()) status = CopyArchiveFrom(archive_directory, archive);
    }
    return status.ok() || CopyArchiveFrom(previous_directory_, archive).ok() ? absl::OkStatus()
                                                                             : status;
  }

  // Leaves no file if it fails.
  absl::Status CopyArchiveFrom(const std::string& source_directory, const StoredArchive& archive) {
    uint64_t size = 0;
    ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(
        env_.GetFileSize(absl::StrCat(source_directory, "/", archive.file()), &size)));
    const size_t file_count = copy_.files.size();
    absl::Status status = LinkOrCopyFile(source_directory, archive.file(), size);
    if (status.ok()) status = VerifyArchive(env_, GetCopyPath(archive.file()), archive.checksum());
    if (status.ok()) return status;
    copy_.files.resize(file_count);
    ZIPPER_RETURN_IF_ERROR(RemoveRecursively(env_, GetCopyPath(archive.file())));
    return status;
  }

  // Fails if a later commit has released `archive`, which explains why its file is missing.
  absl::Status CheckArchiveIsReferenced(const StoredArchive& archive) const {
    ZIPPER_ASSIGN_OR_RETURN(const auto snapshot, table_.GetSnapshot());
    if (std::ranges::contains(snapshot->state.archives(), archive.file(), &StoredArchive::file)) {
      return absl::OkStatus();
    }
    return MakeError(Reason::kConcurrentChange, "archive ", archive.file(),
                     " was replaced during the backup; run the backup again");
  }

  Resources& resources_;
  rocksdb::Env& env_;
  Table& table_;
  const std::string& previous_directory_;
  const std::string& directory_;
  const std::string pin_directory_;
  std::vector<PinnedFile> pinned_files_;
  std::map<std::string, std::string> generated_files_;  // The contents, by file name.
  TableCopy copy_;
};

}  // namespace

absl::StatusOr<TableCopy> CopyTable(Resources& resources, Table& table,
                                    const std::string& previous_directory,
                                    const std::string& directory) {
  return TableCopier(resources, table, previous_directory, directory).CopyAndVerify();
}

}  // namespace zipper::storage
