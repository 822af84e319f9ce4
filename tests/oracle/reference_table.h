// The reference model: a table that keeps every load and folds all of them again after each write.
// It shares only enums and plain structs with the system under test.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/commit_event.h"
#include "model/error.h"
#include "model/load.h"
#include "tests/oracle/reference_fold.h"
#include "tests/oracle/scenario.h"

namespace zipper::oracle {

struct WriteOutcome {
  std::set<Reason> rejection_reasons;  // Every reason that applies; Zipper may report any one.
  Receipt receipt;
  uint64_t version_count = 0;  // Removed or restored.
  bool closes_key = false;     // The load needs `allow_close`.
  // Zipper's result depends on what this model ignores: which statements a prune has retained, or
  // whether an alter has changed the stored bytes of a load.
  bool is_unspecified = false;
};

// In [start, end), a commit changed the version of `key` from `before` to `after`.
struct ChangedInterval {
  int key = 0;
  Tick start = 0;
  Tick end = 0;
  std::optional<Version> before;
  std::optional<Version> after;
};

// The effect of one commit.
struct CommitChanges {
  std::vector<ChangedInterval> intervals;
  std::set<int> active_loads_before;
  std::set<int> active_loads_after;
  int commit = 0;
};

struct ReferenceCheckpoint {
  std::string value;
  int load = 0;  // 0 for none.
};

struct ReferenceLoad {
  LoadStep step;
  std::vector<Statement> statements;  // Excludes the absences that a snapshot implies.
  std::vector<Correction> corrections;
  Tick first_row_time = kOpenEnd;  // Of a snapshot.
  std::set<Tick> times;
  Receipt receipt;
  bool undone = false;
  bool is_scope_erased = false;
  bool is_anonymous = false;  // The load has no id, and did not move the checkpoint.
  bool is_converted = false;  // A conversion followed it; see ReferenceCommit.
  ReferenceCheckpoint checkpoint_before;
  CommitChanges original_changes;
  CommitChanges last_changes;
};

struct KeyHistory {
  Timeline timeline;                                 // Without the corrections.
  Chain chain;                                       // Includes pruned versions.
  Chain withdrawn;                                   // In order of withdrawal.
  std::map<std::pair<int, int>, Tick> event_starts;  // Of the active events, by Event::id.
};

// A commit, and the state of the table right after it.
struct ReferenceCommit {
  CommitKind kind = CommitKind::kUnknown;
  std::optional<Receipt> receipt;
  bool is_conversion = false;  // It changed a type or a policy, or added a column with a default.
  std::set<int> active_loads;
  std::map<std::pair<int, Tick>, int64_t> surrogate_keys;  // By key and start.
  int64_t next_surrogate_key = 0;
};

class ReferenceTable {
 public:
  explicit ReferenceTable(const TableConfig& config);

  // A rejected action or a dry run leaves the table unchanged.
  WriteOutcome Apply(const Action& action);
  // Returns false if `step` names a missing or dropped column, would exceed kMaxValueColumns, or
  // would change nothing.
  bool CanApply(const AlterStep& step) const;

  // Returns `step` as it is sent: without cells for the columns that are dropped or not yet added,
  // and with NULL for a cell that its column's type cannot hold.
  LoadStep NormalizeCells(LoadStep step) const;
  // Returns the name of the table that the next NewNameStep creates.
  std::string GetNewName() const { return "t" + std::to_string(name_count_); }

  const std::string& name() const { return name_; }
  const TableConfig& config() const { return config_; }
  Type id_type() const { return id_type_; }
  // In key order.
  const std::vector<int>& keys() const { return keys_; }
  // Commits are numbered from 1.
  int commit_count() const { return static_cast<int>(commits_.size()); }
  const ReferenceCommit& commit(int number) const { return *commits_.at(number - 1); }
  const Columns& columns() const { return columns_; }
  const std::vector<ReferenceLoad>& loads() const { return loads_; }
  const std::vector<PruneStep>& prunes() const { return prunes_; }
  const ReferenceCheckpoint& checkpoint() const { return checkpoint_; }
  const KeyHistory& history(int key) const { return histories_.at(key); }
  const std::set<int64_t>& erased_surrogate_keys() const { return erased_surrogate_keys_; }
  const std::vector<Erasure>& erasures() const { return erasures_; }
  int64_t next_surrogate_key() const { return next_surrogate_key_; }

  Tick pruned_before() const;  // 0 if never pruned.
  // With `permanently`, ignores the prunes that an unarchive can revert.
  bool IsPruned(const Version& version, bool permanently = false) const;
  Chain GetRetainedChain(int key) const;
  uint64_t CountRetainedVersions() const;
  std::vector<Statement> GetActiveStatements(int key) const;
  std::vector<Correction> GetActiveCorrections(int key) const;
  // Returns whether one of the loads has a cell at or after `from` that does not fit its column's
  // current type.
  bool HasUnconvertibleCell(const std::set<int>& load_numbers, Tick from = 0) const;

  // System time, defined in reference_commits.cc.
  // Returns the table of the loads that were active after `commit_number`, for reads only. Its
  // surrogate keys are 0 unless HasTraceableSurrogateKeys.
  ReferenceTable GetPastTable(int commit_number) const;
  bool HasTraceableSurrogateKeys(int commit_number) const;
  bool HasConversionAfter(int commit_number) const;
  // Returns whether the loads with times before the prune's cutoff are active exactly if they are
  // in `active_loads`.
  bool HasSamePrunedLoads(const std::set<int>& active_loads) const;
  // Returns whether the snapshots that differ from `active_loads` may decide on a row time before
  // the prune's cutoff. Zipper may then reject what would not change pruned time.
  bool MayAffectPrunedRowTimes(const std::set<int>& active_loads) const;

 private:
  void ApplyStep(const LoadStep& step, WriteOutcome& outcome);
  void ApplyStep(const RepairStep& step, WriteOutcome& outcome);
  void ApplyStep(const AlterStep& step, WriteOutcome& outcome);
  void ApplyStep(const PruneStep& step, WriteOutcome& outcome);
  void ApplyStep(UnarchiveStep step, WriteOutcome& outcome);
  void ApplyStep(const EraseStep& step, WriteOutcome& outcome);
  void ApplyStep(NewNameStep step, WriteOutcome& outcome);
  void ApplyStep(MaintenanceStep /*step*/, WriteOutcome& /*outcome*/) {}

  // The stages of a load, defined in reference_load.cc.
  std::vector<Statement> MakeStatements(const LoadStep& step, WriteOutcome& outcome) const;
  std::vector<int> FindReplacedLoads(const ReferenceLoad& new_load, WriteOutcome& outcome) const;
  // Returns the active loads with the kind, date, scope and rows of `step`, oldest first.
  std::vector<int> FindIdenticalLoads(const LoadStep& step) const;
  // Returns `loads`, and the active copies of those that are active.
  std::set<int> AddCopies(const std::vector<int>& loads) const;
  bool IsRetry(const ReferenceLoad& new_load, WriteOutcome& outcome) const;
  void AddKeyStatements(int key, const LoadStep& admitted_step, ReferenceLoad& load,
                        Receipt& receipt) const;
  void AddKeyEvents(int key, ReferenceLoad& load, Receipt& receipt) const;
  void AddCorrections(const LoadStep& stated_step, ReferenceLoad& load) const;
  void AddRowWithOwnTime(const Statement& statement, ReferenceLoad& load, Receipt& receipt) const;
  // Returns whether a range of `step` ends inside the open version of `key`, although no row of
  // `step` states that version.
  bool EndsInsideOpenVersion(int key, const LoadStep& step) const;
  // Returns whether it has backdated the key's first row.
  bool AddCreationStatement(const LoadStep& step, Statement first_statement,
                            ReferenceLoad& load) const;
  void CheckMassDelete(const LoadStep& step, const std::vector<KeyHistory>& histories_before,
                       WriteOutcome& outcome) const;

  // Alterations, defined in reference_alter.cc.
  void AddColumn(ColumnConfig config, int default_cell);
  void ChangeType(size_t column_index, Type type, WriteOutcome& outcome);
  void ChangeIdType(Type type);
  void RefoldConvertedTable(WriteOutcome& outcome);

  // The rules of erasure, defined in reference_erasure.cc.
  void EraseKey(int key, ErasureKind kind, WriteOutcome& outcome);
  LoadStep DropErasedRows(LoadStep step) const;
  uint64_t CountReaddedKeys(const LoadStep& admitted_step) const;
  // Returns whether the table has a record of a key of `scope`. With `include_pruned`, the lists
  // of keys count too.
  bool HasKeyInScope(int scope, bool include_pruned) const;
  void EraseEmptiedScope(int scope);
  void EraseScopeOfEmptyLoad(ReferenceLoad& load, const Receipt& receipt) const;

  // In order of arrival, with each event at its own time.
  std::vector<Statement> GetSentStatements(int key) const;
  // Returns whether the row time of `statement` is at or before the key's previous snapshot.
  bool IsIgnoredRowTime(const Statement& statement) const;
  // Returns the key's timeline, and its chain without surrogate keys.
  KeyHistory FoldKey(int key) const;
  void UpdateEventStarts(int key, WriteOutcome& outcome);
  std::optional<Statement> GetAbsenceStatement(const ReferenceLoad& load, int key) const;
  void SetLoadsActive(const std::vector<int>& loads, bool active, WriteOutcome& outcome);
  // Folds every key and assigns surrogate keys. Stores the changes in the loads that the receipt
  // lists as undone or redone.
  CommitChanges FoldAllKeys(WriteOutcome& outcome);
  void RecordCommit(CommitKind kind, const std::optional<Receipt>& receipt = std::nullopt,
                    bool is_conversion = false);
  void AssignSurrogateKeys(int key, Chain& chain, Receipt& receipt);
  bool HasFixedColumnConflict(int key) const;

  std::string name_ = "t0";
  int name_count_ = 1;
  TableConfig config_;
  Type id_type_;
  std::vector<int> keys_;
  std::vector<std::shared_ptr<const ReferenceCommit>> commits_;
  Columns columns_;
  std::vector<ReferenceLoad> loads_;
  std::set<int> committed_active_loads_;  // The active loads at the last commit.
  std::vector<KeyHistory> histories_;
  std::vector<PruneStep> prunes_;
  ReferenceCheckpoint checkpoint_;
  // Set only during a load: its statements, including outranked ones, and its imported surrogate
  // keys by (key, start).
  std::vector<Statement> incoming_statements_;
  std::map<std::pair<int, Tick>, int64_t> imported_surrogate_keys_;
  std::set<int64_t> erased_surrogate_keys_;
  std::map<int, Tick> erasure_cutoffs_;  // By key; kOpenEnd if permanent.
  std::vector<Erasure> erasures_;
  int64_t next_surrogate_key_ = 1;
};

}  // namespace zipper::oracle
