#include "client/formats/reader_factory.h"

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "client/formats/cdc/feed_reader.h"
#include "client/formats/delimited/delimited_reader.h"
#include "client/formats/json/json_reader.h"
#include "client/formats/parquet/parquet_reader.h"
#include "client/formats/text/lenient_time.h"
#include "model/error.h"

namespace zipper::formats {
namespace {

// Checks the second token too, so that a key such as {3F2504E0} or [draft] is not detected as JSON.
bool LooksLikeJson(std::string_view text) {
  absl::string_view rest = absl::StripLeadingAsciiWhitespace(ToAbsl(text));
  if (rest.empty() || (rest[0] != '{' && rest[0] != '[')) return false;
  const std::string_view allowed_second_tokens = rest[0] == '{' ? "\"}" : "{[]";
  rest = absl::StripLeadingAsciiWhitespace(rest.substr(1));
  return !rest.empty() && allowed_second_tokens.contains(rest[0]);
}

// Returns `name` in lower case, and without the suffix of a compression format.
std::string GetUncompressedName(const std::string& name) {
  const std::string lowercase_name = absl::AsciiStrToLower(name);
  return std::string(absl::StripSuffix(absl::StripSuffix(lowercase_name, ".gz"), ".zst"));
}

InputFormat DetectFormat(const std::string& name, std::string_view text) {
  const std::string uncompressed_name = GetUncompressedName(name);
  if (uncompressed_name.ends_with(".hive")) return InputFormat::kHive;
  if (uncompressed_name.ends_with(".json") || uncompressed_name.ends_with(".jsonl") ||
      uncompressed_name.ends_with(".ndjson") || LooksLikeJson(text)) {
    return InputFormat::kJson;
  }
  return InputFormat::kDetect;
}

absl::Status SkipLines(TextInput& input, uint64_t line_count) {
  while (input.line() <= line_count) {
    const std::string_view text = input.window();
    const size_t end = text.find_first_of("\r\n");
    if (end == std::string_view::npos || end + 1 == text.size()) {
      if (input.at_eof()) {
        input.Consume(text.size(), 1);
        break;
      }
      ZIPPER_RETURN_IF_ERROR(input.ExtendWindow());
    } else {
      input.Consume(end + (text.substr(end, 2) == "\r\n" ? 2 : 1), 1);
    }
  }
  return absl::OkStatus();
}

// Ignores a malformed row, which a load reports.
std::vector<Type> InferColumnTypes(RecordReader& reader) {
  constexpr size_t kMaxRows = 1000;
  std::vector<Type> types(reader.column_names().size(), Type::kString);
  std::vector<bool> has_scalar(types.size());
  for (size_t row = 0;
       reader.has_self_describing_rows() && row < kMaxRows && reader.Next().value_or(false);
       ++row) {
    for (size_t i = 0; i < types.size(); ++i) {
      const Cell& cell = reader.cells()[i];
      if (cell.is_null() || has_scalar[i]) continue;
      has_scalar[i] = cell.kind != Cell::kNested;
      types[i] = has_scalar[i] ? Type::kString : Type::kJson;
    }
  }
  return types;
}

std::vector<ColumnDef> GetDeclaredColumns(const RecordReader& reader, const InputFile& file) {
  std::vector<ColumnDef> columns;
  for (const FileType& type : reader.column_types()) columns.push_back(type.column);
  // Such a directory is loaded with --partition, which makes the date each load's time.
  if (!file.partition_values.empty() &&
      HasDateSyntax(file.partition_values.front().value.value_or(""))) {
    std::erase_if(columns, [&](const ColumnDef& column) {
      return column.name == file.partition_values.front().column;
    });
  }
  return columns;
}

absl::StatusOr<std::unique_ptr<JsonObjectReader>> OpenObjectReader(TextInput input,
                                                                   const InputOptions& options,
                                                                   const std::string& table) {
  auto reader = IsChangeFeed(options.format) ? OpenFeedReader(std::move(input), options, table)
                                             : OpenJsonReader(std::move(input));
  if (reader.ok()) (*reader)->set_null_texts(options.null_texts);
  return reader;
}

}  // namespace

absl::StatusOr<std::unique_ptr<RecordReader>> OpenRecordReader(
    const InputFile& file, const InputOptions& options, const ExpectedColumns& expected_columns) {
  const std::string name = FormatPath(file.path);
  absl::StatusOr<std::unique_ptr<ByteSource>> source = OpenFileSource(file.path);
  if (!source.ok()) return AddErrorContext(name, source.status());
  const absl::StatusOr<std::string> prefix = PeekPrefix(*source);
  if (!prefix.ok()) return AddErrorContext(name, prefix.status());
  const bool is_detected = options.format == InputFormat::kDetect;
  const bool is_declared_parquet = options.format == InputFormat::kParquet ||
                                   (is_detected && GetUncompressedName(name).ends_with(".parquet"));
  // As text, an empty file would be a valid input without rows.
  if (is_declared_parquet && !prefix->starts_with("PAR1")) {
    return MakeError(Reason::kBadRow, name,
                     prefix->empty() ? ": the Parquet file is empty; its writer may have failed"
                                     : ": the file is not Parquet, or is compressed or encrypted "
                                       "as a whole; if it is text, name its format with --format");
  }
  if (is_declared_parquet || (is_detected && HasParquetMagic(*prefix))) {
    return OpenParquetReader(*std::move(source), file, options, expected_columns);
  }
  if (!file.partition_values.empty() && !prefix->empty()) {
    return MakeError(Reason::kBadRequest, name,
                     ": nested directories of text files are not read; pass each directory, or "
                     "load each as a partition with --partition ",
                     ToPrintable(file.partition_values.front().column));
  }
  return OpenRecordReader(*std::move(source), name, options, expected_columns);
}

absl::StatusOr<std::unique_ptr<RecordReader>> OpenRecordReader(
    std::unique_ptr<ByteSource> source, const std::string& name, InputOptions options,
    const ExpectedColumns& expected_columns) {
  absl::StatusOr<std::unique_ptr<ByteSource>> decoded = Decompress(std::move(source));
  if (decoded.ok() && !options.encoding.empty()) {
    decoded = TranscodeToUtf8(*std::move(decoded), options.encoding);
  }
  if (!decoded.ok()) return AddErrorContext(name, decoded.status());
  TextInput input(*std::move(decoded), name);
  ZIPPER_RETURN_IF_ERROR(input.ExtendWindow());
  // Hive text has no header, so its first value is arbitrary and must not affect format detection.
  const bool is_hive = input.window().substr(0, input.window().find('\n')).contains('\x01');
  if (!is_hive && options.format != InputFormat::kPlain &&
      input.window().substr(0, 2).contains('\0')) {
    return input.AddLocation(1, MakeError(Reason::kBadRow,
                                          "the text starts with a zero byte; if it is "
                                          "UTF-16, pass --encoding utf-16le or utf-16be, and if "
                                          "bcp wrote it, pass --format plain"));
  }
  if (input.window().starts_with(kByteOrderMark)) {
    input.Consume(kByteOrderMark.size(), 0);
    if (options.format <= InputFormat::kCsv && input.window().starts_with("\"\t")) {
      options.format = InputFormat::kExcel;
    }
  }
  ZIPPER_RETURN_IF_ERROR(SkipLines(input, options.skip_lines));
  if (options.format == InputFormat::kDetect && options.delimiter == '\0') {
    options.format = DetectFormat(name, is_hive ? "" : input.window());
  }
  if (options.format < InputFormat::kJson) {
    return OpenDelimitedReader(std::move(input), options, expected_columns);
  }
  return OpenObjectReader(std::move(input), options, expected_columns.table);
}

absl::StatusOr<std::unique_ptr<RecordReader>> OpenMessageReader(std::span<const Message> messages,
                                                                const InputOptions& options,
                                                                const std::string& table) {
  ZIPPER_ASSIGN_OR_RETURN(auto reader, OpenObjectReader({}, options, table));
  reader->set_messages(messages);
  return reader;
}

absl::StatusOr<FileColumns> ReadFileColumns(const std::string& path, const InputOptions& options) {
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<InputFile> files, ListInputFiles({path}));
  for (const InputFile& file : files) {
    ZIPPER_ASSIGN_OR_RETURN(const auto reader, OpenRecordReader(file, options, {}));
    if (reader->is_typed()) return FileColumns{GetDeclaredColumns(*reader, file)};
    const std::vector<Type> types = InferColumnTypes(*reader);
    std::vector<ColumnDef> columns;
    for (size_t i = 0; i < types.size(); ++i) {
      if (!reader->is_unnamed(i)) columns.push_back({reader->column_names()[i], types[i]});
    }
    if (!columns.empty()) return FileColumns{columns, /*has_inferred_types=*/true};
  }
  return MakeError(Reason::kBadRow, FormatPath(path), ": no header found");
}

}  // namespace zipper::formats
