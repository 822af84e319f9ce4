#include "model/chain_diff.h"

#include <algorithm>

#include "model/assert.h"

namespace zipper {
namespace {

// Drops the versions of `chain` that end by `time`. Returns the version that covers `time`, or
// null, and lowers `next_bound` to the chain's next start or end.
const Version* AdvanceChain(std::span<const Version>& chain, Time time, Time& next_bound) {
  while (!chain.empty() && chain.front().end <= time) chain = chain.subspan(1);
  if (chain.empty()) return nullptr;
  const bool covers = chain.front().start <= time;
  next_bound = std::min(next_bound, covers ? chain.front().end : chain.front().start);
  return covers ? &chain.front() : nullptr;
}

}  // namespace

ChangeKind ClassifyChange(const Version* before, const Version* after) {
  ZIPPER_ASSERT(before != nullptr || after != nullptr);
  if (before == nullptr) return ChangeKind::kInserted;
  if (after == nullptr) return ChangeKind::kDeleted;
  return before->row == after->row ? ChangeKind::kRenumbered : ChangeKind::kChanged;
}

void DiffChains(std::span<const Version> before, std::span<const Version> after,
                absl::FunctionRef<void(const ChainChange&)> visit, Arena* arena) {
  for (Time time = Time::Beginning(); time != Time::Open();) {
    ChainChange change{.start = time, .end = Time::Open()};
    change.before = AdvanceChain(before, time, change.end);
    change.after = AdvanceChain(after, time, change.end);
    time = change.end;
    if (change.before == nullptr && change.after == nullptr) continue;
    if (arena != nullptr) {
      if (change.before != nullptr) arena->RecordRead(change.before->row);
      if (change.after != nullptr) arena->RecordRead(change.after->row);
    }
    change.kind = ClassifyChange(change.before, change.after);
    if (change.kind != ChangeKind::kRenumbered || change.NeedsRestamp()) visit(change);
  }
}

}  // namespace zipper
