#include "client/consume/batch_loader.h"

#include <algorithm>

#include "client/consume/schema_inference.h"
#include "model/error.h"
#include "model/limits.h"

namespace zipper::consume {
namespace {

// Bounds how long messages without rows, such as those of other tables, stay uncommitted.
constexpr absl::Duration kEmptyLoadInterval = absl::Minutes(10);

void MarkSkippedMessages(const ConsumeSpec& spec, std::span<TopicMessage> messages) {
  for (const MessageId& id : spec.skipped_messages) {
    if (id.topic != spec.topic) continue;
    for (TopicMessage& message : messages) {
      message.is_skipped |= message.partition() == id.partition && message.offset() == id.offset;
    }
  }
}

}  // namespace

absl::Status BatchLoader::PrepareTable(std::span<const TopicMessage> messages) {
  if (formats::IsChangeFeed(spec_.input.format) && spec_.input.source_table.empty() &&
      !position_.source_table) {
    ZIPPER_ASSIGN_OR_RETURN(
        position_.source_table,
        SelectSourceTable(spec_, messages, !table_.exists() || table_.info().loads == 0));
  }
  if (table_.exists()) return absl::OkStatus();
  ZIPPER_ASSIGN_OR_RETURN(
      const std::optional<Schema> schema,
      InferSchema(spec_, MakeInputOptions(spec_, position_.source_table), messages));
  return schema ? table_.Create(*schema) : absl::OkStatus();
}

absl::StatusOr<bool> BatchLoader::LoadBatch(std::span<TopicMessage> messages,
                                            std::span<const int64_t> end_offsets,
                                            const std::atomic<bool>& stop) {
  notice_count_ = 0;
  MarkSkippedMessages(spec_, messages);
  ZIPPER_RETURN_IF_ERROR(PrepareTable(messages));
  if (!table_.exists() || messages.empty()) {
    position_.Advance(messages);
    position_.SkipTo(end_offsets);
    totals_.message_count += messages.size();
    return true;
  }
  const auto stops_consumer = [&](const TopicMessage& message) {
    return StopsConsumer(spec_, message.error);
  };
  // The server's errors need not name a row, so a rejected load is halved until it is one message.
  for (size_t max_count = messages.size(); !messages.empty();) {
    std::span<TopicMessage> part = messages.first(std::min(max_count, messages.size()));
    part = {part.begin(), std::ranges::find_if(part, stops_consumer)};
    if (part.empty()) {
      ZIPPER_RETURN_IF_ERROR(ResolveOrStop(messages.front()));
      continue;
    }
    ZIPPER_ASSIGN_OR_RETURN(const uint64_t error_count, CountConsecutiveErrors(part));
    const absl::StatusOr<bool> is_loaded =
        TryLoad(part, end_offsets.first(part.size() == messages.size() ? end_offsets.size() : 0));
    if (is_loaded.ok()) {
      if (!*is_loaded) continue;
      consecutive_error_count_ = error_count;
      messages = messages.subspan(part.size());
      max_count = std::min(2 * max_count, messages.size());
      if (stop) break;
    } else if (!IsMessageError(is_loaded.status())) {
      return is_loaded.status();
    } else if (part.size() > 1) {
      max_count = part.size() / 2;
    } else {
      ZIPPER_RETURN_IF_ERROR(MarkRejectedMessage(is_loaded.status(), part.front()));
    }
  }
  return messages.empty();
}

absl::StatusOr<uint64_t> BatchLoader::CountConsecutiveErrors(
    std::span<const TopicMessage> messages) const {
  uint64_t count = consecutive_error_count_;
  for (const TopicMessage& message : messages) {
    if (message.error.ok()) {
      if (!message.is_tombstone() && !message.is_skipped) count = 0;
    } else if (++count > spec_.max_consecutive_errors) {
      return ReplaceErrorMessage(
          message.error,
          absl::StrCat(message.FormatLocation(), ": ", message.error.message(), "\nThis makes ",
                       count,
                       " invalid messages in a row, so the flags or the table may be at fault. To "
                       "send them all to ",
                       spec_.dead_letter_topic, ", raise --max-consecutive-errors"));
    }
  }
  return count;
}

absl::Status BatchLoader::MarkRejectedMessage(const absl::Status& error, TopicMessage& message) {
  const Schema old_schema = table_.info().schema;
  ZIPPER_RETURN_IF_ERROR(table_.Refresh());
  if (table_.info().schema == old_schema) message.error = error;
  return absl::OkStatus();
}

absl::StatusOr<bool> BatchLoader::TryLoad(std::span<TopicMessage> messages,
                                          std::span<const int64_t> end_offsets) {
  TopicPosition next_position = position_;
  next_position.Advance(messages);
  next_position.SkipTo(end_offsets);
  std::unique_ptr<LoadStream> stream;
  const auto send_block = [&](RowBlock block) -> absl::Status {
    if (!stream) {
      ZIPPER_ASSIGN_OR_RETURN(stream, table_.BeginLoad(next_position));
    }
    return stream->Add(std::move(block));
  };
  ZIPPER_ASSIGN_OR_RETURN(
      const bool is_converted,
      table_.converter().Convert(messages, MakeInputOptions(spec_, position_.source_table),
                                 send_block));
  if (!is_converted) return false;
  ZIPPER_RETURN_IF_ERROR(WriteDeadLetters(messages));
  if (stream) ZIPPER_RETURN_IF_ERROR(Commit(*stream));
  position_ = std::move(next_position);
  totals_.message_count += messages.size();
  return true;
}

absl::Status BatchLoader::WriteDeadLetters(std::span<TopicMessage> messages) {
  for (TopicMessage& message : messages) {
    is_commit_due_ |= message.is_skipped || !message.error.ok();
    if (message.is_skipped || message.error.ok()) continue;
    if (dead_letters_ != nullptr) ZIPPER_RETURN_IF_ERROR(dead_letters_->Write(message));
    message.is_skipped = true;  // The server may yet reject the load, which is then retried.
    ++totals_.dead_letter_count;
    if (notice_count_++ >= kMaxRowsInError) continue;
    spec_.print_notice(absl::StrCat(message.FormatLocation(), ": ",
                                    spec_.dry_run ? "would be sent to " : "sent to ",
                                    spec_.dead_letter_topic, ": ", message.error.message()));
  }
  return absl::OkStatus();
}

absl::Status BatchLoader::Commit(LoadStream& stream) {
  if (dead_letters_ != nullptr) ZIPPER_RETURN_IF_ERROR(dead_letters_->Flush());
  ZIPPER_RETURN_IF_ERROR(table_.CommitLoad(stream));
  is_commit_due_ = false;
  last_commit_time_ = absl::Now();
  return absl::OkStatus();
}

absl::Status BatchLoader::CommitPosition(bool is_final) {
  const bool is_due =
      is_final || is_commit_due_ || absl::Now() >= last_commit_time_ + kEmptyLoadInterval;
  if (!is_due || !table_.exists() || table_.IsCommitted(position_)) return absl::OkStatus();
  ZIPPER_ASSIGN_OR_RETURN(const auto stream, table_.BeginLoad(position_));
  return Commit(*stream);
}

absl::Status BatchLoader::ResolveOrStop(TopicMessage& message) {
  absl::Status error = message.error;
  const bool has_new_columns = spec_.input.format == formats::InputFormat::kDebezium &&
                               GetDetail(error, formats::kMismatchDetail) == "columns";
  if (has_new_columns && spec_.add_columns) {
    const auto columns = InferNewColumns(spec_, table_.info().schema, message);
    if (columns.ok() && !columns->empty()) {
      message.error = absl::OkStatus();
      return AddErrorContext(message.FormatLocation(), table_.AddColumns(*columns));
    }
    if (!columns.ok()) error = columns.status();
  }
  ZIPPER_RETURN_IF_ERROR(CommitPosition(/*is_final=*/false));
  return ReplaceErrorMessage(
      error, absl::StrCat(message.FormatLocation(), ": ", error.message(),
                          has_new_columns && !spec_.add_columns
                              ? "\n  to add new columns as they appear: pass --add-columns"
                              : "",
                          "\nThe messages before it are loaded. To continue without it, run again "
                          "with --skip ",
                          spec_.topic, ":", message.partition(), ":", message.offset()));
}

}  // namespace zipper::consume
