#include "tests/oracle/scenario_runner.h"

#include <algorithm>
#include <map>

#include "tests/oracle/api_converter.h"
#include "tests/oracle/read_checker.h"
#include "tests/oracle/reference_reads.h"
#include "tests/oracle/scenario_shrinker.h"
#include "tests/oracle/table_copy.h"

namespace zipper::oracle {
namespace {

using WriteResult = absl::StatusOr<std::string>;

WriteResult FormatWriteResult(const absl::StatusOr<Receipt>& receipt) {
  if (!receipt.ok()) return receipt.status();
  return FormatReceipt(*receipt);
}

WriteResult FormatWriteResult(const absl::StatusOr<RetentionResult>& result) {
  if (!result.ok()) return result.status();
  return std::to_string(result->versions);
}

WriteResult FormatWriteResult(const absl::Status& status) {
  if (!status.ok()) return status;
  return "0";
}

class ScenarioRunner {
 public:
  ScenarioRunner(const TableConfig& config, SystemUnderTest& system, Coverage& coverage)
      : table_(config), converter_(table_), system_(&system), coverage_(&coverage) {}

  absl::Status CreateTable() {
    return client().Create(table_.name(), converter_.MakeSchema()).status();
  }

  absl::Status RunStep(const Step& step) {
    RandomGenerator random(step.seed);
    const WriteResult result =
        std::visit([&](const auto& action) { return SendStep(action, random); }, step.action);
    const ReferenceTable table_before = table_;
    const WriteOutcome outcome = table_.Apply(step.action);

    const std::string actual = result.ok() ? *result : FormatRejection(ReasonOf(result.status()));
    const bool has_receipt = std::holds_alternative<LoadStep>(step.action) ||
                             std::holds_alternative<RepairStep>(step.action);
    std::string expected =
        has_receipt ? FormatReceipt(outcome.receipt) : std::to_string(outcome.version_count);
    for (const Reason reason : outcome.rejection_reasons) {
      expected = FormatRejection(std::string(GetReasonName(reason)));
      if (expected == actual) break;
    }
    ZIPPER_RETURN_IF_ERROR(
        CompareLines(absl::StrCat("write: ", result.status().message()), {expected}, {actual}));
    coverage_->CountWrite(step.action, outcome, table_before, table_);
    ZIPPER_RETURN_IF_ERROR(CompareReads(table_, client(), random, *coverage_));
    // A new generator keeps these choices the same while the shrinker changes the table.
    RandomGenerator sampler(uint64_t{step.seed} + 1);
    const bool updates_copy = sampler.NextChance(30);
    if (sampler.NextChance(30)) {
      ZIPPER_RETURN_IF_ERROR(ComparePastReads(table_, client(), sampler, *coverage_));
    }
    if (updates_copy) {
      ZIPPER_RETURN_IF_ERROR(copy_.UpdateAndCompare(table_, client(), *coverage_));
    }
    if (table_.commit_count() > table_before.commit_count() &&
        table_.commit(table_.commit_count()).is_conversion) {
      identity_by_surrogate_key_.clear();
    }
    // Undoing a load also undoes its copies, so it restores no earlier state.
    if (table_.loads().size() > table_before.loads().size() && outcome.receipt.undone.empty() &&
        outcome.receipt.copy_of == LoadNumber{} && sampler.NextChance(30)) {
      ZIPPER_RETURN_IF_ERROR(CheckUndoRestoresSurrogateKeys(table_before));
    }
    return CheckSurrogateKeysAreNotReused();
  }

  // Compares each table that a clone step left unused with its state at that step.
  absl::Status CheckUnusedTables() {
    for (const ReferenceTable& table : unused_tables_) {
      RandomGenerator random(table.commit_count());
      ZIPPER_RETURN_IF_ERROR(
          AddErrorContext("unused table", CompareReads(table, client(), random, *coverage_)));
    }
    return absl::OkStatus();
  }

 private:
  Client& client() { return system_->client(); }

  WriteResult SendStep(const LoadStep& step, RandomGenerator& random) {
    auto [spec, blocks] = converter_.MakeLoad(table_.NormalizeCells(step), random);
    ZIPPER_ASSIGN_OR_RETURN(const auto load, client().BeginLoad(table_.name(), spec));
    for (RowBlock& block : blocks) ZIPPER_RETURN_IF_ERROR(load->Add(std::move(block)));
    return FormatWriteResult(load->Finish());
  }

  WriteResult SendStep(const RepairStep& step, RandomGenerator& /*random*/) {
    RepairSpec spec{.dry_run = step.dry_run};
    for (const int load : step.loads) spec.loads.push_back(static_cast<LoadNumber>(load));
    return FormatWriteResult(step.undo ? client().Undo(table_.name(), spec)
                                       : client().Redo(table_.name(), spec));
  }

  WriteResult SendStep(const AlterStep& step, RandomGenerator& /*random*/) {
    if (!table_.CanApply(step)) return FormatWriteResult(absl::OkStatus());
    return FormatWriteResult(
        client().Alter(table_.name(), converter_.MakeAlteration(step)).status());
  }

  WriteResult SendStep(const PruneStep& step, RandomGenerator& /*random*/) {
    return FormatWriteResult(
        client().Prune(table_.name(), {converter_.FormatTime(step.before), step.keep_month_ends,
                                       step.archive, /*discard_archives=*/!step.archive}));
  }

  WriteResult SendStep(UnarchiveStep /*step*/, RandomGenerator& /*random*/) {
    return FormatWriteResult(client().Unarchive(table_.name()));
  }

  WriteResult SendStep(const EraseStep& step, RandomGenerator& /*random*/) {
    EraseSpec spec{.kind = step.kind, .dry_run = step.dry_run};
    for (const int key : step.keys) spec.keys.push_back(converter_.FormatKey(key));
    return FormatWriteResult(client().EraseKeys(table_.name(), spec));
  }

  WriteResult SendStep(NewNameStep step, RandomGenerator& /*random*/) {
    using Kind = NewNameStep::Kind;
    const NewNameSpec spec{.new_name = table_.GetNewName(), .dry_run = step.dry_run};
    if (step.kind == Kind::kRename) {
      return FormatWriteResult(client().Rename(table_.name(), spec).status());
    }
    if (!step.dry_run) {
      ReferenceTable& unused_table = unused_tables_.emplace_back(table_);
      if (step.kind == Kind::kContinueOnOriginal) {
        unused_table.Apply(NewNameStep{Kind::kContinueOnClone});
      }
    }
    return FormatWriteResult(client().Clone(table_.name(), spec).status());
  }

  WriteResult SendStep(MaintenanceStep step, RandomGenerator& /*random*/) {
    return FormatWriteResult(system_->RunMaintenance(step, table_.name()));
  }

  // Both tables have the same surrogate keys at this point, so this check and the next test the
  // assignment rule itself, on the reference model.
  absl::Status CheckUndoRestoresSurrogateKeys(const ReferenceTable& table_before) const {
    ReferenceTable table_after_undo = table_;
    table_after_undo.Apply(RepairStep{.loads = {static_cast<int>(table_.loads().size())}});
    return CompareLines("undo:", GetExpectedScan(table_before, {}),
                        GetExpectedScan(table_after_undo, {}));
  }

  absl::Status CheckSurrogateKeysAreNotReused() {
    std::set<int64_t> used_surrogate_keys;
    for (int key = 0; key < table_.config().key_count(); ++key) {
      for (const Version& version : table_.history(key).chain) {
        const std::pair identity(key, GetTrackedCells(version.row, table_.columns()));
        if (identity_by_surrogate_key_.emplace(version.surrogate_key, identity).first->second !=
                identity ||
            table_.erased_surrogate_keys().contains(version.surrogate_key) ||
            !used_surrogate_keys.insert(version.surrogate_key).second) {
          return absl::InternalError(absl::StrCat("reused: surrogate key ", version.surrogate_key));
        }
      }
    }
    return absl::OkStatus();
  }

  ReferenceTable table_;
  ApiConverter converter_;
  SystemUnderTest* system_;
  Coverage* coverage_;
  TableCopy copy_;
  std::vector<ReferenceTable> unused_tables_;
  std::map<int64_t, std::pair<int, Row>> identity_by_surrogate_key_;
};

// Returns the first difference as an error, and truncates `scenario` after the failing step.
absl::Status FindFirstDifference(Scenario& scenario, const SystemFactory& make_system,
                                 Coverage& coverage) {
  ZIPPER_ASSIGN_OR_RETURN(const std::unique_ptr<SystemUnderTest> system,
                          make_system(scenario.config));
  ScenarioRunner runner(scenario.config, *system, coverage);
  ZIPPER_RETURN_IF_ERROR(runner.CreateTable());
  for (size_t i = 0; i < scenario.steps.size(); ++i) {
    if (absl::Status status = runner.RunStep(scenario.steps[i]); !status.ok()) {
      scenario.steps.resize(i + 1);
      return status;
    }
  }
  return runner.CheckUnusedTables();
}

std::string GetCheckName(const absl::Status& status) {
  return std::string(status.message().substr(0, status.message().find(':')));
}

}  // namespace

std::string CompareWithReference(const Scenario& scenario, const SystemFactory& make_system,
                                 Coverage& coverage) {
  Scenario failing_scenario = scenario;
  absl::Status difference = FindFirstDifference(failing_scenario, make_system, coverage);
  if (difference.ok()) return "";

  failing_scenario = ShrinkScenario(failing_scenario, [&](Scenario& candidate) {
    const absl::Status status = FindFirstDifference(candidate, make_system, coverage);
    if (status.ok() || GetCheckName(status) != GetCheckName(difference)) return false;
    difference = status;
    return true;
  });
  return absl::StrCat(FormatScenario(failing_scenario), "\n", difference.message());
}

}  // namespace zipper::oracle
