// Sends a directory of Hive partitions as one load for each partition.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/common/file_loader.h"

namespace zipper::cli {

// Loads each directory `partition_column`=DATE under `paths` in date order, and prints the
// receipts. Each load has `spec` with that date, and an id that makes a rerun skip it.
absl::Status LoadPartitions(Context& context, const FileLoadOptions& options,
                            const formats::ColumnMatcher& matcher,
                            const std::vector<std::string>& paths,
                            const std::string& partition_column, const LoadSpec& spec);

}  // namespace zipper::cli
