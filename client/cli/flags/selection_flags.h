// The flags that filter a read by key and by column value.
#pragma once

#include <string>
#include <vector>

#include "client/cli/common/table_handle.h"
#include "client/cli/flags/options.h"
#include "client/client.h"

namespace zipper::cli {

class SelectionFlags {
 public:
  void AddFlags(CLI::App& parser);
  absl::StatusOr<Selection> ParseSelection(const TableHandle& table) const;

 private:
  Selection selection_;
  std::vector<std::string> scope_;
  std::vector<std::string> where_;
  std::vector<std::string> where_null_;
};

}  // namespace zipper::cli
