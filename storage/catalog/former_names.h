// The data directory's former-names/, which has a file for each name that a dropped or a renamed
// table had. It supplies TableState.reused_commit for the next table of that name.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "storage/catalog/table.h"

namespace zipper::storage {

// Call it before `table` is closed and loses its name.
absl::Status RecordFormerName(const Resources& resources, const Table& table);

// Returns the highest commit number of any earlier table called `name`: 0 if there was none, and
// UINT64_MAX if that number is unknown.
absl::StatusOr<uint64_t> ReadReusedCommit(const Resources& resources, const std::string& name);

}  // namespace zipper::storage
