// Request and result types of reads. Text in requests has the format described in load.h.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "model/block.h"
#include "model/load.h"
#include "model/schema.h"
#include "model/time.h"

namespace zipper {

// A callback that receives a streamed result chunk by chunk, on one thread at a time. It may move
// from the chunk. Returning an error ends the read.
template <typename Chunk>
using Sink = std::function<absl::Status(Chunk&)>;

struct TableInfo {
  std::string name;
  Schema schema;
  uint64_t commit = 0;  // Counts every write, including alterations and undos.
  uint64_t loads = 0;
  uint64_t undone_loads = 0;
  uint64_t versions = 0;
  uint64_t live_keys = 0;
  uint64_t disk_bytes = 0;
  // The time range of the active loads.
  std::optional<Time> first_time;
  std::optional<Time> last_time;
  std::optional<Time> pruned_before;
  // From this time until `pruned_before`, the last day of each month is still fully readable.
  std::optional<Time> month_ends_from;
  uint64_t archives = 0;  // The number of prunes that Unarchive can revert.
  absl::Time created_at;
  std::optional<absl::Time> last_load_at;
  std::vector<Checkpoint> checkpoints;
  // Why a quarantined table cannot be opened. If not empty, only `name` is set too.
  std::string quarantine_error;
  uint64_t table_id = 0;    // Distinguishes it from every other table that has had its name.
  uint64_t restore_id = 0;  // Changes with a restore, after which commit numbers are reused.
};

// Names a past commit, by at most one member. A read then answers from the loads that were active
// right after it.
struct SystemTime {
  bool empty() const { return load == LoadNumber{} && commit == 0 && known_at.empty(); }

  LoadNumber load{};  // The commit that first applied this load.
  uint64_t commit = 0;
  std::string known_at;  // The last commit at or before this wall-clock time.
};

// The commit that a SystemTime names.
struct PastCommit {
  uint64_t commit = 0;
  bool schema_changed = false;  // A column's type or policy has changed since.
};

// Why a lookup found no version.
enum class Miss : uint8_t {
  kNone,
  kUnknownKey,
  kBeforeFirst,
  kDeleted,
  kPruned,
  kNullKey,  // This and the next: only in a batch.
  kNullTime,
  kWithdrawn,  // This and the rest: only in a lookup by surrogate key.
  kErased,
  kUnknownSurrogateKey,
};

// Returns "UNKNOWN_KEY" and so on; "" for kNone.
std::string_view MissName(Miss miss);

// The columns that a read returns.
struct Projection {
  // nullopt selects every live column. Dropped columns can be selected by name.
  std::optional<std::vector<std::string>> columns;
  // Each appends a column NAME_previous: the value before the column's last change, or NULL.
  std::vector<std::string> previous;
  // Returns NULL for a previous value that a prune has removed, instead of failing with PRUNED.
  bool null_if_pruned = false;
};

// Returns the name and type of each column that `projection` yields.
absl::StatusOr<std::vector<ColumnDef>> GetProjectedColumns(const Schema& schema,
                                                           const Projection& projection);

// Scanned versions or lookup results. Exceeds kBlockBytes, or twice that in a scan, by at most one
// row. A miss has NULL values, and 0 in the other vectors.
struct VersionBlock {
  size_t size() const { return starts.size(); }

  Block values;  // Ordered as GetProjectedColumns.
  std::vector<Time> starts;
  std::vector<Time> ends;  // Exclusive; Time::Open() if open.
  std::vector<SurrogateKey> surrogate_keys;
  std::vector<Miss> misses;  // Empty except for lookups.
  // Only in a lookup by surrogate key: 1 if that key's version was merged into this one.
  std::vector<uint8_t> merged;
};

struct LookupSpec {
  Projection projection;
  std::string as_of;          // For keys without a time. Empty selects the open version.
  bool extend_first = false;  // Earlier times also match a key's first version.
  SystemTime system_time;
};

struct KeyBlock {
  size_t rows = 0;
  Block keys;    // The key columns, in key order; see ConvertValue.
  Column times;  // As `RowBlock::times`, but NULL is a miss. May be empty.
  // In a stream, lets the server batch this block with later ones: larger batches are faster.
  bool defer = false;
};

// One end of a range of values.
struct Bound {
  std::string value;
  bool inclusive = false;
};

// A condition on one column. It matches a value that is in `values`, starts with one of `prefixes`,
// or lies between `lower` and `upper`. With none of them set, it matches no value.
struct ColumnFilter {
  std::string column;
  std::vector<std::string> values;
  std::vector<std::string> prefixes;  // Only for a string column.
  // One bound is enough. Strings compare by code point, numbers numerically with NaN last.
  std::optional<Bound> lower;
  std::optional<Bound> upper;
  bool matches_null = false;
};

// Which keys and versions a read covers: those that satisfy every field.
struct Selection {
  std::vector<std::string> key_prefix;  // Values of leading key columns; all of them for one key.
  std::vector<std::string> key_from;    // Inclusive. A prefix of the key columns is enough.
  std::vector<std::string> key_to;      // Exclusive.
  std::vector<NamedValue> equals;
  std::vector<ColumnFilter> filters;
};

// A scan returns versions in (key, start) order: all of them, unless a time is specified.
struct ScanSpec {
  Projection projection;
  Selection selection;
  std::string as_of;
  bool open_only = false;
  // Selects versions that overlap this range. Both bounds are inclusive, and a date covers its
  // whole day. A range that includes pruned time is rejected.
  std::string from;
  std::string to;
  uint64_t limit = 0;  // 0 for no limit.
  // For paging within the server: also excludes the versions that end at or before this time.
  Time resume_at = Time::Beginning();
  SystemTime system_time;
};

struct CountSpec {
  Selection selection;
  std::vector<std::string> by;
  std::string as_of;  // Empty for open versions.
  // Set both or neither. If set, counts as of the end of each day in the range.
  std::string daily_from;
  std::string daily_to;
  // Counts only the last day of each month in that range. Works before a prune's cutoff too, if the
  // prune retained month ends.
  bool month_ends = false;
  SystemTime system_time;
};

// Sorted by day, then by group.
struct CountBlock {
  size_t size() const { return total.size(); }

  Block groups;  // Ordered as `CountSpec::by`.
  std::vector<uint64_t> total;
  std::vector<int64_t> days;  // Only for daily and month-end counts.
  // Only for daily counts, relative to the end of the previous day. A changed key counts in its new
  // group.
  std::vector<uint64_t> inserted;
  std::vector<uint64_t> changed;
  std::vector<uint64_t> deleted;
};

// Selects either a load, or a range of business time with bounds as in ScanSpec.
struct ChangesSpec {
  // As in Projection. The key is always returned. If it names any other column, a change from one
  // row to another is returned only if one of those columns differs.
  std::optional<std::vector<std::string>> columns;
  // Selects the changes made by the last commit that applied, undid or redid this load, relative to
  // the table at that commit.
  LoadNumber load{};
  bool as_applied = false;  // Selects the commit that first applied `load` instead.
  std::string from;
  std::string to;
  // Returns exactly the changes that have `ChangeBlock::restamp` set, whichever columns differ.
  bool restamp_only = false;
  SystemTime system_time;
};

enum class ChangeKind : uint8_t {
  kInserted,
  kChanged,
  kDeleted,
  kRenumbered,  // The same values, with a different surrogate key.
};

std::string_view GetChangeKindName(ChangeKind kind);

// Sorted by (key, start). For a load: over [start, end) the key had the row `before` and now has
// `after`. For a time range: at `start` it changed from `before` to `after`, which was valid until
// `end`.
struct ChangeBlock {
  size_t size() const { return kinds.size(); }

  Block keys;    // The key columns, in key order.
  Block before;  // The selected non-key columns; NULL where there is no row.
  Block after;
  std::vector<ChangeKind> kinds;
  std::vector<Time> starts;
  std::vector<Time> ends;        // Exclusive.
  std::vector<uint8_t> restamp;  // 1 if fact rows in the interval need a new surrogate key lookup.
};

// Returns the columns of `ChangeBlock::before` and `after`.
absl::StatusOr<std::vector<ColumnDef>> GetChangeColumns(const Schema& schema,
                                                        const ChangesSpec& spec);

// An inconsistency found by Verify.
struct Fault {
  std::string kind;  // OVERLAP, UNMERGED, CHAIN, INDEX, COUNTER, CHECKSUM or ARCHIVE.
  std::string detail;
};

struct VerifyReport {
  uint64_t keys = 0;
  uint64_t versions = 0;
  uint64_t fault_count = 0;
  std::vector<Fault> faults;  // The first 100.
};

}  // namespace zipper
