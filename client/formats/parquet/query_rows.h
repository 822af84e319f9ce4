// Reads the rows of a DuckDB query as cells.
#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "client/formats/delimited/row_splitter.h"
#include "client/formats/io/duckdb.h"
#include "client/formats/io/text_input.h"

namespace zipper::formats {

// Errors name the file and the approximate row. Not thread-safe.
class QueryRows {
 public:
  // Runs `query`, and streams its rows in order. `name` identifies the file in errors.
  static absl::StatusOr<QueryRows> Start(DuckDb& duckdb, const std::string& query,
                                         const std::string& name);

  // Advances to the next row. Returns false only after the query has succeeded.
  absl::StatusOr<bool> Next();
  // Each cell is NULL or exact text. They are valid until the next call of Next.
  std::span<const Cell> cells() const { return splitter_.cells(); }

 private:
  explicit QueryRows(TextInput input);

  TextInput input_;
  RowSplitter splitter_;
};

}  // namespace zipper::formats
