// The flags that map input columns to a table's columns, shared by apply and consume.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "client/cli/flags/options.h"
#include "client/formats/mapping/column_matcher.h"

namespace zipper::cli {

class ColumnFlags {
 public:
  void AddFlags(CLI::App& parser);
  // Rejects the flags that do not apply to `format`.
  absl::StatusOr<formats::ColumnOptions> Parse(formats::InputFormat format) const;

 private:
  formats::ColumnOptions options_;
  std::vector<std::string> scope_;
  std::vector<std::string> column_mappings_;
};

// Returns the error for `flags`, which a change feed does not take.
absl::Status MakeChangeFeedFlagError(std::string_view flags);

}  // namespace zipper::cli
