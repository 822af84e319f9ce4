#include "storage/engine/log_validator.h"

#include <rocksdb/env.h>
#include <rocksdb/write_batch.h>

#include <algorithm>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "storage/util/file_util.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

// A log consists of blocks of records. A record's header is its checksum (4 bytes), length (2) and
// type (1).
constexpr size_t kBlockBytes = 32768;
constexpr size_t kHeaderBytes = 7;
// Higher types belong to features that are disabled. RocksDB acts on them before it verifies the
// checksum.
constexpr uint8_t kMaxRecordType = 4;

absl::Status MakeCorruptHeaderError(const std::string& path) {
  return MakeError(Reason::kDamaged, path, " has a corrupt record header");
}

// Returns false if the log at `path` is empty or has a torn tail.
absl::StatusOr<bool> IsLogComplete(rocksdb::Env& env, const std::string& path) {
  std::unique_ptr<rocksdb::SequentialFile> file;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(env.NewSequentialFile(path, &file, {})));
  std::string buffer(kBlockBytes, '\0');
  bool has_record = false;
  while (true) {
    rocksdb::Slice block;
    ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(file->Read(kBlockBytes, &block, buffer.data())));
    const bool is_last_block = block.size() < kBlockBytes;
    const auto get_byte = [&](size_t i) { return static_cast<uint8_t>(block[i]); };
    while (block.size() >= kHeaderBytes) {
      const size_t record_size = kHeaderBytes + get_byte(4) + (size_t{get_byte(5)} << 8);
      if (get_byte(6) == 0 || record_size > block.size()) return false;
      if (get_byte(6) > kMaxRecordType) return MakeCorruptHeaderError(path);
      block.remove_prefix(record_size);
      has_record = true;
    }
    if (is_last_block) return has_record && block.empty();
  }
}

}  // namespace

absl::Status LogValidator::ValidateBeforeReplay() {
  std::string manifest;
  ZIPPER_RETURN_IF_ERROR(
      FromRocksDbStatus(rocksdb::ReadFileToString(&env_, directory_ + "/CURRENT", &manifest)));
  absl::StripTrailingAsciiWhitespace(&manifest);
  // Each change writes a complete new MANIFEST and syncs it before CURRENT names it, so its tail is
  // never torn.
  const std::string manifest_path = absl::StrCat(directory_, "/", manifest);
  ZIPPER_ASSIGN_OR_RETURN(const bool is_manifest_complete, IsLogComplete(env_, manifest_path));
  if (!is_manifest_complete) return MakeCorruptHeaderError(manifest_path);
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(env_, directory_));
  for (const std::string& name : names) {
    uint64_t wal_number = 0;
    if (!name.ends_with(".log") ||
        !absl::SimpleAtoi(absl::StripSuffix(name, ".log"), &wal_number)) {
      continue;
    }
    const std::string path = absl::StrCat(directory_, "/", name);
    ZIPPER_ASSIGN_OR_RETURN(const bool is_complete, IsLogComplete(env_, path));
    if (!is_complete) incomplete_wals_[wal_number] = path;
  }
  return absl::OkStatus();
}

absl::Status LogValidator::ValidateAfterReplay() const {
  const auto wal = incomplete_wals_.lower_bound(first_live_wal_);
  if (wal == incomplete_wals_.end() || wal->first >= last_started_wal_) return absl::OkStatus();
  return MakeError(Reason::kDamaged, wal->second,
                   " is zeroed or truncated, although a later write-ahead log follows it");
}

void LogValidator::ColumnFamilyLogNumberMap(
    const std::map<uint32_t, uint64_t>& first_unflushed_wals,
    const std::map<std::string, uint32_t>& /*family_ids*/) {
  const auto [first, last] = std::ranges::minmax(std::views::values(first_unflushed_wals));
  first_live_wal_ = first;
  last_started_wal_ = last;
}

rocksdb::WalFilter::WalProcessingOption LogValidator::LogRecordFound(
    unsigned long long wal_number,  // NOLINT(google-runtime-int)
    const std::string& /*wal_path*/, const rocksdb::WriteBatch& batch,
    rocksdb::WriteBatch* /*new_batch*/, bool* /*batch_changed*/) {
  // A recovery writes an empty batch to a new WAL while a torn one is still live.
  if (batch.Count() > 0) last_started_wal_ = std::max<uint64_t>(last_started_wal_, wal_number);
  return WalProcessingOption::kContinueProcessing;
}

}  // namespace zipper::storage
