#include "model/atomic_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "model/error.h"

namespace zipper {
namespace {

absl::Status SyncPath(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return MakeIoError(path);
  absl::Status status = fsync(descriptor) == 0 ? absl::OkStatus() : MakeIoError(path);
  close(descriptor);
  return status;
}

}  // namespace

absl::Status PosixFileOperations::WriteAndSync(const std::string& path,
                                               std::string_view contents) const {
  std::ofstream file(path, std::ios::binary);
  file << contents;
  file.close();
  return file ? SyncPath(path) : MakeIoError(path);
}

absl::Status PosixFileOperations::Rename(const std::string& from, const std::string& to) const {
  return std::rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : MakeIoError(from);
}

absl::Status PosixFileOperations::SyncDirectory(const std::string& path) const {
  return SyncPath(path);
}

absl::Status MakeIoError(const std::string& path, int code) {
  return MakeError(code == ENOSPC ? Reason::kNoSpace : Reason::kStorageFailure, path, ": ",
                   std::generic_category().message(code));
}

std::string GetParentDirectory(const std::string& path) {
  const std::filesystem::path parent = std::filesystem::path(path).parent_path();
  return parent.empty() ? "." : parent.string();
}

absl::Status RenameDurably(const FileOperations& operations, const std::string& from,
                           const std::string& to) {
  ZIPPER_RETURN_IF_ERROR(operations.Rename(from, to));
  const std::string source_directory = GetParentDirectory(from);
  const std::string target_directory = GetParentDirectory(to);
  ZIPPER_RETURN_IF_ERROR(operations.SyncDirectory(target_directory));
  if (source_directory == target_directory) return absl::OkStatus();
  return operations.SyncDirectory(source_directory);
}

absl::Status WriteFileAtomically(const FileOperations& operations, const std::string& path,
                                 std::string_view contents) {
  const std::string temporary_path = path + ".new";
  ZIPPER_RETURN_IF_ERROR(operations.WriteAndSync(temporary_path, contents));
  return RenameDurably(operations, temporary_path, path);
}

}  // namespace zipper
