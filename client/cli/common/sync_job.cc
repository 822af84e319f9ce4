#include "client/cli/common/sync_job.h"

#include "client/sources/job_reporter.h"
#include "model/error.h"

namespace zipper::cli {

absl::StatusOr<sources::SyncResult> RunSyncJob(Client& client, sources::SyncSpec spec,
                                               const PasswordFlags& password_flags,
                                               const std::function<void(uint64_t)>& on_progress) {
  const auto sync = [&]() -> absl::StatusOr<sources::SyncResult> {
    ZIPPER_ASSIGN_OR_RETURN(spec.password, password_flags.ReadPassword());
    return sources::SyncTable(client, spec, on_progress);
  };
  absl::StatusOr<sources::SyncResult> result = sync();
  if (!spec.dry_run) {
    sources::JobReporter reporter(client, spec.table, sources::JobKind::kSync,
                                  sources::MakeSyncJobName(spec));
    reporter.ReportEnd(result.status()).IgnoreError();
  }
  return result;
}

}  // namespace zipper::cli
