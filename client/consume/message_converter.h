// Converts a topic's messages to the rows of a load, with the readers that `apply` uses.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "client/consume/consume_spec.h"
#include "client/consume/topic_message.h"
#include "client/formats/mapping/row_reader.h"

namespace zipper::consume {

// Returns whether `error` is caused by a message's content, so that other messages may be valid.
bool IsMessageError(const absl::Status& error);
// Returns whether a message with `error` stops the consumer, rather than going to the dead-letter
// topic.
bool StopsConsumer(const ConsumeSpec& spec, const absl::Status& error);

// Returns the input options of `spec` for a feed whose selected table is `source_table`.
formats::InputOptions MakeInputOptions(const ConsumeSpec& spec,
                                       const std::optional<std::string>& source_table);

class MessageConverter {
 public:
  using BlockSink = absl::FunctionRef<absl::Status(RowBlock)>;

  // `spec` must outlive the converter.
  static absl::StatusOr<MessageConverter> Create(const ConsumeSpec& spec, const Schema& schema);

  // Returns the parameters of a load of the converted rows, except for its checkpoint.
  LoadSpec MakeLoadSpec() const;

  // Passes the rows of `messages` to `sink`, except for those that are skipped or have an error.
  // Returns false if it has instead marked further messages, up to the first that stops the
  // consumer: the caller must then discard the rows and call it again.
  absl::StatusOr<bool> Convert(std::span<TopicMessage> messages, const formats::InputOptions& input,
                               BlockSink sink) const;

 private:
  struct InvalidMessage {
    size_t index = 0;
    absl::Status error;
  };

  MessageConverter(const ConsumeSpec& spec, const Calendar& calendar,
                   formats::ColumnMatcher value_matcher, formats::ColumnMatcher key_matcher)
      : spec_(&spec),
        calendar_(calendar),
        value_matcher_(std::move(value_matcher)),
        key_matcher_(std::move(key_matcher)) {}

  // Returns the key of the tombstone `message` as a JSON object.
  absl::StatusOr<std::string> FormatKeyAsRow(const TopicMessage& message) const;
  // Reads `messages` with one reader, up to the first that is invalid.
  absl::StatusOr<std::optional<InvalidMessage>> ReadRun(std::span<const formats::Message> messages,
                                                        bool are_tombstones,
                                                        const formats::InputOptions& input,
                                                        BlockSink sink) const;
  // Like ReadRun, but another thread reads the second half of `messages`.
  absl::StatusOr<std::optional<InvalidMessage>> ReadRunInParallel(
      std::span<const formats::Message> messages, const formats::InputOptions& input,
      BlockSink sink) const;

  const ConsumeSpec* spec_;
  Calendar calendar_;
  formats::ColumnMatcher value_matcher_;
  formats::ColumnMatcher key_matcher_;  // For the keys of tombstones.
};

}  // namespace zipper::consume
