#include "server/cluster/replication/follower.h"

#include <functional>
#include <utility>

#include "model/assert.h"
#include "model/error.h"
#include "server/monitoring/log.h"

namespace zipper::cluster {
namespace {

constexpr auto kSaveInterval = std::chrono::seconds(1);
constexpr auto kEndOffsetPollInterval = std::chrono::seconds(1);
constexpr absl::Duration kOffsetRequestTimeout = absl::Seconds(3);
constexpr size_t kMaxPendingEndOffsets = 1000;

}  // namespace

Follower::Follower(const NodeContext& context, int partition, PartitionState state,
                   bool apply_commits)
    : context_(context),
      partition_(partition),
      apply_commits_(apply_commits),
      repairer_(context, partition),
      replica_(state, apply_commits ? &context.store : nullptr, local_commits_),
      saved_next_offset_(state.next_offset()),
      progress_{.state = std::move(state)},
      thread_(std::bind_front(&Follower::Run, this)) {}

FollowerProgress Follower::GetProgress() const {
  const MutexLock lock(mutex_);
  return progress_;
}

absl::Status Follower::GetError() const {
  const MutexLock lock(mutex_);
  return progress_.error;
}

Clock::time_point Follower::GetUpToDateTime() const {
  const MutexLock lock(mutex_);
  return progress_.up_to_date_as_of;
}

absl::Duration Follower::GetLag() const {
  // While the follower waits for a local commit, no later record can be from another node.
  if (local_commits_.HasWaiter()) return absl::ZeroDuration();
  const MutexLock lock(mutex_);
  return absl::FromChrono(Clock::now() - std::max(progress_.up_to_date_as_of, started_at_));
}

bool Follower::WaitUntil(absl::FunctionRef<bool(const FollowerProgress&)> predicate,
                         absl::Duration timeout) const {
  const MutexLock lock(mutex_);
  return progress_changed_.wait_for(mutex_, absl::ToChronoMilliseconds(timeout), [&] {
    mutex_.AssumeHeld();
    return predicate(progress_);
  });
}

void Follower::OnEndOffset(int64_t offset, Clock::time_point requested_at) {
  const MutexLock lock(mutex_);
  progress_.end_offset = offset;
  if (!pending_end_offsets_.empty() && (pending_end_offsets_.back().offset == offset ||
                                        pending_end_offsets_.size() == kMaxPendingEndOffsets)) {
    pending_end_offsets_.pop_back();
  }
  pending_end_offsets_.push_back({offset, requested_at});
  PopReachedEndOffsets();
  progress_changed_.notify_all();
}

void Follower::PopReachedEndOffsets() {
  while (progress_.error.ok() && !pending_end_offsets_.empty() &&
         pending_end_offsets_.front().offset <= applied_offset_) {
    progress_.up_to_date_as_of = pending_end_offsets_.front().requested_at;
    pending_end_offsets_.pop_front();
  }
}

void Follower::Run(const std::stop_token& stop) {
  absl::Duration backoff = absl::Seconds(1);
  while (!stop.stop_requested()) {
    const absl::Status status = ReadPartition(stop);
    if (status.ok() || (absl::IsAborted(status) && ReasonOf(status).empty())) continue;
    {
      const MutexLock lock(mutex_);
      const absl::Status error = AddErrorContext(absl::StrCat("partition ", partition_), status);
      if (error != progress_.error)
        server::Log(server::LogLevel::kError, "cannot_follow",
                    {{"message", ToStd(error.message())}});
      // Back off, because each retry may read a large commit again.
      backoff = progress_.error.ok() ? absl::Seconds(1) : std::min(2 * backoff, absl::Seconds(8));
      progress_.error = error;
      progress_changed_.notify_all();
    }
    SleepUnlessStopped(stop, backoff);
  }
  SaveState().IgnoreError();  // On failure, the next start replays more records.
}

absl::Status Follower::ReadPartition(const std::stop_token& stop) {
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<int64_t> start_offsets,
                          context_.topic.FetchStartOffsets(kOffsetRequestTimeout));
  const auto reader =
      context_.topic.NewReader(partition_, replica_.Restart(start_offsets[partition_]));
  if (replica_.state().has_rebuilding_from()) {
    server::Log(server::LogLevel::kInfo, "rebuilding", {{"partition", partition_}});
    repairer_.Cancel();
    StopServing();
  }
  bool at_end = false;
  while (!stop.stop_requested()) {
    const KafkaMessage message = reader->Next(absl::Milliseconds(is_serving_ ? 250 : 50));
    if (message) {
      at_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
      ZIPPER_RETURN_IF_ERROR(ConsumeMessage(*message, stop));
    }
    if (Clock::now() - saved_at_ > kSaveInterval) ZIPPER_RETURN_IF_ERROR(SaveState());
    ZIPPER_RETURN_IF_ERROR(PublishProgress(at_end, /*is_idle=*/at_end || !message));
    if (apply_commits_ && is_serving_) {
      ZIPPER_RETURN_IF_ERROR(RunRepairAction(repairer_.Poll(replica_.state(), GetUpToDateTime())));
    }
  }
  return absl::OkStatus();
}

// The follower serves again once it has reached the log's end and verified the tables' last
// commits.
void Follower::StopServing() {
  catch_up_started_at_ = Clock::now();
  const MutexLock lock(mutex_);
  is_serving_ = progress_.is_serving = false;
  progress_.state = replica_.state();
}

absl::Status Follower::RunRepairAction(TableRepairer::Action action) {
  if (action == TableRepairer::Action::kContinue) return absl::OkStatus();
  if (action == TableRepairer::Action::kStopServing) StopServing();
  return absl::AbortedError("the repair of a table has ended");
}

absl::Status Follower::ConsumeMessage(const rd_kafka_message_t& message,
                                      const std::stop_token& stop) {
  if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    replica_.SkipTo(message.offset);
    return absl::OkStatus();
  }
  ZIPPER_ASSIGN_OR_RETURN(const Record record,
                          context_.ParseMessage(message, replica_.state().log_id()));
  {
    const MutexLock lock(mutex_);
    progress_.is_idle = false;
  }
  const Header& header =
      record.has_chunk() ? record.chunk().header() : record.commit_end().header();
  ZIPPER_RETURN_IF_ERROR(RunRepairAction(repairer_.WaitForInstall(header.table(), stop)));
  ZIPPER_RETURN_IF_ERROR(replica_.Consume(record, message.offset, [&] {
    return apply_commits_ ? context_.ListLocalTables(partition_) : std::vector<std::string>();
  }));
  {
    const MutexLock lock(mutex_);
    progress_.last_record_at = Clock::now();
  }
  // Any record but a chunk ends its transaction. Only Kafka's control record follows, which
  // librdkafka would take a whole fetch to report.
  if (!record.has_chunk()) transaction_end_offset_ = message.offset + 2;
  // Save the state after a drop: a restored table may return with the same table id, and the
  // commits from before the drop must not be replayed onto it.
  const bool is_drop = record.has_commit_end() && GetCommitKind(record.commit_end().header()) ==
                                                      storage::CommitHeader::Kind::kDrop;
  return is_drop ? SaveState() : absl::OkStatus();
}

absl::Status Follower::PublishProgress(bool at_end, bool is_idle) {
  const PartitionState& state = replica_.state();
  if (at_end && state.has_rebuilding_from()) {
    return MakeError(Reason::kDamaged, "the records before offset ", state.rebuilding_from(),
                     " were deleted from the topic, and no image follows them");
  }
  const bool caught_up =
      !is_serving_ && !state.has_rebuilding_from() && GetUpToDateTime() > catch_up_started_at_;
  if (caught_up)
    ZIPPER_RETURN_IF_ERROR(replica_.VerifyLastCommits(context_.ListLocalTables(partition_)));

  const MutexLock lock(mutex_);
  if (caught_up) is_serving_ = progress_.is_serving = true;
  if (at_end || state.next_offset() > progress_.state.next_offset())
    progress_.error = absl::OkStatus();
  progress_.state = state;
  progress_.is_idle = is_idle;
  applied_offset_ = std::max(state.next_offset(), transaction_end_offset_);
  PopReachedEndOffsets();
  progress_changed_.notify_all();
  return absl::OkStatus();
}

absl::Status Follower::SaveState() {
  if (!apply_commits_ || replica_.state().next_offset() == saved_next_offset_)
    return absl::OkStatus();
  ZIPPER_RETURN_IF_ERROR(context_.state_files.WritePartitionState(partition_, replica_.state()));
  saved_next_offset_ = replica_.state().next_offset();
  saved_at_ = Clock::now();
  return absl::OkStatus();
}

FollowerSet::FollowerSet(const NodeContext& context, std::vector<PartitionState> states,
                         bool apply_commits)
    : context_(context) {
  ZIPPER_ASSERT(std::ssize(states) == context.topic.partition_count());
  for (PartitionState& state : states) {
    const int partition = static_cast<int>(followers_.size());
    if (apply_commits && IsStoreBehind(context.store, state.last_commits())) {
      server::Log(server::LogLevel::kWarning, "store_behind_log", {{"partition", partition}});
      state = MakeInitialState(state.log_id());
    }
    followers_.push_back(
        std::make_unique<Follower>(context, partition, std::move(state), apply_commits));
  }
  thread_ = std::jthread(std::bind_front(&FollowerSet::PollEndOffsets, this));
}

FollowerSet::~FollowerSet() {
  for (const auto& follower : followers_) follower->RequestStop();
}

Follower& FollowerSet::GetFollower(std::string_view table) const {
  return *followers_[context_.topic.GetPartition(table)];
}

void FollowerSet::RequestPoll() {
  const MutexLock lock(mutex_);
  is_poll_requested_ = true;
  poll_requested_.notify_all();
}

void FollowerSet::PollEndOffsets(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const Clock::time_point requested_at = Clock::now();
    const absl::StatusOr<std::vector<int64_t>> end_offsets =
        context_.topic.FetchEndOffsets(kOffsetRequestTimeout);
    if (!end_offsets.ok()) {
      // The failed poll took kOffsetRequestTimeout, so the next one needs no delay.
      ++failed_poll_count_;
      continue;
    }
    ++successful_poll_count_;
    failed_poll_count_ = 0;
    for (const auto& follower : followers_)
      follower->OnEndOffset((*end_offsets)[follower->partition()], requested_at);
    const MutexLock lock(mutex_);
    poll_requested_.wait_for(mutex_, stop, kEndOffsetPollInterval, [&] {
      mutex_.AssumeHeld();
      return std::exchange(is_poll_requested_, false);
    });
  }
}

}  // namespace zipper::cluster
