#include "client/formats/parquet/parquet_reader.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/formats/io/descriptor.h"
#include "client/formats/output/parquet_writer.h"
#include "client/formats/parquet/field_decoder.h"
#include "client/formats/parquet/parquet_schema.h"
#include "client/formats/parquet/query_rows.h"
#include "model/error.h"

namespace zipper::formats {
namespace {

class ParquetReader final : public RecordReader {
 public:
  ParquetReader(Descriptor descriptor, InputFile file, const InputOptions& options)
      : RecordReader(TextInput(MakeStringSource(""), FormatPath(file.path))),
        descriptor_(std::move(descriptor)),
        file_(std::move(file)),
        duckdb_(options.duckdb != nullptr ? options.duckdb : std::make_shared<DuckDb>()) {
    // A string is then parsed for a column of another type as a quoted CSV field is.
    delimiter_ = ',';
    null_texts_ = options.null_texts;
  }

  absl::Status ReadSchema(absl::TimeZone zone, const ExpectedColumns& expected_columns) {
    absl::StatusOr<ParquetSchema> schema =
        ReadParquetSchema(*duckdb_, descriptor_.get(), input_.name());
    if (!schema.ok()) return RewordDuckDbError(schema.status());
    row_count_ = schema->row_count;
    has_exclusive_ends_ = schema->ends == "exclusive";
    std::vector<std::string> expressions;
    for (ParquetColumn& column : schema->columns) {
      const std::string& name = column.type.column.name;
      if (name.starts_with("__index_level_") && schema->columns.size() > 1 &&
          !std::ranges::contains(expected_columns.names, name)) {
        continue;
      }
      expressions.push_back(std::move(column.expression));
      decoders_.emplace_back(column.encoding, zone, schema->ends == "inclusive");
      AddColumn(std::move(column.type), {});
    }
    query_ =
        absl::StrCat("SELECT ", absl::StrJoin(expressions, ", "), " FROM ", schema->from_clause);
    for (const auto& [name, value] : file_.partition_values) {
      const auto has_same_name = [&](const std::string& other) {
        return absl::EqualsIgnoreCase(name, other);
      };
      if (std::ranges::any_of(column_names_, has_same_name)) continue;
      AddColumn({{name}}, value ? Cell{*value, Cell::kText} : Cell{});
    }
    cells_ = row_;
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Next() override {
    if (!rows_) {
      ZIPPER_ASSIGN_OR_RETURN(rows_, QueryRows::Start(*duckdb_, query_, input_.name()));
    }
    const absl::StatusOr<bool> has_row = rows_->Next();
    if (!has_row.ok()) return RewordDuckDbError(has_row.status());
    if (!*has_row && rows_read_ == row_count_) return false;
    const std::span<const Cell> fields = rows_->cells();
    if (!*has_row || rows_read_ == row_count_ || fields.size() != decoders_.size()) {
      return MakeError(Reason::kBadRow, input_.name(), ": the Parquet file is corrupt: its footer ",
                       "declares ", row_count_, " rows, but it has ",
                       *has_row ? "more" : absl::StrCat(rows_read_));
    }
    line_ = ++rows_read_;
    for (size_t i = 0; i < fields.size(); ++i) {
      Cell& cell = row_[i];
      cell = fields[i].is_null() ? Cell{} : decoders_[i].Decode(fields[i].text);
      if (!null_texts_.empty() && std::ranges::contains(null_texts_, cell.text)) cell = {};
    }
    return true;
  }

  uint64_t position() const override {
    const auto size_bytes = static_cast<double>(file_.size_bytes.value_or(0));
    return static_cast<uint64_t>(row_count_ == 0 ? size_bytes
                                                 : size_bytes * rows_read_ / row_count_);
  }

 private:
  void AddColumn(FileType type, Cell initial_cell) {
    column_names_.push_back(type.column.name);
    column_types_.push_back(std::move(type));
    row_.push_back(initial_cell);
  }

  // Replaces the descriptor's path, which means nothing to the user.
  absl::Status RewordDuckDbError(const absl::Status& status) const {
    const std::string literal = FormatDescriptorLiteral(descriptor_.get());
    return ReplaceErrorMessage(
        status, absl::StrReplaceAll(status.message(),
                                    {{literal.substr(1, literal.size() - 2), input_.name()},
                                     {": duckdb: ",
                                      ": cannot read the Parquet file, which may be "
                                      "truncated or corrupt: "}}));
  }

  const Descriptor descriptor_;
  const InputFile file_;
  const std::shared_ptr<DuckDb> duckdb_;
  std::string query_;
  std::optional<QueryRows> rows_;  // Absent until the first row is requested.
  std::vector<FieldDecoder> decoders_;
  std::vector<Cell> row_;  // The decoded fields, then the partition values.
  uint64_t row_count_ = 0;
  uint64_t rows_read_ = 0;
};

// Parquet is read from its end, so it needs a file.
absl::StatusOr<Descriptor> OpenForRandomAccess(ByteSource& source) {
  if (const std::optional<int> descriptor = source.GetRegularFileDescriptor()) {
    Descriptor duplicate(fcntl(*descriptor, F_DUPFD_CLOEXEC, 0));
    if (duplicate.get() >= 0) return duplicate;
    return MakeError(Reason::kBadRequest, "cannot open the file: ", std::strerror(errno));
  }
  ZIPPER_ASSIGN_OR_RETURN(Descriptor copy, CreateTemporaryFile());
  ZIPPER_RETURN_IF_ERROR(CopyToSink(source, MakeDescriptorSink(copy.get(), kTemporaryFileName)));
  return copy;
}

absl::Status CheckNoTextOptions(const InputOptions& options) {
  for (const auto& [flag, is_given] :
       {std::pair("--encoding", !options.encoding.empty()),
        std::pair("--delimiter", options.delimiter != '\0'),
        std::pair("--file-columns", !options.file_columns.empty()),
        std::pair("--skip-lines", options.skip_lines > 0), std::pair("--trim", options.trim),
        std::pair("--escapes", options.escapes)}) {
    if (is_given) return MakeError(Reason::kBadRequest, flag, " does not apply to Parquet");
  }
  return absl::OkStatus();
}

}  // namespace

bool HasParquetMagic(std::string_view prefix) {
  // 0x15 starts the Thrift structure of a page header or a footer.
  return prefix == "PAR1" || prefix.starts_with("PAR1\x15");
}

absl::StatusOr<std::unique_ptr<RecordReader>> OpenParquetReader(
    std::unique_ptr<ByteSource> source, const InputFile& file, const InputOptions& options,
    const ExpectedColumns& expected_columns) {
  const std::string name = FormatPath(file.path);
  ZIPPER_RETURN_IF_ERROR(AddErrorContext(name, CheckNoTextOptions(options)));
  absl::StatusOr<Descriptor> descriptor = OpenForRandomAccess(*source);
  if (!descriptor.ok()) return AddErrorContext(name, descriptor.status());
  auto reader = std::make_unique<ParquetReader>(*std::move(descriptor), file, options);
  ZIPPER_RETURN_IF_ERROR(reader->ReadSchema(options.zone, expected_columns));
  return reader;
}

}  // namespace zipper::formats
