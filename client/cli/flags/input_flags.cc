#include "client/cli/flags/input_flags.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "client/cli/flags/named_values.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

// In the order of `InputFormat`, after kDetect.
constexpr auto kFormatNames = std::to_array<std::string_view>(
    {"csv", "tsv", "hive", "excel", "plain", "parquet", "json", "debezium", "canal", "maxwell"});
constexpr size_t kChangeFeedFormatCount = 3;

constexpr auto kEpochUnits = std::to_array<std::string_view>({"ns", "us", "ms", "s"});

// Returns the unit in `text`, which is UNIT or COLUMN=UNIT, in nanoseconds, or 0 if it is unknown.
int64_t ParseEpochUnitNanos(std::string_view text) {
  text.remove_prefix(text.rfind('=') + 1);
  int64_t nanos = 1;
  for (const std::string_view unit : kEpochUnits) {
    if (unit == text) return nanos;
    nanos *= 1000;
  }
  return 0;
}

std::string GetEpochUnitColumn(const std::string& text) {
  return text.contains('=') ? text.substr(0, text.rfind('=')) : "";
}

absl::Status ValidateEpochUnits(const std::vector<std::string>& texts) {
  for (const std::string& text : texts) {
    if (ParseEpochUnitNanos(text) == 0 || text.starts_with('=')) {
      return MakeError(Reason::kBadRequest,
                       "--epoch-unit takes s, ms, us or ns, or COLUMN=UNIT, not \"",
                       ToPrintable(text), "\"");
    }
    const std::string column = GetEpochUnitColumn(text);
    if (std::ranges::count(texts, column, GetEpochUnitColumn) > 1) {
      return MakeError(Reason::kBadRequest, "--epoch-unit is given twice",
                       column.empty() ? "" : " for column ", ToPrintable(column));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<char> ParseDelimiter(const std::string& text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text == "space") return ' ';
  if (text == "\\001" || text == "\\x01") return '\x01';
  const char c = text[0];
  if (text.size() == 1 && absl::ascii_isascii(c) && !absl::ascii_isalnum(c) && c != '"' &&
      c != '\\' && c != '\n' && c != '\r') {
    return c;
  }
  return MakeError(Reason::kBadRequest,
                   "--delimiter takes one punctuation mark, tab or space, not \"",
                   ToPrintable(text), "\"");
}

}  // namespace

void InputFlags::AddFlags(CLI::App& parser, bool allow_change_feeds) {
  AddOption(parser, "--format FORMAT", &format_,
            "The input format. Default: detected from the file")
      ->check(MakeChoiceValidator(
          {kFormatNames.begin(),
           kFormatNames.end() - (allow_change_feeds ? 0 : kChangeFeedFormatCount)}));
  if (allow_change_feeds) AddSourceFlags(parser);
  AddOption(parser, "--encoding NAME", &input_options_.encoding,
            "The input encoding, such as gbk, big5 or utf-16. Default: UTF-8");
  AddOption(parser, "--delimiter CHAR", &delimiter_,
            "The field delimiter: a character, tab or space");
  AddListOption(parser, "--file-columns COLS", &input_options_.file_columns,
                "The column names of a file without a header");
  AddOption(parser, "--skip-lines N", &input_options_.skip_lines,
            "Skip the first N lines of each file");
  AddOption(parser, "--trim", &input_options_.trim, "Remove spaces around unquoted values");
  AddOption(
      parser, "--escapes", &input_options_.escapes,
      "Read backslash escapes and \\N, also within quotes, as MySQL's INTO OUTFILE writes them");
  AddOption(parser, "--no-escapes", &input_options_.no_escapes,
            "Read a backslash literally, except in the \\N of tsv and hive")
      ->excludes("--escapes");
  AddOption(parser, "--allow-unterminated", &input_options_.allow_unterminated,
            "Treat input without a final line terminator as complete");
  AddValueFlags(parser);
}

void InputFlags::AddMessageFlags(CLI::App& parser) {
  AddOption(parser, "--format FORMAT", &format_, "The format of the messages")
      ->check(MakeChoiceValidator(
          {kFormatNames.end() - kChangeFeedFormatCount - 1, kFormatNames.end()}));
  AddSourceFlags(parser);
  AddValueFlags(parser);
}

void InputFlags::AddSourceFlags(CLI::App& parser) {
  AddOption(parser, "--source-table [DB.]TABLE", &input_options_.source_table,
            "The table whose events to read from a change feed");
  AddOption(parser, "--source-log NAME", &input_options_.source_log,
            "A new name for the source's log, after its positions restart");
  AddListOption(parser, "--source-type COL=TYPE", &source_types_,
                "A feed column's type, where the events lack it: binary, bit:N, local-time, "
                "utc-time, raw, untoasted or not-null");
}

void InputFlags::AddValueFlags(CLI::App& parser) {
  AddOption(parser, "--null TEXT", &input_options_.null_texts,
            "Also read this text as NULL; repeatable");
  AddOption(parser, "--date-order ORDER", &date_order_, "How to parse a date such as 01/02/2021")
      ->check(MakeChoiceValidator({"dmy", "mdy"}));
  AddOption(parser, "--decimal-mark MARK", &decimal_mark_, "How to parse a number such as 1,234")
      ->check(MakeChoiceValidator({"point", "comma"}));
  AddListOption(
      parser, "--epoch-unit [COL=]UNIT", &epoch_units_,
      "Parse numeric times, or those of the file's column COL, as Unix times in s, ms, us or ns");
}

absl::StatusOr<formats::InputOptions> InputFlags::ParseInputOptions() const {
  formats::InputOptions input = input_options_;
  input.duckdb = std::make_shared<formats::DuckDb>();
  if (!format_.empty()) {
    input.format = static_cast<formats::InputFormat>(std::ranges::find(kFormatNames, format_) -
                                                     kFormatNames.begin() + 1);
  }
  if (!delimiter_.empty()) {
    ZIPPER_ASSIGN_OR_RETURN(input.delimiter, ParseDelimiter(delimiter_));
  }
  ZIPPER_RETURN_IF_ERROR(ValidateEpochUnits(epoch_units_));
  ZIPPER_ASSIGN_OR_RETURN(input.source_types, ParseNamePairs("--source-type", source_types_));
  for (const auto& [flag, is_given] : {std::pair("--source-table", !input.source_table.empty()),
                                       std::pair("--source-log", !input.source_log.empty()),
                                       std::pair("--source-type", !source_types_.empty())}) {
    if (is_given && !formats::IsChangeFeed(input.format)) {
      return MakeError(Reason::kBadRequest, flag, " needs --format debezium, canal or maxwell");
    }
  }
  return input;
}

formats::ValueOptions InputFlags::MakeValueOptions() const {
  formats::ValueOptions values{.null_texts = input_options_.null_texts,
                               .encoded_json = format_ == "debezium" || format_ == "canal",
                               .encoded_times = format_ == "debezium"};
  if (!date_order_.empty()) {
    values.date_order =
        date_order_ == "dmy" ? formats::DateOrder::kDayFirst : formats::DateOrder::kMonthFirst;
  }
  if (!decimal_mark_.empty()) values.decimal_mark = decimal_mark_ == "point" ? '.' : ',';
  for (const std::string& text : epoch_units_) {
    if (text.contains('=')) {
      values.column_epoch_unit_nanos.emplace_back(GetEpochUnitColumn(text),
                                                  ParseEpochUnitNanos(text));
    } else {
      values.epoch_unit_nanos = ParseEpochUnitNanos(text);
    }
  }
  return values;
}

}  // namespace zipper::cli
