// Conversions between RocksDB and Zipper types, and the storage layer's common errors.
#pragma once

#include <rocksdb/slice.h>
#include <rocksdb/status.h>

#include <string_view>

#include "absl/status/status.h"
#include "model/error.h"

namespace zipper::storage {

inline rocksdb::Slice ToSlice(std::string_view bytes) { return {bytes.data(), bytes.size()}; }
inline std::string_view ToStringView(const rocksdb::Slice& slice) {
  return {slice.data(), slice.size()};
}

inline absl::Status FromRocksDbStatus(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  if (status.IsCorruption()) return MakeError(Reason::kDamaged, status.ToString());
  return MakeError(status.IsNoSpace() ? Reason::kNoSpace : Reason::kStorageFailure,
                   status.ToString());
}

inline absl::Status MakeCorruptRecordError(std::string_view record_type) {
  return MakeError(Reason::kDamaged, "a stored ", ToAbsl(record_type), " is corrupt; run verify");
}

inline absl::Status AnnotateWithTable(std::string_view table, const absl::Status& status) {
  return status.ok() ? status : AddErrorContext("table " + ToPrintable(table), status);
}

}  // namespace zipper::storage
