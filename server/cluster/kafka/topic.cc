#include "server/cluster/kafka/topic.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <climits>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "model/error.h"

namespace zipper::cluster {
namespace {

constexpr int kAdminTimeoutMs = 15'000;
constexpr int64_t kMaxBatchBytes = 1'000'000;  // librdkafka's limit on one batch.

using KafkaEvent = KafkaPtr<rd_kafka_event_t, rd_kafka_event_destroy>;

TopicConfig GetRequiredConfig() {
  return {{"cleanup.policy", "delete"},
          {"retention.ms", "-1"},
          {"retention.bytes", "-1"},
          {"unclean.leader.election.enable", "false"}};
}

int64_t GetSegmentMs(const Options& options) {
  return absl::ToInt64Milliseconds(options.segment_duration());
}

absl::StatusOr<KafkaEvent> RunAdminRequest(
    rd_kafka_t* admin, std::string_view action, int timeout_ms,
    absl::FunctionRef<void(const rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)> send_request) {
  const KafkaPtr<rd_kafka_queue_t, rd_kafka_queue_destroy> queue(rd_kafka_queue_new(admin));
  const KafkaPtr<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
      rd_kafka_AdminOptions_new(admin, RD_KAFKA_ADMIN_OP_ANY));
  rd_kafka_AdminOptions_set_request_timeout(options.get(), timeout_ms, nullptr, 0);
  send_request(options.get(), queue.get());
  KafkaEvent event(rd_kafka_queue_poll(queue.get(), 2 * timeout_ms));
  const auto code = event ? rd_kafka_event_error(event.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT;
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return MakeKafkaError(action, code);
  return event;
}

}  // namespace

absl::Status ValidateTopicConfig(const Options& options, int replica_count,
                                 const TopicConfig& config) {
  const auto get_text = [&](const std::string& name) {
    const auto it = config.find(name);
    return it == config.end() ? "unset" : it->second;
  };
  const auto get_integer = [&](const std::string& name) {
    int64_t value = 0;
    return absl::SimpleAtoi(get_text(name), &value) ? value : 0;
  };
  std::vector<std::string> violations;
  const auto require = [&](bool is_valid, const std::string& name, const auto&... expected) {
    if (!is_valid)
      violations.push_back(absl::StrCat(name, " is ", get_text(name), ", not ", expected...));
  };
  for (const auto& [name, value] : GetRequiredConfig())
    require(get_text(name) == value, name, value);
  require(get_integer("max.message.bytes") >= kMaxBatchBytes, "max.message.bytes", kMaxBatchBytes,
          " or more");
  require(get_integer("segment.ms") <= GetSegmentMs(options), "segment.ms", GetSegmentMs(options),
          " or less (half of --kafka-purge-delay)");
  if (!options.allow_one_replica) {
    require(get_integer("min.insync.replicas") >= 2, "min.insync.replicas", "2 or more");
  }
  if (replica_count < (options.allow_one_replica ? 1 : 2) ||
      replica_count < get_integer("min.insync.replicas")) {
    violations.push_back(absl::StrCat("it has too few replicas (", replica_count, ")"));
  }
  if (violations.empty()) return absl::OkStatus();
  return MakeError(Reason::kNotConfigured, "Kafka topic ", options.topic,
                   " is unsafe: ", absl::StrJoin(violations, "; "));
}

absl::StatusOr<std::unique_ptr<Topic>> Topic::Open(const Options& options) {
  std::unique_ptr<Topic> topic(new Topic(options));
  // End offsets must include open transactions, because the last stable offset can trail an
  // acknowledged commit.
  ZIPPER_ASSIGN_OR_RETURN(
      topic->admin_client_,
      CreateClient(options, RD_KAFKA_CONSUMER, {{"isolation.level", "read_uncommitted"}}));
  ZIPPER_RETURN_IF_ERROR(AddErrorContext(options.brokers, topic->FetchMetadata()));
  char* id = rd_kafka_clusterid(topic->admin_client_.get(), kAdminTimeoutMs);
  if (id == nullptr) return MakeKafkaError("read the cluster's id", RD_KAFKA_RESP_ERR__TIMED_OUT);
  topic->kafka_cluster_id_ = id;
  rd_kafka_mem_free(topic->admin_client_.get(), id);
  return topic;
}

absl::Status Topic::FetchMetadata() {
  // Requesting all topics keeps a missing one out of librdkafka's metadata cache.
  const rd_kafka_metadata_t* metadata = nullptr;
  const auto code = rd_kafka_metadata(admin_client_.get(), 1, nullptr, &metadata, kAdminTimeoutMs);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return MakeKafkaError("reach a broker", code);
  const KafkaPtr<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata_owner(metadata);
  broker_count_ = metadata->broker_cnt;
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    if (topic.topic != options_.topic) continue;
    partition_count_ = topic.partition_cnt;
    min_replica_count_ = INT_MAX;
    for (const auto& partition : std::span(topic.partitions, topic.partition_cnt)) {
      min_replica_count_ = std::min(min_replica_count_, partition.replica_cnt);
    }
  }
  return absl::OkStatus();
}

absl::Status Topic::Initialize(bool may_create) {
  if (partition_count_ == 0 && !may_create) {
    return MakeError(Reason::kNotConfigured, "Kafka has no topic ", options_.topic,
                     ", which this data directory was replicating");
  }
  if (partition_count_ == 0) ZIPPER_RETURN_IF_ERROR(CreateTopic());
  // Retry, because a new topic propagates to the brokers asynchronously.
  const absl::Time deadline = absl::Now() + absl::Milliseconds(kAdminTimeoutMs);
  absl::StatusOr<TopicConfig> config = MakeKafkaError("find the topic", RD_KAFKA_RESP_ERR__NOENT);
  while (true) {
    ZIPPER_RETURN_IF_ERROR(FetchMetadata());
    if (partition_count_ > 0) config = FetchConfig();
    if (config.ok()) break;
    if (absl::Now() > deadline) return config.status();
    absl::SleepFor(absl::Milliseconds(100));
  }
  ZIPPER_RETURN_IF_ERROR(ValidateTopicConfig(options_, min_replica_count_, *config));
  ZIPPER_ASSIGN_OR_RETURN(reader_client_, CreateReaderClient(options_));
  admin_topic_.reset(rd_kafka_topic_new(admin_client_.get(), options_.topic.c_str(), nullptr));
  reader_topic_.reset(rd_kafka_topic_new(reader_client_.get(), options_.topic.c_str(), nullptr));
  RefreshTopicMetadata(reader_client_.get(), reader_topic_.get());
  return absl::OkStatus();
}

absl::Status Topic::CreateTopic() const {
  const int replica_count = std::min(broker_count_, 3);
  if (replica_count < 2 && !options_.allow_one_replica) {
    return MakeError(Reason::kNotConfigured,
                     "Kafka has one broker, so the log would have one replica; for a trial, pass "
                     "--kafka-allow-one-replica");
  }
  std::array<char, 512> error{};
  const KafkaPtr<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> topic(
      rd_kafka_NewTopic_new(options_.topic.c_str(), static_cast<int>(options_.partition_count),
                            replica_count, error.data(), error.size()));
  if (!topic) return MakeError(Reason::kBadRequest, "Kafka: ", error.data());
  TopicConfig config = GetRequiredConfig();
  config["min.insync.replicas"] = absl::StrCat(std::min(replica_count, 2));
  config["segment.ms"] = absl::StrCat(GetSegmentMs(options_));
  config["max.message.bytes"] = "1048588";
  config["compression.type"] = "producer";
  for (const auto& [name, value] : config) {
    rd_kafka_NewTopic_set_config(topic.get(), name.c_str(), value.c_str());
  }
  ZIPPER_ASSIGN_OR_RETURN(const KafkaEvent event,
                          RunAdminRequest(admin_client_.get(), "create the topic", kAdminTimeoutMs,
                                          [&](const auto* options, auto* queue) {
                                            rd_kafka_NewTopic_t* new_topic = topic.get();
                                            rd_kafka_CreateTopics(admin_client_.get(), &new_topic,
                                                                  1, options, queue);
                                          }));
  size_t count = 0;
  const auto code =
      rd_kafka_topic_result_error(*rd_kafka_CreateTopics_result_topics(event.get(), &count));
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR || code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) {
    return absl::OkStatus();
  }
  return MakeKafkaError(absl::StrCat("create topic ", options_.topic), code);
}

absl::StatusOr<TopicConfig> Topic::FetchConfig() const {
  constexpr std::string_view kAction = "read the topic's configuration";
  const KafkaPtr<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> resource(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, options_.topic.c_str()));
  ZIPPER_ASSIGN_OR_RETURN(
      const KafkaEvent event,
      RunAdminRequest(
          admin_client_.get(), kAction, kAdminTimeoutMs, [&](const auto* options, auto* queue) {
            rd_kafka_ConfigResource_t* resource_pointer = resource.get();
            rd_kafka_DescribeConfigs(admin_client_.get(), &resource_pointer, 1, options, queue);
          }));
  size_t count = 0;
  const auto* result = *rd_kafka_DescribeConfigs_result_resources(event.get(), &count);
  const auto code = rd_kafka_ConfigResource_error(result);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return MakeKafkaError(kAction, code);
  const rd_kafka_ConfigEntry_t** entries = rd_kafka_ConfigResource_configs(result, &count);
  TopicConfig config;
  for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
    const char* value = rd_kafka_ConfigEntry_value(entry);
    if (value != nullptr) config[rd_kafka_ConfigEntry_name(entry)] = value;
  }
  return config;
}

int Topic::GetPartition(std::string_view table) const {
  return static_cast<int>(XXH3_64bits(table.data(), table.size()) % partition_count_);
}

std::unique_ptr<PartitionReader> Topic::NewReader(int partition, int64_t offset) const {
  return std::make_unique<PartitionReader>(reader_topic_.get(), partition, offset);
}

absl::StatusOr<std::vector<int64_t>> Topic::FetchStartOffsets(absl::Duration timeout) const {
  return FetchOffsetsWithRetries(RD_KAFKA_OFFSET_BEGINNING, timeout);
}

absl::StatusOr<std::vector<int64_t>> Topic::FetchEndOffsets(absl::Duration timeout) const {
  // Connection errors accumulate in these queues unless they are polled.
  rd_kafka_poll(admin_client_.get(), 0);
  rd_kafka_poll(reader_client_.get(), 0);
  return FetchOffsetsWithRetries(RD_KAFKA_OFFSET_END, timeout);
}

// Retries because a partition briefly has no leader after its creation or a broker failure.
absl::StatusOr<std::vector<int64_t>> Topic::FetchOffsetsWithRetries(int64_t logical_offset,
                                                                    absl::Duration timeout) const {
  constexpr absl::Duration kRetryDelay = absl::Milliseconds(100);
  const absl::Time deadline = absl::Now() + timeout;
  while (true) {
    auto offsets = FetchOffsets(logical_offset, std::max(kRetryDelay, deadline - absl::Now()));
    if (offsets.ok() || absl::Now() > deadline) return offsets;
    absl::SleepFor(kRetryDelay);
    RefreshTopicMetadata(admin_client_.get(), admin_topic_.get());
  }
}

// Unlike rd_kafka_query_watermark_offsets, rd_kafka_offsets_for_times honors its timeout.
absl::StatusOr<std::vector<int64_t>> Topic::FetchOffsets(int64_t logical_offset,
                                                         absl::Duration timeout) const {
  const PartitionList list(rd_kafka_topic_partition_list_new(partition_count_));
  for (int partition = 0; partition < partition_count_; ++partition) {
    rd_kafka_topic_partition_list_add(list.get(), options_.topic.c_str(), partition)->offset =
        logical_offset;
  }
  auto code = rd_kafka_offsets_for_times(admin_client_.get(), list.get(),
                                         static_cast<int>(absl::ToInt64Milliseconds(timeout)));
  std::vector<int64_t> offsets(partition_count_);
  for (const auto& entry : std::span(list->elems, list->cnt)) {
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) code = entry.err;
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR && entry.offset < 0) code = RD_KAFKA_RESP_ERR__NO_OFFSET;
    offsets[entry.partition] = entry.offset;
  }
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return MakeKafkaError("read the topic's offsets", code);
  return offsets;
}

absl::Status Topic::DeleteRecordsBefore(int partition, int64_t offset) const {
  constexpr std::string_view kAction = "delete old records";
  const PartitionList list(rd_kafka_topic_partition_list_new(1));
  rd_kafka_topic_partition_list_add(list.get(), options_.topic.c_str(), partition)->offset = offset;
  const KafkaPtr<rd_kafka_DeleteRecords_t, rd_kafka_DeleteRecords_destroy> request(
      rd_kafka_DeleteRecords_new(list.get()));
  ZIPPER_ASSIGN_OR_RETURN(
      const KafkaEvent event,
      RunAdminRequest(admin_client_.get(), kAction, 3000, [&](const auto* options, auto* queue) {
        rd_kafka_DeleteRecords_t* request_pointer = request.get();
        rd_kafka_DeleteRecords(admin_client_.get(), &request_pointer, 1, options, queue);
      }));
  const auto code = rd_kafka_DeleteRecords_result_offsets(event.get())->elems->err;
  return code == RD_KAFKA_RESP_ERR_NO_ERROR ? absl::OkStatus() : MakeKafkaError(kAction, code);
}

}  // namespace zipper::cluster
