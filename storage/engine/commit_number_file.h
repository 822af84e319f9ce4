#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace rocksdb {
class Env;
class RandomRWFile;
}  // namespace rocksdb

namespace zipper::storage {

// The number of a table's last acknowledged commit, in a file outside RocksDB. No WAL recovery mode
// both accepts a torn tail and rejects corruption in the middle of the log. A table that opens at a
// lower commit number than this file's has lost a commit.
class CommitNumberFile {
 public:
  static constexpr const char* kFileName = "COMMITTED";
  // Returns the contents of the file for `commit_number`.
  static std::string Encode(uint64_t commit_number);

  static absl::Status Create(rocksdb::Env& env, const std::string& directory,
                             uint64_t commit_number);
  static absl::StatusOr<std::unique_ptr<CommitNumberFile>> Open(rocksdb::Env& env,
                                                                const std::string& directory);
  CommitNumberFile(std::unique_ptr<rocksdb::RandomRWFile> file, uint64_t commit_number);
  ~CommitNumberFile();

  uint64_t commit_number() const { return commit_number_; }
  // Overwrites the number and syncs the file.
  absl::Status Write(uint64_t commit_number);

 private:
  std::unique_ptr<rocksdb::RandomRWFile> file_;
  uint64_t commit_number_;
};

}  // namespace zipper::storage
