#include "tests/oracle/read_checker.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/str_join.h"
#include "tests/oracle/api_converter.h"
#include "tests/oracle/reference_reads.h"
#include "tests/oracle/scenario_values.h"

namespace zipper::oracle {
namespace {

using absl::StrCat;

bool HasPrunedEvents(const ReferenceTable& table) {
  return std::ranges::any_of(table.loads(), [&](const ReferenceLoad& load) {
    return load.step.has_events() && *load.times.begin() < table.pruned_before();
  });
}

class ReadChecker {
 public:
  // `table` is the expected state at `system_time`.
  ReadChecker(const ReferenceTable& table, Client& client, RandomGenerator& random,
              Coverage& coverage, SystemTime system_time = {})
      : table_(&table),
        client_(&client),
        random_(&random),
        coverage_(&coverage),
        system_time_(std::move(system_time)),
        converter_(table) {
    projection_.previous = converter_.GetValueColumnNames();
    projection_.null_if_pruned = true;
    std::vector<std::string>& columns = projection_.columns.emplace(converter_.GetKeyColumnNames());
    columns.insert(columns.end(), projection_.previous.begin(), projection_.previous.end());
  }

  absl::Status CheckScan(const ScanRequest& request) {
    ScanSpec spec{.projection = projection_,
                  .selection = converter_.MakeSelection(request.filter),
                  .open_only = request.as_of == kLatest,
                  .system_time = system_time_};
    if (request.as_of && !spec.open_only) spec.as_of = converter_.FormatTime(*request.as_of);
    if (request.day_range) std::tie(spec.from, spec.to) = FormatDayRange(*request.day_range);
    return CompareResult(StrCat("scan: ", spec.open_only ? "open" : spec.as_of, spec.from, " ",
                                spec.to, FormatFilter(request.filter)),
                         GetExpectedScan(*table_, request),
                         client_->Scan(table_->name(), spec, MakeVersionSink()));
  }

  absl::Status CheckRandomScan() {
    ScanRequest request{.filter = GenerateFilter()};
    if (random_->NextChance(70)) {
      request.as_of = GenerateAsOfTime();
    } else if (random_->NextChance(70)) {
      request.day_range = GenerateDayRange();
    }
    if (!request.filter.value_filters.empty()) {
      ScanRequest unfiltered = request;
      unfiltered.filter.value_filters.clear();
      const size_t version_count = GetExpectedScan(*table_, request).size();
      coverage_->CountIf(
          version_count > 0 && version_count < GetExpectedScan(*table_, unfiltered).size(),
          Case::kColumnFilter);
    }
    return CheckScan(request);
  }

  // Without `null_if_pruned`, a prune may reject a previous value, but never changes one.
  absl::Status CheckPreviousValues() {
    if (table_->prunes().empty()) return absl::OkStatus();
    const int key = random_->NextBelow(table_->config().key_count());
    ScanSpec spec{.projection = projection_, .selection = converter_.MakeSelection({.key = key})};
    spec.projection.null_if_pruned = false;
    const absl::Status status = client_->Scan(table_->name(), spec, MakeVersionSink());
    if (HasReason(status, Reason::kPruned)) {
      actual_.clear();
      return absl::OkStatus();
    }
    return CompareResult(StrCat("previous values: k", key),
                         GetExpectedChainWithUnprunedPrevious(*table_, key), status);
  }

  absl::Status CheckAsOf() {
    const LookupSpec spec{.projection = projection_,
                          .extend_first = random_->NextChance(20),
                          .system_time = system_time_};
    const bool is_open_lookup = random_->NextChance(15);
    KeyBlock block{.keys = Block(converter_.GetKeyColumnNames().size())};
    Lines expected;
    std::string lookup_description;
    for (; block.rows < 12; ++block.rows) {
      const int key = random_->NextBelow(table_->config().key_count());
      const Tick time = is_open_lookup ? kLatest : GenerateTick();
      const std::vector<std::string> text = converter_.FormatKey(key);
      for (size_t column_index = 0; column_index < text.size(); ++column_index) {
        block.keys[column_index].Append(Value::Text(text[column_index]));
      }
      if (!is_open_lookup) block.times.Append(Value::Text(converter_.FormatTime(time)));
      expected.push_back(
          GetExpectedAsOf(*table_, key, table_->config().TruncateToGrain(time), spec.extend_first));
      absl::StrAppend(&lookup_description, " k", key, "@", FormatTick(time));
    }
    const auto next_keys = [&](KeyBlock& keys) -> absl::StatusOr<bool> {
      keys = std::exchange(block, {});
      return keys.rows > 0;
    };
    return CompareResult(
        StrCat("as of:", lookup_description, spec.extend_first ? " extend first" : ""), expected,
        client_->AsOf(table_->name(), spec, next_keys, MakeVersionSink()));
  }

  absl::Status CheckBySurrogateKey() {
    std::vector<SurrogateKey> surrogate_keys;
    Lines expected;
    const int64_t stride = 1 + (table_->next_surrogate_key() / 24);
    const int64_t first_surrogate_key = random_->NextBelow(stride);
    for (int64_t surrogate_key = first_surrogate_key; surrogate_key <= table_->next_surrogate_key();
         surrogate_key += stride) {
      std::string line = GetExpectedBySurrogateKey(*table_, surrogate_key);
      // A past table lacks the withdrawn surrogate keys.
      if (!system_time_.empty() && surrogate_key < table_->next_surrogate_key() &&
          line == FormatMiss(Miss::kUnknownSurrogateKey)) {
        continue;
      }
      surrogate_keys.push_back(static_cast<SurrogateKey>(surrogate_key));
      expected.push_back(std::move(line));
    }
    return CompareResult(StrCat("surrogate keys: from ", first_surrogate_key, " by ", stride),
                         expected,
                         client_->LookUpSurrogateKeys(table_->name(), projection_, system_time_,
                                                      surrogate_keys, MakeVersionSink()));
  }

  absl::Status CheckCount() {
    CountRequest request{.filter = GenerateFilter(), .grouped = random_->NextChance(60)};
    CountSpec spec{.selection = converter_.MakeSelection(request.filter),
                   .system_time = system_time_};
    if (request.grouped) spec.by = {table_->columns().front().name};
    if (random_->NextChance(50)) {
      std::tie(spec.daily_from, spec.daily_to) =
          FormatDayRange(request.day_range.emplace(GenerateDayRange()));
    } else if (request.as_of = GenerateAsOfTime(); request.as_of != kLatest) {
      spec.as_of = converter_.FormatTime(request.as_of);
    }
    const absl::Status status = client_->Count(table_->name(), spec, [&](CountBlock& block) {
      for (size_t i = 0; i < block.size(); ++i) AppendCount(request, block, i);
      return absl::OkStatus();
    });
    // The order of groups depends on the column's type.
    Lines expected = GetExpectedCount(*table_, request);
    std::ranges::sort(expected);
    std::ranges::sort(actual_);
    return CompareResult(StrCat("count: ", spec.as_of, spec.daily_from, " ", spec.daily_to,
                                FormatFilter(request.filter)),
                         expected, status);
  }

  absl::Status CheckLoadChanges() {
    const int load_count = static_cast<int>(table_->loads().size());
    if (load_count == 0) return absl::OkStatus();
    // Whether Zipper can then reconstruct the changes depends on which events the prune retained.
    if (HasPrunedEvents(*table_)) return absl::OkStatus();
    const int load = random_->NextChance(40) ? load_count : random_->NextInRange(1, load_count);
    const bool as_applied = random_->NextChance(25);
    const bool restamp_only = random_->NextChance(30);
    // The model records changes in the schema of their commit.
    const ReferenceLoad& entry = table_->loads()[load - 1];
    const CommitChanges& changes = as_applied ? entry.original_changes : entry.last_changes;
    if (table_->HasConversionAfter(changes.commit) ||
        table_->MayAffectPrunedRowTimes(changes.active_loads_before) ||
        table_->MayAffectPrunedRowTimes(changes.active_loads_after)) {
      return absl::OkStatus();
    }
    return CompareResult(StrCat("changes of a load: ", load, as_applied ? " as applied" : "",
                                restamp_only ? " restamp only" : ""),
                         GetExpectedLoadChanges(*table_, load, as_applied, restamp_only),
                         ReadChanges({.load = static_cast<LoadNumber>(load),
                                      .as_applied = as_applied,
                                      .restamp_only = restamp_only}));
  }

  absl::Status CheckDateRangeChanges() {
    const std::pair<int, int> day_range = GenerateDayRange();
    const auto [from, to] = FormatDayRange(day_range);
    return CompareResult(StrCat("changes of days: ", day_range.first, "..", day_range.second),
                         GetExpectedDateRangeChanges(*table_, day_range.first, day_range.second),
                         ReadChanges({.from = from, .to = to, .system_time = system_time_}));
  }

  absl::Status CheckDescribe() {
    ZIPPER_ASSIGN_OR_RETURN(const TableInfo info, client_->Describe(table_->name()));
    TableSummary summary{.load_count = info.loads,
                         .undone_load_count = info.undone_loads,
                         .version_count = info.versions,
                         .live_key_count = info.live_keys,
                         .first_time = ToTickOrZero(info.first_time),
                         .last_time = ToTickOrZero(info.last_time),
                         .pruned_before = ToTickOrZero(info.pruned_before),
                         .archive_count = info.archives,
                         .commit = info.commit};
    for (const Checkpoint& checkpoint : info.checkpoints) {
      absl::StrAppend(&summary.checkpoint, checkpoint.value, " of ", Number(checkpoint.load));
    }
    return CompareLines("describe:", {FormatSummary(GetExpectedSummary(*table_))},
                        {FormatSummary(summary)});
  }

  absl::Status CheckLedger() {
    ZIPPER_ASSIGN_OR_RETURN(const std::vector<LedgerEntry> entries, client_->Loads(table_->name()));
    Lines expected;
    for (const ReferenceLoad& load : table_->loads()) {
      expected.push_back(
          StrCat(FormatReceipt(load.receipt), " ", load.step.load_id, " ", load.undone, " ",
                 load.is_scope_erased, " commit ", load.original_changes.commit,
                 load.step.has_patches() ? " patch" : "", load.step.correct ? " correction" : ""));
    }
    for (const LedgerEntry& entry : entries) {
      actual_.push_back(StrCat(FormatReceipt(entry.receipt), " ", entry.load_id, " ",
                               entry.undone(), " ", entry.scope_erased, " commit ", entry.commit,
                               entry.patch ? " patch" : "", entry.correction ? " correction" : ""));
    }
    const auto format_erasure = [](const Erasure& erasure) {
      return StrCat("erasure ", static_cast<int>(erasure.kind), " of ", erasure.keys,
                    " after load ", Number(erasure.after_load));
    };
    ZIPPER_ASSIGN_OR_RETURN(const std::vector<Erasure> erasures,
                            client_->ListErasures(table_->name()));
    std::ranges::transform(table_->erasures(), std::back_inserter(expected), format_erasure);
    std::ranges::transform(erasures, std::back_inserter(actual_), format_erasure);
    return CompareResult("ledger:", expected, absl::OkStatus());
  }

  absl::Status CheckCommits() {
    const auto format_commit = [](uint64_t number, CommitKind kind,
                                  const std::optional<Receipt>& receipt) {
      return StrCat("commit ", number, " of kind ", static_cast<int>(kind), " ",
                    receipt ? FormatReceipt(*receipt) : "");
    };
    const int first_commit = std::max(1, table_->commit_count() - random_->NextBelow(12));
    Lines expected;
    for (int number = first_commit; number <= table_->commit_count(); ++number) {
      const ReferenceCommit& commit = table_->commit(number);
      expected.push_back(format_commit(number, commit.kind, commit.receipt));
    }
    ZIPPER_ASSIGN_OR_RETURN(const std::vector<CommitEvent> events,
                            client_->ListCommits(table_->name(), first_commit));
    for (const CommitEvent& event : events) {
      actual_.push_back(format_commit(event.commit, event.kind, event.receipt));
    }
    return CompareResult("commits:", expected, absl::OkStatus());
  }

  absl::Status CheckVerify() {
    ZIPPER_ASSIGN_OR_RETURN(const VerifyReport report, client_->Verify(table_->name()));
    actual_.push_back(StrCat(report.versions, " versions"));
    for (const Fault& fault : report.faults) actual_.push_back(fault.kind + " " + fault.detail);
    return CompareResult("verify:", {StrCat(table_->CountRetainedVersions(), " versions")},
                         absl::OkStatus());
  }

 private:
  absl::Status CompareResult(const std::string& check_name, const Lines& expected,
                             const absl::Status& status) {
    if (!status.ok()) actual_ = {FormatRejection(ReasonOf(status))};
    const absl::Status comparison = CompareLines(check_name, expected, std::exchange(actual_, {}));
    return comparison.ok() || status.ok()
               ? comparison
               : absl::InternalError(StrCat(comparison.message(), "\n", status.message()));
  }

  Sink<VersionBlock> MakeVersionSink() {
    return [this](VersionBlock& block) {
      const size_t key_column_count = converter_.GetKeyColumnNames().size();
      for (size_t i = 0; i < block.size(); ++i) {
        if (!block.misses.empty() && block.misses[i] != Miss::kNone) {
          actual_.push_back(FormatMiss(block.misses[i]));
          continue;
        }
        const Version version{converter_.DecodeTime(block.starts[i]),
                              converter_.DecodeTime(block.ends[i]),
                              converter_.DecodeRow(block.values, key_column_count, i),
                              Number(block.surrogate_keys[i])};
        const Row previous =
            converter_.DecodeRow(block.values, key_column_count + table_->columns().size(), i);
        actual_.push_back(FormatVersion(converter_.DecodeKey(block.values, i), version, previous));
      }
      return absl::OkStatus();
    };
  }

  void AppendCount(const CountRequest& request, const CountBlock& block, size_t i) {
    Counts counts = {block.total[i]};
    if (request.day_range) {
      counts = {block.total[i], block.inserted[i], block.changed[i], block.deleted[i]};
    }
    if (counts == Counts{}) return;
    const int day = request.day_range ? static_cast<int>(block.days[i]) - kDayZeroEpochOffset : 0;
    const int group = request.grouped ? converter_.DecodeCell(block.groups.at(0), 0, i) : 0;
    actual_.push_back(FormatCounts(day, group, counts));
  }

  absl::Status ReadChanges(ChangesSpec spec) {
    spec.columns = projection_.columns;
    return client_->Changes(table_->name(), spec, [this](ChangeBlock& block) {
      for (size_t i = 0; i < block.size(); ++i) {
        actual_.push_back(FormatChange(
            {converter_.DecodeKey(block.keys, i), block.kinds[i],
             converter_.DecodeTime(block.starts[i]), converter_.DecodeTime(block.ends[i]),
             converter_.DecodeRow(block.before, 0, i), converter_.DecodeRow(block.after, 0, i),
             block.restamp[i] != 0}));
      }
      return absl::OkStatus();
    });
  }

  Tick ToTickOrZero(std::optional<Time> time) const {
    return time ? converter_.DecodeTime(*time) : 0;
  }

  int GenerateDay() {
    return kEventDays.at(random_->NextBelow(std::ssize(kEventDays))) - random_->NextBelow(2);
  }
  Tick GenerateTick() { return StartOfDay(GenerateDay()) + random_->NextBelow(kTicksPerDay); }
  Tick GenerateAsOfTime() {
    return random_->NextChance(25) ? kLatest : table_->config().TruncateToGrain(GenerateTick());
  }

  std::pair<int, int> GenerateDayRange() {
    const int from = GenerateDay();
    return {from, from + random_->NextBelow(5)};
  }

  std::pair<std::string, std::string> FormatDayRange(std::pair<int, int> day_range) const {
    return {converter_.FormatTime(StartOfDay(day_range.first)),
            converter_.FormatTime(StartOfDay(day_range.second))};
  }

  Filter GenerateFilter() {
    const TableConfig& config = table_->config();
    Filter filter;
    if (config.has_two_sources && random_->NextChance(25)) {
      filter.source = random_->NextBelow(2);
    } else if (random_->NextChance(15)) {
      filter.key = random_->NextBelow(config.key_count());
    }
    if (random_->NextChance(15)) filter.key_from = random_->NextBelow(config.key_count());
    if (random_->NextChance(15)) filter.key_to = random_->NextBelow(config.key_count());
    if (const int cell = random_->NextBelow(3); random_->NextChance(15) && FitsFirstColumn(cell)) {
      filter.first_cell = cell;
    }
    while (random_->NextChance(25)) filter.value_filters.push_back(GenerateValueFilter());
    return filter;
  }

  bool FitsFirstColumn(int cell) const {
    const ReferenceColumn& column = table_->columns().front();
    return IsConvertible(column.original_type, column.config.type, cell);
  }

  ValueFilter GenerateValueFilter() {
    ValueFilter filter{.is_on_ids = random_->NextChance(50) || !FitsFirstColumn(1),
                       .matches_null = random_->NextChance(25)};
    const auto generate_value = [&] {
      return filter.is_on_ids ? random_->NextBelow(table_->config().id_count)
                              : random_->NextInRange(1, 2);
    };
    const Type type = filter.is_on_ids ? table_->id_type() : table_->columns().front().config.type;
    while (random_->NextChance(35)) filter.values.push_back(generate_value());
    while (type == Type::kString && random_->NextChance(30)) {
      filter.prefixes.push_back(generate_value());
    }
    if (random_->NextChance(40)) filter.lower = {generate_value(), random_->NextChance(50)};
    if (random_->NextChance(40)) filter.upper = {generate_value(), random_->NextChance(50)};
    if (filter.lower && filter.upper &&
        GetSortIndex(*table_, filter, filter.lower->value) >
            GetSortIndex(*table_, filter, filter.upper->value)) {
      std::swap(filter.lower, filter.upper);
    }
    return filter;
  }

  const ReferenceTable* table_;
  Client* client_;
  RandomGenerator* random_;
  Coverage* coverage_;
  SystemTime system_time_;
  ApiConverter converter_;
  Projection projection_;
  Lines actual_;  // The result lines of the current read.
};

absl::Status ComparePastTable(const ReferenceTable& table, int commit,
                              const SystemTime& system_time, Client& client,
                              RandomGenerator& random, Coverage& coverage) {
  for (int number = commit; number <= table.commit_count(); ++number) {
    if (table.MayAffectPrunedRowTimes(table.commit(number).active_loads)) return absl::OkStatus();
  }
  // Zipper may lack the statements of these loads.
  const std::set<int>& active_loads = table.commit(commit).active_loads;
  const bool may_be_pruned = !table.HasSamePrunedLoads(active_loads) || HasPrunedEvents(table);
  if (may_be_pruned || table.HasUnconvertibleCell(active_loads)) {
    const absl::Status status = client.Scan(table.name(), {.system_time = system_time},
                                            [](VersionBlock&) { return absl::OkStatus(); });
    if (HasReason(status, Reason::kNotConvertible) && table.HasUnconvertibleCell(active_loads)) {
      return absl::OkStatus();
    }
    if (HasReason(status, Reason::kPruned) && may_be_pruned) return absl::OkStatus();
  }
  ZIPPER_ASSIGN_OR_RETURN(const PastCommit past_commit,
                          client.ResolveSystemTime(table.name(), system_time));
  ZIPPER_RETURN_IF_ERROR(
      CompareLines("resolve:", {StrCat(commit, " converted ", table.HasConversionAfter(commit))},
                   {StrCat(past_commit.commit, " converted ", past_commit.schema_changed)}));

  const ReferenceTable past_table = table.GetPastTable(commit);
  const bool differs = std::ranges::any_of(table.keys(), [&](int key) {
    return past_table.history(key).timeline != table.history(key).timeline;
  });
  const auto is_undo_or_redo = [&](int number) {
    return table.commit(number).kind == CommitKind::kUndo ||
           table.commit(number).kind == CommitKind::kRedo;
  };
  coverage.CountIf(differs, Case::kPastRead);
  coverage.CountIf(
      differs && std::ranges::any_of(std::views::iota(commit + 1, table.commit_count() + 1),
                                     is_undo_or_redo),
      Case::kPastReadAfterUndo);
  coverage.CountIf(differs && table.HasConversionAfter(commit), Case::kPastReadAfterConversion);
  coverage.CountIf(differs && !table.prunes().empty(), Case::kPastReadOfPrunedTable);

  ReadChecker checker(past_table, client, random, coverage, system_time);
  ZIPPER_RETURN_IF_ERROR(checker.CheckScan({}));
  for (const auto check : {&ReadChecker::CheckAsOf, &ReadChecker::CheckRandomScan,
                           &ReadChecker::CheckCount, &ReadChecker::CheckDateRangeChanges}) {
    ZIPPER_RETURN_IF_ERROR((checker.*check)());
  }
  return table.HasTraceableSurrogateKeys(commit) ? checker.CheckBySurrogateKey() : absl::OkStatus();
}

}  // namespace

absl::Status CompareLines(const std::string& check_name, const Lines& expected,
                          const Lines& actual) {
  if (expected == actual) return absl::OkStatus();
  std::string text = check_name;
  for (size_t i = 0; i < std::max(expected.size(), actual.size()); ++i) {
    const std::string expected_line = i < expected.size() ? expected[i] : "(no line)";
    const std::string actual_line = i < actual.size() ? actual[i] : "(no line)";
    absl::StrAppend(&text, "\n  ", expected_line,
                    expected_line == actual_line ? "" : "  != actual: " + actual_line);
  }
  return absl::InternalError(text);
}

absl::Status CompareReads(const ReferenceTable& table, Client& client, RandomGenerator& random,
                          Coverage& coverage) {
  ReadChecker checker(table, client, random, coverage);
  ZIPPER_RETURN_IF_ERROR(checker.CheckScan({}));
  for (const auto check :
       {&ReadChecker::CheckDescribe, &ReadChecker::CheckVerify, &ReadChecker::CheckAsOf,
        &ReadChecker::CheckBySurrogateKey, &ReadChecker::CheckRandomScan, &ReadChecker::CheckCount,
        &ReadChecker::CheckLoadChanges, &ReadChecker::CheckDateRangeChanges,
        &ReadChecker::CheckPreviousValues}) {
    ZIPPER_RETURN_IF_ERROR((checker.*check)());
  }
  // These also cover the earlier steps, so they need not follow each one.
  if (!random.NextChance(25)) return absl::OkStatus();
  ZIPPER_RETURN_IF_ERROR(checker.CheckLedger());
  return checker.CheckCommits();
}

absl::Status ComparePastReads(const ReferenceTable& table, Client& client, RandomGenerator& random,
                              Coverage& coverage) {
  const int max_age =
      random.NextChance(50) ? std::min(4, table.commit_count()) : table.commit_count();
  const int commit = table.commit_count() - random.NextBelow(max_age);
  SystemTime system_time{.commit = static_cast<uint64_t>(commit)};
  if (const std::optional<Receipt>& receipt = table.commit(commit).receipt;
      receipt && receipt->load != LoadNumber{} && random.NextChance(50)) {
    system_time = {.load = receipt->load};
  }
  const absl::Status status =
      ComparePastTable(table, commit, system_time, client, random, coverage);
  if (status.ok()) return absl::OkStatus();
  return absl::InternalError(StrCat("past ", status.message(), "\nat commit ", commit));
}

}  // namespace zipper::oracle
