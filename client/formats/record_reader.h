// The interface that reads a file of any input format as rows of named, untyped cells.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/formats/io/duckdb.h"
#include "client/formats/io/file_type.h"
#include "client/formats/io/text_input.h"

namespace zipper::formats {

enum class InputFormat {
  kDetect,
  kCsv,
  kTsv,
  kHive,
  kExcel,
  kPlain,
  kParquet,
  kJson,
  kDebezium,
  kCanal,
  kMaxwell
};

constexpr bool IsChangeFeed(InputFormat format) { return format >= InputFormat::kDebezium; }

// An error detail that marks a valid row that the table does not expect: "columns" if the table
// lacks some of its columns, "missing" if it lacks some non-key columns of the table, or "table" if
// it is from a second source table.
inline constexpr std::string_view kMismatchDetail = "mismatch";

// The user's options for an input file. Unset options are detected from the file where that is
// unambiguous.
struct InputOptions {
  InputFormat format = InputFormat::kDetect;
  std::string encoding;
  // '\0' to detect it. A space matches any run of spaces and tabs.
  char delimiter = '\0';
  std::vector<std::string> file_columns;  // The column names of a file that has no header.
  uint64_t skip_lines = 0;
  bool no_escapes = false;
  bool escapes = false;  // Backslashes are escapes, also within quotes, and \N is NULL.
  bool trim = false;
  bool allow_unterminated = false;  // The input is complete even without a final line terminator.
  std::vector<std::string> null_texts;  // Additional NULL markers.
  std::string source_log;    // Distinguishes a feed's log from earlier ones with the same identity.
  std::string source_table;  // The table to read from a change feed.
  // The table has no loads, so `source_table` defaults to a feed's only table, whatever its name.
  bool is_first_load = false;
  // If not null, the qualified name of the first source table that a reader selects. The readers
  // of one command share it, so that its files cannot select different tables.
  std::shared_ptr<std::optional<std::string>> selected_table;
  // Pairs of a feed's column and its type in the source; see ParseSourceType.
  std::vector<std::pair<std::string, std::string>> source_types;
  absl::TimeZone zone;  // The table's zone, in which the instants of a Parquet file are formatted.
  // The readers of one command share it, and so one process. If null, each reader has its own.
  std::shared_ptr<DuckDb> duckdb;
};

// What the caller expects of a file. Header detection uses it to distinguish a header from a title
// row or a data row.
struct ExpectedColumns {
  std::vector<std::string> names;  // Every name that a header may contain.
  // The possible column lists of a file without a header.
  std::vector<std::vector<std::string>> headerless_layouts;
  std::string table;
  std::string end_column;        // A file that has this column is treated as an export.
  bool keep_empty_rows = false;  // Treats a full-width row of empty cells as data.
};

// One untyped field of a row. `text` points into the reader's buffers.
struct Cell {
  enum Kind : uint8_t {
    kNull,
    kAbsent,       // The JSON object has no such member.
    kText,         // Exact text: quoted, escaped or written by a program.
    kUnquoted,     // Unquoted text, whose surrounding spaces may be accidental.
    kEmpty,        // The empty string from a blank field, which may have meant NULL.
    kMaybeNull,    // An unquoted NULL, null or \N, which is ambiguous in a string column.
    kLikelyText,   // NULL, null or "", which is text unless the file also uses it for NULL.
    kLiteral,      // A JSON number, true or false.
    kNested,       // A JSON object or array, as text.
    kExactNumber,  // A Parquet integer or decimal, which must not be rounded.
    kExactTime,    // A Parquet timestamp, which must not be rounded.
    kBinary,       // Bytes that are not UTF-8.
    kUnavailable,  // The file has no usable value for the cell. `text` is the error message.
    kUnchanged,    // A change feed's placeholder for an unchanged value. `text` is as above.
  };
  bool is_null() const { return kind <= kAbsent; }
  bool is_unreadable() const { return kind == kBinary || kind == kUnavailable; }
  bool is_literal() const { return kind == kLiteral || kind == kExactNumber; }
  bool may_be_null_marker() const { return kind >= kEmpty && kind <= kLikelyText; }

  std::string_view text;
  Kind kind = kNull;
};

// One message of a topic: JSON text that is parsed independently of other messages.
struct Message {
  std::string_view text;
  std::optional<int64_t> time_micros;  // The time of its rows that have none.
};

struct ChangeMetadata;

// Iterates over the rows of one file. Errors include the file name and line. Not thread-safe.
class RecordReader {
 public:
  explicit RecordReader(TextInput input) : input_(std::move(input)) {}
  virtual ~RecordReader() = default;

  // Advances to the next row and invalidates the previous row's cells. Returns false at end of
  // file.
  virtual absl::StatusOr<bool> Next() = 0;
  // Returns the warnings to print after the file has been read.
  virtual std::vector<std::string> GetWarnings() const { return {}; }
  // Whether the file ends in the middle of a line, as a truncated file usually does.
  // REQUIRES: Next has returned false.
  virtual bool IsUnterminated() const { return !input_.ends_with_terminator(); }
  // The approximate number of the file's bytes that have been read.
  virtual uint64_t position() const { return input_.position(); }

  // The column names; empty for an empty file. If has_self_describing_rows(), Next may append
  // names.
  const std::vector<std::string>& column_names() const { return column_names_; }
  bool has_self_describing_rows() const { return delimiter_ == '\0'; }
  // Whether the header field at `index` is blank, so that the column has a generated name.
  bool is_unnamed(size_t index) const { return index < is_unnamed_.size() && is_unnamed_[index]; }
  // One for each of column_names() if the file declares its types, and otherwise empty.
  const std::vector<FileType>& column_types() const { return column_types_; }
  bool is_typed() const { return !column_types_.empty(); }
  // Whether the file declares that it is an export with exclusive ends.
  bool has_exclusive_ends() const { return has_exclusive_ends_; }
  char delimiter() const { return delimiter_; }
  std::span<const Cell> cells() const { return cells_; }  // One for each of column_names().
  // Null unless the file is a change feed.
  const ChangeMetadata* change() const { return change_; }
  // The message of the current row or error. Null unless the reader reads messages.
  const Message* message() const { return message_; }
  uint64_t line() const { return line_; }
  const TextInput& input() const { return input_; }
  // Sets the texts that a reader of JSON objects reads as NULL.
  void set_null_texts(std::vector<std::string> texts) { null_texts_ = std::move(texts); }
  // Prefixes the message of `status` with the file name and the current row's line.
  absl::Status AddLocation(const absl::Status& status) const {
    return input_.AddLocation(line_, status);
  }

 protected:
  TextInput input_;
  std::vector<std::string> null_texts_;
  std::vector<std::string> column_names_;
  std::vector<bool> is_unnamed_;
  std::vector<FileType> column_types_;
  bool has_exclusive_ends_ = false;
  char delimiter_ = '\0';
  std::span<const Cell> cells_;
  const ChangeMetadata* change_ = nullptr;
  const Message* message_ = nullptr;
  uint64_t line_ = 1;
};

}  // namespace zipper::formats
