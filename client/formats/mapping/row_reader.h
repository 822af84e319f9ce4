// Reads one file of a load as RowBlocks.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/formats/mapping/cell_parser.h"
#include "client/formats/mapping/column_matcher.h"
#include "client/formats/mapping/row_times.h"
#include "client/formats/record_reader.h"
#include "model/error_list.h"
#include "model/load.h"

namespace zipper::formats {

// The meaning of an empty cell in a non-key column of a delimited file, or of a NULL in a Parquet
// file, where kReject acts as kClear.
enum class EmptyCells {
  kClear,   // NULL, or the empty string where the format distinguishes them.
  kKeep,    // The column is unsent.
  kReject,  // Either may be meant.
};

struct RowOptions {
  ValueOptions values;
  Calendar calendar;
  bool has_default_time = false;   // The load has a default time for rows without one.
  std::optional<Moment> open_end;  // End times at or after this one are treated as open.
  bool all_deletes = false;        // Every row is a delete.
  EmptyCells empty_cells = EmptyCells::kClear;
};

// Errors include the file name, line and column. Not thread-safe.
class RowReader {
 public:
  // REQUIRES: `matcher` outlives the reader.
  RowReader(std::unique_ptr<RecordReader> file, const ColumnMatcher& matcher, RowOptions options);

  // Returns about kBlockBytes of rows with every live column, or an empty block at end of file.
  // After an invalid row, reads the rest of the file and returns the status of row_errors(). A
  // reader of messages instead stops at that row's message.
  absl::StatusOr<RowBlock> ReadBlock();

  const RowErrorList& row_errors() const { return row_errors_; }
  // Whether the first block's starts and ends are those of a default export at timestamp grain.
  bool has_exported_ranges() const { return exported_range_detector_.is_export(); }
  const RecordReader& file() const { return *file_; }
  uint64_t position() const { return file_->position(); }
  std::vector<std::string> GetWarnings() const;

 private:
  // The source of one live column's values.
  struct ColumnSource {
    ColumnMapping::CellIndex cell_index;
    bool is_key = false;
    std::optional<Cell> default_value;
  };

  absl::Status MapColumns();
  void StartBlock();
  // Adds `error` of the current row to `row_errors_`, then those of all later rows.
  absl::Status CollectRowErrors(absl::Status error, bool can_continue);
  // Returns whether the file consumed the row that Next rejected, which followed `previous_line`.
  bool CanSkipMalformedRow(uint64_t previous_line) const;
  bool HaveColumnsChanged() const;
  absl::Status AddRecord();
  absl::StatusOr<bool> IsDelete(size_t cell_index);
  // Returns the current row's cells, with `options_.empty_cells` applied.
  absl::StatusOr<std::span<const Cell>> ResolveEmptyCells();
  absl::Status AddValues(std::span<const Cell> cells, bool deleted);
  absl::Status AddSpecialValue(size_t index, const Cell* cell, bool deleted);
  void AddUnsentValue(size_t index);
  absl::Status MakeMissingColumnsError(size_t first_index, bool deleted) const;
  std::optional<Moment> GetMessageTime() const;
  absl::Status AddTimes();
  absl::Status AddOrders();
  absl::Status AddChange(const ChangeMetadata& change);
  // Returns the current row's cells, with those that it needs and lacks taken from the before
  // image. Fails if it lacks a value that cannot be left unsent.
  absl::StatusOr<std::vector<Cell>> CompleteImage(const ChangeMetadata& change,
                                                  bool is_key_change) const;
  absl::Status AddChangedRow(std::span<const Cell> cells, const ChangeMetadata& change,
                             bool deleted);
  absl::Status AddColumnContext(size_t cell_index, const absl::Status& status) const;

  const std::unique_ptr<RecordReader> file_;
  const ColumnMatcher& matcher_;
  const RowOptions options_;
  CellParser parser_;
  ColumnMapping mapping_;
  size_t mapped_column_count_ = 0;
  std::vector<ColumnSource> sources_;
  std::vector<Cell> resolved_cells_;
  RowBlock block_;
  size_t block_bytes_ = 0;
  size_t previous_row_count_ = 0;
  std::vector<size_t> previous_text_bytes_;
  RowErrorList row_errors_;
  ExportedRangeDetector exported_range_detector_;
  bool is_patch_ = false;           // The current row may lack non-key columns.
  bool has_pending_row_ = false;    // The file's current row belongs to the next block.
  uint64_t first_padded_line_ = 0;  // The line of the first value with surrounding spaces.
  uint64_t first_empty_string_line_ =
      0;  // The line of the first empty string that may have meant NULL.
};

}  // namespace zipper::formats
