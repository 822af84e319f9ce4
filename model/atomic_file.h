// Crash-safe file replacement: write a temporary file, sync it, rename it, and sync its directory.
#pragma once

#include <cerrno>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace zipper {

// The primitives that the functions below use. The store implements them on RocksDB's Env, where
// tests can inject faults.
class FileOperations {
 public:
  virtual ~FileOperations() = default;

  // Creates or truncates `path`, writes `contents` and syncs the file.
  virtual absl::Status WriteAndSync(const std::string& path, std::string_view contents) const = 0;
  virtual absl::Status Rename(const std::string& from, const std::string& to) const = 0;
  virtual absl::Status SyncDirectory(const std::string& path) const = 0;
};

class PosixFileOperations final : public FileOperations {
 public:
  absl::Status WriteAndSync(const std::string& path, std::string_view contents) const override;
  absl::Status Rename(const std::string& from, const std::string& to) const override;
  absl::Status SyncDirectory(const std::string& path) const override;
};

// Returns NO_SPACE or STORAGE_FAILURE for the errno value `code` of an operation on `path`.
absl::Status MakeIoError(const std::string& path, int code = errno);

// Returns "." if `path` has only one component.
std::string GetParentDirectory(const std::string& path);

// Renames a file or a directory, and syncs the parents of `from` and `to`.
absl::Status RenameDurably(const FileOperations& operations, const std::string& from,
                           const std::string& to);

// After a crash, `path` has either all of `contents` or its previous state. The temporary file is
// `path` + ".new".
absl::Status WriteFileAtomically(const FileOperations& operations, const std::string& path,
                                 std::string_view contents);

}  // namespace zipper
