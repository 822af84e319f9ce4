#include "server/cluster/replication/table_repairer.h"

#include <algorithm>
#include <system_error>

#include "model/error.h"
#include "server/monitoring/log.h"

namespace zipper::cluster {
namespace {

constexpr auto kQuarantineScanInterval = std::chrono::seconds(1);
// Long, because each attempt reads the partition's whole log.
constexpr auto kRepairRetryDelay = std::chrono::seconds(30);

}  // namespace

TableRepairer::TableRepairer(const NodeContext& context, int partition)
    : context_(context), directory_(context.state_files.GetRepairDirectory(partition)) {
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

TableRepairer::Action TableRepairer::Poll(const PartitionState& state,
                                          Clock::time_point up_to_date_as_of) {
  if (phase_ == Phase::kIdle) {
    if (Clock::now() >= next_scan_at_) StartRepair(state);
    return Action::kContinue;
  }
  // `state` must include the commits that this node applied as the leader before the quarantine,
  // because the follower does not apply those again.
  if (up_to_date_as_of <= started_at_ ||
      phase_result_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    return Action::kContinue;
  }
  const absl::Status status = phase_result_.get();
  if (!status.ok() || phase_ == Phase::kInstalling) return FinishRepair(status);
  phase_ = Phase::kInstalling;
  phase_result_ =
      std::async(std::launch::async, &TableRepairer::InstallTable, this, state.next_offset());
  return Action::kContinue;
}

void TableRepairer::StartRepair(const PartitionState& state) {
  next_scan_at_ = Clock::now() + kQuarantineScanInterval;
  const std::vector<std::string> tables =
      ListQuarantinedTables(context_.store, state.last_commits());
  if (tables.empty()) return;
  // Round robin, so that a table whose repair always fails does not starve the others.
  const auto next_table = std::ranges::upper_bound(tables, table_);
  table_ = next_table == tables.end() ? tables.front() : *next_table;
  server::Log(server::LogLevel::kWarning, "repairing", {{"table", table_}});
  phase_ = Phase::kReplaying;
  started_at_ = Clock::now();
  stop_source_ = std::stop_source();
  replay_.emplace(context_, table_, state.log_id(), directory_);
  phase_result_ = std::async(std::launch::async, &TableReplay::ConsumeUntil, &*replay_,
                             state.next_offset(), stop_source_.get_token());
}

absl::Status TableRepairer::InstallTable(int64_t end_offset) {
  if (!IsQuarantined(context_.store, table_)) return absl::OkStatus();
  ZIPPER_RETURN_IF_ERROR(replay_->ConsumeUntil(end_offset, stop_source_.get_token()));
  ZIPPER_ASSIGN_OR_RETURN(const auto image, replay_->StageImage(stop_source_.get_token()));
  const MutexLock lock(install_mutex_);
  if (!IsQuarantined(context_.store, table_)) return absl::OkStatus();
  ZIPPER_RETURN_IF_ERROR(context_.store.ApplyCommit(*image));
  server::Log(server::LogLevel::kInfo, "repaired", {{"table", table_}});
  return absl::OkStatus();
}

TableRepairer::Action TableRepairer::FinishRepair(const absl::Status& status) {
  const bool was_installing = std::exchange(phase_, Phase::kIdle) == Phase::kInstalling;
  replay_.reset();
  if (status.ok()) return Action::kRestart;
  server::Log(server::LogLevel::kError, "repair_failed",
              {{"table", table_}, {"message", ToStd(status.message())}});
  next_scan_at_ = Clock::now() + kRepairRetryDelay;
  return was_installing && !IsQuarantined(context_.store, table_) ? Action::kStopServing
                                                                  : Action::kContinue;
}

TableRepairer::Action TableRepairer::WaitForInstall(const std::string& table,
                                                    const std::stop_token& stop) {
  if (phase_ != Phase::kInstalling || table != table_) return Action::kContinue;
  const std::stop_callback forward_stop(stop, [this] { stop_source_.request_stop(); });
  return FinishRepair(phase_result_.get());
}

void TableRepairer::Cancel() {
  stop_source_.request_stop();
  if (phase_result_.valid()) phase_result_.get().IgnoreError();
  replay_.reset();
  phase_ = Phase::kIdle;
}

absl::Status TableRepairer::RunWithoutRepairs(absl::FunctionRef<absl::Status()> drop) {
  const MutexLock lock(install_mutex_);
  return drop();
}

}  // namespace zipper::cluster
