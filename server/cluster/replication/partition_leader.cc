#include "server/cluster/replication/partition_leader.h"

#include <functional>

#include "absl/time/clock.h"
#include "model/error.h"
#include "server/monitoring/log.h"

namespace zipper::cluster {
namespace {

constexpr absl::Duration kLeaderCheckInterval = absl::Milliseconds(200);
// The delay between two terms. It lets a fenced node learn from the consumer group that it was
// replaced, before it would fence its successor.
constexpr absl::Duration kNextTermDelay = absl::Seconds(1);
// Long, because a failed image leaves its records in the log.
constexpr auto kImageRetryDelay = std::chrono::seconds(30);
// Without this limit, infrequent small writes would exhaust the brokers' file descriptors.
constexpr uint32_t kMaxSegments = 1000;

// Returns the time since the oldest purge was due for deletion from the topic. Negative if it is
// not due yet.
absl::Duration GetPurgeOverdueTime(const PartitionState& state, const Options& options) {
  if (state.first_purge_micros() == 0) return -absl::InfiniteDuration();
  return absl::Now() - absl::FromUnixMicros(state.first_purge_micros()) - options.purge_delay;
}

}  // namespace

PartitionLeader::PartitionLeader(const NodeContext& context, Follower& follower)
    : context_(context),
      follower_(follower),
      thread_(std::bind_front(&PartitionLeader::Run, this)) {}

void PartitionLeader::SetAssigned(bool assigned) {
  const MutexLock lock(mutex_);
  is_assigned_ = assigned;
  if (!assigned && term_) term_->End();
  assignment_changed_.notify_all();
}

void PartitionLeader::Stop() {
  thread_.request_stop();
  SetAssigned(false);
}

bool PartitionLeader::IsAssigned() const {
  const MutexLock lock(mutex_);
  return is_assigned_;
}

std::shared_ptr<LeaderTerm> PartitionLeader::GetActiveTerm() const {
  const MutexLock lock(mutex_);
  return term_ && term_->IsActive() ? term_ : nullptr;
}

absl::Duration PartitionLeader::GetOverdueTime() const {
  const absl::Duration purge_overdue_time =
      GetPurgeOverdueTime(follower_.GetProgress().state, context_.options);
  const MutexLock lock(mutex_);
  return std::max({absl::ZeroDuration(), purge_overdue_time, absl::Now() - trim_failing_since_});
}

bool PartitionLeader::IsGuestWriting() const {
  const FollowerProgress progress = follower_.GetProgress();
  return progress.state.marker().guest() &&
         absl::FromChrono(Clock::now() - progress.last_record_at) <
             2 * context_.options.session_timeout;
}

std::shared_ptr<LeaderTerm> PartitionLeader::WaitForNextTerm(const std::stop_token& stop) {
  LeaderMarker marker;
  marker.set_address(context_.options.advertised_address);
  do {
    const MutexLock lock(mutex_);
    assignment_changed_.wait(mutex_, stop, [&] {
      mutex_.AssumeHeld();
      return is_assigned_;
    });
    if (!stop.stop_requested() && follower_.is_serving() && !IsGuestWriting()) {
      term_ = std::make_shared<LeaderTerm>(context_, follower_, marker);
      return term_;
    }
  } while (SleepUnlessStopped(stop, kLeaderCheckInterval));
  return nullptr;
}

void PartitionLeader::Run(const std::stop_token& stop) {
  while (const std::shared_ptr<LeaderTerm> term = WaitForNextTerm(stop)) {
    const absl::Status status = RunTerm(*term, stop);
    term->End();
    if (!status.ok()) {
      server::Log(server::LogLevel::kWarning, "takeover_failed",
                  {{"partition", follower_.partition()}, {"message", ToStd(status.message())}});
    }
    {
      const MutexLock lock(mutex_);
      term_.reset();
      trim_failing_since_ = absl::InfiniteFuture();
    }
    if (stop.stop_requested() && status.ok()) term->Resign();
    SleepUnlessStopped(stop, kNextTermDelay);
  }
}

absl::Status PartitionLeader::RunTerm(LeaderTerm& term, const std::stop_token& stop) {
  const int partition = follower_.partition();
  ZIPPER_RETURN_IF_ERROR(term.Begin());
  ++takeover_count_;
  server::Log(server::LogLevel::kInfo, "ownership_gained", {{"partition", partition}});
  // Delay trims, so that followers that lag slightly need not rebuild.
  const auto trim_delay =
      absl::ToChronoMilliseconds(std::min(absl::Seconds(10), context_.options.purge_delay / 4));
  Clock::time_point trim_at = Clock::now() + trim_delay;
  int64_t trimmed_offset = 0;
  const auto max_idle_time = absl::ToChronoMilliseconds(context_.options.max_idle_time);
  for (; term.IsActive() && term.ConfirmLeadership(Clock::now() - max_idle_time);
       SleepUnlessStopped(stop, kLeaderCheckInterval)) {
    const PartitionState state = follower_.GetProgress().state;
    absl::Status status;
    if (state.image_begin_offset() > trimmed_offset && Clock::now() >= trim_at) {
      status = TrimLog(state.image_begin_offset());
      if (status.ok()) trimmed_offset = state.image_begin_offset();
      trim_at = Clock::now() + trim_delay;
    } else if (Clock::now() >= std::max(next_image_at_, trim_at) && IsImageDue(state) &&
               ListQuarantinedTables(context_.store, state.last_commits()).empty()) {
      status = term.WritePartitionImage();
      if (status.ok()) {
        ++image_count_;
        server::Log(server::LogLevel::kInfo, "image_written", {{"partition", partition}});
      } else {
        next_image_at_ = Clock::now() + kImageRetryDelay;
      }
      trim_at = Clock::now() + trim_delay;
    }
    if (!status.ok())
      server::Log(server::LogLevel::kWarning, "trim_failed",
                  {{"partition", partition}, {"message", ToStd(status.message())}});
  }
  server::Log(server::LogLevel::kInfo, "ownership_lost", {{"partition", partition}});
  return absl::OkStatus();
}

absl::Status PartitionLeader::TrimLog(int64_t offset) {
  absl::Status status = context_.topic.DeleteRecordsBefore(follower_.partition(), offset);
  if (status.ok()) {
    server::Log(server::LogLevel::kInfo, "trimmed",
                {{"partition", follower_.partition()}, {"offset", offset}});
  }
  const MutexLock lock(mutex_);
  trim_failing_since_ =
      status.ok() ? absl::InfiniteFuture() : std::min(trim_failing_since_, absl::Now());
  return status;
}

bool PartitionLeader::IsImageDue(const PartitionState& state) const {
  if (state.period_count() >= kMaxSegments) return true;
  if (GetPurgeOverdueTime(state, context_.options) >= absl::ZeroDuration()) return true;
  if (state.log_bytes() <= std::max(context_.options.trim_bytes, 2 * state.image_bytes())) {
    return false;
  }
  uint64_t disk_bytes = 0;
  for (const auto& [table, last_commit] : state.last_commits()) {
    const absl::StatusOr<storage::TableView> view = context_.store.GetView(table);
    if (view.ok()) disk_bytes += view->GetInfo().disk_bytes;
  }
  return state.log_bytes() > 2 * disk_bytes;
}

}  // namespace zipper::cluster
