#include "client/formats/output/parquet_writer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "client/formats/io/descriptor.h"
#include "client/formats/io/duckdb.h"
#include "client/formats/io/input_limits.h"
#include "client/formats/output/parquet_metadata.h"
#include "client/formats/text/sql_quoting.h"
#include "model/column_type.h"
#include "model/error.h"
#include "model/json.h"

namespace zipper::formats {
namespace {

// DuckDB's memory is several times the size of a row group.
constexpr const char* kParquetCopyOptions = "FORMAT parquet, ROW_GROUP_SIZE_BYTES '16MiB'";

// How DuckDB reads one member of the staged objects, and converts it to the column's Parquet type.
struct MemberConversion {
  std::string staged_type;
  std::string expression;
};

MemberConversion ChooseConversion(const std::string& member, const ColumnDef& column,
                                  DecimalDigits digits) {
  // Indexed by `Type`.
  constexpr std::array kStagedTypes = {"VARCHAR", "BIGINT", "",       "DOUBLE",
                                       "BOOLEAN", "DATE",   "BIGINT", "VARCHAR"};
  MemberConversion conversion{kStagedTypes.at(std::to_underlying(column.type)), member};
  if (column.type == Type::kDecimal) conversion.staged_type = FormatDecimalSqlType(column, digits);
  if (column.type == Type::kTimestamp) conversion.expression = "make_timestamptz(" + member + ")";
  if (column.type == Type::kJson) conversion.expression = member + "::JSON";
  return conversion;
}

// A nested type contains the user's field names, so it is passed only within a literal.
MemberConversion ChooseFactConversion(const std::string& member, const FileType& type) {
  if (type.column.type != Type::kJson) return {type.sql_type, member};
  if (type.sql_type == "JSON" || type.sql_type == "VARIANT") {
    return {"VARCHAR", absl::StrCat(member, "::JSON::", type.sql_type)};
  }
  std::string structure;
  AppendJsonString(type.sql_type, structure);
  return {"VARCHAR",
          absl::StrCat("json_transform_strict(", member, ", ", QuoteSqlText(structure, '\''), ")")};
}

class ParquetWriter final : public BlockWriter {
 public:
  ParquetWriter(std::vector<ColumnDef> columns, const WriterOptions& options, TextSink sink)
      : converter_(std::move(columns), options),
        encoder_(converter_.MakeEncoder()),
        sink_(std::move(sink)) {}

  absl::Status Write(std::span<const Column* const> columns) override {
    ZIPPER_RETURN_IF_ERROR(CreateStagingFileOnce());
    const std::string_view text = encoder_.Encode(columns);
    for (size_t row = 0; row < encoder_.row_ends().size(); ++row) {
      ZIPPER_RETURN_IF_ERROR(converter_.AddRow(columns, row));
    }
    return MakeDescriptorSink(staging_file_.get(), kTemporaryFileName)(text);
  }

  absl::Status Finish() override {
    ZIPPER_RETURN_IF_ERROR(CreateStagingFileOnce());
    return converter_.Convert(staging_file_.get(), sink_);
  }

 private:
  absl::Status CreateStagingFileOnce() {
    if (staging_file_.get() >= 0) return absl::OkStatus();
    ZIPPER_RETURN_IF_ERROR(converter_.Validate());
    ZIPPER_ASSIGN_OR_RETURN(staging_file_, CreateTemporaryFile());
    return absl::OkStatus();
  }

  ParquetConverter converter_;
  RowEncoder encoder_;
  const TextSink sink_;
  Descriptor staging_file_;
};

}  // namespace

ParquetConverter::ParquetConverter(std::vector<ColumnDef> columns, WriterOptions options)
    : columns_(std::move(columns)), options_(std::move(options)), digits_(columns_.size()) {
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (NeedsMeasuredScale(columns_[i])) measured_indexes_.push_back(i);
  }
}

absl::Status ParquetConverter::Validate() const {
  absl::flat_hash_set<std::string> lowercase_names;
  for (const ColumnDef& column : columns_) {
    if (column.name.empty() || std::ranges::any_of(column.name, absl::ascii_iscntrl)) {
      return MakeError(Reason::kBadRequest, "the column name \"", ToPrintable(column.name),
                       "\" is empty or has a control character; rename it for Parquet output");
    }
    // DuckDB would rename the second column, and Spark and Hive would reject the file.
    if (!lowercase_names.insert(absl::AsciiStrToLower(column.name)).second) {
      return MakeError(Reason::kBadRequest, "column \"", ToPrintable(column.name),
                       "\" would appear twice in the Parquet output, where names ignore case");
    }
  }
  return options_.duckdb->Start();
}

RowEncoder ParquetConverter::MakeEncoder() const {
  std::vector<ColumnDef> members;
  members.reserve(columns_.size());
  for (const ColumnDef& column : columns_) {
    members.push_back({absl::StrCat(members.size()), column.type});
  }
  return {members, {.format = OutputFormat::kJson, .raw_values = true}};
}

absl::Status ParquetConverter::AddRow(std::span<const Column* const> columns, size_t row) {
  ++row_count_;
  for (const size_t i : measured_indexes_) {
    const std::string_view text = (*columns[i])[row].text;
    digits_[i].Add(text);
    if (digits_[i].FitsEngines()) continue;
    return MakeError(Reason::kTooLarge, "row ", row_count_, ": column ",
                     ToPrintable(columns_[i].name), ": with \"", ToPrintable(text),
                     "\", the column needs ", digits_[i].integer, " digits before the point and ",
                     digits_[i].fraction, " after it, but a Parquet decimal has at most ",
                     kMaxEnginePrecision, "; omit the column, or choose another --output");
  }
  return absl::OkStatus();
}

std::string ParquetConverter::FormatQuery(int descriptor) const {
  std::vector<std::string> expressions;
  std::vector<std::string> members;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const std::string member = absl::StrCat("\"", i, "\"");
    // The qualifier distinguishes a member from an output column whose name is a number.
    const MemberConversion conversion =
        i < options_.fact_types.size()
            ? ChooseFactConversion("staged." + member, options_.fact_types[i])
            : ChooseConversion("staged." + member, columns_[i], digits_[i]);
    expressions.push_back(conversion.expression + " AS " + QuoteSqlText(columns_[i].name, '"'));
    members.push_back(member + ": " + QuoteSqlText(conversion.staged_type, '\''));
  }
  return absl::StrCat("SELECT ", absl::StrJoin(expressions, ", "), " FROM read_json(",
                      FormatDescriptorLiteral(descriptor),
                      ", format = 'newline_delimited', records = true, maximum_object_size = ",
                      kMaxRecordBytes, ", columns = {", absl::StrJoin(members, ", "), "}) staged");
}

std::string ParquetConverter::FormatCopyOptions() const {
  std::string text = kParquetCopyOptions;
  std::vector<std::string> entries;
  const auto add_entry = [&](const std::string& key, const std::string& value) {
    entries.push_back(QuoteSqlText(key, '\'') + ": " + QuoteSqlText(value, '\''));
  };
  if (options_.exclusive_ends) add_entry(kEndsKey, "exclusive");
  if (options_.full_fractions) add_entry(kEndsKey, "inclusive");
  for (const size_t i : measured_indexes_) {
    add_entry(kColumnTypeKeyPrefix + columns_[i].name, FormatColumnType(columns_[i]));
  }
  if (!entries.empty())
    absl::StrAppend(&text, ", KV_METADATA {", absl::StrJoin(entries, ", "), "}");
  return text;
}

absl::Status ParquetConverter::Convert(int descriptor, const TextSink& sink) const {
  ZIPPER_ASSIGN_OR_RETURN(const std::unique_ptr<ByteSource> source,
                          options_.duckdb->Copy(FormatQuery(descriptor), FormatCopyOptions()));
  return CopyToSink(*source, sink);
}

std::unique_ptr<BlockWriter> MakeParquetWriter(std::vector<ColumnDef> columns,
                                               const WriterOptions& options, TextSink sink) {
  return std::make_unique<ParquetWriter>(std::move(columns), options, std::move(sink));
}

absl::Status CopyToSink(ByteSource& source, const TextSink& sink) {
  std::string buffer(size_t{256} << 10, '\0');
  while (true) {
    ZIPPER_ASSIGN_OR_RETURN(const size_t size, source.Read(buffer.data(), buffer.size()));
    if (size == 0) return absl::OkStatus();
    ZIPPER_RETURN_IF_ERROR(sink({buffer.data(), size}));
  }
}

}  // namespace zipper::formats
