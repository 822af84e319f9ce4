// The conversions of message_conversion.h for read.proto.
#include "proto/field_conversion.h"
#include "proto/message_conversion.h"
#include "proto/repeated_fields.h"

namespace zipper::proto {
namespace {

template <typename Message>
void EncodeSelectedColumns(const std::optional<std::vector<std::string>>& columns, Message& out) {
  if (!columns) return;
  AppendToField(*columns, out.mutable_columns());
  out.set_no_columns(columns->empty());
}

template <typename Message>
std::optional<std::vector<std::string>> DecodeSelectedColumns(const Message& message) {
  if (message.columns().empty() && !message.no_columns()) return std::nullopt;
  return ToVector(message.columns());
}

void EncodeBound(const Bound& bound, v1::Bound& out) {
  out.set_value(bound.value);
  out.set_inclusive(bound.inclusive);
}

void EncodeColumnFilter(const ColumnFilter& filter, v1::ColumnFilter& out) {
  out.set_column(filter.column);
  AppendToField(filter.values, out.mutable_values());
  AppendToField(filter.prefixes, out.mutable_prefixes());
  if (filter.lower) EncodeBound(*filter.lower, *out.mutable_lower());
  if (filter.upper) EncodeBound(*filter.upper, *out.mutable_upper());
  out.set_matches_null(filter.matches_null);
}

ColumnFilter DecodeColumnFilter(const v1::ColumnFilter& message) {
  ColumnFilter filter{.column = message.column(),
                      .values = ToVector(message.values()),
                      .prefixes = ToVector(message.prefixes()),
                      .matches_null = message.matches_null()};
  const v1::Bound& lower = message.lower();
  const v1::Bound& upper = message.upper();
  if (message.has_lower()) filter.lower = Bound{lower.value(), lower.inclusive()};
  if (message.has_upper()) filter.upper = Bound{upper.value(), upper.inclusive()};
  return filter;
}

void EncodeSelection(const Selection& selection, v1::Selection& out) {
  AppendToField(selection.key_prefix, out.mutable_key_prefix());
  AppendToField(selection.key_from, out.mutable_key_from());
  AppendToField(selection.key_to, out.mutable_key_to());
  EncodeNamedValues(selection.equals, *out.mutable_equals());
  for (const ColumnFilter& filter : selection.filters) {
    EncodeColumnFilter(filter, *out.add_filters());
  }
}

}  // namespace

void ToProto(const Projection& projection, v1::Projection& out) {
  EncodeSelectedColumns(projection.columns, out);
  AppendToField(projection.previous, out.mutable_previous());
  out.set_null_if_pruned(projection.null_if_pruned);
}

Projection FromProto(const v1::Projection& message) {
  return {.columns = DecodeSelectedColumns(message),
          .previous = ToVector(message.previous()),
          .null_if_pruned = message.null_if_pruned()};
}

void ToProto(const LookupSpec& spec, v1::BatchAsOfRequest& out) {
  ToProto(spec.projection, *out.mutable_projection());
  out.set_as_of(spec.as_of);
  out.set_extend_first(spec.extend_first);
  SetSystemTime(spec.system_time, out);
}

LookupSpec FromProto(const v1::BatchAsOfRequest& message) {
  return {FromProto(message.projection()), message.as_of(), message.extend_first(),
          FromProto(message.system_time())};
}

void ToProto(const ScanSpec& spec, v1::ScanRequest& out) {
  ToProto(spec.projection, *out.mutable_projection());
  EncodeSelection(spec.selection, *out.mutable_selection());
  out.set_as_of(spec.as_of);
  out.set_open_only(spec.open_only);
  out.set_from_time(spec.from);
  out.set_to_time(spec.to);
  out.set_limit(spec.limit);
  SetSystemTime(spec.system_time, out);
}

Selection FromProto(const v1::Selection& message) {
  Selection selection{.key_prefix = ToVector(message.key_prefix()),
                      .key_from = ToVector(message.key_from()),
                      .key_to = ToVector(message.key_to()),
                      .equals = DecodeNamedValues(message.equals())};
  for (const v1::ColumnFilter& filter : message.filters()) {
    selection.filters.push_back(DecodeColumnFilter(filter));
  }
  return selection;
}

ScanSpec FromProto(const v1::ScanRequest& message) {
  return {.projection = FromProto(message.projection()),
          .selection = FromProto(message.selection()),
          .as_of = message.as_of(),
          .open_only = message.open_only(),
          .from = message.from_time(),
          .to = message.to_time(),
          .limit = message.limit(),
          .system_time = FromProto(message.system_time())};
}

void ToProto(const CountSpec& spec, v1::CountRequest& out) {
  EncodeSelection(spec.selection, *out.mutable_selection());
  AppendToField(spec.by, out.mutable_by());
  out.set_as_of(spec.as_of);
  out.set_daily_from(spec.daily_from);
  out.set_daily_to(spec.daily_to);
  out.set_month_ends(spec.month_ends);
  SetSystemTime(spec.system_time, out);
}

CountSpec FromProto(const v1::CountRequest& message) {
  return {.selection = FromProto(message.selection()),
          .by = ToVector(message.by()),
          .as_of = message.as_of(),
          .daily_from = message.daily_from(),
          .daily_to = message.daily_to(),
          .month_ends = message.month_ends(),
          .system_time = FromProto(message.system_time())};
}

void ToProto(const ChangesSpec& spec, v1::ChangesRequest& out) {
  EncodeSelectedColumns(spec.columns, out);
  out.set_load(Number(spec.load));
  out.set_as_applied(spec.as_applied);
  out.set_restamp_only(spec.restamp_only);
  SetSystemTime(spec.system_time, out);
  out.set_from_time(spec.from);
  out.set_to_time(spec.to);
}

ChangesSpec FromProto(const v1::ChangesRequest& message) {
  return {.columns = DecodeSelectedColumns(message),
          .load = LoadNumber{message.load()},
          .as_applied = message.as_applied(),
          .from = message.from_time(),
          .to = message.to_time(),
          .restamp_only = message.restamp_only(),
          .system_time = FromProto(message.system_time())};
}

}  // namespace zipper::proto
