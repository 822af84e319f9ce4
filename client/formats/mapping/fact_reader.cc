#include "client/formats/mapping/fact_reader.h"

#include <algorithm>
#include <format>

#include "client/formats/mapping/unterminated_input.h"
#include "client/formats/output/cell_escaping.h"
#include "client/formats/reader_factory.h"
#include "client/formats/text/name_index.h"
#include "model/error.h"
#include "model/json.h"
#include "model/limits.h"

namespace zipper::formats {
namespace {

constexpr size_t kMaxBatchRows = size_t{16} << 10;
constexpr size_t kMaxBatchFactBytes = size_t{2} << 20;
constexpr size_t kMaxBatchKeyBytes = kMaxRequestBytes * 3 / 4;
// The bytes that a cell may add to a message beyond its text. A time may be sent as text.
constexpr size_t kKeyOverhead = 8;

constexpr Cell kNullCell;

void AppendAsJson(const Cell& cell, Column& column) {
  std::string& text = column.text;
  if (cell.is_null()) {
    text += GetNullText(OutputFormat::kJson);
  } else if (cell.is_literal() || cell.kind == Cell::kNested) {
    // In JSON text a line break can occur only between tokens.
    for (const char c : cell.text) text += c == '\n' || c == '\r' ? ' ' : c;
  } else {
    AppendTextCell(OutputFormat::kJson, cell.text, text);
  }
  column.ends.push_back(static_cast<uint32_t>(text.size()));
}

void AppendFactCell(const Cell& cell, OutputFormat format, Column& column) {
  if (format == OutputFormat::kJson) return AppendAsJson(cell, column);
  column.Append(cell.is_null() ? Value::Null() : Value::Text(cell.text));
}

// Returns whether `timestamp`, which ends with a UTC offset, has over six fractional digits.
bool HasNanoseconds(std::string_view timestamp) {
  constexpr size_t kMicrosecondDigits = 6;
  const size_t point = timestamp.find('.');
  return point != std::string_view::npos &&
         timestamp.find_first_of("Z+-", point) > point + 1 + kMicrosecondDigits;
}

}  // namespace

absl::StatusOr<std::unique_ptr<FactReader>> FactReader::Open(std::vector<InputFile> files,
                                                             FactOptions options) {
  std::unique_ptr<FactReader> reader(new FactReader(std::move(files), std::move(options)));
  ZIPPER_RETURN_IF_ERROR(reader->OpenNextFile());
  return reader;
}

absl::Status FactReader::OpenNextFile() {
  ExpectedColumns expected_columns{.keep_empty_rows = true};
  for (const KeySource& key : options_.keys) {
    if (!key.constant) expected_columns.names.push_back(key.fact_column);
  }
  if (!options_.time_column.empty()) expected_columns.names.push_back(options_.time_column);
  while (true) {
    finished_file_bytes_ = position();
    file_.reset();
    if (next_file_index_ == files_.size()) return absl::OkStatus();
    ZIPPER_ASSIGN_OR_RETURN(
        file_, OpenRecordReader(files_[next_file_index_++], options_.input, expected_columns));
    if (!file_->column_names().empty()) break;
    // A JSON file also has no column names if it is malformed or its first object is empty.
    ZIPPER_ASSIGN_OR_RETURN(const bool has_rows, file_->Next());
    if (has_rows) {
      return file_->AddLocation(MakeError(Reason::kBadRow, "the first fact has no columns"));
    }
  }
  parser_.emplace(options_.values, options_.calendar.zone(), file_->delimiter());
  if (column_names_.empty()) {
    column_names_ = file_->column_names();
    column_types_ = file_->column_types();
  }
  return file_->AddLocation(MatchColumns());
}

absl::Status FactReader::MatchColumns() {
  const std::vector<std::string>& names = file_->column_names();
  const NameIndex index(names);
  matched_column_count_ = names.size();
  cell_indexes_.clear();
  for (size_t i = 0; i < column_names_.size(); ++i) {
    cell_indexes_.push_back(
        i < names.size() && names[i] == column_names_[i] ? i : index.Find(column_names_[i]));
  }
  const auto matched_count = static_cast<size_t>(std::ranges::count_if(
      cell_indexes_, [](std::optional<size_t> cell_index) { return cell_index.has_value(); }));
  if (matched_count != names.size() ||
      (matched_count < column_names_.size() && !file_->has_self_describing_rows())) {
    return MakeError(Reason::kColumnMismatch, "these facts have the columns ",
                     FormatNameList(names), ", but the first facts have ",
                     FormatNameList(column_names_));
  }
  const auto find_column = [&](const char* flag,
                               const std::string& name) -> absl::StatusOr<size_t> {
    const std::optional<size_t> cell_index = index.Find(name);
    if (cell_index && std::ranges::count(names, names[*cell_index]) == 1) return *cell_index;
    return MakeError(Reason::kColumnMismatch, "the facts have ",
                     cell_index ? "more than one" : "no", " column \"", ToPrintable(name),
                     "\"; they have ", FormatNameList(names), ". Select the column with ", flag,
                     ", or name the columns of a file without a header with --file-columns");
  };
  key_indexes_.clear();
  for (const KeySource& key : options_.keys) {
    size_t& cell_index = key_indexes_.emplace_back();
    if (key.constant) continue;
    ZIPPER_ASSIGN_OR_RETURN(cell_index, find_column("--on", key.fact_column));
  }
  if (options_.time_column.empty()) return absl::OkStatus();
  ZIPPER_ASSIGN_OR_RETURN(time_index_, find_column("--time-column", options_.time_column));
  return absl::OkStatus();
}

FactBatch FactReader::MakeEmptyBatch() const {
  FactBatch batch{.columns = Block(column_names_.size())};
  for (const KeySource& key : options_.keys) batch.keys.keys.emplace_back(key.column.type);
  return batch;
}

absl::StatusOr<FactBatch> FactReader::ReadBatch() {
  FactBatch batch = MakeEmptyBatch();
  size_t key_bytes = 0;
  size_t fact_bytes = 0;
  while (file_ && batch.keys.rows < kMaxBatchRows && fact_bytes < kMaxBatchFactBytes &&
         key_bytes + batch.keys.times.text.size() < kMaxBatchKeyBytes) {
    ZIPPER_ASSIGN_OR_RETURN(const bool has_row, file_->Next());
    if (!has_row) {
      const auto unterminated = FindUnterminatedInput(*file_, options_.input);
      if (unterminated && !unterminated->notice.empty() && warnings_.size() < kMaxRowsInError) {
        warnings_.push_back(unterminated->notice);
      }
      ZIPPER_RETURN_IF_ERROR(OpenNextFile());
      continue;
    }
    absl::Status status =
        file_->column_names().size() == matched_column_count_ ? absl::OkStatus() : MatchColumns();
    if (status.ok()) status = AddFact(batch, key_bytes, fact_bytes);
    if (!status.ok()) return file_->AddLocation(status);
  }
  return batch;
}

absl::Status FactReader::AddFact(FactBatch& batch, size_t& key_bytes, size_t& fact_bytes) {
  const std::span<const Cell> cells = file_->cells();
  const auto add_column_context = [&](size_t cell_index, const absl::Status& status) {
    return AddErrorContext("column " + ToPrintable(file_->column_names()[cell_index]), status);
  };
  for (size_t i = 0; i < options_.keys.size(); ++i) {
    const std::optional<std::string>& constant = options_.keys[i].constant;
    const Cell cell = constant ? Cell{*constant, Cell::kText} : cells[key_indexes_[i]];
    Column& column = batch.keys.keys[i];
    const size_t old_size = column.text.size();
    absl::Status status = parser_->Append(cell, column, options_.keys[i].fact_column);
    if (column.type == Type::kString && HasSurroundingSpace(cell)) status = MakeKeySpaceError(cell);
    if (cell.text.size() > kMaxKeyBytes) {
      status = MakeError(Reason::kTooLarge, "the key has ", cell.text.size(),
                         " bytes; the limit is ", kMaxKeyBytes);
    }
    if (!status.ok()) {
      return constant ? AddErrorContext("--scope", status)
                      : add_column_context(key_indexes_[i], status);
    }
    key_bytes += column.text.size() - old_size + kKeyOverhead + (IsText(column.type) ? 0 : 4);
  }
  if (!options_.time_column.empty()) {
    const absl::StatusOr<std::optional<Moment>> time =
        parser_->ParseTime(cells[time_index_], options_.time_column);
    if (!time.ok()) return add_column_context(time_index_, time.status());
    AppendMoment(*time, options_.calendar.zone(), batch.keys.times);
    // Mixing dates and timestamps converts the whole column to text, so reserve the bytes for that.
    key_bytes += batch.keys.times.type == Type::kString ? kKeyOverhead : kMaxCellOverheadBytes + 16;
    if (*time && options_.last_day && options_.calendar.DayOf(**time) > *options_.last_day) {
      ++late_fact_count_;
    }
  }
  for (size_t i = 0; i < cell_indexes_.size(); ++i) {
    const Cell& cell = cell_indexes_[i] ? cells[*cell_indexes_[i]] : kNullCell;
    Column& column = batch.columns[i];
    const size_t old_size = column.text.size();
    if (!cell.is_null() && (file_->is_typed() || !column_types_.empty())) {
      const absl::Status status = AppendTypedCell(i, *cell_indexes_[i], column);
      if (!status.ok()) return add_column_context(*cell_indexes_[i], status);
    } else {
      AppendFactCell(cell, options_.output_format, column);
    }
    fact_bytes += column.text.size() - old_size + sizeof(uint32_t) + 1;
  }
  ++batch.keys.rows;
  return absl::OkStatus();
}

absl::Status FactReader::AppendTypedCell(size_t index, size_t cell_index, Column& column) const {
  Cell cell = file_->cells()[cell_index];
  std::string scratch;
  if (options_.output_format == OutputFormat::kParquet && !column_types_.empty()) {
    // A cast to the first file's type could round the value.
    const std::string& output_type = column_types_[index].sql_type;
    const std::string_view cell_type = file_->is_typed()
                                           ? file_->column_types()[cell_index].sql_type
                                           : std::string_view("VARCHAR");
    if (cell_type != output_type) {
      return MakeError(Reason::kColumnMismatch, "its type is ", ToPrintable(cell_type),
                       ", but in the first file ", ToPrintable(output_type),
                       "; one Parquet output needs the same types in all files");
    }
    // INT96 is written with this type, and DuckDB's cast would truncate it.
    if (output_type == "TIMESTAMP WITH TIME ZONE" && HasNanoseconds(cell.text)) {
      return MakeError(Reason::kBadRow, "\"", ToPrintable(cell.text),
                       "\" has nanoseconds, but INT96 is written in microseconds; store the column "
                       "as a nanosecond timestamp, or choose another --output");
    }
    if (output_type == "BLOB") {
      for (const char byte : cell.text) scratch += std::format("\\x{:02X}", byte);
      cell = {scratch, Cell::kText};
    }
  }
  if (cell.is_unreadable()) return MakeUnreadableCellError(cell);
  // A nested double may be NaN, which JSON lacks.
  if (options_.output_format == OutputFormat::kJson && cell.kind == Cell::kNested &&
      !AppendCanonicalJson(cell.text, scratch).ok()) {
    cell.kind = Cell::kText;
  }
  AppendFactCell(cell, options_.output_format, column);
  return absl::OkStatus();
}

}  // namespace zipper::formats
