#include "client/consume/dead_letter_writer.h"

#include <array>
#include <string>
#include <tuple>
#include <utility>

#include "model/error.h"

namespace zipper::consume {

absl::StatusOr<std::unique_ptr<DeadLetterWriter>> DeadLetterWriter::Open(const ConsumeSpec& spec) {
  std::unique_ptr<DeadLetterWriter> writer(new DeadLetterWriter(spec));
  // The queue holds at most one batch, and the broker enforces the topic's size limit.
  ZIPPER_ASSIGN_OR_RETURN(writer->client_,
                          TopicClient::Open(spec.connection, RD_KAFKA_PRODUCER,
                                            {{"acks", "all"},
                                             {"message.timeout.ms", absl::StrCat(kKafkaTimeoutMs)},
                                             {"queue.buffering.max.messages", "10000000"},
                                             {"message.max.bytes", "100000000"}}));
  ZIPPER_ASSIGN_OR_RETURN(writer->topic_, writer->client_->OpenTopic(spec.dead_letter_topic));
  ZIPPER_RETURN_IF_ERROR(AddErrorContext(
      "--dead-letter-topic", writer->client_->FetchPartitionCount(writer->topic_.get()).status()));
  return writer;
}

absl::Status DeadLetterWriter::Write(const TopicMessage& message) {
  rd_kafka_headers_t* original_headers = nullptr;
  const bool has_headers = rd_kafka_message_headers(message.handle.get(), &original_headers) ==
                           RD_KAFKA_RESP_ERR_NO_ERROR;
  kafka::KafkaPtr<rd_kafka_headers_t, rd_kafka_headers_destroy> headers(
      has_headers ? rd_kafka_headers_copy(original_headers) : rd_kafka_headers_new(0));
  for (const auto& [name, value] : std::to_array<std::pair<const char*, std::string>>(
           {{"zipper.topic", spec_.topic},
            {"zipper.partition", absl::StrCat(message.partition())},
            {"zipper.offset", absl::StrCat(message.offset())},
            {"zipper.timestamp",
             absl::StrCat(rd_kafka_message_timestamp(message.handle.get(), nullptr))},
            {"zipper.table", spec_.table},
            {"zipper.reason", ReasonOf(message.error)},
            {"zipper.error", std::string(message.error.message())}})) {
    rd_kafka_header_remove(headers.get(), name);
    rd_kafka_header_add(headers.get(), name, -1, value.data(), std::ssize(value));
  }
  const rd_kafka_message_t& original = *message.handle;
  const auto code = rd_kafka_producev(client_->handle(), RD_KAFKA_V_RKT(topic_.get()),
                                      RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                                      RD_KAFKA_V_KEY(original.key, original.key_len),
                                      RD_KAFKA_V_VALUE(original.payload, original.len),
                                      RD_KAFKA_V_HEADERS(headers.get()), RD_KAFKA_V_END);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return MakeWriteError(code);
  std::ignore = headers.release();  // The enqueued message owns them now.
  return absl::OkStatus();
}

absl::Status DeadLetterWriter::Flush() {
  auto code = rd_kafka_flush(client_->handle(), 2 * kKafkaTimeoutMs);
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) code = client_->delivery_error();
  return code == RD_KAFKA_RESP_ERR_NO_ERROR ? absl::OkStatus() : MakeWriteError(code);
}

absl::Status DeadLetterWriter::MakeWriteError(rd_kafka_resp_err_t code) {
  absl::Status error =
      client_->MakeRequestError("write to the dead-letter topic " + spec_.dead_letter_topic, code);
  const bool is_permanent = code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
                            code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
                            code == RD_KAFKA_RESP_ERR_INVALID_RECORD;
  if (is_permanent) return MakeError(Reason::kBadRequest, error.message());
  return error;
}

}  // namespace zipper::consume
