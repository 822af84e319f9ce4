#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "client/kafka/kafka_client.h"

namespace zipper::consume {

// A message of a batch, and what loading it has shown so far. Must not outlive its TopicReader.
struct TopicMessage {
  int32_t partition() const { return handle->partition; }
  int64_t offset() const { return handle->offset; }
  std::string_view key() const { return {static_cast<const char*>(handle->key), handle->key_len}; }
  std::string_view value() const {
    return {static_cast<const char*>(handle->payload), handle->len};
  }
  bool is_tombstone() const { return handle->payload == nullptr; }

  // Returns nullopt if the message has no timestamp, or one after the year 9999.
  std::optional<int64_t> GetTimeMicros() const {
    constexpr int64_t kMaxMillis = 253'402'214'400'000;
    const int64_t millis = rd_kafka_message_timestamp(handle.get(), nullptr);
    return millis < 0 || millis > kMaxMillis ? std::nullopt : std::optional(millis * 1000);
  }
  std::string FormatLocation() const {
    return absl::StrCat("topic ", rd_kafka_topic_name(handle->rkt), ", partition ", partition(),
                        ", offset ", offset());
  }

  kafka::KafkaMessage handle;
  absl::Status error;       // Why it cannot be loaded.
  bool is_skipped = false;  // By the user.
  // It is invalid in a reader that has read the preceding messages, so it needs a new one.
  bool starts_run = false;
};

}  // namespace zipper::consume
