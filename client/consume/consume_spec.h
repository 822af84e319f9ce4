// The parameters and the result of consuming one topic into one table; see docs/consume.md.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "client/formats/mapping/cell_parser.h"
#include "client/formats/mapping/column_matcher.h"
#include "client/kafka/connection_options.h"
#include "model/load.h"
#include "model/policy_lists.h"

namespace zipper::consume {

struct MessageId {
  std::string topic;
  int32_t partition = 0;
  int64_t offset = 0;
};

struct ConsumeSpec {
  std::string table;
  std::string topic;
  kafka::ConnectionOptions connection;

  formats::InputOptions input;
  formats::ValueOptions values;
  formats::ColumnOptions columns;

  // A batch ends at the first of these limits.
  uint64_t max_batch_messages = 100'000;
  uint64_t max_batch_bytes = uint64_t{64} << 20;
  absl::Duration max_batch_time = absl::Seconds(5);

  std::string dead_letter_topic;
  // More invalid messages in a row suggest a wrong option or schema, and stop the consumer.
  uint64_t max_consecutive_errors = 100;
  std::vector<MessageId> skipped_messages;
  bool until_end = false;
  bool dry_run = false;
  bool allow_future = false;
  bool allow_offset_reset = false;

  bool create = false;
  bool add_columns = false;
  Schema new_table;  // Has no columns. An empty key stands for that of the messages.
  PolicyLists policies;

  // Prints a notice for the user. Must be thread-safe.
  std::function<void(const std::string&)> print_notice;
};

struct ConsumeTotals {
  uint64_t message_count = 0;
  uint64_t dead_letter_count = 0;
  uint64_t load_count = 0;
  Receipt receipt;  // The sums of the loads' counts.
};

}  // namespace zipper::consume
