#include "client/cli/common/commit_text.h"

#include <array>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace zipper::cli {

std::string_view GetCommitKindName(CommitKind kind) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"unknown", "create", "load", "undo", "redo", "alter", "prune", "unarchive", "erase", "lift",
       "rename", "clone", "restore"});
  static_assert(kNames.size() == std::to_underlying(CommitKind::kRestore) + 1);
  return kNames.at(std::to_underlying(kind));
}

std::string DescribeCommit(const CommitEvent& event) {
  if (!event.receipt) return event.description;
  const std::vector<LoadNumber>& loads =
      event.kind == CommitKind::kRedo ? event.receipt->redone : event.receipt->undone;
  if (loads.empty()) return event.description;
  const auto append_number = [](std::string* out, LoadNumber load) {
    absl::StrAppend(out, Number(load));
  };
  return absl::StrCat(event.kind == CommitKind::kLoad ? "replaces " : "",
                      loads.size() == 1 ? "load " : "loads ",
                      absl::StrJoin(loads, " ", append_number),
                      event.description.empty() ? "" : "; ", event.description);
}

}  // namespace zipper::cli
