// Samples the first rows of a delimited file, once for each candidate delimiter.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "client/formats/delimited/row_splitter.h"
#include "client/formats/record_reader.h"

namespace zipper::formats {

struct SampleRow {
  std::vector<std::string> cells;  // With surrounding whitespace stripped.
  size_t non_empty_count = 0;      // The number of non-empty cells.
  size_t quoted_count = 0;
  bool space_padded = false;  // A space follows each delimiter.
  uint64_t line = 0;          // 0-based, relative to the start of the sample.
  size_t begin_offset = 0;
  size_t end_offset = 0;  // The start of the next row, as a byte offset and as a line.
  uint64_t end_line = 0;
};

struct Sample {
  bool needs_more_input() const { return truncated && rows.size() < 2; }
  // Returns whether at least two rows exist from `first_row` on and all end in a delimiter. A
  // single such row may just be malformed.
  bool HasTrailingDelimiter(size_t first_row) const;

  Dialect dialect;
  std::vector<SampleRow> rows;  // Excludes empty rows.
  bool truncated = false;       // The sample stops at the end of the window, before end of file.
  absl::Status error;           // The parse error that stopped it, if any.
  uint64_t line_count = 0;      // The number of lines sampled.
};

// Returns one sample for each delimiter that `options` allow, the most likely first.
std::vector<Sample> CollectSamples(const TextInput& input, const InputOptions& options);

}  // namespace zipper::formats
