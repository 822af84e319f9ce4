// Encodes columns as lines of CSV, TSV, Hive text or JSON.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/formats/output/writer_options.h"
#include "model/block.h"
#include "model/schema.h"

namespace zipper::formats {

// Formats one column at a time and then interleaves the cells into lines, so that no inner loop
// branches on type or format. Allocates only while its buffers grow.
class RowEncoder {
 public:
  RowEncoder(const std::vector<ColumnDef>& columns, const WriterOptions& options);

  // The text that starts a file. May be empty.
  const std::string& header() const { return header_; }

  // Encodes `columns`, which have the preconditions of BlockWriter::Write. The result and
  // row_ends() are valid until the next call.
  std::string_view Encode(std::span<const Column* const> columns);
  const std::vector<size_t>& row_ends() const { return row_ends_; }

 private:
  // The size of a fixed-size copy, which is faster than an exact one. Every formatted number and
  // time fits in it.
  static constexpr size_t kFixedCopyBytes = 48;

  struct CachedValue {
    int64_t number = 0;
    uint32_t size = 0;  // 0 for an unused entry.
    std::array<char, kFixedCopyBytes> text{};
  };
  struct ColumnState {
    std::string prefix;          // Precedes each cell: a separator, or the JSON member name.
    std::string text;            // The formatted cells, unless they are written verbatim.
    std::vector<uint32_t> ends;  // End offsets, as in `Column::ends`.
    // Dates and flags have few distinct values and are costly to format.
    std::vector<CachedValue> format_cache;
  };
  struct CellCursor {
    std::string_view text;
    const uint32_t* ends = nullptr;
    uint32_t begin = 0;
    std::string_view prefix;
  };

  CellCursor FormatTextColumn(const Column& column, ColumnState& state);
  CellCursor FormatNumericColumn(const Column& column, ColumnState& state);
  void AppendNumber(Type type, Value value, std::string& out);

  const WriterOptions options_;
  std::string header_;
  std::string_view line_end_ = "\n";
  std::vector<ColumnState> column_states_;
  std::vector<CellCursor> cursors_;
  std::string scratch_;
  std::string cell_;
  std::string lines_;
  std::vector<size_t> row_ends_;
};

}  // namespace zipper::formats
