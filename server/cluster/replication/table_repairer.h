#pragma once

#include <filesystem>
#include <future>
#include <optional>
#include <stop_token>
#include <string>

#include "model/mutex.h"
#include "server/cluster/replication/table_replay.h"

namespace zipper::cluster {

// Replaces a partition's quarantined tables with copies from the log, one at a time. A repair runs
// on another thread in two phases:
//
//  1. It replays the log up to the follower's offset. The follower skips the table's commits.
//  2. It replays the records that the follower has consumed since, and installs the table. The
//     follower blocks if it reaches another record of that table.
//
// Only the follower's thread may call the methods, except RunWithoutRepairs.
class TableRepairer {
 public:
  // What the follower must do next.
  enum class Action : uint8_t {
    kContinue,
    kRestart,      // A table was installed, so the pending commits that skip it must be read again.
    kStopServing,  // An installation failed after it had removed the quarantined table.
  };

  // Removes the files of an interrupted repair.
  TableRepairer(const NodeContext& context, int partition);
  ~TableRepairer() { Cancel(); }
  TableRepairer(const TableRepairer&) = delete;
  TableRepairer& operator=(const TableRepairer&) = delete;

  // Starts a repair or its next phase, if one is due. `state` and `up_to_date_as_of` are the
  // follower's progress. Does not wait for a running phase.
  Action Poll(const PartitionState& state, Clock::time_point up_to_date_as_of);
  // Call it before consuming a record of `table`. Waits if `table` is in phase 2.
  Action WaitForInstall(const std::string& table, const std::stop_token& stop);
  void Cancel();

  // Calls `drop` while no table is being installed, so that a repair cannot revert it. Thread-safe.
  absl::Status RunWithoutRepairs(absl::FunctionRef<absl::Status()> drop);

 private:
  enum class Phase : uint8_t { kIdle, kReplaying, kInstalling };

  void StartRepair(const PartitionState& state);
  absl::Status InstallTable(int64_t end_offset);
  Action FinishRepair(const absl::Status& status);

  const NodeContext& context_;
  const std::filesystem::path directory_;
  Mutex install_mutex_;

  Phase phase_ = Phase::kIdle;
  Clock::time_point next_scan_at_;
  Clock::time_point started_at_;
  std::string table_;  // Of the current repair, or else of the last one.
  std::optional<TableReplay> replay_;
  std::stop_source stop_source_;
  std::future<absl::Status> phase_result_;
};

}  // namespace zipper::cluster
