// Reads a list of business keys from files.
#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/formats/io/input_files.h"
#include "client/formats/mapping/cell_parser.h"
#include "client/formats/record_reader.h"

namespace zipper::formats {

struct KeyListOptions {
  InputOptions input;
  ValueOptions values;
  absl::TimeZone zone;
  std::vector<ColumnDef> key_columns;
  // Pairs of a file's column and the key column that it holds, where their names differ.
  std::vector<std::pair<std::string, std::string>> renames;
};

struct KeyList {
  std::set<std::vector<std::string>> keys;  // The canonical text of each key column.
  std::vector<std::string> warnings;
};

// A file either has a header that names each key column, and may have other columns, or consists
// of exactly the key columns. Stops at more than kMaxErasedKeys distinct keys. Errors include the
// file name and line.
absl::StatusOr<KeyList> ReadKeyList(const std::vector<InputFile>& files,
                                    const KeyListOptions& options);

}  // namespace zipper::formats
