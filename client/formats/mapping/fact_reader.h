// Reads the fact files of a join as lookup keys, together with the facts' original cells.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/formats/io/input_files.h"
#include "client/formats/mapping/cell_parser.h"
#include "client/formats/output/writer_options.h"
#include "client/formats/record_reader.h"
#include "model/query.h"

namespace zipper::formats {

// The source of one key column's values.
struct KeySource {
  ColumnDef column;
  std::string fact_column;
  std::optional<std::string> constant;  // If set, replaces `fact_column`.
};

struct FactOptions {
  InputOptions input;
  ValueOptions values;
  Calendar calendar;
  std::vector<KeySource> keys;
  std::string time_column;          // Empty if the facts have no time column.
  std::optional<int64_t> last_day;  // Facts after this day are counted in late_fact_count().
  // The output format. For kJson the facts' cells are encoded as JSON, which preserves numbers, and
  // for kParquet as WriterOptions::fact_types requires.
  OutputFormat output_format = OutputFormat::kCsv;
};

struct FactBatch {
  KeyBlock keys;
  Block columns;  // String columns, in the order of `FactReader::column_names`.
};

// Errors include the file name, line and column. Not thread-safe.
class FactReader {
 public:
  // The first non-empty file defines the columns; other files may have them in any order.
  static absl::StatusOr<std::unique_ptr<FactReader>> Open(std::vector<InputFile> files,
                                                          FactOptions options);

  const std::vector<std::string>& column_names() const { return column_names_; }
  // The types that the first file declares; empty if it is text.
  const std::vector<FileType>& column_types() const { return column_types_; }
  // Returns a batch that has the column types but no rows.
  FactBatch MakeEmptyBatch() const;
  // Returns as many facts as fit in one request, or an empty batch at the end of the input.
  absl::StatusOr<FactBatch> ReadBatch();

  uint64_t position() const { return finished_file_bytes_ + (file_ ? file_->position() : 0); }
  uint64_t late_fact_count() const { return late_fact_count_; }
  // The warnings to print after the last batch: one for each file that may be truncated.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  FactReader(std::vector<InputFile> files, FactOptions options)
      : files_(std::move(files)), options_(std::move(options)) {}

  absl::Status OpenNextFile();
  absl::Status MatchColumns();
  absl::Status AddFact(FactBatch& batch, size_t& key_bytes, size_t& fact_bytes);
  // Appends the current row's non-NULL cell `cell_index` to `column`, the facts' column `index`.
  absl::Status AppendTypedCell(size_t index, size_t cell_index, Column& column) const;

  const std::vector<InputFile> files_;
  const FactOptions options_;
  size_t next_file_index_ = 0;
  std::unique_ptr<RecordReader> file_;  // Null after the last file.
  std::optional<CellParser> parser_;
  std::vector<std::string> column_names_;
  std::vector<FileType> column_types_;
  size_t matched_column_count_ = 0;
  // Indexes into the cells of the current file.
  std::vector<std::optional<size_t>> cell_indexes_;
  std::vector<size_t> key_indexes_;
  size_t time_index_ = 0;
  uint64_t finished_file_bytes_ = 0;
  uint64_t late_fact_count_ = 0;
  std::vector<std::string> warnings_;
};

}  // namespace zipper::formats
