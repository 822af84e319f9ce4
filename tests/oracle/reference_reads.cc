#include "tests/oracle/reference_reads.h"

#include <algorithm>
#include <map>
#include <set>

#include "tests/oracle/scenario_values.h"

namespace zipper::oracle {
namespace {

Lines MakePrunedRejection() { return {FormatRejection("PRUNED")}; }

// Returns the previous values of `version` among the rows that took effect at `from` or later.
Row GetPreviousValues(const ReferenceTable& table, int key, const Version& version, Tick from) {
  Row previous{};
  const KeyHistory& history = table.history(key);
  for (const auto& [time, row] : GetSuccessiveRows(
           history.timeline, history.chain, table.GetActiveCorrections(key), table.columns())) {
    if (!row || time < from || time >= version.end) continue;
    for (size_t column_index = 0; column_index < kMaxValueColumns; ++column_index) {
      if (row->at(column_index) != version.row.at(column_index)) {
        previous.at(column_index) = row->at(column_index);
      }
    }
  }
  return previous;
}

// Formats `version` as read with `null_if_pruned`. A prune keeps the last row before its cutoff.
std::string FormatFoundVersion(const ReferenceTable& table, int key, const Version& version) {
  Tick retained_from = 0;
  for (const auto& [time, row] : table.history(key).timeline) {
    if (time < table.pruned_before()) retained_from = time;
  }
  if (const auto cut_version = FindVersionAt(table.history(key).chain, table.pruned_before() - 1)) {
    retained_from = std::max(retained_from, cut_version->start);
  }
  return FormatVersion(key, version, GetPreviousValues(table, key, version, retained_from));
}

int GetKeyIndex(const ReferenceTable& table, int key) {
  return static_cast<int>(std::ranges::find(table.keys(), key) - table.keys().begin());
}

// `value` is an id or a cell, as `filter` specifies.
bool MatchesValueFilter(const ReferenceTable& table, const ValueFilter& filter, int value) {
  if (!filter.is_on_ids && value == 0) return filter.matches_null;
  const Type original_type =
      filter.is_on_ids ? table.config().id_type : table.columns().front().original_type;
  const auto get_text = [&](int item) {
    return filter.is_on_ids ? GetIdText(original_type, item) : GetCellText(original_type, item);
  };
  const auto is_ordered = [&](int low, int high, bool inclusive) {
    return low == high ? inclusive
                       : GetSortIndex(table, filter, low) < GetSortIndex(table, filter, high);
  };
  const auto is_prefix = [&](int prefix) { return get_text(value).starts_with(get_text(prefix)); };
  const bool is_in_range =
      (filter.lower || filter.upper) &&
      (!filter.lower || is_ordered(filter.lower->value, value, filter.lower->inclusive)) &&
      (!filter.upper || is_ordered(value, filter.upper->value, filter.upper->inclusive));
  return is_in_range || std::ranges::contains(filter.values, value) ||
         std::ranges::any_of(filter.prefixes, is_prefix);
}

bool MatchesFilter(const ReferenceTable& table, const Filter& filter, int key,
                   const Version& version) {
  const int source = table.config().GetSourceIndex(key);
  const int key_index = GetKeyIndex(table, key);
  return filter.source.value_or(source) == source && filter.key.value_or(key) == key &&
         (!filter.key_from || GetKeyIndex(table, *filter.key_from) <= key_index) &&
         (!filter.key_to || key_index < GetKeyIndex(table, *filter.key_to)) &&
         filter.first_cell.value_or(version.row[0]) == version.row[0] &&
         std::ranges::all_of(filter.value_filters, [&](const ValueFilter& condition) {
           return MatchesValueFilter(
               table, condition,
               condition.is_on_ids ? key % table.config().id_count : version.row[0]);
         });
}

bool IsReadableAt(const ReferenceTable& table, Tick time) {
  const bool is_month_end = std::ranges::count(kMonthEndDays, time / kTicksPerDay) > 0;
  return std::ranges::all_of(table.prunes(), [&](const PruneStep& prune) {
    return time >= prune.before || (is_month_end && prune.keep_month_ends);
  });
}

std::string FormatChangedInterval(const ChangedInterval& interval, bool is_version_boundary) {
  ChangeRecord change{.key = interval.key, .start = interval.start, .end = interval.end};
  change.restamp = is_version_boundary || !interval.before || !interval.after ||
                   interval.before->surrogate_key != interval.after->surrogate_key;
  if (interval.before) change.before = interval.before->row;
  if (interval.after) change.after = interval.after->row;
  if (!interval.before) {
    change.kind = ChangeKind::kInserted;
  } else if (!interval.after) {
    change.kind = ChangeKind::kDeleted;
  } else if (change.before == change.after) {
    change.kind = ChangeKind::kRenumbered;
  }
  return FormatChange(change);
}

// Appends the counts at `time`, and the changes since `baseline_time` if it is set.
void AppendCounts(const ReferenceTable& table, const CountRequest& request, Tick time,
                  std::optional<Tick> baseline_time, Lines& lines) {
  std::map<int, Counts> groups;
  for (const int key : table.keys()) {
    const auto find_matching_version = [&](Tick query_time) {
      const std::optional<Version> version = FindVersionAt(table.history(key).chain, query_time);
      return version && MatchesFilter(table, request.filter, key, *version) ? version
                                                                            : std::nullopt;
    };
    const auto get_group_counts = [&](const Version& version) -> Counts& {
      return groups[request.grouped ? version.row[0] : 0];
    };
    const std::optional<Version> new_version = find_matching_version(time);
    if (new_version) ++get_group_counts(*new_version)[0];
    if (!baseline_time) continue;
    const std::optional<Version> old_version = find_matching_version(*baseline_time);
    if (new_version && !old_version) ++get_group_counts(*new_version)[1];
    if (new_version && old_version && new_version->row != old_version->row) {
      ++get_group_counts(*new_version)[2];
    }
    if (old_version && !new_version) ++get_group_counts(*old_version)[3];
  }
  for (const auto& [group, counts] : groups) {
    lines.push_back(FormatCounts(baseline_time ? time / kTicksPerDay : 0, group, counts));
  }
}

}  // namespace

int GetSortIndex(const ReferenceTable& table, const ValueFilter& filter, int value) {
  return filter.is_on_ids ? GetIdSortIndex(table.config().id_type, table.id_type(), value)
                          : GetCellSortIndex(table.columns().front().original_type, value);
}

TableSummary GetExpectedSummary(const ReferenceTable& table) {
  TableSummary summary{.load_count = table.loads().size(),
                       .version_count = table.CountRetainedVersions(),
                       .pruned_before = table.pruned_before(),
                       .commit = static_cast<uint64_t>(table.commit_count())};
  std::set<Tick> times;
  for (const ReferenceLoad& load : table.loads()) {
    if (load.undone) {
      ++summary.undone_load_count;
    } else {
      times.insert(load.times.begin(), load.times.end());
      if (load.first_row_time != kOpenEnd) times.insert(load.first_row_time);
      // A load without statements still counts with its date.
      if (load.times.empty() && load.step.date) {
        times.insert(table.config().TruncateToGrain(load.step.date->tick));
      }
    }
  }
  if (!times.empty()) {
    summary.first_time = *times.begin();
    summary.last_time = *times.rbegin();
  }
  for (const int key : table.keys()) {
    if (FindVersionAt(table.history(key).chain, kLatest)) ++summary.live_key_count;
  }
  for (const PruneStep& prune : table.prunes()) {
    summary.archive_count = prune.archive ? summary.archive_count + 1 : 0;
  }
  if (const ReferenceCheckpoint& checkpoint = table.checkpoint(); checkpoint.load != 0) {
    summary.checkpoint = checkpoint.value + " of " + std::to_string(checkpoint.load);
  }
  return summary;
}

std::string GetExpectedAsOf(const ReferenceTable& table, int key, Tick time, bool extend_first) {
  const Chain& chain = table.history(key).chain;
  if (const std::optional<Version> version = FindVersionAt(table.GetRetainedChain(key), time)) {
    return FormatFoundVersion(table, key, *version);
  }
  if (time < table.pruned_before()) return FormatMiss(Miss::kPruned);
  if (chain.empty()) return FormatMiss(Miss::kUnknownKey);
  if (time > chain.front().start) return FormatMiss(Miss::kDeleted);
  return extend_first ? FormatFoundVersion(table, key, chain.front())
                      : FormatMiss(Miss::kBeforeFirst);
}

std::string GetExpectedBySurrogateKey(const ReferenceTable& table, int64_t surrogate_key) {
  for (const int key : table.keys()) {
    for (const Version& version : table.history(key).chain) {
      if (version.surrogate_key != surrogate_key) continue;
      return table.IsPruned(version) ? FormatMiss(Miss::kPruned)
                                     : FormatFoundVersion(table, key, version);
    }
    for (const Version& version : table.history(key).withdrawn) {
      if (version.surrogate_key != surrogate_key) continue;
      if (version.start < table.pruned_before()) return FormatMiss(Miss::kPruned);
      for (const Version& survivor : table.history(key).chain) {
        if (survivor.start <= version.start && version.start < survivor.end &&
            GetTrackedCells(survivor.row, table.columns()) ==
                GetTrackedCells(version.row, table.columns())) {
          return FormatFoundVersion(table, key, survivor);
        }
      }
      return FormatMiss(Miss::kWithdrawn);
    }
  }
  return FormatMiss(surrogate_key < table.next_surrogate_key() &&
                            table.erased_surrogate_keys().contains(surrogate_key)
                        ? Miss::kErased
                        : Miss::kUnknownSurrogateKey);
}

Lines GetExpectedScan(const ReferenceTable& table, const ScanRequest& request) {
  if (request.as_of && !IsReadableAt(table, *request.as_of)) return MakePrunedRejection();
  if (request.day_range) {
    for (int day = request.day_range->first; day <= request.day_range->second; ++day) {
      if (!IsReadableAt(table, StartOfDay(day))) return MakePrunedRejection();
    }
  }
  Lines lines;
  for (const int key : table.keys()) {
    for (const Version& version : table.GetRetainedChain(key)) {
      if (request.as_of && !version.Covers(*request.as_of)) continue;
      if (request.day_range && (version.end <= StartOfDay(request.day_range->first) ||
                                version.start > EndOfDay(request.day_range->second))) {
        continue;
      }
      if (MatchesFilter(table, request.filter, key, version)) {
        lines.push_back(FormatFoundVersion(table, key, version));
      }
    }
  }
  return lines;
}

Lines GetExpectedChainWithUnprunedPrevious(const ReferenceTable& table, int key) {
  Lines lines;
  for (const Version& version : table.GetRetainedChain(key)) {
    lines.push_back(FormatVersion(key, version, GetPreviousValues(table, key, version, 0)));
  }
  return lines;
}

Lines GetExpectedCount(const ReferenceTable& table, const CountRequest& request) {
  Lines lines;
  if (!request.day_range) {
    if (!IsReadableAt(table, request.as_of)) return MakePrunedRejection();
    AppendCounts(table, request, request.as_of, std::nullopt, lines);
    return lines;
  }
  if (StartOfDay(request.day_range->first) < table.pruned_before()) return MakePrunedRejection();
  for (int day = request.day_range->first; day <= request.day_range->second; ++day) {
    AppendCounts(table, request, EndOfDay(day), EndOfDay(day - 1), lines);
  }
  return lines;
}

Lines GetExpectedLoadChanges(const ReferenceTable& table, int load, bool as_applied,
                             bool restamp_only) {
  const ReferenceLoad& entry = table.loads().at(load - 1);
  const CommitChanges& changes = as_applied ? entry.original_changes : entry.last_changes;
  if (!table.HasSamePrunedLoads(changes.active_loads_before) ||
      !table.HasSamePrunedLoads(changes.active_loads_after)) {
    return MakePrunedRejection();
  }
  Lines lines;
  for (const ChangedInterval& interval : changes.intervals) {
    const bool is_update = interval.before && interval.after;
    if (is_update && (restamp_only ? interval.before->surrogate_key == interval.after->surrogate_key
                                   : interval.before->row == interval.after->row)) {
      continue;
    }
    lines.push_back(FormatChangedInterval(interval, /*is_version_boundary=*/false));
  }
  return lines;
}

Lines GetExpectedDateRangeChanges(const ReferenceTable& table, int first_day, int last_day) {
  if (StartOfDay(first_day) < table.pruned_before()) return MakePrunedRejection();
  Lines lines;
  for (const int key : table.keys()) {
    const Chain& chain = table.history(key).chain;
    std::set<Tick> boundaries = {kOpenEnd};
    for (const Version& version : chain) boundaries.insert({version.start, version.end});
    for (const Tick boundary : boundaries) {
      if (boundary < StartOfDay(first_day) || boundary > EndOfDay(last_day)) continue;
      lines.push_back(FormatChangedInterval(
          {key, boundary, *boundaries.upper_bound(boundary), FindVersionAt(chain, boundary - 1),
           FindVersionAt(chain, boundary)},
          /*is_version_boundary=*/true));
    }
  }
  return lines;
}

}  // namespace zipper::oracle
