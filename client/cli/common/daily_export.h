// Exports a full snapshot for each day, as Hive partitions.
#pragma once

#include <string>

#include "client/cli/common/version_layout.h"

namespace zipper::cli {

struct DailyExportSpec {
  DayRange days;
  bool month_ends_only = false;  // Only the last day of each month.
  std::string output_directory;
  Selection selection;
  SystemTime system_time;
};

// Writes all partitions from one scan of `table`. Rejects days that are pruned or later than the
// last load.
absl::Status ExportDaily(Context& context, const TableHandle& table, VersionLayout& layout,
                         const DailyExportSpec& request);

}  // namespace zipper::cli
