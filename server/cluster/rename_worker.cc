#include "server/cluster/rename_worker.h"

#include <utility>

#include "model/cancellation.h"
#include "model/error.h"
#include "model/mutex.h"
#include "server/monitoring/log.h"

namespace zipper::cluster {
namespace {

constexpr absl::Duration kRenameCheckInterval = absl::Milliseconds(100);
// Longer, because each attempt may copy a table.
constexpr absl::Duration kRenameRetryDelay = absl::Seconds(3);

}  // namespace

RenameWorker::RenameWorker(storage::RenameSteps& store, LeadershipPredicate is_leader)
    : store_(store),
      is_leader_(std::move(is_leader)),
      thread_(std::bind_front(&RenameWorker::Run, this)) {}

void RenameWorker::Run(const std::stop_token& stop) {
  CancellationFlag is_stopped = false;
  const std::stop_callback cancel_on_stop(stop, [&] { is_stopped = true; });
  const CancellationScope scope(&is_stopped);
  for (absl::Duration delay; SleepUnlessStopped(stop, delay);) {
    delay = kRenameCheckInterval;
    for (const storage::PendingRename& rename : store_.ListPendingRenames()) {
      const absl::Status status = RunSteps(rename);
      if (status.ok() || is_stopped) continue;
      delay = kRenameRetryDelay;
      server::Log(server::LogLevel::kWarning, "rename_failed",
                  {{"table", rename.table}, {"message", ToStd(status.message())}});
    }
  }
}

absl::Status RenameWorker::RunSteps(const storage::PendingRename& rename) const {
  if (is_leader_(rename.new_name)) ZIPPER_RETURN_IF_ERROR(store_.CopyRenamedTable(rename));
  return is_leader_(rename.table) ? store_.EndRename(rename) : absl::OkStatus();
}

}  // namespace zipper::cluster
