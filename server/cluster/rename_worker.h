#pragma once

#include <functional>
#include <string_view>
#include <thread>

#include "storage/store.h"

namespace zipper::cluster {

// Runs this node's steps of the pending renames on a background thread: the leader of the new name
// copies the table, and the leader of the old name then drops it. Each learns of the other's step
// from the log, so a rename ends even if its caller or either leader fails.
class RenameWorker {
 public:
  using LeadershipPredicate = std::function<bool(std::string_view table)>;

  RenameWorker(storage::RenameSteps& store, LeadershipPredicate is_leader);

 private:
  void Run(const std::stop_token& stop);
  absl::Status RunSteps(const storage::PendingRename& rename) const;

  storage::RenameSteps& store_;
  const LeadershipPredicate is_leader_;
  std::jthread thread_;
};

}  // namespace zipper::cluster
