#include "client/consume/topic_reader.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "absl/time/clock.h"
#include "model/error.h"

namespace zipper::consume {
namespace {

// The approximate memory that librdkafka allocates for a message, besides its key and value.
constexpr uint64_t kMessageOverheadBytes = 320;
constexpr int kPollTimeoutMs = 10;
constexpr char kRecreatedTopicCause[] =
    "the partition no longer has the last message that was loaded, so the topic was recreated or "
    "lost its end, or this is another Kafka cluster";

}  // namespace

absl::StatusOr<std::unique_ptr<TopicReader>> TopicReader::Open(const ConsumeSpec& spec,
                                                               TopicPosition& position) {
  std::unique_ptr<TopicReader> reader(new TopicReader(spec, position));
  // Prefetches about one batch. A fetch must allow for the default message.max.bytes.
  const uint64_t prefetch_bytes = spec.max_batch_bytes / 2;
  ZIPPER_ASSIGN_OR_RETURN(
      reader->client_,
      TopicClient::Open(
          spec.connection, RD_KAFKA_CONSUMER,
          {{"queued.max.messages.kbytes", absl::StrCat(prefetch_bytes >> 10)},
           {"queued.min.messages", absl::StrCat(prefetch_bytes / kMessageOverheadBytes)},
           {"fetch.max.bytes", absl::StrCat(std::max(prefetch_bytes / 4, uint64_t{1} << 20))}}));
  ZIPPER_RETURN_IF_ERROR(reader->Start());
  return reader;
}

TopicReader::~TopicReader() {
  for (const auto& [index, partition] : std::views::enumerate(partitions_)) {
    if (partition.is_started) rd_kafka_consume_stop(topic_.get(), static_cast<int>(index));
  }
}

absl::Status TopicReader::Start() {
  ZIPPER_ASSIGN_OR_RETURN(topic_, client_->OpenTopic(spec_.topic));
  ZIPPER_ASSIGN_OR_RETURN(const int partition_count, client_->FetchPartitionCount(topic_.get()));
  queue_.reset(rd_kafka_queue_new(client_->handle()));
  partitions_.resize(partition_count);
  ZIPPER_RETURN_IF_ERROR(FetchOffsets(RD_KAFKA_OFFSET_BEGINNING, &Partition::start_offset));
  ZIPPER_RETURN_IF_ERROR(RefreshEndOffsets());
  const bool is_first_run = position_.partitions.empty();
  if (std::ssize(position_.partitions) > partition_count && !spec_.allow_offset_reset) {
    return ResetPartition(static_cast<int>(position_.partitions.size()) - 1, kRecreatedTopicCause);
  }
  position_.partitions.resize(partition_count);
  for (int index = 0; index < partition_count; ++index) {
    Partition& partition = partitions_[index];
    partition.initial_end_offset = partition.end_offset;
    int64_t& next_offset = position_.partitions[index].next_offset;
    if (is_first_run) next_offset = partition.start_offset;
    if (next_offset > partition.end_offset) {
      ZIPPER_RETURN_IF_ERROR(ResetPartition(index, kRecreatedTopicCause));
    } else if (next_offset < partition.start_offset) {
      ZIPPER_RETURN_IF_ERROR(ResetPartition(
          index, absl::StrCat("offsets ", next_offset, " to ", partition.start_offset - 1,
                              " were deleted before they were loaded")));
    }
    ZIPPER_RETURN_IF_ERROR(StartPartition(index));
  }
  return absl::OkStatus();
}

absl::Status TopicReader::StartPartition(int index) {
  Partition& partition = partitions_[index];
  if (partition.is_started) rd_kafka_consume_stop(topic_.get(), index);
  const PartitionPosition& position = position_.partitions[index];
  // AcceptMessage verifies the last message.
  partition.fetch_offset =
      position.last_offset >= partition.start_offset ? position.last_offset : position.next_offset;
  partition.is_started =
      rd_kafka_consume_start_queue(topic_.get(), index, partition.fetch_offset, queue_.get()) == 0;
  if (partition.is_started) return absl::OkStatus();
  return client_->MakeRequestError("read topic " + spec_.topic, rd_kafka_last_error());
}

absl::Status TopicReader::ResetPartition(int index, std::string_view cause) {
  const std::string message =
      absl::StrCat("topic ", spec_.topic, ", partition ", index, ": ", ToAbsl(cause));
  if (!spec_.allow_offset_reset) {
    return MakeError(Reason::kBadRequest, message,
                     "; to continue at the partition's first message, pass --allow-offset-reset");
  }
  position_.partitions[index] = {.next_offset = partitions_[index].start_offset};
  spec_.print_notice(
      absl::StrCat(message, "; continuing at offset ", partitions_[index].start_offset));
  return absl::OkStatus();
}

absl::Status TopicReader::FetchOffsets(int64_t logical_offset, int64_t Partition::* member) {
  const int count = static_cast<int>(partitions_.size());
  const kafka::PartitionList list(rd_kafka_topic_partition_list_new(count));
  for (int index = 0; index < count; ++index) {
    rd_kafka_topic_partition_list_add(list.get(), spec_.topic.c_str(), index)->offset =
        logical_offset;
  }
  auto code = rd_kafka_offsets_for_times(client_->handle(), list.get(), kKafkaTimeoutMs);
  for (const rd_kafka_topic_partition_t& entry : std::span(list->elems, list->cnt)) {
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) code = entry.err;
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR && entry.offset < 0) code = RD_KAFKA_RESP_ERR__NO_OFFSET;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
      return client_->MakeRequestError("read the offsets of topic " + spec_.topic, code);
    }
    partitions_.at(entry.partition).*member = entry.offset;
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> TopicReader::AcceptMessage(const TopicMessage& message) {
  const rd_kafka_resp_err_t code = message.handle->err;
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    return MakeError(code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ? Reason::kForbidden
                                                                          : Reason::kUnavailable,
                     "Kafka: cannot read topic ", spec_.topic, ", partition ", message.partition(),
                     ": ", rd_kafka_message_errstr(message.handle.get()));
  }
  const int index = message.partition();
  const bool is_record = code == RD_KAFKA_RESP_ERR_NO_ERROR;
  partitions_.at(index).fetch_offset = message.offset() + (is_record ? 1 : 0);
  const PartitionPosition& position = position_.partitions[index];
  if (!is_record || message.offset() >= position.next_offset) return is_record;
  if (message.offset() != position.last_offset || HashMessage(message) != position.last_hash) {
    ZIPPER_RETURN_IF_ERROR(ResetPartition(index, kRecreatedTopicCause));
    ZIPPER_RETURN_IF_ERROR(StartPartition(index));
  }
  return false;
}

absl::StatusOr<std::vector<TopicMessage>> TopicReader::ReadBatch(const std::atomic<bool>& stop) {
  const absl::Time deadline = absl::Now() + spec_.max_batch_time;
  std::vector<TopicMessage> batch;
  uint64_t batch_bytes = 0;
  while (batch.size() < spec_.max_batch_messages && batch_bytes < spec_.max_batch_bytes && !stop &&
         !(spec_.until_end && IsAtEnd())) {
    TopicMessage message{kafka::KafkaMessage(rd_kafka_consume_queue(queue_.get(), kPollTimeoutMs))};
    if (message.handle) {
      ZIPPER_ASSIGN_OR_RETURN(const bool is_new_record, AcceptMessage(message));
      if (!is_new_record) continue;
      batch_bytes += message.key().size() + message.value().size() + kMessageOverheadBytes;
      batch.push_back(std::move(message));
    } else if (!HasFetchedUpTo(&Partition::end_offset)) {
      ZIPPER_RETURN_IF_ERROR(RefreshEndOffsets());
    }
    if (absl::Now() >= deadline) break;
  }
  if (!stop && !(spec_.until_end && IsAtEnd())) ZIPPER_RETURN_IF_ERROR(RefreshEndOffsets());
  return batch;
}

std::vector<int64_t> TopicReader::GetFetchOffsets() const {
  return std::ranges::to<std::vector>(std::views::transform(partitions_, &Partition::fetch_offset));
}

bool TopicReader::HasFetchedUpTo(int64_t Partition::* member) const {
  return std::ranges::all_of(partitions_, [&](const Partition& partition) {
    return partition.fetch_offset >= partition.*member;
  });
}

uint64_t TopicReader::GetLag() const {
  uint64_t lag = 0;
  for (const auto& [partition, position] : std::views::zip(partitions_, position_.partitions)) {
    lag += std::max<int64_t>(partition.end_offset - position.next_offset, 0);
  }
  return lag;
}

absl::StatusOr<bool> TopicReader::HasPartitionCountChanged() {
  ZIPPER_ASSIGN_OR_RETURN(const int partition_count, client_->FetchPartitionCount(topic_.get()));
  return partition_count != std::ssize(partitions_);
}

}  // namespace zipper::consume
