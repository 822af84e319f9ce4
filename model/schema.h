// Table schemas and schema alterations.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "model/time.h"
#include "model/value.h"

namespace zipper {

// Loads are numbered from 1 within their table. 0 means none.
enum class LoadNumber : uint64_t {};
// Surrogate keys start at 1. 0 means no match.
enum class SurrogateKey : int64_t {};

constexpr uint64_t Number(LoadNumber load) { return std::to_underlying(load); }
constexpr int64_t Number(SurrogateKey key) { return std::to_underlying(key); }

// The effect of a change in a column's value: a new version, an update in place, or an error.
enum class Policy { kTracked, kOverwrite, kFixed };

std::string_view GetPolicyName(Policy policy);

struct ColumnDef {
  std::string name;
  Type type = Type::kString;
  Policy policy = Policy::kTracked;  // Ignored for a key column.
  // For a dropped column, the first load after the drop. Otherwise 0.
  LoadNumber dropped_from{};
  // For decimal(P,S). A `precision` of 0 allows a decimal of any size.
  uint32_t precision = 0;
  uint32_t scale = 0;

  bool dropped() const { return dropped_from != LoadNumber{}; }
  friend bool operator==(const ColumnDef&, const ColumnDef&) = default;
};

struct Schema {
  std::vector<ColumnDef> columns;  // In the order added, including dropped columns.
  std::vector<std::string> key;    // Names of the key columns, most significant first.
  Grain grain = Grain::kDay;
  std::string time_zone = "UTC";
  std::string start_column = "start_date";
  std::string end_column = "end_date";
  // The fraction of the live keys in its scope that a snapshot may close without
  // `LoadSpec::allow_mass_delete`.
  double mass_delete_share = 0.1;

  // Returns the index of the column called `name`. A live column takes precedence over a dropped
  // one.
  std::optional<size_t> Find(std::string_view name) const;
  bool IsKey(size_t column) const;
  std::vector<size_t> KeyColumns() const;
  // Returns the indexes of the columns that are not dropped: the default columns of loads and
  // reads.
  std::vector<size_t> LiveColumns() const;
  absl::StatusOr<Calendar> MakeCalendar() const;
  absl::Status Validate() const;
  friend bool operator==(const Schema&, const Schema&) = default;
};

// Applied atomically, in the order drop, rename, add, types, policies.
struct Alteration {
  std::vector<std::string> drop;
  std::vector<std::pair<std::string, std::string>> rename;  // Old name, new name.
  std::vector<ColumnDef> add;
  std::optional<double> mass_delete_share;
  std::vector<ColumnDef> types;  // Columns with their new types; their policies are ignored.
  std::vector<std::pair<std::string, Policy>> policies;
  // Columns of `add`, each with its value in all earlier statements, as text.
  std::vector<std::pair<std::string, std::string>> defaults;
  bool dry_run = false;
  std::string author;  // Set by the server from the caller's credential.
};

// Returns `schema` with `alteration` applied. `next_load` becomes `dropped_from` of the columns
// that it drops.
absl::StatusOr<Schema> AlterSchema(Schema schema, const Alteration& alteration,
                                   LoadNumber next_load);

// A table name consists of ASCII letters, digits, "_", "-" and ".", and does not start with "-" or
// ".".
absl::Status ValidateTableName(std::string_view name);

}  // namespace zipper
