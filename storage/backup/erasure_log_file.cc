#include "storage/backup/erasure_log_file.h"

#include <xxhash.h>

#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "storage/backup/checksummed_file.h"
#include "storage/retention/erasure_log.h"
#include "storage/util/file_util.h"
#include "storage/util/random_id.h"
#include "storage/write/commit_builder.h"

namespace zipper::storage {
namespace {

constexpr absl::Duration kErasureLogLockTimeout = absl::Seconds(5);

std::string GetErasureLogDirectory(const Resources& resources) {
  return resources.options().backup_dir + "/erasures";
}

std::string GetErasureLogPath(const Resources& resources, uint64_t table_id) {
  return absl::StrCat(GetErasureLogDirectory(resources), "/",
                      absl::Hex(table_id, absl::kZeroPad16));
}

std::string GetCorruptErasureLogPath(const Resources& resources, uint64_t table_id) {
  return GetErasureLogPath(resources, table_id) + ".corrupt";
}

// Never overwrites the file of an earlier call, but appends a timestamp to the name instead.
absl::Status RenameCorruptErasureLog(const Resources& resources, uint64_t table_id) {
  std::string path = GetCorruptErasureLogPath(resources, table_id);
  ZIPPER_ASSIGN_OR_RETURN(const bool exists, PathExists(resources.env(), path));
  if (exists) absl::StrAppend(&path, "-", absl::ToUnixMicros(absl::Now()));
  return RenameDurably(resources.env(), GetErasureLogPath(resources, table_id), path);
}

// Excludes the other servers that use this backup directory.
absl::StatusOr<FileLock> LockErasureLogs(const Resources& resources) {
  const std::string directory = GetErasureLogDirectory(resources);
  ZIPPER_RETURN_IF_ERROR(CreateDirectories(resources.env(), directory));
  const absl::Time deadline = absl::Now() + kErasureLogLockTimeout;
  while (true) {
    absl::StatusOr<FileLock> lock = LockFile(resources.env(), directory + "/LOCK");
    if (!HasReason(lock.status(), Reason::kUnavailable) || absl::Now() >= deadline) return lock;
    absl::SleepFor(absl::Milliseconds(10));
  }
}

}  // namespace

uint64_t GetSharedLogId(const TableState& state, const std::string& name) {
  const std::string identity = state.salt() + name;
  return XXH3_64bits(identity.data(), identity.size());
}

absl::StatusOr<StoredErasureLog> ReadErasuresForCopy(const Resources& resources,
                                                     const TableState& state,
                                                     const std::string& name) {
  ZIPPER_ASSIGN_OR_RETURN(const StoredErasureLog own_log,
                          ReadErasureLog(resources, state.table_id()));
  ZIPPER_ASSIGN_OR_RETURN(StoredErasureLog log,
                          ReadErasureLog(resources, GetSharedLogId(state, name)));
  MergeErasureLog(own_log, log);
  return log;
}

// The file's one line is the serialized log, in Base64.
absl::StatusOr<StoredErasureLog> ReadErasureLog(const Resources& resources, uint64_t table_id) {
  const std::string path = GetErasureLogPath(resources, table_id);
  StoredErasureLog log;
  log.set_table_id(table_id);
  ZIPPER_ASSIGN_OR_RETURN(const bool exists, PathExists(resources.env(), path));
  if (!exists) return log;
  const absl::StatusOr<std::vector<std::string>> lines =
      ReadChecksummedLines(resources.env(), path);
  if (!HasReason(lines.status(), Reason::kDamaged)) ZIPPER_RETURN_IF_ERROR(lines.status());
  std::string serialized;
  if (lines.ok() && lines->size() == 1 && absl::Base64Unescape(lines->front(), &serialized) &&
      log.ParseFromString(serialized)) {
    return log;
  }
  return MakeError(
      Reason::kDamaged, "the erasure log ", path,
      " is corrupt; delete it, and afterwards repeat the erases since the last backup");
}

absl::Status VerifyErasureLog(const Resources& resources, uint64_t table_id) {
  ZIPPER_RETURN_IF_ERROR(ReadErasureLog(resources, table_id).status());
  const std::string path = GetCorruptErasureLogPath(resources, table_id);
  ZIPPER_ASSIGN_OR_RETURN(const bool exists, PathExists(resources.env(), path));
  if (!exists) return absl::OkStatus();
  return MakeError(Reason::kDamaged, "a corrupt erasure log was renamed to ", path,
                   ", and the new log has only the erases of the server that replaced it; repeat "
                   "any others, and delete that file");
}

absl::Status SaveErasureLog(const Resources& resources, const StoredErasureLog& log) {
  if (log.entries().empty()) return absl::OkStatus();
  ZIPPER_ASSIGN_OR_RETURN(const FileLock lock, LockErasureLogs(resources));
  absl::StatusOr<StoredErasureLog> merged_log = ReadErasureLog(resources, log.table_id());
  if (HasReason(merged_log.status(), Reason::kDamaged)) {
    ZIPPER_RETURN_IF_ERROR(RenameCorruptErasureLog(resources, log.table_id()));
    merged_log = log;
  } else {
    ZIPPER_RETURN_IF_ERROR(merged_log.status());
    if (!MergeErasureLog(log, *merged_log)) return absl::OkStatus();
  }
  return WriteChecksummedLines(resources.env(), GetErasureLogPath(resources, log.table_id()),
                               {absl::Base64Escape(merged_log->SerializeAsString())});
}

absl::Status ReapplyErasures(const StoredErasureLog& log, Table& table) {
  if (log.entries().empty()) return absl::OkStatus();
  {
    // A table that needs no change must not be written to, since its disk may be full.
    ZIPPER_ASSIGN_OR_RETURN(const auto snapshot, table.GetSnapshot());
    ZIPPER_ASSIGN_OR_RETURN(StoredErasureLog table_log, ExportErasureLog(*snapshot));
    if (!MergeErasureLog(log, table_log)) return absl::OkStatus();
  }
  const auto build_commit = [&](CommitBuilder& builder) {
    // The erases that the table lacks had commit numbers that it now reuses.
    builder.state().set_restore_id(GenerateNonzeroId());
    return ApplyErasureLog(log, builder);
  };
  ZIPPER_RETURN_IF_ERROR(WriteTable(table, build_commit, /*allow_pending_rename=*/true));
  return table.CompletePurge();
}

}  // namespace zipper::storage
