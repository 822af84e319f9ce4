#include "server/cluster/kafka_cluster.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "model/cancellation.h"
#include "model/error.h"
#include "server/cluster/fenced_writer.h"
#include "server/cluster/kafka/consumer_group.h"
#include "server/cluster/membership.h"
#include "server/cluster/rename_worker.h"
#include "server/cluster/replication/partition_leader.h"
#include "server/monitoring/sampler.h"

namespace zipper::cluster {
namespace {

// A call that waits for a follower checks for cancellation this often.
constexpr absl::Duration kWaitSlice = absl::Milliseconds(50);
// A read uses the node's current state once no Kafka poll has succeeded for this long.
constexpr absl::Duration kKafkaResponseTimeout = absl::Seconds(1);
constexpr absl::Duration kCatchUpTimeout = absl::Seconds(10);

// Decides, for one waiting call, whether Kafka is down. It counts wait slices and does not read a
// clock, so that a suspension of this process does not count as an outage.
class KafkaOutageDetector {
 public:
  explicit KafkaOutageDetector(const FollowerSet& follower_set)
      : follower_set_(follower_set), successful_poll_count_(follower_set.successful_poll_count()) {}

  void RecordWaitSlice() {
    const uint64_t count = follower_set_.successful_poll_count();
    const bool has_poll_succeeded = std::exchange(successful_poll_count_, count) != count;
    time_without_response_ =
        has_poll_succeeded ? absl::ZeroDuration() : time_without_response_ + kWaitSlice;
  }
  bool IsKafkaDown() const {
    // A single failed poll may only mean that this process was suspended.
    return time_without_response_ >= kKafkaResponseTimeout || follower_set_.failed_poll_count() > 1;
  }

 private:
  const FollowerSet& follower_set_;
  uint64_t successful_poll_count_;
  absl::Duration time_without_response_;
};

// Returns whether `predicate` became true before `deadline` or the call's cancellation. Polling is
// acceptable because only startup and failover wait here.
bool PollUntil(absl::Time deadline, absl::FunctionRef<bool()> predicate) {
  while (!predicate()) {
    if (absl::Now() >= deadline || IsCancelled()) return false;
    absl::SleepFor(absl::Milliseconds(20));
  }
  return true;
}

absl::Status MakeNotCaughtUpError(const Follower& follower) {
  if (const absl::Status error = follower.GetError(); !error.ok()) {
    return MakeError(Reason::kUnavailable, "this node cannot replicate the log: ", error.message());
  }
  return MakeError(Reason::kUnavailable, "this node is still catching up with partition ",
                   follower.partition());
}

absl::Status WaitUntilServing(const Follower& follower, absl::Time deadline) {
  return PollUntil(deadline, [&] { return follower.is_serving(); })
             ? absl::OkStatus()
             : MakeNotCaughtUpError(follower);
}

class KafkaCluster final : public server::Cluster, public storage::CommitLog {
 public:
  KafkaCluster(Options options, StateFiles state_files)
      : options_(std::move(options)), state_files_(std::move(state_files)) {}

  storage::CommitLog* commit_log() override { return this; }

  absl::StatusOr<storage::StoreWriter*> Start(storage::Store& store,
                                              const std::string& address) override {
    if (options_.advertised_address.empty()) options_.advertised_address = address;
    ZIPPER_ASSIGN_OR_RETURN(const Membership membership, state_files_.ReadMembership());
    ZIPPER_ASSIGN_OR_RETURN(topic_, Topic::Open(options_));
    ZIPPER_RETURN_IF_ERROR(topic_->Initialize(/*may_create=*/membership.topic().empty()));
    context_.emplace(NodeContext{options_, *topic_, store, state_files_});
    ZIPPER_ASSIGN_OR_RETURN(std::vector<PartitionState> states, JoinCluster(*context_, membership));
    follower_set_.emplace(*context_, std::move(states), /*apply_commits=*/true);
    for (const auto& follower : follower_set_->followers()) {
      leaders_.push_back(std::make_unique<PartitionLeader>(*context_, *follower));
    }
    fenced_writer_ =
        MakeFencedWriter(store, [this](std::string_view table) { return GetActiveTerm(table); });
    const auto on_assignment = [this](int partition, bool assigned) {
      if (partition < topic_->partition_count()) leaders_[partition]->SetAssigned(assigned);
    };
    ZIPPER_ASSIGN_OR_RETURN(
        consumer_group_,
        ConsumerGroup::Start(options_, {.is_eligible = [this] { return CheckEligibility().ok(); },
                                        .on_assignment = on_assignment}));
    rename_worker_.emplace(store,
                           [this](std::string_view table) { return GetActiveTerm(table).ok(); });
    return fenced_writer_.get();
  }

  void ResignLeadership() override {
    for (const auto& leader : leaders_) leader->Stop();
    // Release the terms before leaving the group, which then assigns their successors.
    for (const auto& leader : leaders_) leader->Join();
    consumer_group_.reset();
  }

  void Stop() override {
    ResignLeadership();
    rename_worker_.reset();
    leaders_.clear();
    follower_set_.reset();
  }

  absl::Status Append(storage::Commit& commit, absl::FunctionRef<absl::Status()> apply) override {
    ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<LeaderTerm> term,
                            GetActiveTerm(commit.header().table));
    return term->Append(commit, apply);
  }

  absl::Status CatchUp(std::string_view table) override {
    const absl::Time deadline = absl::Now() + kCatchUpTimeout;
    if (table.empty()) {
      ZIPPER_RETURN_IF_ERROR(WaitForLatestCommit(table, deadline));
      // That skips a follower that is rebuilding its partition.
      return WaitForCommit(table, /*table_id=*/0, /*commit=*/0, deadline);
    }
    // No table has the id 0, so this waits for the end of the log, even if Kafka is down.
    return WaitForCommit(table, /*table_id=*/0, /*commit=*/1, deadline);
  }

  absl::StatusOr<std::string> GetLeaderAddress(std::string_view table,
                                               absl::Time deadline) override {
    const PartitionLeader& leader = *leaders_[topic_->GetPartition(table)];
    const Follower& follower = follower_set_->GetFollower(table);
    std::string address;
    const auto is_leader_known = [&] {
      address.clear();
      if (leader.GetActiveTerm()) return true;
      if (leader.IsAssigned() || !follower.is_serving()) return false;
      address = follower.GetProgress().state.marker().address();
      return !address.empty() && address != options_.advertised_address;
    };
    if (PollUntil(deadline, is_leader_known)) return address;
    return MakeError(Reason::kNotOwner, "table ", ToPrintable(table),
                     " currently has no known owner; nothing was written, so try again");
  }

  absl::Status WaitForCommit(std::string_view table, uint64_t table_id, uint64_t commit,
                             absl::Time deadline) override {
    if (table.empty()) {
      for (const auto& follower : follower_set_->followers())
        ZIPPER_RETURN_IF_ERROR(WaitUntilServing(*follower, deadline));
      return absl::OkStatus();
    }
    const Follower& follower = follower_set_->GetFollower(table);
    ZIPPER_RETURN_IF_ERROR(WaitUntilServing(follower, deadline));
    if (commit == 0) return absl::OkStatus();
    const auto includes_commit = [&](const LastCommit& last_commit) {
      return last_commit.table_id() == table_id && last_commit.commit_number() >= commit;
    };
    const auto local_last_commit = GetLocalLastCommit(context_->store, table);
    if (local_last_commit.ok() && *local_last_commit && includes_commit(**local_last_commit))
      return absl::OkStatus();
    // The table may have been dropped since `commit`. Only reaching the log's end shows that.
    const Clock::time_point requested_at = Clock::now();
    const auto is_caught_up = [&, name = std::string(table)](const FollowerProgress& progress) {
      const auto last_commit = progress.state.last_commits().find(name);
      return progress.up_to_date_as_of > requested_at ||
             (last_commit != progress.state.last_commits().end() &&
              includes_commit(last_commit->second));
    };
    while (absl::Now() < deadline && !IsCancelled()) {
      follower_set_->RequestPoll();
      if (follower.WaitUntil(is_caught_up, kWaitSlice)) return absl::OkStatus();
    }
    return MakeNotCaughtUpError(follower);
  }

  absl::Status WaitForLatestCommit(std::string_view table, absl::Time deadline) override {
    const Clock::time_point requested_at = Clock::now();
    const auto is_up_to_date = [&](const FollowerProgress& progress) {
      // WaitForCommit, which every read calls too, waits for a follower that is not serving.
      return progress.up_to_date_as_of > requested_at || !progress.is_serving;
    };
    const auto has_nothing_to_apply = [](const FollowerProgress& progress) {
      return progress.is_idle || !progress.error.ok();
    };
    KafkaOutageDetector outage_detector(*follower_set_);
    for (const auto& follower : follower_set_->followers()) {
      if (!table.empty() && follower.get() != &follower_set_->GetFollower(table)) continue;
      while (!IsConfirmedLeader(*follower) && !follower->TestProgress(is_up_to_date)) {
        if (outage_detector.IsKafkaDown() && follower->TestProgress(has_nothing_to_apply)) break;
        if (absl::Now() >= deadline || IsCancelled()) return MakeNotCaughtUpError(*follower);
        follower_set_->RequestPoll();
        if (!follower->WaitUntil(is_up_to_date, kWaitSlice)) outage_detector.RecordWaitSlice();
      }
    }
    return absl::OkStatus();
  }

  absl::Status CheckReady() const override {
    ZIPPER_RETURN_IF_ERROR(CheckEligibility());
    for (const auto& follower : follower_set_->followers()) {
      if (const absl::Duration lag = follower->GetLag(); lag > options_.max_lag) {
        return MakeError(Reason::kUnavailable, "partition ", follower->partition(), " lags by ",
                         absl::ToInt64Seconds(lag), " s");
      }
    }
    return absl::OkStatus();
  }

  void AddMetrics(prometheus::Registry& registry) const override {
    for (const auto& follower : follower_set_->followers()) {
      const PartitionLeader& leader = *leaders_[follower->partition()];
      const FollowerProgress progress = follower->GetProgress();
      const server::Sampler sampler(registry, {{"partition", absl::StrCat(follower->partition())}});
      sampler.AddGauge("zipper_cluster_owner", leader.GetActiveTerm() != nullptr,
                       "1 if this node owns the partition, else 0.");
      sampler.AddGauge("zipper_cluster_lag_seconds", absl::ToDoubleSeconds(follower->GetLag()),
                       "Seconds since this node was last known to have applied every commit.");
      sampler.AddGauge("zipper_cluster_lag_records",
                       std::max<int64_t>(0, progress.end_offset - progress.state.next_offset()),
                       "Log offsets that this node has not consumed yet.");
      sampler.AddGauge("zipper_cluster_log_bytes", progress.state.log_bytes(),
                       "Bytes in the last image and all later records.");
      sampler.AddGauge(
          "zipper_cluster_purge_overdue_seconds", absl::ToDoubleSeconds(leader.GetOverdueTime()),
          "Seconds that erased, pruned or dropped data is overdue for deletion from Kafka.");
      sampler.AddCounter("zipper_cluster_takeovers_total", leader.takeover_count(),
                         "Number of times that this node became the partition's owner.");
      sampler.AddCounter("zipper_cluster_images_total", leader.image_count(),
                         "Number of images that this node wrote.");
    }
  }

 private:
  absl::StatusOr<std::shared_ptr<LeaderTerm>> GetActiveTerm(std::string_view table) const {
    if (auto term = leaders_[topic_->GetPartition(table)]->GetActiveTerm()) return term;
    return MakeError(Reason::kNotOwner, "this node does not currently own table ",
                     ToPrintable(table), "; nothing was written, so try again");
  }

  // Returns whether this node leads the partition of `follower`, and so has every commit. An active
  // term does not prove that, since the node may have been suspended or disconnected. But a
  // successor's term begins only after the session timeout, so a recent poll does.
  bool IsConfirmedLeader(const Follower& follower) const {
    return leaders_[follower.partition()]->GetActiveTerm() &&
           follower.GetLag() < options_.session_timeout / 2;
  }

  // Returns OK if this node may lead partitions. A node that cannot apply the log may not.
  absl::Status CheckEligibility() const {
    for (const auto& follower : follower_set_->followers()) {
      if (!follower->is_serving() || !follower->GetError().ok())
        return MakeNotCaughtUpError(*follower);
    }
    return absl::OkStatus();
  }

  Options options_;
  const StateFiles state_files_;
  std::unique_ptr<Topic> topic_;
  std::optional<NodeContext> context_;
  std::optional<FollowerSet> follower_set_;
  std::vector<std::unique_ptr<PartitionLeader>> leaders_;
  std::unique_ptr<storage::StoreWriter> fenced_writer_;
  std::unique_ptr<ConsumerGroup> consumer_group_;
  std::optional<RenameWorker> rename_worker_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<server::Cluster>> MakeCluster(Options options,
                                                             const std::string& data_dir) {
  StateFiles state_files(data_dir);
  if (!options.brokers.empty()) {
    return std::make_unique<KafkaCluster>(std::move(options), std::move(state_files));
  }
  ZIPPER_ASSIGN_OR_RETURN(const Membership membership, state_files.ReadMembership());
  if (membership.topic().empty()) return std::make_unique<server::Cluster>();
  return MakeError(Reason::kNotConfigured, data_dir, " belongs to the cluster on Kafka topic ",
                   membership.topic(),
                   "; start it with --kafka, or restore a backup to get a single node");
}

}  // namespace zipper::cluster
