// The request and the result of a publish.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/commit_event.h"

namespace zipper::publish {

inline constexpr char kPasswordVariable[] = "ZIPPER_TARGET_PASSWORD";

struct PublishSpec {
  std::string table;
  std::string url;
  std::optional<std::string> password;
  std::string target_table;  // NAME or SCHEMA.NAME. If empty, `table`.
  std::string surrogate_key_column = "surrogate_key";
  bool resync = false;  // Compares every row, whatever position the target has stored.
  bool dry_run = false;
};

enum class PublishMode {
  kNone,         // The target already had the latest commit.
  kIncremental,  // Compared the keys that changed after the stored position.
  kResync,       // Compared every key.
  kRebuild,      // Changed the target's columns, and replaced every row.
  kCreate,
};

struct RowCounts {
  uint64_t inserted = 0;
  uint64_t updated = 0;
  uint64_t deleted = 0;  // Excludes the rows that a rebuild replaces.
};

struct PublishResult {
  std::string table;  // Differs from `PublishSpec::table` after a rename.
  TablePosition position;
  PublishMode mode = PublishMode::kNone;
  RowCounts counts;
  std::vector<std::string> notes;
};

}  // namespace zipper::publish
