// Read requests in scenario terms, and the text lines in which the results of the reference model
// and of the system under test are compared.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "model/query.h"
#include "tests/oracle/reference_fold.h"

namespace zipper::oracle {

using Lines = std::vector<std::string>;

// A ColumnFilter on the ids, or on the cells of the first non-key column.
struct ValueFilter {
  struct Limit {
    int value = 0;
    bool inclusive = false;
  };

  bool is_on_ids = false;
  std::vector<int> values;
  std::vector<int> prefixes;  // The texts of these values.
  std::optional<Limit> lower;
  std::optional<Limit> upper;
  bool matches_null = false;
};

// The keys and versions that a scan or a count selects.
struct Filter {
  std::optional<int> source;
  std::optional<int> key;
  std::optional<int> key_from;
  std::optional<int> key_to;
  std::optional<int> first_cell;
  std::vector<ValueFilter> value_filters;
};

struct ScanRequest {
  Filter filter;
  std::optional<Tick> as_of;  // kLatest selects open versions.
  std::optional<std::pair<int, int>> day_range;
};

// If `grouped`, the counts are grouped by the first non-key column.
struct CountRequest {
  Filter filter;
  bool grouped = false;
  Tick as_of = kLatest;
  std::optional<std::pair<int, int>> day_range;
};

// The total, inserted, changed and deleted counts, in that order.
using Counts = std::array<uint64_t, 4>;

struct ChangeRecord {
  int key = 0;
  ChangeKind kind = ChangeKind::kChanged;
  Tick start = 0;
  Tick end = 0;
  Row before{};
  Row after{};
  bool restamp = false;
};

// The result of Describe. An absent time is 0.
struct TableSummary {
  uint64_t load_count = 0;
  uint64_t undone_load_count = 0;
  uint64_t version_count = 0;
  uint64_t live_key_count = 0;
  Tick first_time = 0;
  Tick last_time = 0;
  Tick pruned_before = 0;
  uint64_t archive_count = 0;
  std::string checkpoint;
  uint64_t commit = 0;
};

std::string FormatFilter(const Filter& filter);
std::string FormatSummary(const TableSummary& summary);
std::string FormatVersion(int key, const Version& version, const Row& previous);
std::string FormatMiss(Miss miss);
std::string FormatCounts(int day, int group, const Counts& counts);
std::string FormatChange(const ChangeRecord& change);
std::string FormatReceipt(const Receipt& receipt);
std::string FormatRejection(const std::string& reason);

}  // namespace zipper::oracle
