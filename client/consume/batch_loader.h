// Loads batches of messages into a table, and isolates the messages that cannot be loaded.
#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "absl/time/clock.h"
#include "client/consume/dead_letter_writer.h"
#include "client/consume/table_writer.h"

namespace zipper::consume {

// Invariant: every message before `position` is committed, skipped, without rows, or enqueued as a
// dead letter. Dead letters are flushed before each commit. Not thread-safe.
class BatchLoader {
 public:
  // The arguments must outlive the loader. `dead_letters` is null if none are to be written.
  BatchLoader(const ConsumeSpec& spec, TableWriter& table, TopicPosition& position,
              DeadLetterWriter* dead_letters, ConsumeTotals& totals)
      : spec_(spec),
        table_(table),
        position_(position),
        dead_letters_(dead_letters),
        totals_(totals) {}

  // Loads `messages` as one load, or as several if some are invalid. At a message that stops the
  // consumer, commits those before it and fails with its location. Returns false if it leaves
  // messages unprocessed because `stop` is set. `end_offsets` is the position after the batch.
  absl::StatusOr<bool> LoadBatch(std::span<TopicMessage> messages,
                                 std::span<const int64_t> end_offsets,
                                 const std::atomic<bool>& stop);
  // Commits a position that no load with rows has committed, as an empty load. Unless `is_final` or
  // a message was rejected or skipped, does so only every few minutes.
  absl::Status CommitPosition(bool is_final);

 private:
  // Selects the source table and creates the table, if they are due.
  absl::Status PrepareTable(std::span<const TopicMessage> messages);
  // Returns the number of consecutive invalid messages at the end of `messages`, including those
  // before it. Fails if it exceeds the limit at any point.
  absl::StatusOr<uint64_t> CountConsecutiveErrors(std::span<const TopicMessage> messages) const;
  // Blames `message` for the server's `error`, unless the table has changed since it was read.
  absl::Status MarkRejectedMessage(const absl::Status& error, TopicMessage& message);
  // Returns false, and commits nothing, if the converter has marked messages.
  absl::StatusOr<bool> TryLoad(std::span<TopicMessage> messages,
                               std::span<const int64_t> end_offsets);
  absl::Status WriteDeadLetters(std::span<TopicMessage> messages);
  absl::Status Commit(LoadStream& stream);
  // Adds the columns that `message` needs and clears its error, or else returns that error.
  absl::Status ResolveOrStop(TopicMessage& message);

  const ConsumeSpec& spec_;
  TableWriter& table_;
  TopicPosition& position_;
  DeadLetterWriter* const dead_letters_;
  ConsumeTotals& totals_;
  uint64_t consecutive_error_count_ = 0;  // Of the messages that directly precede `position_`.
  bool is_commit_due_ = false;
  absl::Time last_commit_time_ = absl::Now();
  size_t notice_count_ = 0;  // In the current batch.
};

}  // namespace zipper::consume
