#include "tests/oracle/coverage.h"

#include <algorithm>

namespace zipper::oracle {
namespace {

bool HasVersionFrom(const Chain& chain, Tick start) {
  return std::ranges::contains(chain, start, &Version::start);
}

}  // namespace

void Coverage::CountWrite(const Action& action, const WriteOutcome& outcome,
                          const ReferenceTable& before, const ReferenceTable& after) {
  CountIf(outcome.rejection_reasons == std::set{Reason::kClosesKey}, Case::kClosesKeyRejection);
  CountIf(outcome.rejection_reasons == std::set{Reason::kNotConvertible},
          Case::kNotConvertibleRejection);
  if (!outcome.rejection_reasons.empty()) return;
  const auto* alter = std::get_if<AlterStep>(&action);
  if (outcome.receipt.dry_run) return CountIf(alter != nullptr, Case::kAlterDryRun);

  if (alter != nullptr && before.CanApply(*alter)) CountAlter(*alter, before, after);
  if (after.loads().size() > before.loads().size()) CountLoad(before, after);
  CountIf(outcome.closes_key && !outcome.receipt.repeated, Case::kAllowClose);
  for (const LoadNumber load_number : outcome.receipt.undone) {
    const ReferenceLoad& load = after.loads().at(Number(load_number) - 1);
    CountIf(load.step.correct && !load.last_changes.intervals.empty(), Case::kUndoOfCorrection);
  }
  if (outcome.version_count > 0 && std::holds_alternative<EraseStep>(action)) {
    CountIf(after.erasures().back().keys > 1, Case::kMultiKeyErase);
  }
  if (const auto* step = std::get_if<NewNameStep>(&action)) {
    CountIf(after.CountRetainedVersions() > 0,
            step->kind == NewNameStep::Kind::kRename ? Case::kRename : Case::kClone);
  }
}

void Coverage::CountLoad(const ReferenceTable& before, const ReferenceTable& after) {
  const ReferenceLoad& load = after.loads().back();
  const bool changes_chain = !load.original_changes.intervals.empty();
  CountIf(changes_chain && load.step.has_patches(),
          load.step.has_events() ? Case::kPatchEvent : Case::kPatch);
  CountIf(changes_chain && load.step.correct, Case::kCorrection);
  for (const Statement& statement : load.statements) {
    const KeyHistory& history = after.history(statement.key);
    if (statement.snapshot_time) {
      CountIf(HasVersionFrom(history.chain, statement.time) &&
                  !HasVersionFrom(before.history(statement.key).chain, statement.time),
              Case::kRowTime);
      CountIf(
          !std::ranges::contains(history.timeline, statement.time, &Timeline::value_type::first),
          Case::kIgnoredRowTime);
    }
    if (!statement.row || IsPartial(statement.row)) continue;
    for (const Correction& correction : before.GetActiveCorrections(statement.key)) {
      CountIf(
          correction.start <= statement.time && statement.time < correction.end &&
              FindRowAt(history.timeline, statement.time) == statement.row &&
              GetTrackedCells(FindVersionAt(history.chain, statement.time).value().row,
                              after.columns()) != GetTrackedCells(*statement.row, after.columns()),
          Case::kCorrectionCoversLaterLoad);
    }
    for (const Statement& other : before.GetActiveStatements(statement.key)) {
      CountIf(IsPartial(other.row) && other.time > statement.time &&
                  FindRowAt(history.timeline, other.time) !=
                      FindRowAt(before.history(statement.key).timeline, other.time),
              Case::kRowFlowsThroughPatch);
    }
  }
}

void Coverage::CountAlter(const AlterStep& step, const ReferenceTable& before,
                          const ReferenceTable& after) {
  using Kind = AlterStep::Kind;
  if (after.CountRetainedVersions() == 0) return;
  CountIf(step.kind == Kind::kAdd && step.default_cell != 0, Case::kDefault);
  CountIf(after.keys() != before.keys(), Case::kKeyOrderChange);
  CountIf(after.CountRetainedVersions() != before.CountRetainedVersions(), Case::kPolicyChange);
  const auto has_value = [&](int key) {
    return std::ranges::any_of(after.GetRetainedChain(key), [&](const Version& version) {
      return version.row.at(step.column_index) != 0;
    });
  };
  CountIf(step.kind == Kind::kType && std::ranges::any_of(after.keys(), has_value),
          Case::kTypeChange);
}

}  // namespace zipper::oracle
