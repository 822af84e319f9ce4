#include "storage/sort/spill_file.h"

#include <rocksdb/env.h>

#include <cstring>

#include "model/assert.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {

SpillFile::SpillFile(StagingArea& staging_area)
    : staging_area_(staging_area),
      staging_reservation_(staging_area.quota()),
      path_(staging_area.NewPath()) {}

SpillFile::~SpillFile() {
  file_.reset();
  // If this fails, the next start deletes the file.
  staging_area_.env().DeleteFile(path_).PermitUncheckedError();
}

void SpillFile::Close() { file_.reset(); }

absl::Status SpillFile::Open() {
  if (file_ != nullptr) return absl::OkStatus();
  if (size_ == 0) {
    ZIPPER_RETURN_IF_ERROR(
        FromRocksDbStatus(rocksdb::WriteStringToFile(&staging_area_.env(), "", path_)));
  }
  return FromRocksDbStatus(staging_area_.env().NewRandomRWFile(path_, &file_, {}));
}

absl::StatusOr<uint64_t> SpillFile::Append(std::string_view bytes) {
  ZIPPER_RETURN_IF_ERROR(staging_area_.Reserve(staging_reservation_, bytes.size()));
  ZIPPER_RETURN_IF_ERROR(Open());
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(file_->Write(size_, ToSlice(bytes))));
  size_ += bytes.size();
  return size_ - bytes.size();
}

absl::Status SpillFile::Overwrite(uint64_t offset, std::string_view bytes) {
  ZIPPER_ASSERT(offset + bytes.size() <= size_);
  return FromRocksDbStatus(file_->Write(offset, ToSlice(bytes)));
}

absl::Status SpillFile::Read(uint64_t offset, size_t size, char* out) const {
  ZIPPER_ASSERT(offset + size <= size_);
  rocksdb::Slice result;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(file_->Read(offset, size, &result, out)));
  if (result.size() != size) {
    return MakeError(Reason::kStorageFailure, "staging file ", path_, " is truncated");
  }
  if (result.data() != out) std::memcpy(out, result.data(), size);
  return absl::OkStatus();
}

}  // namespace zipper::storage
