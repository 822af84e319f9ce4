#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "storage/util/staging_area.h"

namespace rocksdb {
class RandomRWFile;
}  // namespace rocksdb

namespace zipper::storage {

// A temporary file in the staging directory, which the destructor deletes. Reads are thread-safe.
class SpillFile {
 public:
  explicit SpillFile(StagingArea& staging_area);
  ~SpillFile();

  uint64_t size() const { return size_; }

  // Returns the offset at which `bytes` was written.
  absl::StatusOr<uint64_t> Append(std::string_view bytes);
  // REQUIRES: the range has been appended.
  absl::Status Overwrite(uint64_t offset, std::string_view bytes);
  absl::Status Read(uint64_t offset, size_t size, char* out) const;

  // Closes the file's descriptor. Open or Append must precede the next Overwrite or Read.
  void Close();
  // Does nothing if the file is open.
  absl::Status Open();

 private:
  StagingArea& staging_area_;
  Quota::Reservation staging_reservation_;
  std::string path_;
  std::unique_ptr<rocksdb::RandomRWFile> file_;
  uint64_t size_ = 0;
};

}  // namespace zipper::storage
