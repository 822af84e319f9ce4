// Request and result types of writes.
//
// Times and key values in requests are canonical text (see ParseMoment and ParseValue), parsed in
// the table's time zone. An empty time is unspecified.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "model/block.h"
#include "model/schema.h"
#include "model/time.h"

namespace zipper {

// A column name and a value as text. A `value` of nullopt is NULL.
struct NamedValue {
  std::string column;
  std::optional<std::string> value;
  friend bool operator==(const NamedValue&, const NamedValue&) = default;
};

// A reader's position in an external source, committed atomically with its load. Undoing that load
// restores the preceding checkpoint, unless the current one is already earlier.
struct Checkpoint {
  std::string source;
  std::string value;  // Opaque to the table.
  // In a TableInfo, the load that set the checkpoint. In a LoadSpec, the value that the caller read
  // (0 for none): the load is rejected if another load has changed the checkpoint since.
  LoadNumber load{};
};

// Whether a row's end belongs to its version. The values are those of the API.
enum class Ends : uint8_t {
  kUnspecified = 0,  // As displayed (Calendar::ShownEnd).
  kInclusive = 1,
  kExclusive = 2,
};

// The parameters of a load.
struct LoadSpec {
  // The names of the table columns in each block, in block order.
  std::vector<std::string> columns;
  std::vector<std::string> missing;  // Columns that are NULL in every row.
  // Values for a proper prefix of the key columns. Blocks that contain such a column must match its
  // value.
  std::vector<NamedValue> scope;
  std::string date;  // The time of rows that have none.
  bool snapshot = false;
  std::string load_id;
  bool replace = false;
  std::vector<LoadNumber> replace_loads;  // Implies `replace`.
  bool dry_run = false;
  bool allow_mass_delete = false;
  bool allow_future = false;
  bool allow_unterminated = false;  // See RowBlock::unterminated.
  Ends ends = Ends::kUnspecified;
  // NAME[:TYPE] of `RowBlock::orders` and of each of `RowBlock::extra_orders`; see OrderColumn.
  std::vector<std::string> order_columns;
  bool file_order = false;  // Of rows with the same key, time and rank, the later one wins.
  std::optional<Checkpoint> checkpoint;
  std::string comment;  // Recorded in the ledger, such as a file name.
  std::string author;   // Set by the server from the caller's credential.
  // The rows are patches: a column that is in neither `columns` nor `missing` keeps its value.
  bool patch = false;
  // The rows are corrections: each sets the columns that it sends, from its start to its end.
  bool correct = false;
  // Lets a row with a closed end inside its key's open version close the key at that end.
  bool allow_close = false;
};

// A batch of a load's rows. Every member except `rows` and `values` may be left empty. A column of
// times has type date, timestamp, or string for a mix of the two.
struct RowBlock {
  size_t rows = 0;
  Block values;  // Ordered as `LoadSpec::columns`; see ConvertValue. A delete needs only its key.
  Column times;  // Each row's time or start. NULL means `LoadSpec::date`.
  Column ends;   // See `LoadSpec::ends`. NULL means open.
  // If a key has no version yet, its first row is backdated to this time.
  Column created;
  // The values of the first order column. Without `LoadSpec::order_columns`, numbers and times
  // compare by value, even when sent as strings, and other text compares bytewise.
  Column orders;
  std::vector<uint8_t> deletes;         // 1 for a delete.
  std::vector<int64_t> surrogate_keys;  // Only in a table's first load, and then for every row.
  // The row's location in error messages: "origin:line", or else "row N", counted from 1 across the
  // load.
  std::string origin;
  std::vector<uint64_t> lines;
  // If not empty, replaces the value of `LoadSpec::checkpoint`, because a reader knows its position
  // only after its last row. Such a block may have no rows.
  std::string checkpoint;
  // If not empty, the location of an input's last line, which has no line terminator. The input may
  // be truncated, so a snapshot that would close 10 or more keys needs `allow_unterminated`. Such a
  // block may have no rows.
  std::string unterminated;
  // Each row's last update time in its source, if known. An erased key's row is dropped if this
  // time is at or before the cutoff.
  Column updated;
  Block extra_orders;                // The values of the order columns after the first.
  std::vector<uint16_t> time_nanos;  // Digits 7 to 9 of each row's time, which only rank it.
  // If not empty, the rows are events of a change feed: this names each one's source log, and the
  // order values are its position there. See docs/semantics.md.
  Column logs;
  std::vector<uint8_t> snapshot_rows;  // 1 for an event that was read from the source table.
  std::vector<uint32_t> event_hashes;  // Distinguishes events that are otherwise equal.
  // For each of `values`, 1 for each row that does not send that column, which makes the row a
  // patch. Both levels may be short; the remaining cells are sent.
  std::vector<std::vector<uint8_t>> unsent;
};

// The result of a load, an undo or a redo.
struct Receipt {
  LoadNumber load{};  // 0 for an undo or a redo. In a dry run, the next load number.
  uint64_t rows = 0;
  // For an undo or a redo, these count the intervals that Changes returns.
  uint64_t inserted = 0;
  uint64_t changed = 0;
  uint64_t deleted = 0;
  uint64_t unchanged = 0;
  uint64_t withdrawn = 0;  // Surrogate keys that no longer belong to a version.
  std::vector<LoadNumber> undone;
  std::vector<LoadNumber> redone;
  bool repeated = false;  // The load was already applied: this is the original receipt.
  bool dry_run = false;
  // An earlier active load with the same content, or 0. Undoing or replacing one undoes both.
  LoadNumber copy_of{};
  uint64_t dropped = 0;          // Rows that were not stored, because their keys are erased.
  uint64_t readded = 0;          // Erased keys without a version that the load stored again.
  uint64_t zero_length = 0;      // Skipped rows that end when they start, at the table's grain.
  uint64_t unknown_members = 0;  // Skipped placeholder rows of a dimension.
  uint64_t gaps = 0;             // Rows that end before their key's next row in the load starts.
  std::string gap_example;       // Names a key, and so is not in the ledger.
  friend bool operator==(const Receipt&, const Receipt&) = default;
};

// The parameters of an undo or a redo. Loads already in the requested state are skipped.
struct RepairSpec {
  std::vector<LoadNumber> loads;
  bool dry_run = false;
  std::string author;
};

// The ledger's record of one undo or redo.
struct Repair {
  bool undo = true;  // False for a redo.
  std::string author;
  absl::Time at;
  uint64_t commit = 0;
};

struct LedgerEntry {
  Receipt receipt;
  bool snapshot = false;
  std::string load_id;
  std::vector<NamedValue> scope;
  std::optional<Time> date;
  // The time range of the load's statements; nullopt if it has none.
  std::optional<Time> first_time;
  std::optional<Time> last_time;
  std::string comment;
  std::string author;
  absl::Time committed_at;
  std::vector<Repair> repairs;  // Oldest first.
  bool scope_erased = false;    // The scope held only erased keys, and was removed.
  uint64_t commit = 0;          // The commit that first applied it.
  bool patch = false;           // It has patches.
  bool correction = false;

  bool undone() const { return !repairs.empty() && repairs.back().undo; }
};

struct PruneSpec {
  std::string before;
  bool keep_month_ends = false;
  bool archive = false;
  bool discard_archives = false;
  std::string author;
};

// The parameters of a rename or a clone.
struct NewNameSpec {
  std::string new_name;
  bool dry_run = false;
  std::string author;
};

// The values are stored, and are those of the API.
enum class ErasureKind : uint8_t {
  kErase = 1,      // Removes the keys, and drops their later rows up to a cutoff.
  kPermanent = 2,  // Removes the keys, and drops all their later rows.
  kLift = 3,       // Admits the rows of erased keys again.
};

struct EraseSpec {
  std::vector<std::vector<std::string>> keys;  // For each key, the value of each key column.
  ErasureKind kind = ErasureKind::kErase;
  std::string author;
  bool dry_run = false;
};

// The ledger's record of one erase or lift.
struct Erasure {
  ErasureKind kind = ErasureKind::kErase;
  uint64_t keys = 0;
  std::string author;
  absl::Time at;
  LoadNumber after_load{};  // The table's last load at that time.
};

// Counts of what a prune or an erase removed, or an unarchive restored.
struct RetentionResult {
  uint64_t keys = 0;
  uint64_t versions = 0;
  uint64_t statements = 0;
  // For an erase, the related tables that still hold one of the keys: clones and their originals.
  std::vector<std::string> clones;
};

struct BackupResult {
  // A table that could not be backed up or restored completely.
  struct Failure {
    std::string table;
    std::string message;
  };
  // A table that the backup lacks although the server did not drop it.
  struct MissingTable {
    std::string table;
    uint64_t backup = 0;  // The last backup that contains it, which rotation retains.
  };

  uint64_t backup = 0;  // The backup's number.
  uint64_t tables = 0;
  uint64_t bytes = 0;
  uint64_t kept = 0;  // The number of backups now in the directory.
  std::vector<Failure> failures;
  std::vector<MissingTable> missing_tables;
};

}  // namespace zipper
