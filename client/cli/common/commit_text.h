// How `loads` and `watch` describe a commit.
#pragma once

#include <string>
#include <string_view>

#include "model/commit_event.h"

namespace zipper::cli {

// Returns "load", "undo" and so on; "unknown" for a kind that was not recorded or is newer.
std::string_view GetCommitKindName(CommitKind kind);
// Returns the event's description, after the loads that it undid or redid.
std::string DescribeCommit(const CommitEvent& event);
// Whether the event's receipt has its counts. Release 0.1.0 kept none for an undo or a redo.
inline bool HasCounts(const CommitEvent& event) {
  return event.receipt.has_value() && event.description.empty();
}

}  // namespace zipper::cli
