#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/block.h"
#include "storage/format/table_layout.h"
#include "storage/page/cell_decoder.h"
#include "storage/page/page_reader.h"
#include "storage/read/row_partitioner.h"

namespace zipper::storage {

// The counterpart of Projector for pages: decodes columns of many rows at once. Not thread-safe.
class PageProjector {
 public:
  // `layout` must outlive the projector.
  PageProjector(const TableLayout& layout, std::vector<ColumnLocation> locations);

  Block MakeBlock() const;
  bool ReadsWidePart(const SegmentCodec& codec) const;
  // Appends the values of `rows` to the leading columns of `block`.
  void AppendRows(const PageReader& page, PageRows rows, Block& block);
  // Partitions `rows` so that those of a class are equal in every projected column. The result is
  // valid until the next call. REQUIRES: `rows` is in key order, and not empty.
  const RowPartitioner& PartitionRows(const PageReader& page, PageRows rows);

 private:
  void AppendKeyColumns(const PageReader& page, PageRows rows, Block& block);
  // Whether all `rows` are equal in the first `key_column_count_` key columns.
  bool HaveEqualKeyColumns(const PageReader& page, PageRows rows);

  const TableLayout* layout_;
  std::vector<ColumnLocation> locations_;
  size_t key_column_count_ = 0;  // Up to the last key column that is projected.
  CellDecoder cell_decoder_;
  RowPartitioner partitioner_;
  ByteWriter keys_;
  std::vector<uint32_t> key_ends_;
  std::vector<std::string_view> key_suffixes_;
  std::string scratch_;
};

}  // namespace zipper::storage
