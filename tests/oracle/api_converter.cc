#include "tests/oracle/api_converter.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "tests/oracle/scenario_values.h"

namespace zipper::oracle {
namespace {

using std::string_view_literals::operator""sv;

constexpr int kInvalidCell = 4;
constexpr Tick kInvalidTick = StartOfDay(999);
constexpr int64_t kUtcPlus8OffsetMicros = kMicrosPerDay / 3;
constexpr std::array<const char*, kTicksPerDay> kTickTimeSuffixes = {
    "T00:00:00", "T00:00:00.000001", "T12:00:00", "T23:59:59.999999"};
// In ascending order, and chosen so that the keys (4, 56) and (45, 6) collide if concatenated.
constexpr std::array kSources = {"4"sv, "45"sv};
// In numeric order, which differs from their order as text.
constexpr std::array kOrderValues = {"-3"sv, "9"sv, "10"sv, "100.5"sv};

bool CellEquals(const Column& cells, size_t row, std::string_view text) {
  std::string scratch;
  const absl::StatusOr<Value> value = ParseValue(cells.type, text, absl::UTCTimeZone(), scratch);
  return value.ok() && cells[row] == *value;
}

// REQUIRES: `name` is that of a non-key column, such as "c2x".
size_t GetColumnIndex(const std::string& name) { return name[1] - '0'; }

void AppendParsedValue(const std::optional<std::string>& text, absl::TimeZone zone,
                       Column& column) {
  std::string scratch;
  column.Append(text ? ParseValue(column.type, *text, zone, scratch).value() : Value::Null());
}

void ClearIfAllNull(Column& column) {
  if (std::ranges::count(column.nulls, 1) == std::ssize(column)) column.Clear();
}

}  // namespace

ApiConverter::ApiConverter(const ReferenceTable& table)
    : table_(&table),
      zone_(absl::FixedTimeZone(config().is_utc_plus_8 ? kUtcPlus8OffsetMicros / 1'000'000 : 0)) {}

Schema ApiConverter::MakeSchema() const {
  Schema schema{.key = GetKeyColumnNames(),
                .grain = config().grain,
                .time_zone = config().is_utc_plus_8 ? "Asia/Shanghai" : "UTC",
                .mass_delete_share = config().mass_delete_share};
  for (const ReferenceColumn& column : table_->columns()) {
    schema.columns.push_back({column.name, column.config.type, column.config.policy});
  }
  // Key columns need not come first in the schema, nor in key order.
  schema.columns.insert(schema.columns.begin() + (config().is_utc_plus_8 ? 1 : 0),
                        {"id", table_->id_type()});
  if (config().has_two_sources) schema.columns.push_back({"source"});
  return schema;
}

std::vector<std::string> ApiConverter::GetKeyColumnNames() const {
  if (config().has_two_sources) return {"source", "id"};
  return {"id"};
}

std::vector<std::string> ApiConverter::GetValueColumnNames() const {
  std::vector<std::string> names;
  for (const ReferenceColumn& column : table_->columns()) names.push_back(column.name);
  return names;
}

std::vector<std::string> ApiConverter::FormatKey(int key) const {
  std::vector<std::string> text;
  if (config().has_two_sources) text.emplace_back(kSources.at(config().GetSourceIndex(key)));
  text.emplace_back(GetIdText(config().id_type, key % config().id_count));
  return text;
}

std::string ApiConverter::FormatTime(InputTime time) const {
  const absl::CivilDay day =
      absl::CivilDay(1970, 1, 1) + kDayZeroEpochOffset + (time.tick / kTicksPerDay);
  return absl::FormatCivilTime(day) +
         (time.exact ? kTickTimeSuffixes.at(time.tick % kTicksPerDay) : "");
}

Selection ApiConverter::MakeSelection(const Filter& filter) const {
  Selection selection;
  if (filter.source) selection.key_prefix.emplace_back(kSources.at(*filter.source));
  if (filter.key) selection.key_prefix = FormatKey(*filter.key);
  if (filter.key_from) selection.key_from = FormatKey(*filter.key_from);
  if (filter.key_to) selection.key_to = FormatKey(*filter.key_to);
  if (filter.first_cell) {
    const ReferenceColumn& column = table_->columns().front();
    NamedValue& equals = selection.equals.emplace_back(column.name);
    if (filter.first_cell != 0) equals.value = FormatCell(0, *filter.first_cell, true);
  }
  for (const ValueFilter& value_filter : filter.value_filters) {
    selection.filters.push_back(MakeColumnFilter(value_filter));
  }
  return selection;
}

ColumnFilter ApiConverter::MakeColumnFilter(const ValueFilter& filter) const {
  const auto format_value = [&](int value) {
    return filter.is_on_ids ? FormatKey(value).back() : FormatCell(0, value, true);
  };
  ColumnFilter result{.column = filter.is_on_ids ? "id" : table_->columns().front().name,
                      .matches_null = filter.matches_null};
  for (const int value : filter.values) result.values.push_back(format_value(value));
  for (const int value : filter.prefixes) result.prefixes.push_back(format_value(value));
  if (filter.lower) result.lower = {format_value(filter.lower->value), filter.lower->inclusive};
  if (filter.upper) result.upper = {format_value(filter.upper->value), filter.upper->inclusive};
  return result;
}

Alteration ApiConverter::MakeAlteration(const AlterStep& step) const {
  using Kind = AlterStep::Kind;
  const Columns& columns = table_->columns();
  std::string name = "id";
  if (step.kind == Kind::kAdd) {
    name = absl::StrCat("c", columns.size());
  } else if (step.kind != Kind::kIdType) {
    name = columns.at(step.column_index).name;
  }
  Alteration alteration{.dry_run = step.dry_run};
  switch (step.kind) {
    case Kind::kAdd:
      alteration.add = {{name, step.column.type, step.column.policy}};
      if (step.default_cell != 0) {
        alteration.defaults.emplace_back(name, GetCellText(step.column.type, step.default_cell));
      }
      break;
    case Kind::kRename:
      alteration.rename.emplace_back(name, name + "x");
      break;
    case Kind::kDrop:
      alteration.drop = {name};
      break;
    case Kind::kType:
    case Kind::kIdType:
      alteration.types = {{name, step.column.type}};
      break;
    case Kind::kPolicy:
      alteration.policies.emplace_back(name, step.column.policy);
      break;
  }
  return alteration;
}

void ApiConverter::ChooseColumns(const LoadStep& step, RandomGenerator& random,
                                 LoadSpec& spec) const {
  spec.columns = GetKeyColumnNames();
  if (step.scope) {
    spec.scope.push_back({"source", std::string(kSources.at(*step.scope))});
    if (random.NextChance(50)) std::erase(spec.columns, "source");
  }
  for (size_t column_index = 0; column_index < table_->columns().size(); ++column_index) {
    const ReferenceColumn& column = table_->columns()[column_index];
    const auto is_in_all_rows = [&](int cell) {
      return std::ranges::all_of(step.rows, [&](const InputRow& input) {
        return !input.row || input.row->at(column_index) == cell;
      });
    };
    if (column.dropped_at_load != 0 || ((spec.patch || spec.correct) && !step.rows.empty() &&
                                        is_in_all_rows(kUnsent) && random.NextChance(50))) {
      continue;
    }
    (is_in_all_rows(0) && random.NextChance(50) ? spec.missing : spec.columns)
        .push_back(column.name);
  }
  random.Shuffle(spec.columns);
}

std::pair<LoadSpec, std::vector<RowBlock>> ApiConverter::MakeLoad(const LoadStep& step,
                                                                  RandomGenerator& random) const {
  LoadSpec spec{.date = step.date ? FormatTime(*step.date) : "",
                .snapshot = step.snapshot,
                .load_id = step.load_id,
                .replace = step.replace,
                .dry_run = step.dry_run,
                .allow_mass_delete = step.allow_mass_delete,
                .allow_future = true,
                .patch = step.has_patches(),
                .correct = step.correct,
                .allow_close = step.allow_close};
  // Ticks are a microsecond apart, so that a gap may look like an inclusive end.
  if (config().grain == Grain::kTimestamp) spec.ends = Ends::kExclusive;
  ChooseColumns(step, random, spec);
  for (const int load : step.replace_loads) {
    spec.replace_loads.push_back(static_cast<LoadNumber>(load));
  }
  if (!step.checkpoint.empty()) {
    const int expected_load = table_->checkpoint().load + (step.stale_checkpoint ? 1 : 0);
    spec.checkpoint = {"feed", step.checkpoint, static_cast<LoadNumber>(expected_load)};
  }

  std::vector<InputRow> rows = step.rows;
  if (!step.has_events()) random.Shuffle(rows);
  if (!step.has_events() && random.NextChance(50)) spec.order_columns = {"order"};
  std::vector<RowBlock> blocks;
  for (auto block_begin = rows.begin(); block_begin != rows.end();) {
    const auto block_end = random.NextChance(60)
                               ? rows.end()
                               : block_begin + 1 + random.NextBelow(rows.end() - block_begin);
    blocks.push_back(MakeRowBlock(step, {block_begin, block_end}, spec.columns, random));
    block_begin = block_end;
  }
  return {spec, blocks};
}

std::string ApiConverter::FormatCell(size_t column_index, int cell, bool alternate_form) const {
  const ReferenceColumn& column = table_->columns().at(column_index);
  const bool has_original_type = column.config.type == column.original_type;
  const std::string_view text =
      GetCellText(column.original_type, cell, alternate_form && has_original_type);
  if (has_original_type || column.original_type != Type::kTimestamp) return std::string(text);
  // A timestamp converts to its text in the table's time zone.
  std::string scratch;
  return FormatValue(Type::kTimestamp, ParseValue(Type::kTimestamp, text, zone_, scratch).value(),
                     zone_);
}

std::optional<std::string> ApiConverter::FormatInputCell(const InputRow& input,
                                                         const std::string& column,
                                                         RandomGenerator& random) const {
  if (column == "source") return FormatKey(input.key).front();
  if (column == "id") return FormatKey(input.key).back();
  const size_t column_index = GetColumnIndex(column);
  const int cell = input.row.value_or(Row{}).at(column_index);
  if (cell == 0 || cell == kUnsent) return std::nullopt;
  return FormatCell(column_index, cell, random.NextChance(50));
}

RowBlock ApiConverter::MakeRowBlock(const LoadStep& step, const std::vector<InputRow>& rows,
                                    const std::vector<std::string>& columns,
                                    RandomGenerator& random) const {
  const Schema schema = MakeSchema();
  RowBlock block{.rows = rows.size()};
  for (const std::string& name : columns) {
    const Type type = std::ranges::find(schema.columns, name, &ColumnDef::name)->type;
    Column& column = block.values.emplace_back(random.NextChance(50) ? type : Type::kString);
    std::vector<uint8_t>& unsent = block.unsent.emplace_back();
    for (const InputRow& input : rows) {
      AppendParsedValue(FormatInputCell(input, name, random), zone_, column);
      const bool is_unsent =
          name.starts_with('c') && input.row && input.row->at(GetColumnIndex(name)) == kUnsent;
      unsent.push_back(is_unsent ? 1 : 0);
    }
    while (!unsent.empty() && unsent.back() == 0) unsent.pop_back();
  }
  while (!block.unsent.empty() && block.unsent.back().empty()) block.unsent.pop_back();
  const auto append_time = [&](auto time, Column& column) {
    AppendParsedValue(time ? std::optional(FormatTime(*time)) : std::nullopt, zone_, column);
  };
  for (InputRow input : rows) {
    if (input.end && config().grain == Grain::kDay) *input.end -= kTicksPerDay;
    append_time(input.time, block.times);
    append_time(input.created, block.created);
    append_time(input.updated, block.updated);
    if (step.has_end_times) append_time(input.end, block.ends);
    std::optional<std::string> order;
    if (input.order) order = kOrderValues.at(*input.order - 1);
    if (input.source) {
      if (input.source->position) {
        order = absl::StrCat(absl::Dec(*input.source->position, absl::kZeroPad6),
                             input.source->has_lower_bound ? "+" : "");
      }
      block.logs.Append(Value::Text(kLogNames.at(input.source->log)));
      block.snapshot_rows.push_back(input.source->is_snapshot_row ? 1 : 0);
    }
    AppendParsedValue(order, zone_, block.orders);
    block.deletes.push_back(input.row ? 0 : 1);
    if (input.surrogate_key != 0) block.surrogate_keys.push_back(input.surrogate_key);
  }
  for (Column* column : {&block.times, &block.created, &block.updated, &block.orders})
    ClearIfAllNull(*column);
  return block;
}

int ApiConverter::DecodeKey(const Block& block, size_t row) const {
  for (int key = 0; key < config().key_count(); ++key) {
    if (config().has_two_sources &&
        !CellEquals(block.at(0), row, kSources.at(config().GetSourceIndex(key)))) {
      continue;
    }
    const Column& ids = block.at(config().has_two_sources ? 1 : 0);
    if (CellEquals(ids, row, GetIdText(config().id_type, key % config().id_count))) return key;
  }
  return -1;
}

int ApiConverter::DecodeCell(const Column& cells, size_t column_index, size_t row) const {
  if (cells.type != table_->columns().at(column_index).config.type) return kInvalidCell;
  if (cells[row].null) return 0;
  for (const int cell : {1, 2}) {
    if (CellEquals(cells, row, FormatCell(column_index, cell, false))) return cell;
  }
  return kInvalidCell;
}

Row ApiConverter::DecodeRow(const Block& block, size_t first_column, size_t row) const {
  Row cells{};
  for (size_t column_index = 0; column_index < table_->columns().size(); ++column_index) {
    cells.at(column_index) = DecodeCell(block.at(first_column + column_index), column_index, row);
  }
  return cells;
}

Tick ApiConverter::DecodeTime(Time time) const {
  if (time == Time::Open()) return kOpenEnd;
  if (config().grain == Grain::kDay) {
    return StartOfDay(static_cast<int>(time.ticks - kDayZeroEpochOffset));
  }
  const int64_t micros = time.ticks + (config().is_utc_plus_8 ? kUtcPlus8OffsetMicros : 0) -
                         (kDayZeroEpochOffset * kMicrosPerDay);
  const auto* const tick_offset = std::ranges::find(kTickOffsetsMicros, micros % kMicrosPerDay);
  if (tick_offset == kTickOffsetsMicros.end()) return kInvalidTick;
  return static_cast<Tick>((micros / kMicrosPerDay * kTicksPerDay) +
                           (tick_offset - kTickOffsetsMicros.begin()));
}

}  // namespace zipper::oracle
