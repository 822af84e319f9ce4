#pragma once

#include "absl/status/status.h"

namespace zipper::storage {

class Database;

// Verifies the block checksums of every live SST file of `database`, bypassing the block cache.
// Unlike DB::VerifyChecksum, it checks for cancellation between files.
absl::Status VerifySstChecksums(const Database& database);

}  // namespace zipper::storage
