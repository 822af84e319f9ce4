#include "tests/oracle/scenario.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace zipper::oracle {
namespace {

using absl::StrAppend;
using absl::StrCat;

std::string IncludeIf(bool condition, const std::string& text) { return condition ? text : ""; }

std::string FormatInputTime(InputTime time) {
  return StrCat(FormatTick(time.tick),
                IncludeIf(time.exact && time.tick % kTicksPerDay == 0, ".0"));
}

std::string FormatColumnConfig(ColumnConfig column) {
  return StrCat(std::string(GetTypeName(column.type)), ":",
                std::string(GetPolicyName(column.policy)));
}

std::string FormatInputRow(const InputRow& input) {
  std::string text = StrCat("k", input.key, "=", FormatRow(input.row));
  if (input.time) StrAppend(&text, "@", FormatInputTime(*input.time));
  if (input.end) StrAppend(&text, " until ", FormatTick(*input.end));
  if (input.order) StrAppend(&text, " order ", *input.order);
  if (input.source) {
    StrAppend(&text, IncludeIf(input.source->is_snapshot_row, " snapshot-row"), " log ",
              input.source->log);
    if (input.source->position) StrAppend(&text, " position ", *input.source->position);
    text += IncludeIf(input.source->has_lower_bound, "+");
  }
  if (input.created) StrAppend(&text, " created ", FormatTick(*input.created));
  if (input.updated) StrAppend(&text, " updated ", FormatInputTime(*input.updated));
  return text + IncludeIf(input.surrogate_key != 0, StrCat(" #", input.surrogate_key));
}

std::string FormatAction(const LoadStep& load) {
  std::string text = load.snapshot ? "snapshot" : "delta";
  if (load.date) StrAppend(&text, " @", FormatInputTime(*load.date));
  if (load.scope) StrAppend(&text, " scope ", *load.scope);
  const auto append_row = [](std::string* out, const InputRow& row) {
    *out += FormatInputRow(row);
  };
  StrAppend(&text, " {", absl::StrJoin(load.rows, ", ", append_row), "}",
            IncludeIf(load.has_end_times, load.correct ? " corrections" : " ranges"),
            IncludeIf(load.allow_close, " allow-close"),
            IncludeIf(!load.load_id.empty(), " id " + load.load_id),
            IncludeIf(load.replace, " replace "), absl::StrJoin(load.replace_loads, ","),
            IncludeIf(load.allow_mass_delete, " allow-mass-delete"),
            IncludeIf(load.dry_run, " dry-run"),
            IncludeIf(!load.checkpoint.empty(), " checkpoint " + load.checkpoint),
            IncludeIf(load.stale_checkpoint, " (stale)"));
  return text;
}

std::string FormatAction(const RepairStep& repair) {
  return StrCat(repair.undo ? "undo " : "redo ", absl::StrJoin(repair.loads, ","),
                IncludeIf(repair.dry_run, " dry-run"));
}

std::string FormatAlteration(const AlterStep& alter) {
  const std::string column = StrCat("column ", alter.column_index);
  const std::string type(GetTypeName(alter.column.type));
  switch (alter.kind) {
    case AlterStep::Kind::kAdd:
      return StrCat("add column ", FormatColumnConfig(alter.column), " default ",
                    FormatRow(Row{alter.default_cell}));
    case AlterStep::Kind::kRename:
      return "rename " + column;
    case AlterStep::Kind::kDrop:
      return "drop " + column;
    case AlterStep::Kind::kType:
      return StrCat("change ", column, " to ", type);
    case AlterStep::Kind::kIdType:
      return "change ids to " + type;
    case AlterStep::Kind::kPolicy:
      return StrCat("change ", column, " to ", std::string(GetPolicyName(alter.column.policy)));
  }
  std::unreachable();
}

std::string FormatAction(const AlterStep& alter) {
  return FormatAlteration(alter) + IncludeIf(alter.dry_run, " dry-run");
}

std::string FormatAction(const PruneStep& prune) {
  return StrCat("prune before ", FormatTick(prune.before),
                IncludeIf(prune.keep_month_ends, " keep month-end"),
                IncludeIf(prune.archive, " archive"));
}

std::string FormatAction(UnarchiveStep /*step*/) { return "unarchive"; }

std::string FormatAction(const EraseStep& erase) {
  return StrCat(erase.kind == ErasureKind::kLift ? "lift k" : "erase k",
                absl::StrJoin(erase.keys, ",k"),
                IncludeIf(erase.kind == ErasureKind::kPermanent, " permanent"),
                IncludeIf(erase.dry_run, " dry-run"));
}

std::string FormatAction(NewNameStep step) {
  constexpr std::array kNames = {"rename", "clone and use the clone", "clone and use the original"};
  return kNames.at(static_cast<size_t>(step.kind)) + IncludeIf(step.dry_run, " dry-run");
}

std::string FormatAction(MaintenanceStep step) {
  return std::array{"flush", "compact", "restart"}.at(static_cast<size_t>(step));
}

}  // namespace

std::string FormatTick(Tick tick) {
  if (tick == kOpenEnd) return "";
  if (tick == kLatest) return "now";
  const int tick_of_day = tick % kTicksPerDay;
  return StrCat(tick / kTicksPerDay, IncludeIf(tick_of_day != 0, StrCat(".", tick_of_day)));
}

std::string FormatRow(const std::optional<Row>& row) {
  if (!row) return "absent";
  std::string text;
  for (const int cell : *row) text += std::string_view("-AB?!").at(cell);
  while (text.size() > 1 && text.back() == '-') text.pop_back();
  return text;
}

std::string FormatScenario(const Scenario& scenario) {
  const TableConfig& config = scenario.config;
  std::string text = StrCat(config.grain == Grain::kDay ? "day" : "timestamp", " table",
                            IncludeIf(config.is_utc_plus_8, " (+08)"), ", ",
                            IncludeIf(config.has_two_sources, "2 sources of "), config.id_count,
                            " ", std::string(GetTypeName(config.id_type)), " ids, max_batch_bytes ",
                            config.max_batch_bytes, ", columns");
  for (const ColumnConfig column : config.columns) {
    StrAppend(&text, " ", FormatColumnConfig(column));
  }
  for (const Step& step : scenario.steps) {
    StrAppend(&text, "\n  ",
              std::visit([](const auto& action) { return FormatAction(action); }, step.action));
  }
  return text;
}

}  // namespace zipper::oracle
