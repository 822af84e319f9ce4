// Reads text as `zipper apply` reads a file, and formats the rows that it would send.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "client/formats/mapping/row_reader.h"
#include "model/query.h"

namespace zipper::formats {

// Builds a schema from `columns` such as "id" and "size:int". The first `key_column_count` form the
// key.
Schema MakeSchema(const std::vector<std::string>& columns, size_t key_column_count = 1);

struct TextLoader {
  // Parses `text` and calls `on_block` with each block.
  absl::Status ReadBlocks(std::string text, const Sink<RowBlock>& on_block);
  // Parses `text` and returns one line per row, or "error: " and the message. A line has the form
  // [-]VALUE|VALUE...[ @START][..END][ #ORDER][ $SURROGATE_KEY]
  // where "-" marks a delete, "~" is NULL and "?" is unsent.
  std::string ParseRows(std::string text);

  Schema schema = MakeSchema({"id", "name", "size:int"});
  std::string file_name = "f";
  InputOptions input_options;
  ColumnOptions column_options;
  RowOptions row_options{.has_default_time = true};
  bool include_orders = true;
  std::vector<std::string> warnings;
};

}  // namespace zipper::formats
