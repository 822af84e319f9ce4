// A reader's copy of a table, which it updates with ScanSince.
#pragma once

#include <map>

#include "absl/status/status.h"
#include "client/client.h"
#include "tests/oracle/coverage.h"
#include "tests/oracle/reference_table.h"

namespace zipper::oracle {

class TableCopy {
 public:
  // Reads the changes since the last call, and returns an error unless the copy then equals
  // `table`.
  absl::Status UpdateAndCompare(const ReferenceTable& table, Client& client, Coverage& coverage);

 private:
  using Chains = std::map<int, Chain>;  // By key.

  // Returns the chains that ScanSince sends, and advances `position_`.
  absl::StatusOr<Chains> ReadChangedChains(const ReferenceTable& table, Client& client);

  TablePosition position_;
  Chains chains_;
};

}  // namespace zipper::oracle
