#include "client/formats/output/row_encoder.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>

#include "absl/strings/ascii.h"
#include "client/formats/output/cell_escaping.h"
#include "model/assert.h"

namespace zipper::formats {
namespace {

// Returns whether a reader that stores every number as a double, as JavaScript and spreadsheets do,
// would lose precision of `value`. A spreadsheet keeps 15 digits.
bool LosesPrecisionAsDouble(OutputFormat format, Type type, Value value) {
  if (format != OutputFormat::kJson && format != OutputFormat::kExcel) return false;
  if (type == Type::kDouble) return !std::isfinite(value.real());
  if (type == Type::kDecimal) return std::ranges::count_if(value.text, absl::ascii_isdigit) > 15;
  const int64_t limit = format == OutputFormat::kJson ? int64_t{1} << 53 : 1'000'000'000'000'000;
  return type == Type::kInt && (value.number >= limit || value.number <= -limit);
}

constexpr size_t kDateSize = std::string_view("2021-01-02").size();

size_t FindUtcOffset(const std::string& timestamp) {
  return timestamp.find_first_of("Z+-", kDateSize);
}

void PadFraction(std::string& timestamp) {
  constexpr std::string_view kFullPrecision = "2021-01-02T15:04:05.000000";
  const size_t offset_position = FindUtcOffset(timestamp);
  timestamp.insert(offset_position, kFullPrecision.substr(offset_position));
}

// Hive timestamps have no time zone. The offset is kept only in an hour that repeats at a DST
// transition, where readers disagree on the instant that a local time denotes.
void ConvertToLocalTime(int64_t micros, absl::TimeZone zone, std::string& timestamp) {
  timestamp[kDateSize] = ' ';
  const absl::CivilSecond local_time = zone.At(absl::FromUnixMicros(micros)).cs;
  if (zone.At(local_time).kind == absl::TimeZone::TimeInfo::UNIQUE) {
    timestamp.resize(FindUtcOffset(timestamp));
  }
}

std::string_view GetSeparator(OutputFormat format) {
  if (format == OutputFormat::kTsv) return "\t";
  return format == OutputFormat::kHive ? "\x01" : ",";
}

void EnsureSize(std::string& buffer, size_t size) {
  if (buffer.size() < size) buffer.resize(size);
}

}  // namespace

RowEncoder::RowEncoder(const std::vector<ColumnDef>& columns, const WriterOptions& options)
    : options_(options), column_states_(columns.size()) {
  const OutputFormat format = options.format;
  if (format == OutputFormat::kJson) line_end_ = "}\n";
  if (format == OutputFormat::kExcel) {
    line_end_ = "\r\n";
    header_ = "\xEF\xBB\xBF";
  }
  const bool writes_names =
      options.header && format != OutputFormat::kJson && format != OutputFormat::kHive;
  for (size_t i = 0; i < columns.size(); ++i) {
    std::string& prefix = column_states_[i].prefix;
    if (i > 0) prefix = GetSeparator(format);
    if (format == OutputFormat::kJson) {
      if (i == 0) prefix = "{";
      AppendTextCell(format, columns[i].name, prefix);
      prefix += ':';
    }
    if (!writes_names) continue;
    header_ += prefix;
    if (format == OutputFormat::kExcel && i == 0) {
      // The tab prefix on the first header cell tells Zipper's reader to strip the other tab
      // prefixes.
      AppendTabPrefixedCell(columns[i].name, header_);
    } else {
      AppendTextCell(format, columns[i].name, header_);
    }
  }
  if (writes_names) header_ += line_end_;
}

RowEncoder::CellCursor RowEncoder::FormatTextColumn(const Column& column, ColumnState& state) {
  const OutputFormat format = options_.format;
  const bool is_preformatted = &state < column_states_.data() + options_.preformatted_column_count;
  if (is_preformatted || CanWriteVerbatim(format, column)) return {column.text, column.ends.data()};
  const std::string_view null_text = GetNullText(format);
  const bool is_unquoted =
      (column.type == Type::kDecimal && format == OutputFormat::kExcel) ||
      (column.type == Type::kJson && format == OutputFormat::kJson && !options_.raw_values);
  state.text.clear();
  state.ends.resize(column.size());
  for (size_t row = 0; row < state.ends.size(); ++row) {
    const Value value = column[row];
    if (value.null) {
      state.text += null_text;
    } else if (is_unquoted && !LosesPrecisionAsDouble(format, column.type, value)) {
      state.text += value.text;
    } else {
      AppendTextCell(format, value.text, state.text);
    }
    state.ends[row] = static_cast<uint32_t>(state.text.size());
  }
  return {state.text, state.ends.data()};
}

void RowEncoder::AppendNumber(Type type, Value value, std::string& out) {
  const OutputFormat format = options_.format;
  scratch_.clear();
  AppendValue(type, value, options_.zone, scratch_);
  if (type == Type::kTimestamp) {
    if (options_.full_fractions) PadFraction(scratch_);
    if (format == OutputFormat::kHive) ConvertToLocalTime(value.number, options_.zone, scratch_);
  }
  const bool is_time = type == Type::kDate || type == Type::kTimestamp;
  if (LosesPrecisionAsDouble(format, type, value) || (is_time && format == OutputFormat::kJson)) {
    AppendTextCell(format, scratch_, out);
  } else {
    out += scratch_;
  }
}

RowEncoder::CellCursor RowEncoder::FormatNumericColumn(const Column& column, ColumnState& state) {
  constexpr int kCacheIndexBits = 9;
  constexpr int64_t kExactIntLimit = 1'000'000'000'000'000;
  const size_t row_count = column.numbers.size();
  const std::string_view null_text = GetNullText(options_.format);
  const bool is_int = column.type == Type::kInt;
  const bool is_raw_timestamp = column.type == Type::kTimestamp && options_.raw_values;
  EnsureSize(state.text, (row_count + 1) * kFixedCopyBytes);
  state.ends.resize(row_count);
  char* const begin = state.text.data();
  char* out = begin;
  for (size_t row = 0; row < row_count; ++row) {
    const int64_t number = column.numbers[row];
    if (row < column.nulls.size() && column.nulls[row] != 0) {
      out = std::ranges::copy(null_text, out).out;
    } else if (is_raw_timestamp ||
               (is_int && number > -kExactIntLimit && number < kExactIntLimit)) {
      out = std::to_chars(out, out + kFixedCopyBytes, number).ptr;
    } else {
      if (state.format_cache.empty()) state.format_cache.resize(size_t{1} << kCacheIndexBits);
      CachedValue& cached =
          state.format_cache[(static_cast<uint64_t>(number) * 0x9E3779B97F4A7C15) >>
                             (64 - kCacheIndexBits)];
      if (cached.size == 0 || cached.number != number) {
        cell_.clear();
        AppendNumber(column.type, Value::Int(number), cell_);
        cached.number = number;
        cached.size = static_cast<uint32_t>(cell_.copy(cached.text.data(), kFixedCopyBytes));
      }
      std::memcpy(out, cached.text.data(), kFixedCopyBytes);
      out += cached.size;
    }
    state.ends[row] = static_cast<uint32_t>(out - begin);
  }
  return {state.text, state.ends.data()};
}

std::string_view RowEncoder::Encode(std::span<const Column* const> columns) {
  ZIPPER_ASSERT(columns.empty() || columns.size() == column_states_.size());
  const size_t row_count = columns.empty() ? 0 : columns.front()->size();
  row_ends_.resize(row_count);
  if (row_count == 0) return {};
  cursors_.clear();
  size_t total_bytes = row_count * line_end_.size();
  for (size_t i = 0; i < columns.size(); ++i) {
    const Column& column = *columns[i];
    ZIPPER_ASSERT(column.size() == row_count);
    CellCursor& cursor =
        cursors_.emplace_back(IsText(column.type) ? FormatTextColumn(column, column_states_[i])
                                                  : FormatNumericColumn(column, column_states_[i]));
    cursor.prefix = column_states_[i].prefix;
    total_bytes += cursor.ends[row_count - 1] + (row_count * cursor.prefix.size());
  }
  EnsureSize(lines_, total_bytes + kFixedCopyBytes);
  char* const begin = lines_.data();
  char* out = begin;
  const auto append = [&out](std::string_view text) {
    if (text.size() == 1) {
      *out++ = text.front();
    } else if (!text.empty()) {
      out = std::ranges::copy(text, out).out;
    }
  };
  for (size_t row = 0; row < row_count; ++row) {
    for (CellCursor& cursor : cursors_) {
      const char* const cell_data = cursor.text.data() + cursor.begin;
      const size_t size = cursor.ends[row] - cursor.begin;
      const bool is_short =
          size <= kFixedCopyBytes && cursor.begin + kFixedCopyBytes <= cursor.text.size();
      cursor.begin = cursor.ends[row];
      append(cursor.prefix);
      if (is_short) {
        std::memcpy(out, cell_data, kFixedCopyBytes);
      } else {
        std::memcpy(out, cell_data, size);
      }
      out += size;
    }
    append(line_end_);
    row_ends_[row] = out - begin;
  }
  return {begin, total_bytes};
}

}  // namespace zipper::formats
