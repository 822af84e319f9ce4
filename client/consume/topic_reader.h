// Reads all partitions of a topic in batches, without a consumer group.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "client/consume/consume_spec.h"
#include "client/consume/topic_client.h"
#include "client/consume/topic_message.h"
#include "client/consume/topic_position.h"

namespace zipper::consume {

// After an error, only a new reader may continue. Not thread-safe.
class TopicReader {
 public:
  // Starts reading at `position`, and extends it to all partitions. If the topic no longer has the
  // position of a partition, Open or ReadBatch fails, or with `spec.allow_offset_reset` moves it to
  // the partition's start. Both arguments must outlive the reader.
  static absl::StatusOr<std::unique_ptr<TopicReader>> Open(const ConsumeSpec& spec,
                                                           TopicPosition& position);
  TopicReader(const TopicReader&) = delete;
  TopicReader& operator=(const TopicReader&) = delete;
  ~TopicReader();

  // Returns the next messages, each partition's in order. Returns at a batch limit of `spec`, when
  // `stop` is set, or with `spec.until_end` when IsAtEnd.
  absl::StatusOr<std::vector<TopicMessage>> ReadBatch(const std::atomic<bool>& stop);
  // Returns each partition's offset after the last batch, and after the transaction markers and
  // aborted messages that follow it.
  std::vector<int64_t> GetFetchOffsets() const;
  // Whether all messages that the topic had at Open were read.
  bool IsAtEnd() const { return HasFetchedUpTo(&Partition::initial_end_offset); }
  // Returns the number of offsets between the position and the topic's end at the last batch.
  uint64_t GetLag() const;
  absl::StatusOr<bool> HasPartitionCountChanged();

 private:
  struct Partition {
    int64_t start_offset = 0;
    int64_t initial_end_offset = 0;
    int64_t end_offset = 0;
    int64_t fetch_offset = 0;  // That of the next message.
    bool is_started = false;
  };

  TopicReader(const ConsumeSpec& spec, TopicPosition& position)
      : spec_(spec), position_(position) {}

  absl::Status Start();
  absl::Status StartPartition(int index);
  absl::Status ResetPartition(int index, std::string_view cause);
  // Stores each partition's RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END in `member`.
  absl::Status FetchOffsets(int64_t logical_offset, int64_t Partition::* member);
  // The request also wakes librdkafka's fetcher, which sleeps for a second after its queue fills.
  absl::Status RefreshEndOffsets() {
    return FetchOffsets(RD_KAFKA_OFFSET_END, &Partition::end_offset);
  }
  bool HasFetchedUpTo(int64_t Partition::* member) const;
  // Returns whether `message` is a record that follows the position.
  absl::StatusOr<bool> AcceptMessage(const TopicMessage& message);

  const ConsumeSpec& spec_;
  TopicPosition& position_;
  std::unique_ptr<TopicClient> client_;
  kafka::TopicHandle topic_;
  kafka::KafkaPtr<rd_kafka_queue_t, rd_kafka_queue_destroy> queue_;
  std::vector<Partition> partitions_;
};

}  // namespace zipper::consume
