#include "server/cluster/replication/table_replay.h"

#include <limits>
#include <system_error>

#include "absl/time/clock.h"
#include "model/cancellation.h"
#include "model/error.h"

namespace zipper::cluster {
namespace {

// The longest wait for the next response from Kafka.
constexpr absl::Duration kReplayTimeout = absl::Seconds(10);

}  // namespace

TableReplay::TableReplay(const NodeContext& context, std::string table, uint64_t log_id,
                         std::filesystem::path directory)
    : context_(context),
      table_(std::move(table)),
      log_id_(log_id),
      directory_(std::move(directory)) {}

TableReplay::~TableReplay() {
  replica_.reset();
  store_.reset();
  std::error_code ignored;  // The next start removes what remains.
  std::filesystem::remove_all(directory_, ignored);
}

absl::Status TableReplay::Open() {
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<int64_t> start_offsets,
                          context_.topic.FetchStartOffsets(kReplayTimeout));
  ZIPPER_ASSIGN_OR_RETURN(
      store_, storage::Store::Open({.data_dir = directory_,
                                    .memory_bytes = storage::StoreOptions::kMinMemoryBytes,
                                    .staging_bytes = std::numeric_limits<int64_t>::max(),
                                    .max_tables = 1}));
  replica_.emplace(MakeInitialState(log_id_), store_.get(), no_local_commits_, table_);
  ZIPPER_ASSIGN_OR_RETURN(client_, CreateReaderClient(context_.options));
  topic_.reset(rd_kafka_topic_new(client_.get(), context_.options.topic.c_str(), nullptr));
  RefreshTopicMetadata(client_.get(), topic_.get());
  const int partition = context_.topic.GetPartition(table_);
  reader_.emplace(topic_.get(), partition, replica_->Restart(start_offsets[partition]));
  return absl::OkStatus();
}

absl::Status TableReplay::ConsumeUntil(int64_t end_offset, const std::stop_token& stop) {
  if (!reader_) ZIPPER_RETURN_IF_ERROR(Open());
  absl::Time deadline = absl::Now() + kReplayTimeout;
  while (replica_->state().next_offset() < end_offset) {
    if (stop.stop_requested()) return MakeCancelledError();
    const KafkaMessage message = reader_->Next(absl::Milliseconds(100));
    if (!message) {
      if (absl::Now() < deadline) continue;
      return MakeKafkaError("read the topic", RD_KAFKA_RESP_ERR__TIMED_OUT);
    }
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      replica_->SkipTo(message->offset);
    } else {
      ZIPPER_ASSIGN_OR_RETURN(const Record record, context_.ParseMessage(*message, log_id_));
      ZIPPER_RETURN_IF_ERROR(
          replica_->Consume(record, message->offset, [&] { return store_->ListTables(); }));
    }
    deadline = absl::Now() + kReplayTimeout;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<storage::Commit>> TableReplay::StageImage(
    const std::stop_token& stop) const {
  std::unique_ptr<storage::Commit> image;
  ZIPPER_RETURN_IF_ERROR(store_->ExportImage(
      table_,
      [&](const storage::CommitHeader& header) -> absl::Status {
        ZIPPER_ASSIGN_OR_RETURN(image, context_.store.NewCommit(header));
        return absl::OkStatus();
      },
      [&](const storage::Mutation& mutation) {
        return stop.stop_requested() ? MakeCancelledError() : image->Add(mutation);
      }));
  return image;
}

}  // namespace zipper::cluster
