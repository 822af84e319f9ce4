#include "proto/block_conversion.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "model/error.h"
#include "model/utf8.h"
#include "proto/repeated_fields.h"

namespace zipper::proto {
namespace {

using ColumnMessages = google::protobuf::RepeatedPtrField<v1::Column>;

static_assert(std::to_underlying(Type::kJson) + 1 == v1::Type_MAX);
static_assert(std::to_underlying(Miss::kUnknownSurrogateKey) == v1::Miss_MAX);
static_assert(std::to_underlying(ChangeKind::kRenumbered) + 1 == v1::ChangeKind_MAX);

void EncodeColumn(Column& column, v1::Column& out) {
  out.set_type(ToProto(column.type));
  out.set_text(std::move(column.text));
  AppendToField(column.ends, out.mutable_ends());
  if (column.type == Type::kDouble) {
    AppendToField(column.numbers, out.mutable_doubles(),
                  [](int64_t bits) { return std::bit_cast<double>(bits); });
  } else {
    AppendToField(column.numbers, out.mutable_numbers());
  }
  AppendToField(column.nulls, out.mutable_nulls());
  column.Clear();
}

void EncodeBlock(Block& block, ColumnMessages& out) {
  for (Column& column : block) EncodeColumn(column, *out.Add());
}

void EncodeNamedBlock(Block& block, const std::vector<ColumnDef>& column_defs,
                      ColumnMessages& out) {
  EncodeBlock(block, out);
  for (int i = 0; i < out.size(); ++i) out[i].set_name(column_defs.at(i).name);
}

absl::Status DecodeColumn(v1::Column& message, Column& column) {
  ZIPPER_ASSIGN_OR_RETURN(column.type, FromProto(message.type()));
  const bool is_text = IsText(column.type);
  const bool is_double = column.type == Type::kDouble;
  // Cells in the wrong field would be mistaken for an omitted column.
  if ((!is_text && (!message.text().empty() || !message.ends().empty())) ||
      (!is_double && !message.doubles().empty()) ||
      ((is_text || is_double) && !message.numbers().empty())) {
    const char* field = is_double ? "`doubles`" : "`numbers`";
    return MakeError(Reason::kBadRequest, "a column of type ", ToAbsl(GetTypeName(column.type)),
                     " must have its cells in ", is_text ? "`text` and `ends`" : field);
  }
  column.text = std::move(*message.mutable_text());
  column.ends = ToVector<uint32_t>(message.ends());
  column.numbers = is_double
                       ? ToVector<int64_t>(message.doubles(),
                                           [](double cell) { return std::bit_cast<int64_t>(cell); })
                       : ToVector<int64_t>(message.numbers());
  column.nulls = ToVector<uint8_t>(message.nulls());
  if (column.empty()) return column.CheckShape(0);
  return absl::OkStatus();
}

absl::Status DecodeBlock(ColumnMessages& message, Block& block) {
  block.resize(message.size());
  for (int i = 0; i < message.size(); ++i)
    ZIPPER_RETURN_IF_ERROR(DecodeColumn(message[i], block[i]));
  return absl::OkStatus();
}

absl::Status DecodeBlock(ColumnMessages& message, size_t row_count, Block& block) {
  ZIPPER_RETURN_IF_ERROR(DecodeBlock(message, block));
  for (const Column& column : block) ZIPPER_RETURN_IF_ERROR(column.CheckShape(row_count));
  return absl::OkStatus();
}

template <typename IntervalBlock, typename Message>
void EncodeIntervals(const IntervalBlock& block, const Calendar& calendar, Message& out) {
  const v1::Type type = calendar.grain() == Grain::kDay ? v1::TYPE_DATE : v1::TYPE_TIMESTAMP;
  const int64_t open_end_ticks = calendar.ShownEnd(Time::Open()).ticks;
  out.mutable_starts()->set_type(type);
  out.mutable_ends()->set_type(type);
  AppendToField(block.starts, out.mutable_starts()->mutable_numbers(),
                [](Time start) { return start.ticks; });
  AppendToField(block.ends, out.mutable_ends()->mutable_numbers(), [&](Time end) {
    return end == Time::Open() ? open_end_ticks : calendar.ShownEnd(end).ticks;
  });
}

template <typename Message, typename IntervalBlock>
void DecodeIntervals(const Message& message, IntervalBlock& block) {
  // EndFromShown depends only on the grain, so any time zone works.
  const Calendar calendar(message.ends().type() == v1::TYPE_DATE ? Grain::kDay : Grain::kTimestamp,
                          absl::UTCTimeZone());
  block.starts =
      ToVector<Time>(message.starts().numbers(), [](int64_t ticks) { return Time{ticks}; });
  block.ends = ToVector<Time>(message.ends().numbers(),
                              [&](int64_t ticks) { return calendar.EndFromShown({ticks}); });
}

absl::Status MakeLengthMismatchError() {
  return MakeError(Reason::kInternal, "the columns of a response block differ in length");
}

}  // namespace

v1::Type ToProto(Type type) { return static_cast<v1::Type>(std::to_underlying(type) + 1); }

absl::StatusOr<Type> FromProto(v1::Type type) {
  if (!v1::Type_IsValid(type)) return MakeError(Reason::kBadRequest, "unknown Type value ", type);
  return type == v1::TYPE_UNSPECIFIED ? Type::kString : static_cast<Type>(type - 1);
}

void ToProto(RowBlock& block, v1::RowBlock& out) {
  out.set_rows(block.rows);
  EncodeBlock(block.values, *out.mutable_values());
  EncodeColumn(block.times, *out.mutable_times());
  EncodeColumn(block.ends, *out.mutable_ends());
  EncodeColumn(block.created, *out.mutable_created());
  if (!block.updated.empty()) EncodeColumn(block.updated, *out.mutable_updated());
  EncodeColumn(block.orders, *out.mutable_orders());
  EncodeBlock(block.extra_orders, *out.mutable_extra_orders());
  out.mutable_time_nanos()->Add(block.time_nanos.begin(), block.time_nanos.end());
  if (!block.logs.empty()) EncodeColumn(block.logs, *out.mutable_logs());
  AppendToField(block.snapshot_rows, out.mutable_snapshot_rows());
  AppendToField(block.event_hashes, out.mutable_event_hashes());
  for (const std::vector<uint8_t>& flags : block.unsent) {
    out.add_unsent()->assign(flags.begin(), flags.end());
  }
  AppendToField(block.deletes, out.mutable_deletes());
  AppendToField(block.surrogate_keys, out.mutable_surrogate_keys());
  out.set_origin(IsUtf8(block.origin) ? block.origin : ToPrintable(block.origin));
  AppendToField(block.lines, out.mutable_lines());
  out.set_checkpoint(block.checkpoint);
  out.set_unterminated(IsUtf8(block.unterminated) ? block.unterminated
                                                  : ToPrintable(block.unterminated));
}

absl::StatusOr<RowBlock> FromProto(v1::RowBlock& message) {
  RowBlock block;
  block.rows = message.rows();
  ZIPPER_RETURN_IF_ERROR(DecodeBlock(*message.mutable_values(), block.values));
  ZIPPER_RETURN_IF_ERROR(DecodeColumn(*message.mutable_times(), block.times));
  ZIPPER_RETURN_IF_ERROR(DecodeColumn(*message.mutable_ends(), block.ends));
  ZIPPER_RETURN_IF_ERROR(DecodeColumn(*message.mutable_created(), block.created));
  ZIPPER_RETURN_IF_ERROR(DecodeColumn(*message.mutable_orders(), block.orders));
  ZIPPER_RETURN_IF_ERROR(DecodeColumn(*message.mutable_updated(), block.updated));
  ZIPPER_RETURN_IF_ERROR(DecodeBlock(*message.mutable_extra_orders(), block.extra_orders));
  if (block.orders.type == Type::kJson ||
      std::ranges::contains(block.extra_orders, Type::kJson, &Column::type)) {
    return MakeError(Reason::kBadRequest, "an order column cannot have type json");
  }
  for (const uint32_t nanos : message.time_nanos()) {
    if (nanos > 999) return MakeError(Reason::kBadRequest, "`time_nanos` must be at most 999");
    block.time_nanos.push_back(static_cast<uint16_t>(nanos));
  }
  ZIPPER_RETURN_IF_ERROR(DecodeColumn(*message.mutable_logs(), block.logs));
  block.snapshot_rows = ToVector<uint8_t>(message.snapshot_rows());
  block.event_hashes = ToVector<uint32_t>(message.event_hashes());
  for (const std::string& flags : message.unsent()) {
    block.unsent.emplace_back(flags.begin(), flags.end());
  }
  block.deletes = ToVector<uint8_t>(message.deletes());
  block.surrogate_keys = ToVector<int64_t>(message.surrogate_keys());
  block.origin = message.origin();
  block.lines = ToVector<uint64_t>(message.lines());
  block.checkpoint = message.checkpoint();
  block.unterminated = message.unterminated();
  return block;
}

void ToProto(KeyBlock& block, v1::KeyBlock& out) {
  out.set_rows(block.rows);
  out.set_defer(block.defer);
  EncodeBlock(block.keys, *out.mutable_keys());
  EncodeColumn(block.times, *out.mutable_times());
}

absl::StatusOr<KeyBlock> FromProto(v1::KeyBlock& message) {
  KeyBlock block;
  block.defer = message.defer();
  block.rows = message.rows();
  ZIPPER_RETURN_IF_ERROR(DecodeBlock(*message.mutable_keys(), block.keys));
  ZIPPER_RETURN_IF_ERROR(DecodeColumn(*message.mutable_times(), block.times));
  return block;
}

void ToProto(VersionBlock& block, const BlockMetadata& metadata, v1::VersionBlock& out) {
  EncodeNamedBlock(block.values, metadata.columns, *out.mutable_values());
  EncodeIntervals(block, metadata.calendar, out);
  AppendToField(block.surrogate_keys, out.mutable_surrogate_keys());
  AppendToField(block.misses, out.mutable_misses());
  AppendToField(block.merged, out.mutable_merged());
  for (int row = 0; row < out.misses_size(); ++row) {
    if (block.misses[row] != Miss::kNone) out.mutable_ends()->set_numbers(row, 0);
  }
}

absl::StatusOr<VersionBlock> FromProto(v1::VersionBlock& message) {
  VersionBlock block;
  DecodeIntervals(message, block);
  block.surrogate_keys = ToVector<SurrogateKey>(message.surrogate_keys());
  block.misses = ToVector<Miss>(message.misses());
  block.merged = ToVector<uint8_t>(message.merged());
  if (block.ends.size() != block.size() || block.surrogate_keys.size() != block.size() ||
      (!block.misses.empty() && block.misses.size() != block.size())) {
    return MakeLengthMismatchError();
  }
  for (size_t row = 0; row < block.misses.size(); ++row) {
    if (block.misses[row] != Miss::kNone) block.ends[row] = {};
  }
  ZIPPER_RETURN_IF_ERROR(DecodeBlock(*message.mutable_values(), block.size(), block.values));
  return block;
}

void ToProto(CountBlock& block, const BlockMetadata& metadata, v1::CountBlock& out) {
  EncodeNamedBlock(block.groups, metadata.columns, *out.mutable_groups());
  AppendToField(block.total, out.mutable_total());
  AppendToField(block.days, out.mutable_days());
  AppendToField(block.inserted, out.mutable_inserted());
  AppendToField(block.changed, out.mutable_changed());
  AppendToField(block.deleted, out.mutable_deleted());
}

absl::StatusOr<CountBlock> FromProto(v1::CountBlock& message) {
  CountBlock block{.total = ToVector<uint64_t>(message.total()),
                   .days = ToVector<int64_t>(message.days()),
                   .inserted = ToVector<uint64_t>(message.inserted()),
                   .changed = ToVector<uint64_t>(message.changed()),
                   .deleted = ToVector<uint64_t>(message.deleted())};
  ZIPPER_RETURN_IF_ERROR(DecodeBlock(*message.mutable_groups(), block.size(), block.groups));
  return block;
}

void ToProto(ChangeBlock& block, const BlockMetadata& metadata, v1::ChangeBlock& out) {
  EncodeBlock(block.keys, *out.mutable_keys());
  for (int i = 0; i < out.keys_size(); ++i) out.mutable_keys(i)->set_name(metadata.key.at(i));
  EncodeNamedBlock(block.before, metadata.columns, *out.mutable_before());
  EncodeNamedBlock(block.after, metadata.columns, *out.mutable_after());
  AppendToField(block.kinds, out.mutable_kinds(),
                [](ChangeKind kind) { return std::to_underlying(kind) + 1; });
  EncodeIntervals(block, metadata.calendar, out);
  AppendToField(block.restamp, out.mutable_restamp());
}

absl::StatusOr<ChangeBlock> FromProto(v1::ChangeBlock& message) {
  ChangeBlock block;
  block.kinds = ToVector<ChangeKind>(message.kinds(),
                                     [](int kind) { return static_cast<ChangeKind>(kind - 1); });
  DecodeIntervals(message, block);
  block.restamp = ToVector<uint8_t>(message.restamp());
  if (block.starts.size() != block.size() || block.ends.size() != block.size())
    return MakeLengthMismatchError();
  ZIPPER_RETURN_IF_ERROR(DecodeBlock(*message.mutable_keys(), block.size(), block.keys));
  ZIPPER_RETURN_IF_ERROR(DecodeBlock(*message.mutable_before(), block.size(), block.before));
  ZIPPER_RETURN_IF_ERROR(DecodeBlock(*message.mutable_after(), block.size(), block.after));
  return block;
}

}  // namespace zipper::proto
