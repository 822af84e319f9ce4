// Sends files to the server as one load.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/common/context.h"
#include "client/formats/mapping/row_reader.h"

namespace zipper::cli {

// What the loads of one command have in common.
struct FileLoadOptions {
  // Parses `text` as a file's times are parsed, and returns it as a request's time. `location`
  // names it in an error.
  absl::StatusOr<std::string> ParseRequestTime(std::string_view location,
                                               std::string_view text) const;

  std::string table_name;
  formats::InputOptions input;
  formats::RowOptions rows;
  std::optional<uint64_t> expected_row_count;
  bool has_snapshot_row_times = false;  // A snapshot's rows may precede its date.
};

// Commits the files and directories in `paths` as one load, and prints the readers' warnings. If
// rows are invalid, reads all files to report their total.
absl::StatusOr<Receipt> LoadFiles(Context& context, const FileLoadOptions& options,
                                  const formats::ColumnMatcher& matcher,
                                  const std::vector<std::string>& paths, LoadSpec spec);

}  // namespace zipper::cli
