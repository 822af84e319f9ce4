#include "client/consume/message_converter.h"

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <vector>

#include "absl/strings/match.h"
#include "client/formats/reader_factory.h"
#include "client/formats/text/name_index.h"
#include "model/async_task.h"
#include "model/error.h"
#include "model/json.h"

namespace zipper::consume {
namespace {

// The server waits while a batch is parsed, so a run of this many messages takes two threads.
constexpr size_t kMinParallelMessages = 2048;

// Gives the rows of `block` NULL in each of `column_count` order columns.
void AddNullOrders(size_t column_count, RowBlock& block) {
  if (column_count == 0) return;
  for (size_t row = 0; row < block.rows; ++row) block.orders.Append(Value::Null());
  block.extra_orders.assign(column_count - 1, block.orders);
}

// A batch need not have every column, so the reader cannot detect a misspelled one.
absl::Status CheckSourceTypeColumns(const ConsumeSpec& spec,
                                    const formats::ColumnMatcher& matcher) {
  const std::vector<std::string> names = matcher.GetExpectedColumns().names;
  for (const auto& [column, type] : spec.input.source_types) {
    if (formats::NameIndex(names).Find(column)) continue;
    return MakeError(Reason::kBadRequest, "--source-type: ", spec.table, " has no column \"",
                     ToPrintable(column), "\"; it has ", formats::FormatNameList(names));
  }
  return absl::OkStatus();
}

}  // namespace

bool IsMessageError(const absl::Status& error) {
  constexpr std::array kReasons = {
      Reason::kBadRow,   Reason::kColumnMismatch,     Reason::kConflictingRows, Reason::kFutureTime,
      Reason::kTooLarge, Reason::kFixedColumnChanged, Reason::kPruned,          Reason::kClosesKey};
  return std::ranges::any_of(kReasons, [&](Reason reason) { return HasReason(error, reason); });
}

bool StopsConsumer(const ConsumeSpec& spec, const absl::Status& error) {
  if (error.ok()) return false;
  // After a schema change, every later event of a feed would be a dead letter.
  return spec.dead_letter_topic.empty() || (formats::IsChangeFeed(spec.input.format) &&
                                            GetDetail(error, formats::kMismatchDetail).has_value());
}

formats::InputOptions MakeInputOptions(const ConsumeSpec& spec,
                                       const std::optional<std::string>& source_table) {
  formats::InputOptions input = spec.input;
  input.selected_table = std::make_shared<std::optional<std::string>>(source_table);
  // A table of another name must be the feed's only one, as in a first load.
  input.is_first_load =
      source_table && !absl::EndsWithIgnoreCase("." + *source_table, "." + spec.table);
  return input;
}

absl::StatusOr<MessageConverter> MessageConverter::Create(const ConsumeSpec& spec,
                                                          const Schema& schema) {
  ZIPPER_ASSIGN_OR_RETURN(const Calendar calendar, schema.MakeCalendar());
  formats::ColumnOptions columns = spec.columns;
  // The events that precede a column's addition lack it.
  columns.patch |= spec.create || spec.add_columns;
  ZIPPER_ASSIGN_OR_RETURN(auto value_matcher,
                          formats::ColumnMatcher::Create(spec.table, schema, columns));
  ZIPPER_RETURN_IF_ERROR(CheckSourceTypeColumns(spec, value_matcher));
  ZIPPER_ASSIGN_OR_RETURN(
      auto key_matcher,
      formats::ColumnMatcher::Create(
          spec.table, schema,
          {.map = columns.map, .ignore = columns.ignore, .scope = columns.scope}));
  return MessageConverter(spec, calendar, std::move(value_matcher), std::move(key_matcher));
}

LoadSpec MessageConverter::MakeLoadSpec() const {
  LoadSpec load{.scope = spec_->columns.scope,
                .dry_run = spec_->dry_run,
                .allow_future = spec_->allow_future,
                .order_columns = formats::SplitOptionList(spec_->columns.order_column),
                .file_order = !formats::IsChangeFeed(spec_->input.format),
                .comment = absl::StrCat("kafka:", spec_->topic),
                .patch = spec_->columns.patch};
  for (const ColumnDef& column : value_matcher_.columns()) load.columns.push_back(column.name);
  return load;
}

absl::StatusOr<std::string> MessageConverter::FormatKeyAsRow(const TopicMessage& message) const {
  const std::string_view key = message.key();
  if (key.starts_with('{')) return std::string(key);
  std::vector<std::string> key_columns;
  for (size_t column = 0; column < key_matcher_.columns().size(); ++column) {
    if (key_matcher_.IsKey(column) && key_matcher_.GetDefaultValue(column) == nullptr) {
      key_columns.push_back(key_matcher_.columns()[column].name);
    }
  }
  if (key.empty() || key_columns.size() != 1) {
    return MakeError(Reason::kBadRow,
                     "the key of a tombstone must be a JSON object with the columns ",
                     formats::FormatNameList(key_columns), ", but is \"", ToPrintable(key), "\"");
  }
  std::string row = "{";
  AppendJsonString(key_columns[0], row);
  std::string value;
  if (!key.starts_with('"') || !AppendCanonicalJson(key, value).ok()) {
    value.clear();
    AppendJsonString(key, value);
  }
  return absl::StrCat(row, ":", value, "}");
}

absl::StatusOr<std::optional<MessageConverter::InvalidMessage>> MessageConverter::ReadRun(
    std::span<const formats::Message> messages, bool are_tombstones,
    const formats::InputOptions& input, BlockSink sink) const {
  ZIPPER_ASSIGN_OR_RETURN(auto records, formats::OpenMessageReader(messages, input, spec_->table));
  formats::RowReader reader(
      std::move(records), are_tombstones ? key_matcher_ : value_matcher_,
      {.values = spec_->values, .calendar = calendar_, .all_deletes = are_tombstones});
  while (true) {
    absl::StatusOr<RowBlock> block = reader.ReadBlock();
    if (!block.ok()) {
      if (!IsMessageError(block.status())) return block.status();
      return InvalidMessage{static_cast<size_t>(reader.file().message() - messages.data()),
                            block.status()};
    }
    if (block->rows == 0) return std::nullopt;
    block->lines.clear();
    if (are_tombstones) AddNullOrders(value_matcher_.order_columns().size(), *block);
    ZIPPER_RETURN_IF_ERROR(sink(*std::move(block)));
  }
}

absl::StatusOr<std::optional<MessageConverter::InvalidMessage>> MessageConverter::ReadRunInParallel(
    std::span<const formats::Message> messages, const formats::InputOptions& input,
    BlockSink sink) const {
  const size_t tail_index = messages.size() / 2;
  formats::InputOptions tail_input = input;
  tail_input.selected_table = std::make_shared<std::optional<std::string>>(*input.selected_table);
  std::vector<RowBlock> tail_blocks;
  std::optional<InvalidMessage> tail_invalid;
  AsyncTask tail_task;
  tail_task.Start([&]() -> absl::Status {
    const auto buffer_block = [&](RowBlock block) {
      tail_blocks.push_back(std::move(block));
      return absl::OkStatus();
    };
    ZIPPER_ASSIGN_OR_RETURN(tail_invalid,
                            ReadRun(messages.subspan(tail_index),
                                    /*are_tombstones=*/false, tail_input, buffer_block));
    return absl::OkStatus();
  });
  auto head_invalid = ReadRun(messages.first(tail_index), /*are_tombstones=*/false, input, sink);
  if (!head_invalid.ok() || *head_invalid) return head_invalid;
  ZIPPER_RETURN_IF_ERROR(tail_task.Wait());
  if (tail_invalid) {
    tail_invalid->index += tail_index;
    return tail_invalid;
  }
  for (RowBlock& block : tail_blocks) ZIPPER_RETURN_IF_ERROR(sink(std::move(block)));
  return std::nullopt;
}

absl::StatusOr<bool> MessageConverter::Convert(std::span<TopicMessage> messages,
                                               const formats::InputOptions& input,
                                               BlockSink sink) const {
  bool is_unmarked = true;
  std::vector<formats::Message> texts;
  std::vector<TopicMessage*> owners;  // Of each of `texts`.
  std::deque<std::string> key_rows;
  for (TopicMessage& message : messages) {
    if (!message.error.ok() || message.is_skipped) continue;
    if (!message.is_tombstone()) {
      texts.push_back({message.value(), spec_->columns.time_column.empty() ? message.GetTimeMicros()
                                                                           : std::nullopt});
    } else if (formats::IsChangeFeed(input.format)) {
      continue;  // It follows the event of the delete.
    } else if (absl::StatusOr<std::string> row = FormatKeyAsRow(message); row.ok()) {
      texts.push_back({key_rows.emplace_back(*std::move(row)), message.GetTimeMicros()});
    } else {
      message.error = row.status();
      is_unmarked = false;
      continue;
    }
    owners.push_back(&message);
  }
  const auto send_block = [&](RowBlock block) {
    return is_unmarked ? sink(std::move(block)) : absl::OkStatus();
  };
  for (size_t begin = 0, end = 0; begin < texts.size();) {
    const bool are_tombstones = owners[begin]->is_tombstone();
    end = std::max(end, begin + 1);
    while (end < texts.size() && !owners[end]->starts_run &&
           owners[end]->is_tombstone() == are_tombstones) {
      ++end;
    }
    const auto run = std::span(texts).subspan(begin, end - begin);
    // After an invalid message, another would make the second thread's work useless.
    const bool is_parallel = is_unmarked && !are_tombstones && run.size() >= kMinParallelMessages;
    ZIPPER_ASSIGN_OR_RETURN(const std::optional<InvalidMessage> invalid,
                            is_parallel ? ReadRunInParallel(run, input, send_block)
                                        : ReadRun(run, are_tombstones, input, send_block));
    is_unmarked = is_unmarked && !invalid;
    if (!invalid) {
      begin = end;
    } else if (invalid->index > 0) {
      // A reader remembers column names, so only a new one shows whether the message is at fault.
      begin += invalid->index;
      owners[begin]->starts_run = true;
    } else {
      owners[begin++]->error = invalid->error;
      if (StopsConsumer(*spec_, invalid->error)) break;
    }
  }
  return is_unmarked;
}

}  // namespace zipper::consume
