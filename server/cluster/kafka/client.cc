#include "server/cluster/kafka/client.h"

#include <syslog.h>

#include "absl/time/clock.h"
#include "model/error.h"
#include "server/monitoring/log.h"

namespace zipper::cluster {
namespace {

// An open transaction blocks the partition's readers for up to this long after its producer dies.
constexpr absl::Duration kTransactionTimeout = absl::Seconds(15);
constexpr int kAttemptTimeoutMs = 500;

void LogKafkaMessage(const rd_kafka_t* /*handle*/, int level, const char* /*facility*/,
                     const char* text) {
  if (level <= LOG_ERR) server::Log(server::LogLevel::kWarning, "kafka", {{"message", text}});
}

void ConfigureServerClient(rd_kafka_conf_t* conf) {
  rd_kafka_conf_set(conf, "client.id", "zipperd", nullptr, 0);
  rd_kafka_conf_set_log_cb(conf, LogKafkaMessage);
  // By default each broken connection is logged twice more. Calls report their own errors.
  rd_kafka_conf_set_error_cb(conf, [](rd_kafka_t*, int, const char*, void*) {});
}

absl::Status ToStatus(const rd_kafka_error_t* error) {
  return MakeError(Reason::kUnavailable, "Kafka: ", rd_kafka_error_string(error));
}

using KafkaErrorPtr = KafkaPtr<rd_kafka_error_t, rd_kafka_error_destroy>;

}  // namespace

absl::StatusOr<ClientHandle> CreateClient(const Options& options, rd_kafka_type_t type,
                                          ClientConfig config,
                                          const kafka::ClientCustomizer& customize) {
  return kafka::OpenClient(options, type, config, [&](rd_kafka_conf_t* conf) {
    ConfigureServerClient(conf);
    if (customize) customize(conf);
  });
}

void RefreshTopicMetadata(rd_kafka_t* handle, rd_kafka_topic_t* topic) {
  const rd_kafka_metadata_t* metadata = nullptr;
  if (rd_kafka_metadata(handle, 0, topic, &metadata, kAttemptTimeoutMs) ==
      RD_KAFKA_RESP_ERR_NO_ERROR) {
    rd_kafka_metadata_destroy(metadata);
  }
}

absl::StatusOr<std::unique_ptr<TransactionalProducer>> TransactionalProducer::Open(
    const Options& options, int partition, const std::atomic<bool>& cancelled) {
  std::unique_ptr<TransactionalProducer> producer(new TransactionalProducer(partition, cancelled));
  const auto register_delivery_callback = [&](rd_kafka_conf_t* conf) {
    rd_kafka_conf_set_opaque(conf, &producer->last_offset_);
    rd_kafka_conf_set_dr_msg_cb(
        conf, [](rd_kafka_t*, const rd_kafka_message_t* message, void* last_offset) {
          *static_cast<int64_t*>(last_offset) = message->offset;
        });
  };
  ZIPPER_ASSIGN_OR_RETURN(
      producer->handle_,
      CreateClient(
          options, RD_KAFKA_PRODUCER,
          {{"transactional.id", absl::StrCat(options.topic, "-", partition)},
           {"transaction.timeout.ms", absl::StrCat(absl::ToInt64Milliseconds(kTransactionTimeout))},
           {"acks", "all"},
           {"linger.ms", "0"},
           {"retry.backoff.ms", "20"},
           // Twice the size of a transaction. The default is 1 GiB.
           {"queue.buffering.max.kbytes", "8192"}},
          register_delivery_callback));
  rd_kafka_t* handle = producer->handle_.get();
  producer->topic_.reset(rd_kafka_topic_new(handle, options.topic.c_str(), nullptr));
  ZIPPER_RETURN_IF_ERROR(producer->RunWithRetries(rd_kafka_init_transactions));
  RefreshTopicMetadata(handle, producer->topic_.get());
  return producer;
}

absl::Status TransactionalProducer::RunWithRetries(rd_kafka_error_t* (*operation)(rd_kafka_t*,
                                                                                  int)) {
  const absl::Time deadline = absl::Now() + kTransactionTimeout;
  while (true) {
    const KafkaErrorPtr error(operation(handle_.get(), kAttemptTimeoutMs));
    if (!error) return absl::OkStatus();
    if (rd_kafka_error_is_retriable(error.get()) == 0 || cancelled_ || absl::Now() > deadline) {
      return ToStatus(error.get());
    }
  }
}

absl::StatusOr<int64_t> TransactionalProducer::WriteTransaction(
    const std::vector<std::string>& records) {
  if (const KafkaErrorPtr error{rd_kafka_begin_transaction(handle_.get())}) {
    return ToStatus(error.get());
  }
  for (const std::string& record : records) {
    if (rd_kafka_produce(topic_.get(), partition_, RD_KAFKA_MSG_F_COPY,
                         const_cast<char*>(record.data()), record.size(), nullptr, 0,
                         nullptr) != 0) {
      return MakeKafkaError("write", rd_kafka_last_error());
    }
  }
  ZIPPER_RETURN_IF_ERROR(RunWithRetries(rd_kafka_commit_transaction));
  return last_offset_;
}

absl::StatusOr<ClientHandle> CreateReaderClient(const Options& options) {
  return kafka::OpenReaderClient(
      options, {{"max.partition.fetch.bytes", "4194304"}, {"queued.max.messages.kbytes", "16384"}},
      ConfigureServerClient);
}

PartitionReader::PartitionReader(rd_kafka_topic_t* topic, int partition, int64_t offset)
    : topic_(topic), partition_(partition) {
  // This fails only for a negative partition or offset.
  rd_kafka_consume_start(topic, partition, offset);
}

PartitionReader::~PartitionReader() { rd_kafka_consume_stop(topic_, partition_); }

KafkaMessage PartitionReader::Next(absl::Duration timeout) {
  return KafkaMessage(
      rd_kafka_consume(topic_, partition_, static_cast<int>(absl::ToInt64Milliseconds(timeout))));
}

}  // namespace zipper::cluster
