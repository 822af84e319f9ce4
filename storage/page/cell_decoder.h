#pragma once

#include <cstdint>
#include <vector>

#include "model/block.h"
#include "model/bytes.h"
#include "storage/page/cell_column.h"
#include "storage/page/page_record.h"

namespace zipper::storage {

// Decodes many cells of one column at once. Holds scratch buffers. Not thread-safe.
class CellDecoder {
 public:
  // Appends the cells of `column` at `rows` to `out`, as DecodeCell converts them to `out.type`.
  void AppendValues(const CellColumn& column, SymbolTables tables, PageRows rows, Column& out);

 private:
  // Each of these reads `integers_`.
  void AppendNullFlags(const CellColumn& column, Column& out);
  void AppendNumbers(const CellColumn& column, SymbolTables tables, PageRows rows, Column& out);
  void AppendIntegersAsText(const CellColumn& column, Column& out);
  void AppendStrings(const CellColumn& column, SymbolTables tables, PageRows rows, Column& out);

  std::vector<uint64_t> integers_;
  std::vector<uint16_t> string_indexes_;
  std::vector<uint64_t> begin_offsets_;
  std::vector<uint64_t> end_offsets_;
  std::vector<uint32_t> text_offsets_;  // For each code, the offset of its symbol in `text_`.
  ByteWriter stored_;
  ByteWriter text_;
};

}  // namespace zipper::storage
