// Converts scanned versions to the rows of a published table.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "client/publish/table_layout.h"
#include "model/query.h"

namespace zipper::publish {

class RowConverter {
 public:
  // `layout` must outlive the converter.
  explicit RowConverter(const TableLayout& layout);

  // Appends the start, the end as `export` prints it, and the surrogate key to `block.values`. A
  // key without a chain becomes a row whose surrogate key is 0. Fails, naming the key and the
  // column, if the target cannot hold a value.
  absl::Status ConvertBlock(VersionBlock& block) const;

 private:
  void AppendGeneratedColumns(VersionBlock& block) const;
  // Returns why the target cannot hold the cell, or "" if it can.
  std::string DescribeUnsupportedCell(const Block& rows, size_t column, size_t row) const;
  absl::Status MakeCellError(const Block& rows, size_t column, size_t row,
                             const std::string& description) const;

  const TableLayout& layout_;
  const Time open_end_;
};

}  // namespace zipper::publish
