#include "client/formats/mapping/key_reader.h"

#include <algorithm>
#include <optional>

#include "client/formats/mapping/unterminated_input.h"
#include "client/formats/reader_factory.h"
#include "client/formats/text/name_index.h"
#include "model/erase_limit.h"
#include "model/error.h"
#include "model/limits.h"

namespace zipper::formats {
namespace {

// Returns the name that each key column has in a file.
absl::StatusOr<std::vector<std::string>> ResolveKeyNames(const KeyListOptions& options) {
  std::vector<std::string> key_names;
  key_names.reserve(options.key_columns.size());
  for (const ColumnDef& column : options.key_columns) key_names.push_back(column.name);
  std::vector<std::string> names = key_names;
  for (const auto& [file_column, key_column] : options.renames) {
    const std::optional<size_t> index = NameIndex(key_names).Find(key_column);
    if (!index) {
      return MakeError(Reason::kBadRequest, "--map: \"", ToPrintable(key_column),
                       "\" is not a key column; the key is ", FormatNameList(key_names));
    }
    names[*index] = file_column;
  }
  return names;
}

absl::StatusOr<std::vector<size_t>> FindKeyCells(const std::vector<std::string>& file_columns,
                                                 const std::vector<std::string>& names) {
  const NameIndex name_index(file_columns);
  std::vector<size_t> cell_indexes;
  for (const std::string& name : names) {
    const std::optional<size_t> index = name_index.Find(name);
    if (!index || std::ranges::count(file_columns, file_columns[*index]) > 1) {
      return MakeError(Reason::kColumnMismatch, "the file has ", index ? "more than one" : "no",
                       " column \"", ToPrintable(name), "\"; it has ", FormatNameList(file_columns),
                       "; name the key's column with --map FILE_COL=COL");
    }
    cell_indexes.push_back(*index);
  }
  return cell_indexes;
}

absl::StatusOr<std::string> ParseKeyCell(const Cell& cell, Type type, const std::string& name,
                                         absl::TimeZone zone, CellParser& parser) {
  if (type == Type::kString && HasSurroundingSpace(cell)) return MakeKeySpaceError(cell);
  if (cell.text.size() > kMaxKeyBytes) {
    return MakeError(Reason::kTooLarge, "the key has ", cell.text.size(), " bytes; the limit is ",
                     kMaxKeyBytes);
  }
  ZIPPER_ASSIGN_OR_RETURN(const Value value, parser.Parse(type, cell, name));
  if (value.null || cell.kind == Cell::kEmpty) {
    return MakeError(Reason::kBadRow, "a key column must not be NULL or blank");
  }
  return FormatValue(type, value, zone);
}

// Header detection prefers a delimiter under which the file has exactly the key columns. It would
// therefore read the line 008;bob as one key.
absl::Status CheckLineIsOneField(const RecordReader& file, const InputOptions& options) {
  if (file.has_self_describing_rows() || file.is_typed() || file.cells().size() != 1 ||
      options.delimiter != '\0' || options.format != InputFormat::kDetect) {
    return absl::OkStatus();
  }
  const std::string_view text = file.cells().front().text;
  for (const char delimiter : std::string_view(",;|\t\x01")) {
    if (delimiter == file.delimiter() || !text.contains(delimiter)) continue;
    return MakeError(Reason::kBadRow, "\"", ToPrintable(text),
                     "\" may be several fields; name them in a header or with --file-columns, or "
                     "pass --format csv or --format tsv if it is one key");
  }
  return absl::OkStatus();
}

absl::Status ReadFileKeys(RecordReader& file, const std::vector<std::string>& names,
                          const KeyListOptions& options, KeyList& list) {
  CellParser parser(options.values, options.zone, file.delimiter());
  std::vector<size_t> cell_indexes;
  const auto add_key = [&]() -> absl::Status {
    if (cell_indexes.empty()) {
      ZIPPER_ASSIGN_OR_RETURN(cell_indexes, FindKeyCells(file.column_names(), names));
    }
    ZIPPER_RETURN_IF_ERROR(CheckLineIsOneField(file, options.input));
    std::vector<std::string> key;
    for (size_t i = 0; i < names.size(); ++i) {
      absl::StatusOr<std::string> text =
          ParseKeyCell(file.cells()[cell_indexes[i]], options.key_columns[i].type, names[i],
                       options.zone, parser);
      if (!text.ok()) return AddErrorContext("column " + ToPrintable(names[i]), text.status());
      key.push_back(*std::move(text));
    }
    list.keys.insert(std::move(key));
    return CheckErasedKeyCount(list.keys.size());
  };
  while (true) {
    ZIPPER_ASSIGN_OR_RETURN(const bool has_row, file.Next());
    if (!has_row) return absl::OkStatus();
    if (const absl::Status status = add_key(); !status.ok()) return file.AddLocation(status);
  }
}

}  // namespace

absl::StatusOr<KeyList> ReadKeyList(const std::vector<InputFile>& files,
                                    const KeyListOptions& options) {
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ResolveKeyNames(options));
  KeyList list;
  for (const InputFile& input : files) {
    ZIPPER_ASSIGN_OR_RETURN(
        const auto file,
        OpenRecordReader(input, options.input, {.names = names, .headerless_layouts = {names}}));
    ZIPPER_RETURN_IF_ERROR(ReadFileKeys(*file, names, options, list));
    list.warnings.append_range(file->GetWarnings());
    const auto unterminated = FindUnterminatedInput(*file, options.input);
    if (unterminated && !unterminated->notice.empty())
      list.warnings.push_back(unterminated->notice);
  }
  return list;
}

}  // namespace zipper::formats
