// Durable operations on files outside RocksDB. They use its Env, where tests can inject faults.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace rocksdb {
class Env;
class FileLock;
class RandomAccessFile;
}  // namespace rocksdb

namespace zipper::storage {

absl::Status SyncDirectory(rocksdb::Env& env, const std::string& path);
// Creates the directory `path` and any missing parents.
absl::Status CreateDirectories(rocksdb::Env& env, const std::string& path);
// Renames a file or a directory, and syncs the parents of `from` and `to`.
absl::Status RenameDurably(rocksdb::Env& env, const std::string& from, const std::string& to);
// After a crash, `path` has either all of `contents` or its previous state.
absl::Status WriteFileAtomically(rocksdb::Env& env, const std::string& path,
                                 std::string_view contents);
absl::StatusOr<bool> PathExists(rocksdb::Env& env, const std::string& path);
absl::StatusOr<std::vector<std::string>> ListDirectory(rocksdb::Env& env, const std::string& path);
absl::StatusOr<std::vector<std::string>> ListDirectoryIfExists(rocksdb::Env& env,
                                                               const std::string& path);
// Does nothing if `path` does not exist.
absl::Status RemoveRecursively(rocksdb::Env& env, const std::string& path);
absl::Status RemoveDirectoryContents(rocksdb::Env& env, const std::string& path);
// Syncs the files in `directory`, and `directory` itself.
absl::Status SyncFiles(rocksdb::Env& env, const std::string& directory);

// These three return the checksum of the first `size` bytes. An open `file` may be longer; the file
// at `path` may not.
absl::StatusOr<uint64_t> ComputeChecksum(const rocksdb::RandomAccessFile& file, uint64_t size);
absl::StatusOr<uint64_t> ComputeChecksum(rocksdb::Env& env, const std::string& path, uint64_t size);
// Syncs the copy at `to`, but not its directory, and verifies it by reading it back.
absl::StatusOr<uint64_t> CopyFile(rocksdb::Env& env, const rocksdb::RandomAccessFile& file,
                                  uint64_t size, const std::string& to);

// The lock is held until the last copy is destroyed.
using FileLock = std::shared_ptr<rocksdb::FileLock>;
// Fails with UNAVAILABLE if this process or another holds the lock.
absl::StatusOr<FileLock> LockFile(rocksdb::Env& env, const std::string& path);

}  // namespace zipper::storage
