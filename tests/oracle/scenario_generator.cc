#include "tests/oracle/scenario_generator.h"

#include <algorithm>
#include <map>
#include <set>

#include "tests/oracle/feed_generator.h"
#include "tests/oracle/random_generator.h"
#include "tests/oracle/reference_table.h"
#include "tests/oracle/scenario_values.h"

namespace zipper::oracle {
namespace {

constexpr int kStepCount = 40;

// The probability of each feature, in percent. Each scenario uses some features often and the
// others never (swarm testing), which reaches deeper states than a uniform mix.
struct FeatureRates {
  explicit FeatureRates(RandomGenerator& random) {
    for (int* rate : {&snapshots, &exact_times, &orders, &ranges, &created, &load_ids, &replaces,
                      &checkpoints, &reruns, &repairs, &alters, &prunes, &erases, &patches,
                      &corrections, &row_times, &conversions, &new_names}) {
      *rate = random.Choose<int>({0, 0, 15, 50});
    }
    snapshots += random.Choose<int>({0, 25, 45});
    repairs += random.Choose<int>({corrections > 0 ? 15 : 0, 20});
    future_times = erases > 0 ? random.Choose<int>({0, 30, 70}) : 0;
    in_time_order = random.Choose<int>({0, 0, 80});
    feeds = random.Choose<int>({0, 0, 0, 40, 75, 100});
  }

  int snapshots = 0;
  int exact_times = 0;
  int orders = 0;
  int ranges = 0;
  int created = 0;
  int load_ids = 0;
  int replaces = 0;
  int checkpoints = 0;
  int reruns = 0;
  int repairs = 0;
  int alters = 0;
  int prunes = 0;
  int erases = 0;
  int patches = 0;
  int corrections = 0;
  int row_times = 0;
  int conversions = 0;
  int new_names = 0;
  int future_times = 0;
  int in_time_order = 0;
  int feeds = 0;
};

ColumnConfig GenerateColumnConfig(RandomGenerator& random) {
  return {random.Choose<Type>({Type::kString, Type::kString, Type::kInt, Type::kDecimal,
                               Type::kDouble, Type::kBool, Type::kDate, Type::kTimestamp}),
          random.Choose<Policy>({Policy::kTracked, Policy::kTracked, Policy::kTracked,
                                 Policy::kOverwrite, Policy::kOverwrite, Policy::kFixed})};
}

TableConfig GenerateTableConfig(RandomGenerator& random) {
  TableConfig config{
      .grain = random.NextChance(60) ? Grain::kDay : Grain::kTimestamp,
      .is_utc_plus_8 = random.NextChance(50),
      .has_two_sources = random.NextChance(30),
      .id_count = random.Choose<int>({1, 1, 2, 2, 2, 3, 3, 3, 4, kMaxIds}),
      .id_type = random.Choose<Type>({Type::kString, Type::kInt, Type::kInt, Type::kDecimal}),
      .columns = {},
      .mass_delete_share = random.Choose<double>({0.1, 0.1, 0.75}),
      // Commits use SST ingestion never (0), always (1), or depending on their size.
      .max_batch_bytes = random.Choose<uint64_t>({0, 0, 0, 0, 1, 500})};
  for (int remaining = random.NextInRange(1, 3); remaining > 0; --remaining) {
    config.columns.push_back(GenerateColumnConfig(random));
  }
  return config;
}

// Applies each generated step to a ReferenceTable, so that most steps are valid in their context.
class ScenarioGenerator {
 public:
  explicit ScenarioGenerator(uint64_t seed)
      : random_(seed), rates_(random_), feed_(random_), table_(GenerateTableConfig(random_)) {
    const int day_count = random_.NextInRange(3, std::ssize(kEventDays));
    days_.assign(kEventDays.begin(), kEventDays.begin() + day_count);
  }

  Scenario Generate() {
    Scenario scenario{.config = config()};
    for (; step_index_ < kStepCount; ++step_index_) {
      const Action action = GenerateAction();
      ReferenceTable updated_table = table_;
      if (updated_table.Apply(action).is_unspecified) continue;
      table_ = std::move(updated_table);
      scenario.steps.push_back({action, static_cast<uint32_t>(random_.NextBelow(1 << 30))});
    }
    return scenario;
  }

 private:
  const TableConfig& config() const { return table_.config(); }

  Action GenerateAction() {
    if (random_.NextChance(7)) {
      return random_.Choose<MaintenanceStep>({MaintenanceStep::kFlush, MaintenanceStep::kFlush,
                                              MaintenanceStep::kCompact,
                                              MaintenanceStep::kRestart});
    }
    if (table_.loads().empty()) return GenerateLoad();
    if (random_.NextChance(rates_.repairs / 2)) return GenerateRepair();
    if (random_.NextChance(rates_.alters / 5)) return GenerateAlter();
    if (random_.NextChance(rates_.conversions / 2)) return GenerateConversion();
    if (random_.NextChance(rates_.erases / 4)) return GenerateErase();
    if (random_.NextChance(rates_.new_names / 10)) {
      using enum NewNameStep::Kind;
      return NewNameStep{
          random_.Choose<NewNameStep::Kind>({kRename, kContinueOnClone, kContinueOnOriginal}),
          random_.NextChance(10)};
    }
    if (step_index_ > kStepCount / 4 && random_.NextChance(rates_.prunes / 4)) {
      return GenerateRetention();
    }
    if (!loads_with_id_.empty() && random_.NextChance(rates_.load_ids / 4)) {
      return random_.Choose(loads_with_id_);
    }
    if (!previous_loads_.empty() && random_.NextChance(rates_.reruns)) {
      return random_.Choose(previous_loads_);
    }
    return previous_loads_.emplace_back(GenerateLoad());
  }

  std::vector<int> GenerateLoadNumbers(bool undone) {
    std::vector<int> candidates;
    for (const ReferenceLoad& load : table_.loads()) {
      if (load.undone == undone) candidates.push_back(static_cast<int>(Number(load.receipt.load)));
    }
    std::vector<int> load_numbers;
    do {
      const bool allow_invalid = candidates.empty() || random_.NextChance(5);
      const int load_number = allow_invalid ? 1 + random_.NextBelow(std::ssize(table_.loads()) + 1)
                                            : random_.Choose(candidates);
      load_numbers.push_back(!allow_invalid && random_.NextChance(20) ? candidates.back()
                                                                      : load_number);
    } while (random_.NextChance(25));
    return load_numbers;
  }

  RepairStep GenerateRepair() {
    const bool undo =
        random_.NextChance(60) || std::ranges::none_of(table_.loads(), &ReferenceLoad::undone);
    return {undo, GenerateLoadNumbers(!undo), random_.NextChance(8)};
  }

  AlterStep GenerateAlter() {
    using Kind = AlterStep::Kind;
    previous_loads_.clear();
    loads_with_id_.clear();  // A retry would now have different columns.
    return {random_.Choose<Kind>({Kind::kAdd, Kind::kAdd, Kind::kRename, Kind::kDrop, Kind::kDrop}),
            random_.NextBelow(std::ssize(table_.columns())), GenerateColumnConfig(random_)};
  }

  AlterStep GenerateConversion() {
    using Kind = AlterStep::Kind;
    AlterStep step = GenerateAlter();
    step.kind = random_.Choose<Kind>({Kind::kAdd, Kind::kType, Kind::kType, Kind::kIdType,
                                      Kind::kIdType, Kind::kPolicy, Kind::kPolicy, Kind::kPolicy});
    step.dry_run = random_.NextChance(12);
    const ReferenceColumn& column = table_.columns()[step.column_index];
    if (step.kind == Kind::kAdd) step.default_cell = random_.NextInRange(1, 2);
    for (int attempt = 0; attempt < 4 && (attempt == 0 || !table_.CanApply(step)); ++attempt) {
      step.column = GenerateColumnConfig(random_);
      if (step.kind == Kind::kAdd) continue;
      step.column.type =
          random_.Choose(step.kind == Kind::kIdType ? GetIdTargetTypes(config().id_type)
                                                    : GetCellTargetTypes(column.original_type));
    }
    return step;
  }

  EraseStep GenerateErase() {
    using enum ErasureKind;
    EraseStep step{
        .kind = random_.Choose<ErasureKind>({kErase, kErase, kErase, kPermanent, kLift, kLift}),
        .dry_run = random_.NextChance(8)};
    do {
      step.keys.push_back(random_.NextBelow(config().key_count()));
    } while (random_.NextChance(35));
    return step;
  }

  Action GenerateRetention() {
    if (random_.NextChance(table_.prunes().empty() ? 3 : 40)) return UnarchiveStep{};
    return PruneStep{config().TruncateToGrain(GeneratePastTime().tick), random_.NextChance(50),
                     random_.NextChance(65)};
  }

  Tick GenerateTick() { return config().TruncateToGrain(GenerateInputTime().tick); }

  InputTime GenerateInputTime() {
    InputTime time = GeneratePastTime();
    if (random_.NextChance(rates_.future_times)) {
      const int day = kFutureDays.at(random_.NextBelow(std::ssize(kFutureDays)));
      time.tick = StartOfDay(day) + (time.tick % kTicksPerDay);
    }
    return time;
  }

  InputTime GeneratePastTime() {
    int day = random_.Choose(days_);
    if (random_.NextChance(rates_.in_time_order)) {
      day = days_[step_index_ * days_.size() / kStepCount];
    }
    for (int attempt = 0; attempt < 4 && StartOfDay(day) < table_.pruned_before(); ++attempt) {
      day = random_.Choose(days_);
    }
    if (!random_.NextChance(rates_.exact_times * 3 / 2)) return {StartOfDay(day), false};
    return {StartOfDay(day) + random_.NextBelow(kTicksPerDay), true};
  }

  // Returns the row of `key` at `time`, with a few random changes.
  Row GenerateRow(int key, Tick time) {
    const Timeline& timeline = table_.history(key).timeline;
    Row row = FindRowAt(timeline, time).value_or(Row{1, 1, 1, 1, 1});
    for (size_t column_index = 0; column_index < kMaxValueColumns; ++column_index) {
      if (column_index >= table_.columns().size()) {
        row.at(column_index) = 0;
      } else if (table_.columns()[column_index].config.policy == Policy::kFixed &&
                 random_.NextChance(95)) {
        for (const auto& [from, timeline_row] : timeline) {
          row.at(column_index) = timeline_row.value_or(row).at(column_index);
        }
      } else if (random_.NextChance(60 / static_cast<int>(table_.columns().size()))) {
        row.at(column_index) = random_.NextBelow(3);
      }
    }
    return row;
  }

  // Returns `row` without a random subset of its cells.
  Row OmitRandomCells(Row row) {
    for (size_t column_index = 0; column_index < table_.columns().size(); ++column_index) {
      if (random_.NextChance(50)) row.at(column_index) = kUnsent;
    }
    return row;
  }

  void MakePatches(LoadStep& load) {
    for (InputRow& input : load.rows) {
      if (input.row && random_.NextChance(80)) input.row = OmitRandomCells(*input.row);
    }
  }

  // Gives most keys of a snapshot one row time each, which is seldom after the snapshot's time.
  void AddRowTimes(LoadStep& load) {
    for (int key = 0; key < config().key_count(); ++key) {
      if (random_.NextChance(15) || std::ranges::count(load.rows, key, &InputRow::key) != 1)
        continue;
      InputTime time = GenerateInputTime();
      // A source repeats the time of an unchanged row.
      if (row_times_.contains(key) && random_.NextChance(50)) time = row_times_[key];
      for (int attempt = 0; attempt < 8 && time.tick > load.date.value().tick; ++attempt) {
        time = GeneratePastTime();
      }
      if (time.tick > load.date.value().tick && random_.NextChance(80)) continue;
      row_times_[key] = time;
      std::ranges::find(load.rows, key, &InputRow::key)->time = time;
    }
  }

  LoadStep GenerateCorrections() {
    LoadStep load{.has_end_times = true, .correct = true};
    for (int key = 0; key < config().key_count(); ++key) {
      if (random_.NextChance(75)) GenerateRanges(key, load);
    }
    std::erase_if(load.rows,
                  [&](const InputRow& input) { return !input.end && random_.NextChance(97); });
    for (InputRow& input : load.rows) {
      Row& row = input.row.emplace();
      for (size_t column_index = 0; column_index < table_.columns().size(); ++column_index) {
        const bool is_fixed = table_.columns()[column_index].config.policy == Policy::kFixed;
        row.at(column_index) =
            random_.NextChance(is_fixed ? 2 : 65) ? random_.NextBelow(3) : kUnsent;
      }
    }
    // A correction must set a column.
    load = table_.NormalizeCells(load);
    std::erase_if(load.rows, [](const InputRow& input) {
      return std::ranges::count(input.row.value(), kUnsent) == kMaxValueColumns;
    });
    GenerateLoadOptions(load);
    return load;
  }

  void GenerateRows(int key, bool has_order_column, LoadStep& load) {
    do {
      InputRow input{.key = key};
      if (!load.date || (!load.snapshot && random_.NextChance(15))) {
        input.time = GenerateInputTime();
      }
      const Tick time = input.time.value_or(load.date.value_or(InputTime{})).tick;
      if (load.snapshot || random_.NextChance(80)) input.row = GenerateRow(key, time);
      if (has_order_column && random_.NextChance(90)) input.order = random_.NextInRange(1, 4);
      if (input.row && random_.NextChance(rates_.created)) {
        input.created = StartOfDay(random_.Choose(days_));
      }
      if (random_.NextChance(rates_.erases / 2)) input.updated = GenerateInputTime();
      load.rows.push_back(input);
      if (random_.NextChance(3)) load.rows.push_back(input);
    } while (random_.NextChance((load.date && !has_order_column ? 6 : 45) /
                                (config().id_count == kMaxIds ? 6 : 1)));
  }

  void GenerateRanges(int key, LoadStep& load) {
    std::set<Tick> boundaries = {GenerateTick(), GenerateTick(), kOpenEnd};
    while (random_.NextChance(65)) boundaries.insert(GenerateTick());
    for (auto boundary = boundaries.begin(); *boundary != kOpenEnd; ++boundary) {
      if (random_.NextChance(*std::next(boundary) == kOpenEnd ? 50 : 20)) continue;
      InputRow input{.key = key,
                     .row = GenerateRow(key, *boundary),
                     .time = InputTime{*boundary, *boundary % kTicksPerDay != 0},
                     .end = random_.NextChance(2) ? GenerateTick() : *std::next(boundary)};
      if (input.end == kOpenEnd || random_.NextChance(2)) input.end.reset();
      load.rows.push_back(input);
    }
  }

  void GenerateLoadOptions(LoadStep& load) {
    load.dry_run = random_.NextChance(5);
    load.allow_mass_delete = random_.NextChance(60);
    load.replace = random_.NextChance(rates_.replaces / 2);
    if (load.replace && random_.NextChance(40)) load.replace_loads = GenerateLoadNumbers(false);
    if (random_.NextChance(rates_.checkpoints)) {
      load.checkpoint = "p" + std::to_string(step_index_);
      load.stale_checkpoint = random_.NextChance(8);
    }
    if (random_.NextChance(rates_.load_ids)) {
      const bool reuse_id = !loads_with_id_.empty() && random_.NextChance(load.replace ? 60 : 25);
      load.load_id =
          reuse_id ? random_.Choose(loads_with_id_).load_id : "i" + std::to_string(step_index_);
      loads_with_id_.push_back(load);
    }
  }

  LoadStep GenerateFeedLoad() {
    const auto generate_row = [&](int key, Tick time) {
      const Row row = GenerateRow(key, time);
      return random_.NextChance(rates_.patches) ? OmitRandomCells(row) : row;
    };
    LoadStep load{.rows =
                      feed_.GenerateBatch(days_, std::min(config().key_count(), 2), generate_row)};
    GenerateLoadOptions(load);
    return load;
  }

  LoadStep GenerateLoad() {
    if (!table_.loads().empty() && random_.NextChance(rates_.corrections / 2)) {
      return GenerateCorrections();
    }
    if (random_.NextChance(rates_.feeds)) return GenerateFeedLoad();
    LoadStep load;
    const bool imports_surrogate_keys = table_.loads().empty() && random_.NextChance(25);
    load.has_end_times = imports_surrogate_keys || random_.NextChance(rates_.ranges * 3 / 4);
    load.snapshot = !load.has_end_times && random_.NextChance(rates_.snapshots);
    if (load.snapshot || (!load.has_end_times && random_.NextChance(60))) {
      load.date = GenerateInputTime();
    }
    if (config().has_two_sources && random_.NextChance(60)) load.scope = random_.NextBelow(2);
    const bool has_order_column = random_.NextChance(rates_.orders * (load.snapshot ? 1 : 2));
    const int key_percent = load.snapshot ? random_.Choose<int>({15, 75, 90, 100}) : 75;
    for (int key = 0; key < config().key_count(); ++key) {
      if ((load.scope && load.scope != config().GetSourceIndex(key)) ||
          !random_.NextChance(key_percent)) {
        continue;
      }
      if (load.has_end_times) {
        GenerateRanges(key, load);
      } else {
        GenerateRows(key, has_order_column, load);
      }
    }
    load.allow_close = load.has_end_times && random_.NextChance(50);
    if (load.snapshot) {
      if (random_.NextChance(rates_.row_times * 2)) AddRowTimes(load);
    } else if (!imports_surrogate_keys && random_.NextChance(rates_.patches)) {
      MakePatches(load);
    }
    random_.Shuffle(load.rows);
    // The reference model does not withdraw the surrogate key of a zero-length row.
    std::erase_if(load.rows, [&](const InputRow& input) {
      return imports_surrogate_keys && input.time && input.end &&
             config().TruncateToGrain(*input.end) == config().TruncateToGrain(input.time->tick);
    });
    int64_t surrogate_key = 0;
    for (InputRow& input : load.rows) {
      input.surrogate_key = imports_surrogate_keys ? surrogate_key += random_.NextInRange(1, 2) : 0;
    }
    GenerateLoadOptions(load);
    return load;
  }

  RandomGenerator random_;
  FeatureRates rates_;
  FeedGenerator feed_;
  ReferenceTable table_;
  std::vector<int> days_;
  std::vector<LoadStep> loads_with_id_;   // Candidates for a retry.
  std::vector<LoadStep> previous_loads_;  // Candidates for a rerun.
  std::map<int, InputTime> row_times_;    // By key, from the last snapshot that had one.
  int step_index_ = 0;
};

}  // namespace

Scenario GenerateScenario(uint64_t seed) { return ScenarioGenerator(seed).Generate(); }

}  // namespace zipper::oracle
