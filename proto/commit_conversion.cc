// The conversions of message_conversion.h for commit.proto and job.proto.
#include <utility>

#include "proto/field_conversion.h"
#include "proto/message_conversion.h"

namespace zipper::proto {

void ToProto(const TablePosition& position, v1::TablePosition& out) {
  out.set_commit(position.commit);
  out.set_table_id(position.table_id);
  out.set_restore_id(position.restore_id);
}

TablePosition FromProto(const v1::TablePosition& message) {
  return {message.commit(), message.table_id(), message.restore_id()};
}

void ToProto(const CommitEvent& event, v1::CommitEvent& out) {
  static_assert(std::to_underlying(CommitKind::kRestore) == v1::CommitEvent::Kind_MAX);
  out.set_commit(event.commit);
  out.set_kind(static_cast<v1::CommitEvent::Kind>(event.kind));
  out.set_author(EscapeInvalidUtf8(event.author));
  if (event.at) EncodeTimestamp(*event.at, *out.mutable_at());
  if (event.receipt) ToProto(*event.receipt, *out.mutable_receipt());
  out.set_description(EscapeInvalidUtf8(event.description));
}

CommitEvent FromProto(const v1::CommitEvent& message) {
  CommitEvent event{
      .commit = message.commit(), .author = message.author(), .description = message.description()};
  if (v1::CommitEvent::Kind_IsValid(message.kind())) {
    event.kind = static_cast<CommitKind>(message.kind());
  }
  if (message.has_at()) event.at = DecodeTimestamp(message.at());
  if (message.has_receipt()) event.receipt = FromProto(message.receipt());
  return event;
}

void ToProto(const JobReport& report, v1::JobReport& out) {
  out.set_kind(report.kind);
  out.set_name(EscapeInvalidUtf8(report.name));
  out.set_error(EscapeInvalidUtf8(report.error));
  if (report.lag) out.set_lag(*report.lag);
  EncodeTimestamp(report.at, *out.mutable_at());
  out.set_running(report.running);
  out.set_retired(report.retired);
  if (report.last_success_at) {
    EncodeTimestamp(*report.last_success_at, *out.mutable_last_success_at());
  }
}

JobReport FromProto(const v1::JobReport& message) {
  return {.kind = message.kind(),
          .name = message.name(),
          .error = message.error(),
          .lag = message.has_lag() ? std::optional(message.lag()) : std::nullopt,
          .at = DecodeTimestamp(message.at()),
          .running = message.running(),
          .retired = message.retired(),
          .last_success_at = message.has_last_success_at()
                                 ? std::optional(DecodeTimestamp(message.last_success_at()))
                                 : std::nullopt};
}

}  // namespace zipper::proto
