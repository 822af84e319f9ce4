// Counts of live keys, at one time, or for each day or month end of a range.
#include <algorithm>
#include <atomic>
#include <map>

#include "model/cancellation.h"
#include "model/limits.h"
#include "storage/engine/resources.h"
#include "storage/read/group_counter.h"
#include "storage/read/page_scanner.h"
#include "storage/table_view.h"
#include "storage/util/ordered_tasks.h"

namespace zipper::storage {
namespace {

constexpr int64_t kMaxDayCount = 36'600;

struct CountSchedule {
  SampleTimes samples;
  std::vector<int64_t> days;  // The day of each sample time. Empty for a count at one time.
};

absl::StatusOr<CountSchedule> ScheduleMonthEnds(const TableSnapshot& snapshot, int64_t first_day,
                                                int64_t last_day) {
  CountSchedule schedule;
  for (absl::CivilMonth month(ToCivilDay(first_day));; ++month) {
    const int64_t day = ToEpochDay(absl::CivilDay(month + 1)) - 1;
    if (day > last_day) break;
    const Time time = snapshot.layout->calendar.EndOfDay(day);
    ZIPPER_RETURN_IF_ERROR(CheckReadable(snapshot, {time, time}));
    schedule.days.push_back(day);
    schedule.samples.times.push_back(time);
  }
  if (!schedule.days.empty()) return schedule;
  return MakeError(Reason::kBadRequest, "the range of days contains no month end");
}

absl::StatusOr<CountSchedule> ScheduleDays(const TableSnapshot& snapshot, int64_t first_day,
                                           int64_t last_day) {
  const Calendar& calendar = snapshot.layout->calendar;
  // The first day is compared with the instant before it, and a prune keeps the versions that were
  // live just before its cutoff.
  const Time baseline = calendar.EndOfDay(first_day - 1);
  if (Time{baseline.ticks + 1} < snapshot.pruned_before()) {
    return MakeError(Reason::kPruned, "a daily count cannot start before ",
                     calendar.Format(snapshot.pruned_before()), ", the table's prune cutoff");
  }
  CountSchedule schedule{.samples = {.baseline = baseline}};
  for (int64_t day = first_day; day <= last_day; ++day) {
    schedule.days.push_back(day);
    schedule.samples.times.push_back(calendar.EndOfDay(day));
  }
  return schedule;
}

absl::StatusOr<CountSchedule> ParseSchedule(const TableSnapshot& snapshot, const CountSpec& spec) {
  const Calendar& calendar = snapshot.layout->calendar;
  if (spec.daily_from.empty() && spec.daily_to.empty() && !spec.month_ends) {
    Time time = Time::Latest();
    if (!spec.as_of.empty()) {
      ZIPPER_ASSIGN_OR_RETURN(time, calendar.Parse(spec.as_of));
    }
    ZIPPER_RETURN_IF_ERROR(CheckReadable(snapshot, {time, time}));
    return CountSchedule{.samples = {.times = {time}}};
  }
  if (spec.daily_from.empty() || spec.daily_to.empty() || !spec.as_of.empty()) {
    return MakeError(
        Reason::kBadRequest,
        "a daily or month-end count requires both a first and a last day, and no as-of time");
  }
  ZIPPER_ASSIGN_OR_RETURN(const TimeSpan span,
                          TimeSpan::Parse(calendar, spec.daily_from, spec.daily_to));
  const int64_t first_day = calendar.DayOf(span.from);
  // Where a time zone sets its clocks back across midnight, a later time can have an earlier day.
  const int64_t last_day = std::max(first_day, calendar.DayOf(span.to));
  if (last_day - first_day >= kMaxDayCount) {
    return MakeError(Reason::kTooLarge, "a daily count spans at most ", kMaxDayCount,
                     " days, but this one spans ", last_day - first_day + 1);
  }
  return spec.month_ends ? ScheduleMonthEnds(snapshot, first_day, last_day)
                         : ScheduleDays(snapshot, first_day, last_day);
}

using SortedGroupMap = std::map<std::string, std::vector<SampleCounts>>;

void MergeGroups(GroupCounter::GroupMap& source, SortedGroupMap& destination) {
  for (auto& [group, counts] : source) {
    const auto [entry, is_new] = destination.try_emplace(group, std::move(counts));
    for (size_t day = 0; !is_new && day < counts.size(); ++day) {
      SampleCounts& sum = entry->second[day];
      sum.total += counts[day].total;
      sum.inserted += counts[day].inserted;
      sum.changed += counts[day].changed;
      sum.deleted += counts[day].deleted;
    }
  }
}

absl::Status SendCounts(SortedGroupMap& groups, const CountSchedule& schedule,
                        const Projector& group_by, const Sink<CountBlock>& sink) {
  CountBlock block{.groups = group_by.MakeBlock()};
  std::string scratch;
  for (size_t day = 0; day < schedule.samples.times.size(); ++day) {
    ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
    for (auto& [group, counts_by_day] : groups) {
      SampleCounts& counts = counts_by_day[day];
      if (day > 0) counts.total += counts_by_day[day - 1].total;
      if (group_by.column_count() > 0 && counts.total == 0 && counts.deleted == 0) continue;
      ByteReader reader(group);
      for (Column& column : block.groups) {
        column.Append(reader.ReadByte() != 0 ? Value::Null()
                                             : ReadKeyValue(column.type, reader, scratch));
      }
      block.total.push_back(counts.total);
      if (!schedule.days.empty()) block.days.push_back(schedule.days[day]);
      if (schedule.samples.baseline) {
        block.inserted.push_back(counts.inserted);
        block.changed.push_back(counts.changed);
        block.deleted.push_back(counts.deleted);
      }
      if (GetBlockBytes(block.groups) + (block.size() * sizeof(SampleCounts)) < kBlockBytes) {
        continue;
      }
      ZIPPER_RETURN_IF_ERROR(sink(block));
      block = {.groups = group_by.MakeBlock()};
    }
  }
  return block.size() > 0 ? sink(block) : absl::OkStatus();
}

absl::Status CountKeys(const TableSnapshot& snapshot, const CountSpec& spec,
                       const Sink<CountBlock>& sink) {
  ZIPPER_ASSIGN_OR_RETURN(const CountSchedule schedule, ParseSchedule(snapshot, spec));
  ZIPPER_ASSIGN_OR_RETURN(const Projector group_by, Projector::Make(*snapshot.layout, spec.by));
  ZIPPER_ASSIGN_OR_RETURN(const VersionScanner scanner,
                          VersionScanner::Make(snapshot, spec.selection));
  // Each thread takes the next key range when it is idle; the order of ranges does not matter here.
  RangeSplitter splitter = scanner.MakeRangeSplitter();
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<KeyRange> second_range, splitter.GetSubrange(1));
  std::atomic<size_t> next_range_index = 0;
  SortedGroupMap groups;
  if (spec.by.empty()) groups[""].resize(schedule.samples.times.size());
  const size_t thread_count = second_range ? snapshot.resources().options().thread_count : 1;
  ZIPPER_RETURN_IF_ERROR(RunOrderedTasks(thread_count, thread_count, [&](const OrderedTask& task) {
    GroupCounter counter(snapshot, group_by, schedule.samples);
    PageScanner page_scanner(snapshot, scanner, schedule.samples.span(), counter);
    while (true) {
      ZIPPER_ASSIGN_OR_RETURN(const std::optional<KeyRange> range,
                              splitter.GetSubrange(next_range_index++));
      if (!range) break;
      ZIPPER_RETURN_IF_ERROR(page_scanner.Scan(*range));
    }
    ZIPPER_RETURN_IF_ERROR(task.wait_for_predecessors());
    MergeGroups(counter.groups(), groups);
    return absl::OkStatus();
  }));
  return SendCounts(groups, schedule, group_by, sink);
}

}  // namespace

absl::Status TableView::Count(const CountSpec& spec, const Sink<CountBlock>& sink) const {
  return AnnotateWithTable(snapshot_->table_name, CountKeys(*snapshot_, spec, sink));
}

}  // namespace zipper::storage
