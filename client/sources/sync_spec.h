// The options of a sync. The fields mirror the flags of `zipper sync`, and errors name those flags.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "model/load.h"
#include "model/policy_lists.h"

namespace zipper::sources {

// Which source rows a sync reads: all of them as a snapshot (kFull), those with an update time
// after the watermark (kUpdated), or those with an id or creation time after it (kAppend).
enum class Strategy { kFull, kUpdated, kAppend };

// Options for creating the table, which an existing table must match. Column names are those of the
// Zipper table.
struct NewTableOptions {
  std::string time_zone;
  std::optional<Grain> grain;
  std::vector<std::string> key;  // If empty, the source's primary key.
  PolicyLists policies;
  std::vector<std::string> text_columns;
  std::string start_column;
  std::string end_column;
};

struct SyncSpec {
  absl::Duration GetOverlap() const { return overlap.value_or(absl::Hours(1)); }

  std::string table;
  std::string url;
  std::optional<std::string> password;
  std::string source_table;
  Strategy strategy = Strategy::kFull;
  bool enable_row_security = false;
  bool detect_deletes = false;
  uint64_t keys_per_pass = 8'000'000;  // The number of key hashes that `detect_deletes` holds.

  // Names of source columns; empty if not given.
  std::string updated_column;
  std::string created_column;
  std::string id_column;
  std::string time_column;
  std::string delete_column;

  // `date` and `created_until` are a date, a timestamp, "yesterday", "today" or "now".
  std::string date;
  std::string created_until;
  std::optional<absl::Duration> overlap;
  std::string source_time_zone;
  bool zero_dates_null = false;
  bool infinite_dates_null = false;

  std::vector<std::pair<std::string, std::string>> column_mappings;  // (source, table) names.
  std::vector<std::string> ignored_columns;
  std::vector<std::string> missing_columns;
  bool add_columns = false;
  std::vector<NamedValue> scope;
  NewTableOptions new_table;

  std::string load_id;
  bool dry_run = false;
  bool allow_mass_delete = false;
  bool allow_future = false;
  bool allow_new_source = false;
};

}  // namespace zipper::sources
