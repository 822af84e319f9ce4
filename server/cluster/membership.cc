#include "server/cluster/membership.h"

#include "absl/time/clock.h"
#include "model/error.h"
#include "server/cluster/replication/follower.h"
#include "server/cluster/replication/leader_term.h"
#include "server/monitoring/log.h"

namespace zipper::cluster {
namespace {

constexpr absl::Duration kKafkaTimeout = absl::Seconds(60);
constexpr int kMaxJoinAttempts = 5;

absl::Status MakeWrongClusterError(const std::string& detail) {
  return MakeError(Reason::kNotConfigured,
                   "the data directory belongs to another cluster: ", detail);
}

absl::Status CheckMembership(const Membership& stored, const Membership& expected) {
  if (stored.kafka_cluster_id() != expected.kafka_cluster_id() ||
      stored.topic() != expected.topic()) {
    return MakeWrongClusterError(absl::StrCat("it was replicating topic ", stored.topic(),
                                              " of Kafka cluster ", stored.kafka_cluster_id()));
  }
  if (stored.partition_count() != expected.partition_count()) {
    return MakeWrongClusterError(absl::StrCat("its topic had ", stored.partition_count(),
                                              " partitions, not ", expected.partition_count()));
  }
  return absl::OkStatus();
}

// Checks that `states` refer to the logs that `topic` holds now. A topic that was deleted and
// recreated has the same name, but different log ids.
absl::Status CheckLogIdentity(const Topic& topic, const std::vector<PartitionState>& states) {
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<int64_t> start_offsets,
                          topic.FetchStartOffsets(kKafkaTimeout));
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<int64_t> end_offsets,
                          topic.FetchEndOffsets(kKafkaTimeout));
  std::vector<std::unique_ptr<PartitionReader>> readers(states.size());
  for (int partition = 0; partition < topic.partition_count(); ++partition) {
    const PartitionState& state = states[partition];
    if (state.next_offset() > end_offsets[partition] ||
        (state.log_id() != 0 && end_offsets[partition] == 0)) {
      return MakeWrongClusterError(
          absl::StrCat("it has read past the end of partition ", partition,
                       ", so the topic was recreated or has lost records"));
    }
    if (start_offsets[partition] < end_offsets[partition]) {
      readers[partition] = topic.NewReader(partition, start_offsets[partition]);
    }
  }
  for (int partition = 0; partition < topic.partition_count(); ++partition) {
    if (!readers[partition]) continue;
    const KafkaMessage message = readers[partition]->Next(kKafkaTimeout);
    if (!message) return MakeKafkaError("read the topic", RD_KAFKA_RESP_ERR__TIMED_OUT);
    // The follower checks the log id of each record too, and handles a concurrent trim.
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) continue;
    ZIPPER_ASSIGN_OR_RETURN(const Record first_record,
                            ParseRecord({static_cast<const char*>(message->payload), message->len},
                                        /*log_id=*/0, topic.partition_count()));
    const uint64_t stored_log_id = states[partition].log_id();
    if (stored_log_id != 0 && stored_log_id != GetLogId(first_record))
      return MakeWrongClusterError("the topic was recreated");
  }
  return absl::OkStatus();
}

absl::Status WaitUntilCaughtUp(const Follower& follower) {
  const auto is_serving_or_failed = [](const FollowerProgress& progress) {
    return progress.is_serving || !progress.error.ok();
  };
  while (!follower.WaitUntil(is_serving_or_failed, absl::Seconds(1))) {
    if (absl::FromChrono(Clock::now() - follower.GetProgress().last_record_at) > kKafkaTimeout) {
      return MakeKafkaError("read the topic", RD_KAFKA_RESP_ERR__TIMED_OUT);
    }
  }
  return follower.GetError();
}

// Returns the partition's local tables that are not in the log. `is_retry` means that an earlier
// attempt was interrupted, so the log may hold some of them already.
absl::StatusOr<std::vector<std::string>> ListUnpublishedTables(const NodeContext& context,
                                                               const Follower& follower,
                                                               bool is_retry) {
  const LastCommitMap last_commits = follower.GetProgress().state.last_commits();
  std::vector<std::string> tables;
  for (const std::string& table : context.ListLocalTables(follower.partition())) {
    if (IsQuarantined(context.store, table)) {
      return MakeError(Reason::kDamaged, "table ", table,
                       " is corrupt, so it cannot be written to the log; restore or drop it "
                       "without --kafka, or start this node on an empty data directory");
    }
    const auto last_commit = last_commits.find(table);
    if (last_commit == last_commits.end()) {
      tables.push_back(table);
      continue;
    }
    ZIPPER_ASSIGN_OR_RETURN(const std::optional<LastCommit> local_last_commit,
                            GetLocalLastCommit(context.store, table));
    if (!is_retry || last_commit->second.table_id() != local_last_commit->table_id() ||
        last_commit->second.commit_number() < local_last_commit->commit_number()) {
      return MakeError(Reason::kTableExists,
                       "both the cluster and the data directory have a table ", table,
                       "; drop one of the two, or start this node on an empty data directory");
    }
  }
  return tables;
}

// Writes the partition's unpublished tables to the log in a guest term, during which the assigned
// leader waits. Sets `is_retry` once the log may hold any of them.
absl::Status PublishPartition(const NodeContext& context, Follower& follower, bool& is_retry) {
  LeaderMarker marker;
  marker.set_guest(true);
  LeaderTerm term(context, follower, marker);
  ZIPPER_RETURN_IF_ERROR(term.Begin());
  const auto tables = ListUnpublishedTables(context, follower, is_retry);
  absl::Status status = tables.status();
  is_retry = true;
  for (size_t i = 0; status.ok() && i < tables->size(); ++i) {
    server::Log(server::LogLevel::kInfo, "joining", {{"table", (*tables)[i]}});
    status = term.PublishTable((*tables)[i]);
  }
  term.Resign();
  return status;
}

absl::Status PublishLocalTables(const NodeContext& context, Membership& membership,
                                std::vector<PartitionState>& states) {
  // These followers apply no commits, so that no table of the cluster can replace a local one.
  const FollowerSet follower_set(context, states, /*apply_commits=*/false);
  const bool is_resumed = membership.joining();
  for (const auto& follower : follower_set.followers()) {
    ZIPPER_RETURN_IF_ERROR(WaitUntilCaughtUp(*follower));
    ZIPPER_RETURN_IF_ERROR(ListUnpublishedTables(context, *follower, is_resumed).status());
  }
  membership.set_joining(true);
  ZIPPER_RETURN_IF_ERROR(context.state_files.WriteMembership(membership));
  for (const auto& follower : follower_set.followers()) {
    const int partition = follower->partition();
    if (context.ListLocalTables(partition).empty()) continue;
    bool is_retry = is_resumed;
    for (int attempt = 1;; ++attempt) {
      const absl::Status status = PublishPartition(context, *follower, is_retry);
      if (status.ok()) break;
      if (attempt == kMaxJoinAttempts || HasReason(status, Reason::kTableExists)) return status;
      absl::SleepFor(absl::Seconds(1));
    }
    states[partition].set_log_id(follower->GetProgress().state.log_id());
    ZIPPER_RETURN_IF_ERROR(context.state_files.WritePartitionState(partition, states[partition]));
  }
  membership.set_joining(false);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<PartitionState>> JoinCluster(const NodeContext& context,
                                                        Membership membership) {
  Membership expected;
  expected.set_kafka_cluster_id(context.topic.kafka_cluster_id());
  expected.set_topic(context.options.topic);
  expected.set_partition_count(context.topic.partition_count());
  const bool is_member = !membership.topic().empty();
  std::vector<PartitionState> states(context.topic.partition_count());
  if (is_member) {
    ZIPPER_RETURN_IF_ERROR(CheckMembership(membership, expected));
    for (int partition = 0; partition < context.topic.partition_count(); ++partition) {
      ZIPPER_ASSIGN_OR_RETURN(states[partition], context.state_files.ReadPartitionState(partition));
    }
  } else {
    membership = expected;
  }
  ZIPPER_RETURN_IF_ERROR(CheckLogIdentity(context.topic, states));
  if (is_member && !membership.joining()) return states;
  if (membership.joining() || !context.store.ListTables().empty()) {
    ZIPPER_RETURN_IF_ERROR(PublishLocalTables(context, membership, states));
  }
  ZIPPER_RETURN_IF_ERROR(context.state_files.WriteMembership(membership));
  return states;
}

}  // namespace zipper::cluster
