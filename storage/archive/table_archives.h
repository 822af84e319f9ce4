// The archive files that a table's state refers to.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/engine/table_snapshot.h"

namespace rocksdb {
class Env;
}  // namespace rocksdb

namespace zipper::storage {

// Fails with NOT_CONFIGURED if the store has no archive directory.
absl::StatusOr<std::string> GetArchivePath(const Resources& resources, const std::string& file);

// Returns the name for a file that `state`, the state of the commit that follows `base`, will refer
// to. Creates the archive directory, and the table's archive set if it has none.
absl::StatusOr<std::string> AllocateArchiveFile(const TableSnapshot& base, TableState& state);

// Whether `archive` is the table's own file, but has no set id.
bool IsLegacyArchive(const StoredArchive& archive);

// Removes the latest archive from `state`.
void RemoveLatestArchive(TableState& state);

// Renames `archive.replacement()` to `archive.file()`, unless any node has done so already.
absl::Status InstallArchiveReplacement(const Resources& resources, const StoredArchive& archive);

// Reads every archive of `snapshot`. Returns a message for each that is missing or corrupt.
absl::StatusOr<std::vector<std::string>> VerifyArchives(const TableSnapshot& snapshot);

// Gives a restored table its own archive files, in a new set, so that neither it nor the table that
// was backed up can delete or rewrite a file of the other. Copies each archive in `state` from the
// first of `source_directories` that has it to `target_directory`, and updates `state`. An archive
// that is missing or corrupt keeps its name, and becomes `inherited`. An empty string is an unset
// directory. Returns a message for each corrupt archive.
absl::StatusOr<std::vector<std::string>> RestoreArchives(
    rocksdb::Env& env, std::string_view table, std::span<const std::string> source_directories,
    const std::string& target_directory, TableState& state);

// Gives a copy of a table a new set. Its archives become `inherited`, until LinkArchives.
void AssignNewArchiveSet(TableState& state);

// Hard-links each archive in `state` into its set. One that can be neither linked nor copied stays
// `inherited`. REQUIRES: AssignNewArchiveSet has been called.
void LinkArchives(const Resources& resources, std::string_view table, TableState& state);

// Like RestoreArchives, for a table in a copy of a data directory.
inline void SeparateArchives(const Resources& resources, std::string_view table,
                             TableState& state) {
  AssignNewArchiveSet(state);
  LinkArchives(resources, table, state);
}

}  // namespace zipper::storage
