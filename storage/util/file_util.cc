#include "storage/util/file_util.h"

#include <rocksdb/env.h>

#include <algorithm>
#include <filesystem>

#include "model/atomic_file.h"
#include "model/cancellation.h"
#include "model/zstd_frame.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

// Checksums are chained chunk by chunk, so this size is part of the backup format.
constexpr uint64_t kChecksumChunkBytes = uint64_t{1} << 20;

class EnvFileOperations final : public FileOperations {
 public:
  explicit EnvFileOperations(rocksdb::Env& env) : env_(env) {}

  absl::Status WriteAndSync(const std::string& path, std::string_view contents) const override {
    return FromRocksDbStatus(
        rocksdb::WriteStringToFile(&env_, ToSlice(contents), path, /*should_sync=*/true));
  }
  absl::Status Rename(const std::string& from, const std::string& to) const override {
    return FromRocksDbStatus(env_.RenameFile(from, to));
  }
  absl::Status SyncDirectory(const std::string& path) const override {
    return storage::SyncDirectory(env_, path);
  }

 private:
  rocksdb::Env& env_;
};

// Returns the checksum of the first `size` bytes of `file`, and appends them to `copy` unless it is
// null.
absl::StatusOr<uint64_t> ChecksumAndCopy(const rocksdb::RandomAccessFile& file, uint64_t size,
                                         rocksdb::WritableFile* copy) {
  std::string buffer(std::min<uint64_t>(size, kChecksumChunkBytes), '\0');
  uint64_t checksum = 0;
  for (uint64_t offset = 0; offset < size; offset += kChecksumChunkBytes) {
    ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
    const size_t chunk_size = std::min<uint64_t>(size - offset, kChecksumChunkBytes);
    rocksdb::Slice chunk;
    ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(file.Read(offset, chunk_size, &chunk, buffer.data())));
    if (chunk.size() != chunk_size) {
      return MakeError(Reason::kDamaged, "the file is truncated: expected ", size, " bytes, found ",
                       offset + chunk.size());
    }
    checksum = ExtendChecksum(checksum, ToStringView(chunk));
    if (copy != nullptr) ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(copy->Append(chunk)));
  }
  return checksum;
}

}  // namespace

absl::Status SyncDirectory(rocksdb::Env& env, const std::string& path) {
  std::unique_ptr<rocksdb::Directory> directory;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(env.NewDirectory(path, &directory)));
  return FromRocksDbStatus(directory->Fsync());
}

absl::Status CreateDirectories(rocksdb::Env& env, const std::string& path) {
  std::filesystem::path ancestor;
  for (const std::filesystem::path& component : std::filesystem::path(path)) {
    ancestor /= component;
    ZIPPER_ASSIGN_OR_RETURN(const bool exists, PathExists(env, ancestor));
    if (exists) continue;
    ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(env.CreateDirIfMissing(ancestor)));
    if (absl::Status status = SyncDirectory(env, GetParentDirectory(ancestor)); !status.ok()) {
      // Otherwise a retry would find the directory, and never sync its entry.
      env.DeleteDir(ancestor).PermitUncheckedError();
      return status;
    }
  }
  return absl::OkStatus();
}

absl::Status RenameDurably(rocksdb::Env& env, const std::string& from, const std::string& to) {
  return zipper::RenameDurably(EnvFileOperations(env), from, to);
}

absl::Status WriteFileAtomically(rocksdb::Env& env, const std::string& path,
                                 std::string_view contents) {
  return zipper::WriteFileAtomically(EnvFileOperations(env), path, contents);
}

absl::StatusOr<bool> PathExists(rocksdb::Env& env, const std::string& path) {
  const rocksdb::Status status = env.FileExists(path);
  if (status.IsNotFound()) return false;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(status));
  return true;
}

absl::StatusOr<std::vector<std::string>> ListDirectory(rocksdb::Env& env, const std::string& path) {
  std::vector<std::string> names;
  ZIPPER_RETURN_IF_ERROR(AddErrorContext(path, FromRocksDbStatus(env.GetChildren(path, &names))));
  return names;
}

absl::StatusOr<std::vector<std::string>> ListDirectoryIfExists(rocksdb::Env& env,
                                                               const std::string& path) {
  ZIPPER_ASSIGN_OR_RETURN(const bool exists, PathExists(env, path));
  return exists ? ListDirectory(env, path) : std::vector<std::string>();
}

absl::Status RemoveRecursively(rocksdb::Env& env, const std::string& path) {
  ZIPPER_ASSIGN_OR_RETURN(const bool exists, PathExists(env, path));
  if (!exists) return absl::OkStatus();
  std::vector<std::string> directories;
  for (std::vector<std::string> pending = {path}; !pending.empty();) {
    const std::string current_path = std::move(pending.back());
    pending.pop_back();
    bool is_directory = false;
    ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(env.IsDirectory(current_path, &is_directory)));
    if (!is_directory) {
      ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(env.DeleteFile(current_path)));
      continue;
    }
    directories.push_back(current_path);
    ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(env, current_path));
    for (const std::string& name : names) pending.push_back(absl::StrCat(current_path, "/", name));
  }
  for (; !directories.empty(); directories.pop_back()) {
    ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(env.DeleteDir(directories.back())));
  }
  return absl::OkStatus();
}

absl::Status RemoveDirectoryContents(rocksdb::Env& env, const std::string& path) {
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(env, path));
  for (const std::string& name : names) {
    ZIPPER_RETURN_IF_ERROR(RemoveRecursively(env, absl::StrCat(path, "/", name)));
  }
  return absl::OkStatus();
}

absl::Status SyncFiles(rocksdb::Env& env, const std::string& directory) {
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(env, directory));
  for (const std::string& name : names) {
    std::unique_ptr<rocksdb::RandomRWFile> file;
    const rocksdb::Status open_status =
        env.NewRandomRWFile(absl::StrCat(directory, "/", name), &file, {});
    if (open_status.IsPathNotFound()) continue;
    ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(open_status));
    ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(file->Sync()));
  }
  return SyncDirectory(env, directory);
}

absl::StatusOr<uint64_t> ComputeChecksum(const rocksdb::RandomAccessFile& file, uint64_t size) {
  return ChecksumAndCopy(file, size, nullptr);
}

absl::StatusOr<uint64_t> ComputeChecksum(rocksdb::Env& env, const std::string& path,
                                         uint64_t size) {
  uint64_t actual_size = 0;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(env.GetFileSize(path, &actual_size)));
  if (actual_size != size) {
    return MakeError(Reason::kDamaged, path, " has ", actual_size, " bytes, expected ", size);
  }
  std::unique_ptr<rocksdb::RandomAccessFile> file;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(env.NewRandomAccessFile(path, &file, {})));
  return ComputeChecksum(*file, size);
}

absl::StatusOr<uint64_t> CopyFile(rocksdb::Env& env, const rocksdb::RandomAccessFile& file,
                                  uint64_t size, const std::string& to) {
  std::unique_ptr<rocksdb::WritableFile> copy;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(env.NewWritableFile(to, &copy, {})));
  ZIPPER_ASSIGN_OR_RETURN(const uint64_t checksum, ChecksumAndCopy(file, size, copy.get()));
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(copy->Sync()));
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(copy->Close()));
  ZIPPER_ASSIGN_OR_RETURN(const uint64_t copy_checksum, ComputeChecksum(env, to, size));
  if (copy_checksum != checksum) {
    return MakeError(Reason::kDamaged, to, " fails its checksum after being copied");
  }
  return checksum;
}

absl::StatusOr<FileLock> LockFile(rocksdb::Env& env, const std::string& path) {
  rocksdb::FileLock* lock = nullptr;
  const rocksdb::Status status = env.LockFile(path, &lock);
  if (status.ok()) {
    return FileLock(lock, [&env](rocksdb::FileLock* acquired_lock) {
      env.UnlockFile(acquired_lock).PermitUncheckedError();
    });
  }
  // Only the message distinguishes a file that cannot be created from one that is locked.
  if (status.IsNoSpace() || status.ToString().contains("while open a file")) {
    return FromRocksDbStatus(status);
  }
  return MakeError(Reason::kUnavailable, GetParentDirectory(path),
                   " is in use by another server, or cannot be locked: ", status.ToString());
}

}  // namespace zipper::storage
