#include "client/publish/publish.h"

#include <algorithm>
#include <array>
#include <stop_token>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "client/publish/publish_run.h"
#include "client/sources/job_reporter.h"
#include "model/cancellation.h"
#include "model/error.h"

namespace zipper::publish {
namespace {

// An idle follower runs this often, to report that it is alive and to notice a dropped target.
constexpr absl::Duration kMaxIdleTime = absl::Seconds(30);
// Bounds the rate of transactions on the target while commits arrive continuously.
constexpr absl::Duration kMinRunInterval = absl::Milliseconds(200);
constexpr absl::Duration kMaxTransientRetryDelay = absl::Seconds(2);
constexpr absl::Duration kFailedWatchDelay = absl::Milliseconds(500);
constexpr absl::Duration kStopPollInterval = absl::Milliseconds(50);

sources::JobReporter MakeReporter(Client& client, const PublishSpec& spec,
                                  const TargetAddress& address) {
  return {client, spec.table, sources::JobKind::kPublish,
          absl::StrCat(address.url.FormatLocation(), "/", address.FormatTableName())};
}

bool IsTransient(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsAborted(status) ||
         absl::IsDeadlineExceeded(status) || HasReason(status, Reason::kBusy);
}

// Sleeps until `deadline`, a stop request on `stop_token`, or the thread's cancellation.
void SleepUntil(absl::Time deadline, const std::stop_token& stop_token = {}) {
  while (absl::Now() < deadline && !IsCancelled() && !stop_token.stop_requested()) {
    absl::SleepFor(std::min(kStopPollInterval, deadline - absl::Now()));
  }
}

// Returns at the first commit after `last_run`, after kMaxIdleTime, or when the thread is
// cancelled. Also returns if the watch fails; the next run then finds the cause.
void WaitForCommit(Client& client, const PublishResult& last_run) {
  std::stop_source watch_stop_source;
  const std::jthread timer(
      [&, flag = CancellationScope::current_flag()](const std::stop_token& stop_token) {
        const CancellationScope scope(flag);
        SleepUntil(absl::Now() + kMaxIdleTime, stop_token);
        watch_stop_source.request_stop();
      });
  const absl::Status status = client.Watch(
      last_run.table, last_run.position, watch_stop_source.get_token(),
      [](WatchUpdate& update) { return update.event ? absl::CancelledError() : absl::OkStatus(); });
  if (!absl::IsCancelled(status)) SleepUntil(absl::Now() + kFailedWatchDelay);
}

}  // namespace

std::string_view GetModeName(PublishMode mode) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"none", "incremental", "resync", "rebuild", "create"});
  return kNames.at(std::to_underlying(mode));
}

absl::Status ValidatePublishSpec(const PublishSpec& spec) {
  return ResolveTargetAddress(spec).status();
}

absl::StatusOr<PublishResult> PublishTable(Client& client, const PublishSpec& spec,
                                           const std::function<void(uint64_t)>& on_progress) {
  constexpr int kMaxAttempts = 3;
  ZIPPER_ASSIGN_OR_RETURN(const TargetAddress address, ResolveTargetAddress(spec));
  absl::StatusOr<PublishResult> result;
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    result = RunPublish(client, spec, address, on_progress);
    if (!HasReason(result.status(), Reason::kConcurrentChange)) break;
  }
  if (!spec.dry_run) MakeReporter(client, spec, address).ReportEnd(result.status()).IgnoreError();
  return result;
}

absl::Status FollowTable(Client& client, PublishSpec spec,
                         const std::function<void(const absl::StatusOr<PublishResult>&)>& on_run) {
  ZIPPER_ASSIGN_OR_RETURN(const TargetAddress address, ResolveTargetAddress(spec));
  sources::JobReporter reporter = MakeReporter(client, spec, address);
  bool has_succeeded = false;
  absl::Duration retry_delay = kMinRunInterval;
  absl::Status last_outcome;
  while (!IsCancelled()) {
    const absl::Time start_time = absl::Now();
    const absl::StatusOr<PublishResult> result = RunPublish(client, spec, address, {});
    if (!result.ok() && IsCancelled()) break;
    last_outcome = result.status();
    if (!result.ok() && !has_succeeded && !IsTransient(last_outcome)) {
      return reporter.ReportEnd(last_outcome);
    }
    reporter.ReportProgress(last_outcome);
    on_run(result);
    if (result.ok()) {
      has_succeeded = true;
      spec.resync = false;
      retry_delay = kMinRunInterval;
      WaitForCommit(client, *result);
      SleepUntil(start_time + kMinRunInterval);
    } else {
      retry_delay = std::min(2 * retry_delay,
                             IsTransient(last_outcome) ? kMaxTransientRetryDelay : kMaxIdleTime);
      SleepUntil(absl::Now() + retry_delay);
    }
  }
  reporter.ReportEnd(last_outcome).IgnoreError();
  return absl::OkStatus();
}

}  // namespace zipper::publish
