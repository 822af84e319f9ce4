#include "client/cli/common/ledger_report.h"

#include "absl/strings/str_join.h"
#include "client/cli/common/commit_text.h"

namespace zipper::cli {
namespace {

const char* GetLoadKindName(const LedgerEntry& load) {
  if (load.correction) return "correction";
  if (load.patch) return "patch";
  return load.snapshot ? "snapshot" : "delta";
}

// A server of release 0.1.0 sends no commit numbers.
Value ToCommitOrNull(uint64_t commit_number) {
  return commit_number == 0 ? Value::Null() : ToIntValue(commit_number);
}

void AddLoadRow(const LedgerEntry& load, Type time_type, Report& report) {
  const auto append_scope_value = [](std::string* out, const NamedValue& scope_value) {
    absl::StrAppend(out, scope_value.column, "=", scope_value.value.value_or(""));
  };
  const std::string scope =
      load.scope_erased ? "(erased)" : absl::StrJoin(load.scope, ",", append_scope_value);
  const Receipt& receipt = load.receipt;
  const Repair* repair = load.repairs.empty() ? nullptr : &load.repairs.back();
  const char* active_state = repair != nullptr ? "redone" : "applied";
  std::optional<Time> last_time = GetLastTime(load);
  // A correction's last time is an exclusive end, and ends are shown inclusive at day grain.
  if (last_time && load.correction && time_type == Type::kDate) --last_time->ticks;
  report.AddRow(
      {ToIntValue(Number(receipt.load)), ToTextValue(GetLoadKindName(load)),
       ToTimeOrNull(GetFirstTime(load)), ToTimeOrNull(last_time), ToIntValue(receipt.rows),
       ToIntValue(receipt.inserted), ToIntValue(receipt.changed), ToIntValue(receipt.deleted),
       ToIntValue(receipt.unchanged), ToTextValue(load.undone() ? "undone" : active_state),
       ToTextOrNull(load.load_id), ToTextOrNull(scope), ToTextOrNull(load.author),
       ToTimestampOrNull(load.committed_at), ToTextOrNull(load.comment),
       repair != nullptr ? ToTextOrNull(repair->author) : Value::Null(),
       repair != nullptr ? ToTimestampOrNull(repair->at) : Value::Null(),
       ToCommitOrNull(load.commit)});
}

const char* GetErasureKindName(ErasureKind kind) {
  if (kind == ErasureKind::kLift) return "lift";
  return kind == ErasureKind::kPermanent ? "permanent-erase" : "erase";
}

// `rows` is the erasure's number of keys.
void AddErasureRow(const Erasure& erasure, uint64_t commit_number, Report& report) {
  const Value null = Value::Null();
  report.AddRow({null, ToTextValue(GetErasureKindName(erasure.kind)), null, null,
                 ToIntValue(erasure.keys), null, null, null, null, ToTextValue("applied"), null,
                 null, ToTextOrNull(erasure.author), ToTimestampOrNull(erasure.at), null, null,
                 null, ToCommitOrNull(commit_number)});
}

// The counts and the state stay NULL, so that sums and filters over the loads are unaffected.
void AddOperationRow(const CommitEvent& event, Report& report) {
  const Value null = Value::Null();
  const std::string description = DescribeCommit(event);
  report.AddRow({null, ToTextValue(GetCommitKindName(event.kind)), null, null, null, null, null,
                 null, null, null, null, null, ToTextOrNull(event.author),
                 ToTimestampOrNull(event.at), ToTextOrNull(description), null, null,
                 ToIntValue(event.commit)});
}

// An erasure's record has no commit number. One that a restore repeated matches no commit.
bool IsCommitOfErasure(const CommitEvent& event, const Erasure& erasure) {
  const CommitKind kind =
      erasure.kind == ErasureKind::kLift ? CommitKind::kLift : CommitKind::kErase;
  return event.kind == kind && event.at && event.author == erasure.author;
}

}  // namespace

Report MakeLedgerReport(const std::vector<LedgerEntry>& ledger,
                        const std::vector<CommitEvent>& commits,
                        const std::vector<Erasure>& erasures, Type time_type) {
  Report report({{"load", Type::kInt},
                 {"kind"},
                 {"from", time_type},
                 {"to", time_type},
                 {"rows", Type::kInt},
                 {"inserted", Type::kInt},
                 {"changed", Type::kInt},
                 {"deleted", Type::kInt},
                 {"unchanged", Type::kInt},
                 {"state"},
                 {"load_id"},
                 {"scope"},
                 {"author"},
                 {"loaded_at", Type::kTimestamp},
                 {"comment"},
                 {"repaired_by"},
                 {"repaired_at", Type::kTimestamp},
                 {"commit", Type::kInt}});
  auto commit = commits.begin();
  auto erasure = erasures.begin();
  const auto add_rows_before = [&](LoadNumber load_number) {
    const auto has_erasure = [&] {
      return erasure != erasures.end() && erasure->after_load < load_number;
    };
    for (; commit != commits.end() && commit->kind != CommitKind::kLoad; ++commit) {
      if (commit->kind == CommitKind::kCreate) continue;
      while (has_erasure() && commit->at && erasure->at < *commit->at &&
             !IsCommitOfErasure(*commit, *erasure)) {
        AddErasureRow(*erasure++, 0, report);
      }
      if (has_erasure() && IsCommitOfErasure(*commit, *erasure)) {
        AddErasureRow(*erasure++, commit->commit, report);
      } else {
        AddOperationRow(*commit, report);
      }
    }
    while (has_erasure()) AddErasureRow(*erasure++, 0, report);
  };
  LoadNumber next_load{1};
  for (const LedgerEntry& load : ledger) {
    add_rows_before(load.receipt.load);
    AddLoadRow(load, time_type, report);
    if (commit != commits.end()) ++commit;
    next_load = LoadNumber{Number(load.receipt.load) + 1};
  }
  // This stops at any load that was committed after `ledger` was read.
  add_rows_before(next_load);
  return report;
}

}  // namespace zipper::cli
