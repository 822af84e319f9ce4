#include "server/cluster/kafka/consumer_group.h"

#include <span>

#include "model/error.h"
#include "server/monitoring/log.h"

namespace zipper::cluster {

absl::StatusOr<std::unique_ptr<ConsumerGroup>> ConsumerGroup::Start(const Options& options,
                                                                    Callbacks callbacks) {
  std::unique_ptr<ConsumerGroup> group(new ConsumerGroup(options.topic, std::move(callbacks)));
  const int64_t session_timeout_ms = absl::ToInt64Milliseconds(options.session_timeout);
  ZIPPER_ASSIGN_OR_RETURN(
      group->handle_, CreateClient(options, RD_KAFKA_CONSUMER,
                                   {{"group.id", options.topic},
                                    {"partition.assignment.strategy", "cooperative-sticky"},
                                    {"session.timeout.ms", absl::StrCat(session_timeout_ms)},
                                    // Members learn of a rebalance from their next heartbeat.
                                    {"heartbeat.interval.ms", "500"},
                                    // Bounds how long a rebalance waits for an unresponsive member.
                                    {"max.poll.interval.ms", absl::StrCat(2 * session_timeout_ms)},
                                    {"enable.auto.commit", "false"}},
                                   [&](rd_kafka_conf_t* conf) {
                                     rd_kafka_conf_set_opaque(conf, group.get());
                                     rd_kafka_conf_set_rebalance_cb(conf, OnRebalance);
                                   }));
  rd_kafka_poll_set_consumer(group->handle_.get());
  group->thread_ = std::jthread(std::bind_front(&ConsumerGroup::Run, group.get()));
  return group;
}

void ConsumerGroup::OnRebalance(rd_kafka_t* handle, rd_kafka_resp_err_t event,
                                rd_kafka_topic_partition_list_t* partitions, void* group) {
  const bool assigned = event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
  static_cast<ConsumerGroup*>(group)->was_ever_assigned_ |= assigned;
  for (const auto& entry : std::span(partitions->elems, partitions->cnt)) {
    static_cast<ConsumerGroup*>(group)->callbacks_.on_assignment(entry.partition, assigned);
  }
  // The protocol requires a response. An empty assignment keeps this consumer from fetching.
  const PartitionList no_partitions(rd_kafka_topic_partition_list_new(0));
  const KafkaPtr<rd_kafka_error_t, rd_kafka_error_destroy> error(
      assigned ? rd_kafka_incremental_assign(handle, no_partitions.get())
               : rd_kafka_incremental_unassign(handle, no_partitions.get()));
  if (error)
    server::Log(server::LogLevel::kWarning, "kafka",
                {{"message", rd_kafka_error_string(error.get())}});
}

void ConsumerGroup::Run(const std::stop_token& stop) {
  const PartitionList topics(rd_kafka_topic_partition_list_new(1));
  rd_kafka_topic_partition_list_add(topics.get(), topic_.c_str(), RD_KAFKA_PARTITION_UA);
  bool is_member = false;
  while (!stop.stop_requested()) {
    if (const bool is_eligible = callbacks_.is_eligible(); is_eligible != is_member) {
      const auto code = is_eligible ? rd_kafka_subscribe(handle_.get(), topics.get())
                                    : rd_kafka_unsubscribe(handle_.get());
      if (code == RD_KAFKA_RESP_ERR_NO_ERROR) is_member = is_eligible;
    }
    if (const KafkaMessage event{rd_kafka_consumer_poll(handle_.get(), 100)}) {
      server::Log(server::LogLevel::kWarning, "kafka",
                  {{"message", rd_kafka_message_errstr(event.get())}});
    }
  }
  rd_kafka_consumer_close(handle_.get());
  // librdkafka 2.0 aborts when destroying a member that joined but never got an assignment. The
  // process is about to exit, so disable the handle's logging and leak it.
  if (!was_ever_assigned_) rd_kafka_set_log_level(handle_.release(), 0);
}

}  // namespace zipper::cluster
