// Counts how often scenarios reach the states that the randomized test exists for, so that a change
// of the generator cannot disable a check unnoticed.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string_view>

#include "tests/oracle/reference_table.h"

namespace zipper::oracle {

enum class Case : uint8_t {
  kPatch,
  kPatchEvent,
  kRowFlowsThroughPatch,
  kCorrection,
  kCorrectionCoversLaterLoad,
  kUndoOfCorrection,
  kClosesKeyRejection,
  kAllowClose,
  kRowTime,
  kIgnoredRowTime,
  kTypeChange,
  kKeyOrderChange,
  kPolicyChange,
  kDefault,
  kAlterDryRun,
  kNotConvertibleRejection,
  kMultiKeyErase,
  kRename,
  kClone,
  kPastRead,
  kPastReadAfterUndo,
  kPastReadAfterConversion,
  kPastReadOfPrunedTable,
  kIncrementalScan,
  kIncrementalScanRemovesKey,
  kResync,
  kColumnFilter,
};

// In the order of Case.
inline constexpr auto kCaseDescriptions = std::to_array<std::string_view>({
    "a patch changes a chain",
    "a feed's patch changes a chain",
    "a late row changes what a later patch inherits",
    "a correction changes a chain",
    "a correction overrides a later load",
    "the undo of a correction changes a chain",
    "a range is rejected with CLOSES_KEY",
    "allow_close admits such a range",
    "a snapshot's row time starts a version",
    "a snapshot's row time is ignored",
    "a type change converts a value",
    "a type change reorders the keys",
    "a policy change splits or merges versions",
    "a default fills earlier versions",
    "an alter is a dry run",
    "a write is rejected with NOT_CONVERTIBLE",
    "an erase of several keys removes versions",
    "a table with versions is renamed",
    "a table with versions is cloned",
    "a past table differs from the current one",
    "the same, after an undo or a redo",
    "the same, after a conversion",
    "the same, on a pruned table",
    "ScanSince returns some keys but not all",
    "ScanSince removes a key from the copy",
    "ScanSince requires a resynchronization",
    "a column filter selects some versions but not all",
});

class Coverage {
 public:
  void CountIf(bool condition, Case reached_case) { counts_[reached_case] += condition ? 1 : 0; }
  // Counts the cases of `action`, which had `outcome` and changed `before` into `after`.
  void CountWrite(const Action& action, const WriteOutcome& outcome, const ReferenceTable& before,
                  const ReferenceTable& after);
  int GetCount(Case reached_case) const {
    return counts_.contains(reached_case) ? counts_.at(reached_case) : 0;
  }

 private:
  void CountLoad(const ReferenceTable& before, const ReferenceTable& after);
  void CountAlter(const AlterStep& step, const ReferenceTable& before, const ReferenceTable& after);

  std::map<Case, int> counts_;
};

}  // namespace zipper::oracle
