#include "tests/formats/text_loader.h"

#include "client/formats/reader_factory.h"
#include "model/error.h"

namespace zipper::formats {

Schema MakeSchema(const std::vector<std::string>& columns, size_t key_column_count) {
  Schema schema;
  for (const std::string& column : columns) {
    const size_t colon = column.find(':');
    const Type type =
        colon == std::string::npos ? Type::kString : ParseType(column.substr(colon + 1)).value();
    schema.columns.push_back({column.substr(0, colon), type});
    if (schema.key.size() < key_column_count) schema.key.push_back(column.substr(0, colon));
  }
  return schema;
}

absl::Status TextLoader::ReadBlocks(std::string text, const Sink<RowBlock>& on_block) {
  ZIPPER_ASSIGN_OR_RETURN(row_options.calendar, schema.MakeCalendar());
  ZIPPER_ASSIGN_OR_RETURN(const ColumnMatcher matcher,
                          ColumnMatcher::Create("t", schema, column_options));
  ZIPPER_ASSIGN_OR_RETURN(auto file, OpenRecordReader(MakeStringSource(std::move(text)), file_name,
                                                      input_options, matcher.GetExpectedColumns()));
  RowReader reader(std::move(file), matcher, row_options);
  while (true) {
    ZIPPER_ASSIGN_OR_RETURN(RowBlock block, reader.ReadBlock());
    if (block.rows == 0) break;
    for (const Column& column : block.values) ZIPPER_RETURN_IF_ERROR(column.CheckShape(block.rows));
    ZIPPER_RETURN_IF_ERROR(on_block(block));
  }
  warnings = reader.GetWarnings();
  return absl::OkStatus();
}

std::string TextLoader::ParseRows(std::string text) {
  std::string out;
  const auto append_cell = [&](const char* prefix, const Column& column, size_t row) {
    if (column.empty()) return;
    out += prefix;
    out +=
        column[row].null ? "~" : FormatValue(column.type, column[row], row_options.calendar.zone());
  };
  const absl::Status status = ReadBlocks(std::move(text), [&](const RowBlock& block) {
    for (size_t row = 0; row < block.rows; ++row) {
      if (!block.deletes.empty() && block.deletes.at(row) != 0) out += '-';
      for (const Column& column : block.values) {
        const size_t index = &column - block.values.data();
        if (index < block.unsent.size() && row < block.unsent[index].size() &&
            block.unsent[index][row] != 0) {
          out += index == 0 ? "?" : "|?";
        } else {
          append_cell(index == 0 ? "" : "|", column, row);
        }
      }
      append_cell(" @", block.times, row);
      append_cell("..", block.ends, row);
      if (include_orders) append_cell(" #", block.orders, row);
      if (!block.surrogate_keys.empty()) absl::StrAppend(&out, " $", block.surrogate_keys.at(row));
      out += '\n';
    }
    return absl::OkStatus();
  });
  return status.ok() ? out : absl::StrCat("error: ", status.message());
}

}  // namespace zipper::formats
