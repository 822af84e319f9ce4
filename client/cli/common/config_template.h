// Writes the starting config file that `zipper sync --init` prints.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/cli/flags/options.h"
#include "client/sources/sync_spec.h"

namespace zipper::cli {

// Returns a file with a section for each table of the database at `spec.url`. A table that cannot
// be synced as it is, such as one without a primary key, is commented out with the reason. The file
// repeats the password flags and --grain of `command`, but never a password.
absl::StatusOr<std::string> MakeConfigTemplate(const sources::SyncSpec& spec,
                                               const CLI::App& command);

}  // namespace zipper::cli
