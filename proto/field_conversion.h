// Converts the fields that several messages have.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "model/error.h"
#include "model/load.h"
#include "model/utf8.h"
#include "zipper/v1/load.pb.h"

namespace zipper::proto {

// Escapes informational text that is not UTF-8, which would otherwise invalidate the whole message.
inline std::string EscapeInvalidUtf8(const std::string& text) {
  return IsUtf8(text) ? text : ToPrintable(text);
}

inline void EncodeTimestamp(absl::Time time, google::protobuf::Timestamp& out) {
  const timespec spec = absl::ToTimespec(time);
  out.set_seconds(spec.tv_sec);
  out.set_nanos(static_cast<int32_t>(spec.tv_nsec));
}

inline absl::Time DecodeTimestamp(const google::protobuf::Timestamp& message) {
  return absl::FromUnixSeconds(message.seconds()) + absl::Nanoseconds(message.nanos());
}

inline std::string FormatOptionalTime(std::optional<Time> time, const Calendar& calendar) {
  if (!time) return "";
  return calendar.Format(std::max(*time, calendar.ToTime({kFirstDay, false})));
}

// A formatted instant includes its offset, so the time zone is irrelevant.
inline std::optional<Time> ParseOptionalTime(const std::string& text) {
  if (text.empty()) return std::nullopt;
  const absl::StatusOr<Moment> moment = ParseMoment(text, absl::UTCTimeZone());
  return moment.ok() ? std::optional(Time{moment->value}) : std::nullopt;
}

inline void EncodeNamedValues(const std::vector<NamedValue>& values,
                              google::protobuf::RepeatedPtrField<v1::NamedValue>& out) {
  for (const NamedValue& value : values) {
    v1::NamedValue& added = *out.Add();
    added.set_column(value.column);
    if (value.value) added.set_value(*value.value);
  }
}

inline std::vector<NamedValue> DecodeNamedValues(
    const google::protobuf::RepeatedPtrField<v1::NamedValue>& messages) {
  std::vector<NamedValue> values;
  for (const v1::NamedValue& message : messages) {
    values.push_back({.column = message.column()});
    if (message.has_value()) values.back().value = message.value();
  }
  return values;
}

inline void EncodeCheckpoint(const Checkpoint& checkpoint, v1::Checkpoint& out) {
  out.set_source(checkpoint.source);
  out.set_value(checkpoint.value);
  out.set_load(Number(checkpoint.load));
}

inline Checkpoint DecodeCheckpoint(const v1::Checkpoint& message) {
  return {message.source(), message.value(), LoadNumber{message.load()}};
}

}  // namespace zipper::proto
