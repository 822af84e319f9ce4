// A test scenario as plain data: a table configuration and a sequence of writes. Keys, values and
// times are small integers, which ApiConverter maps to the values that the system under test
// receives.
#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "model/load.h"
#include "model/schema.h"

namespace zipper::oracle {

// A point in time. Each day has four ticks: its first microsecond, its second microsecond, noon and
// its last microsecond.
using Tick = int;
inline constexpr Tick kTicksPerDay = 4;
inline constexpr std::array<int64_t, kTicksPerDay> kTickOffsetsMicros = {0, 1, kMicrosPerDay / 2,
                                                                         kMicrosPerDay - 1};
inline constexpr Tick kOpenEnd = 1 << 20;
inline constexpr Tick kLatest = kOpenEnd - 1;
// Day 0 is 1969-12-27, so that times cross the Unix epoch and days 4 and 35 are month ends.
inline constexpr int kDayZeroEpochOffset = -5;
inline constexpr std::array<int, 2> kMonthEndDays = {4, 35};
// The days that scenarios use.
inline constexpr std::array<int, 10> kEventDays = {1, 2, 3, 4, 5, 6, 8, 35, 36, 37};
// The wall-clock time lies between kEventDays and kFutureDays, which are in 2134. Only statements
// on the latter can be after the cutoff of an erase.
inline constexpr int kWallClockDay = 20'000;
inline constexpr std::array<int, 3> kFutureDays = {60'000, 60'001, 60'002};

constexpr Tick StartOfDay(int day) { return day * kTicksPerDay; }
constexpr Tick EndOfDay(int day) { return StartOfDay(day + 1) - 1; }

// A date, or a timestamp if `exact`.
struct InputTime {
  Tick tick = 0;
  bool exact = false;
  friend bool operator==(InputTime, InputTime) = default;
};

// A Row holds the non-key cells. 0 is NULL; 1 and 2 are two values of the column's type. Only a
// patch or a correction has cells that are kUnsent.
inline constexpr int kMaxValueColumns = 5;
using Row = std::array<int, kMaxValueColumns>;
inline constexpr int kUnsent = 3;

inline bool IsPartial(const std::optional<Row>& row) {
  return row && std::ranges::contains(*row, kUnsent);
}

struct ColumnConfig {
  Type type = Type::kString;
  Policy policy = Policy::kTracked;
  friend bool operator==(ColumnConfig, ColumnConfig) = default;
};

// Large enough to trigger the mass-delete check.
inline constexpr int kMaxIds = 14;

struct TableConfig {
  // Keys are the integers [0, key_count()), in key order unless the id's type is changed.
  int key_count() const { return id_count * (has_two_sources ? 2 : 1); }
  int GetSourceIndex(int key) const { return key / id_count; }
  Tick TruncateToGrain(Tick tick) const {
    return grain == Grain::kDay ? StartOfDay(tick / kTicksPerDay) : tick;
  }

  Grain grain = Grain::kDay;
  bool is_utc_plus_8 = false;  // Otherwise the time zone is UTC.
  bool has_two_sources = false;
  int id_count = 2;
  Type id_type = Type::kString;
  std::vector<ColumnConfig> columns = {{}};
  double mass_delete_share = 0.1;
  uint64_t max_batch_bytes = 0;
};

// Sorted. In a snapshot row, the names at 0 and kPrefixLog are prefixes.
inline constexpr std::array<std::string_view, 5> kLogNames = {"", "a", "b/", "b/a", "b/b"};
inline constexpr int kMaxLogs = kLogNames.size();
inline constexpr int kPrefixLog = 2;

// Where a change-feed event comes from.
struct EventSource {
  int log = 0;  // An index into kLogNames.
  std::optional<int> position;
  bool is_snapshot_row = false;
  bool has_lower_bound = false;
  friend bool operator==(const EventSource&, const EventSource&) = default;
};

struct InputRow {
  int key = 0;
  std::optional<Row> row;  // Absent for a delete.
  std::optional<InputTime> time;
  std::optional<Tick> end;  // Exclusive.
  std::optional<int> order;
  std::optional<Tick> created;
  std::optional<InputTime> updated;
  int64_t surrogate_key = 0;          // Imported; 0 for none.
  std::optional<EventSource> source;  // Set in all rows of a load, or in none.
  friend bool operator==(const InputRow&, const InputRow&) = default;
};

struct LoadStep {
  bool has_events() const { return !rows.empty() && rows.front().source; }
  bool has_patches() const {
    return !correct && std::ranges::any_of(rows, IsPartial, &InputRow::row);
  }

  std::optional<InputTime> date;
  std::vector<InputRow> rows;
  bool snapshot = false;
  std::optional<int> scope;
  bool has_end_times = false;  // The rows are ranges with explicit ends.
  bool correct = false;        // The ranges are corrections.
  bool allow_close = false;
  std::string load_id;
  bool replace = false;
  std::vector<int> replace_loads;
  bool dry_run = false;
  bool allow_mass_delete = false;
  std::string checkpoint;
  bool stale_checkpoint = false;
};

struct RepairStep {
  bool undo = true;
  std::vector<int> loads;
  bool dry_run = false;
};

struct AlterStep {
  enum class Kind : uint8_t { kAdd, kRename, kDrop, kType, kIdType, kPolicy };
  Kind kind = Kind::kAdd;
  int column_index = 0;
  ColumnConfig column;  // The added column, or the new type or policy.
  int default_cell = 0;
  bool dry_run = false;
};

struct PruneStep {
  Tick before = 0;
  bool keep_month_ends = false;
  bool archive = false;
};

struct UnarchiveStep {};

struct EraseStep {
  std::vector<int> keys;  // May contain duplicates.
  ErasureKind kind = ErasureKind::kErase;
  bool dry_run = false;
};

// Renames or clones the table. After a clone, the later steps use one of the two tables, and must
// not change the other.
struct NewNameStep {
  enum class Kind : uint8_t { kRename, kContinueOnClone, kContinueOnOriginal };
  Kind kind = Kind::kRename;
  bool dry_run = false;
};

// An operation that must not change the result of any read.
enum class MaintenanceStep : uint8_t { kFlush, kCompact, kRestart };

using Action = std::variant<LoadStep, RepairStep, AlterStep, PruneStep, UnarchiveStep, EraseStep,
                            NewNameStep, MaintenanceStep>;

struct Step {
  Action action;
  // Seeds the choices that must not affect results: how the step is encoded as requests, and which
  // reads follow it.
  uint32_t seed = 0;
};

struct Scenario {
  TableConfig config;
  std::vector<Step> steps;
};

// Returns "3" for day 3, "3.2" for its noon, and "" for an open end.
std::string FormatTick(Tick tick);
// Returns one letter for each column, with "-" for NULL and "?" for kUnsent.
std::string FormatRow(const std::optional<Row>& row);
std::string FormatScenario(const Scenario& scenario);

}  // namespace zipper::oracle
