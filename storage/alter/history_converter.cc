#include "storage/alter/history_converter.h"

#include <algorithm>
#include <utility>

#include "model/error.h"
#include "model/limits.h"
#include "model/log_event.h"
#include "model/row_editor.h"
#include "model/surrogate_keys.h"
#include "storage/engine/metadata.h"
#include "storage/format/event_hash.h"
#include "storage/format/unconvertible_cell.h"

namespace zipper::storage {

absl::StatusOr<DefaultedSlots> ReadDefaultedSlots(const TableSnapshot& snapshot) {
  std::map<size_t, uint64_t> commits_by_slot;
  for (const StoredConversion& conversion : snapshot.state.conversions()) {
    for (const StoredCellChange& change : conversion.cells()) {
      if (!change.has_before()) commits_by_slot[change.slot()] = conversion.commit();
    }
  }
  DefaultedSlots slots;
  if (commits_by_slot.empty()) return slots;
  ZIPPER_RETURN_IF_ERROR(ForEachLoad(snapshot, [&](const StoredLoad& load) {
    for (const auto& [slot, commit_number] : commits_by_slot) {
      if (load.commit() < commit_number) slots[slot] = LoadNumber{load.load()};
    }
  }));
  return slots;
}

HistoryConverter::HistoryConverter(const TableState& state, uint64_t commit_number,
                                   const TableLayout& layout, const ActiveLoads& active_loads,
                                   const DefaultedSlots& defaulted_slots)
    : layout_(layout),
      active_loads_(active_loads),
      defaulted_slots_(defaulted_slots),
      key_types_(ListKeyTypes(state, commit_number)),
      keys_(layout.calendar.zone()),
      rows_(state, commit_number, layout.calendar.zone()) {}

absl::StatusOr<std::optional<std::string_view>> HistoryConverter::ConvertKey(
    std::string_view key, const History& history) {
  const absl::StatusOr<std::string_view> converted = keys_.Convert(key, key_types_);
  if (converted.ok()) return *converted;
  if (!history.versions.empty()) return converted.status();
  for (const Statement& statement : history.statements) {
    if (statement.kind != Statement::Kind::kRow) continue;
    const LoadNumber load = ResolveLoadAlias(statement.load);
    if (active_loads_.Contains(load)) return converted.status();
    unconverted_loads_.with_keys.insert(load);
  }
  return std::nullopt;
}

absl::StatusOr<const History*> HistoryConverter::ConvertRows(const History& history, Arena& arena) {
  if (rows_.is_identity()) return &history;
  converted_ = history;
  converted_.arena = &arena;
  for (Statement& statement : converted_.statements) {
    ZIPPER_RETURN_IF_ERROR(ConvertStatement(statement, arena));
  }
  for (Correction& correction : converted_.corrections) {
    ZIPPER_RETURN_IF_ERROR(
        ConvertLoadedRow(correction.row, correction.load, /*sets_defaults=*/false, arena));
  }
  for (Version& version : converted_.versions) {
    const uint32_t index = version.statement_index;
    if (index != Version::kNoStatement && version.row == history.statements[index].row) {
      version.row = converted_.statements[index].row;
    } else {
      ZIPPER_RETURN_IF_ERROR(
          ConvertRow(version.row, /*sets_defaults=*/true, /*must_convert=*/true, arena));
    }
  }
  for (WithdrawnSurrogateKey& withdrawn : converted_.withdrawn) {
    ZIPPER_RETURN_IF_ERROR(
        ConvertRow(withdrawn.row, /*sets_defaults=*/true, /*must_convert=*/false, arena));
  }
  return &converted_;
}

absl::Status HistoryConverter::ConvertStatement(Statement& statement, Arena& arena) {
  if (statement.kind != Statement::Kind::kRow) return absl::OkStatus();
  if (IsLogEventRank(statement.rank)) RehashEvent(statement, arena);
  if (statement.is_patch() && !rows_.default_slots().bitmap().empty()) {
    SlotSet sent_slots = rows_.default_slots();
    sent_slots.AddAll(statement.sent_slots());
    statement.annotation = arena.Copy(std::string(1, kPatchAnnotation).append(sent_slots.bitmap()));
  }
  return ConvertLoadedRow(statement.row, statement.load, /*sets_defaults=*/true, arena);
}

absl::Status HistoryConverter::ConvertLoadedRow(std::string_view& row, LoadNumber load,
                                                bool sets_defaults, Arena& arena) {
  load = ResolveLoadAlias(load);
  const absl::Status status = ConvertRow(row, sets_defaults, active_loads_.Contains(load), arena);
  if (!status.ok()) return AddErrorContext(absl::StrCat("load ", Number(load)), status);
  if (rows_.has_unconvertible_cell()) unconverted_loads_.with_values.insert(load);
  return absl::OkStatus();
}

absl::Status HistoryConverter::ConvertRow(std::string_view& row, bool sets_defaults,
                                          bool must_convert, Arena& arena) {
  arena.RecordRead(row);
  const std::string_view converted = rows_.Convert(row, sets_defaults);
  if (must_convert && rows_.has_unconvertible_cell()) {
    return CheckRowIsConverted(layout_.row_rules, converted);
  }
  if (must_convert && converted.size() > kMaxRowBytes) {
    return MakeError(Reason::kNotConvertible, "the row would be larger than ", kMaxRowBytes,
                     " bytes");
  }
  if (converted != row) row = arena.Copy(converted);
  return arena.status();
}

// Gives the event the hash that a replay of it will have.
void HistoryConverter::RehashEvent(Statement& statement, Arena& arena) {
  const RowRules& rules = layout_.row_rules;
  RowEditor editor(rules, "");
  const LoadNumber load = ResolveLoadAlias(statement.load);
  editor.CopyCells(statement.row, [&](size_t slot) {
    const auto defaulted = defaulted_slots_.find(slot);
    if (defaulted != defaulted_slots_.end() && load <= defaulted->second) return false;
    return statement.is_patch() ? ContainsSlot(statement.sent_slots(), slot)
                                : !rules.IsInherited(slot, load);
  });
  const std::string_view sent_cells = editor.Encode(arena);
  LogEvent event = DecodeLogEvent(statement.rank, statement.time);
  event.hash ^=
      HashEventRow(sent_cells) ^ HashEventRow(rows_.Convert(sent_cells, /*sets_defaults=*/false));
  scratch_.Clear();
  AppendLogEventRank(event, statement.time, scratch_);
  statement.rank = arena.Copy(scratch_.view());
}

void MergeRetainedVersions(const FoldContext& context, uint64_t commit_number, History& history) {
  std::vector<Version>& versions = history.versions;
  if (versions.empty() || versions.front().end >= context.pruned_before) return;
  size_t kept_count = 1;
  for (size_t i = 1; i < versions.size(); ++i) {
    Version& previous = versions[kept_count - 1];
    Version version = versions[i];
    history.RecordRead(version.row);
    if (previous.end != version.start ||
        !context.row_rules.HaveSameTrackedValues(previous.row, version.row)) {
      versions[kept_count++] = version;
      continue;
    }
    if (version.surrogate_key != SurrogateKey{}) {
      history.withdrawn.push_back(
          {version.start, version.surrogate_key, commit_number, version.row});
    }
    version.start = previous.start;
    version.surrogate_key = previous.surrogate_key;
    previous = version;
  }
  versions.resize(kept_count);
  SortWithdrawn(history);
}

}  // namespace zipper::storage
