#include "storage/format/history_codec.h"

namespace zipper::storage {

Statement PackAnnotation(const Statement& statement, ByteWriter& buffer) {
  if (statement.annotation.empty()) return statement;
  buffer.Clear();
  buffer.WriteByte(kPackedAnnotationMarker);
  buffer.WriteLengthPrefixed(statement.annotation);
  buffer.WriteBytes(statement.rank);
  return {statement.time, statement.load, statement.kind, buffer.view(), statement.row};
}

void AppendVersionBody(const StoredVersion& stored, ByteWriter& out) {
  const Version& version = stored.version;
  const std::optional<Statement>& last_statement = stored.last_statement;
  uint8_t flags = 0;
  if (!version.is_open()) flags |= version_flag::kClosed;
  if (stored.has_no_later_journal_entry) flags |= version_flag::kNoLaterJournalEntry;
  if (version.is_corrected) flags |= version_flag::kCorrected;
  if (last_statement) flags |= version_flag::kHasLastStatement;
  if (last_statement && last_statement->time != version.start) {
    flags |= version_flag::kHasStatementTime;
  }
  if (last_statement && !last_statement->rank.empty()) flags |= version_flag::kHasRank;
  const auto write_time_after_start = [&](Time time) {
    out.WriteVarint(static_cast<uint64_t>(time.ticks) - static_cast<uint64_t>(version.start.ticks));
  };
  out.WriteByte(flags);
  if (!version.is_open()) write_time_after_start(version.end);
  if (last_statement) {
    if (last_statement->time != version.start) write_time_after_start(last_statement->time);
    out.WriteVarint(Number(last_statement->load));
    if (!last_statement->rank.empty()) out.WriteLengthPrefixed(last_statement->rank);
  }
  out.WriteBytes(version.row);
}

void AppendJournalValue(const Statement& statement, ByteWriter& out) {
  out.WriteByte(static_cast<uint8_t>(statement.kind));
  ByteWriter buffer;
  out.WriteLengthPrefixed(PackAnnotation(statement, buffer).rank);
  out.WriteBytes(statement.row);
}

void AppendJournalValue(const Correction& correction, ByteWriter& out) {
  out.WriteVarint(EncodeZigZag(correction.start.ticks));
  out.WriteLengthPrefixed(correction.sent_slots);
  out.WriteBytes(correction.row);
}

void AppendJournalValue(const WithdrawnSurrogateKey& withdrawn, ByteWriter& out) {
  out.WriteVarint(withdrawn.commit_number);
  out.WriteBytes(withdrawn.row);
}

bool DecodeJournalRecord(RecordSuffix suffix, std::string_view value, History& history) {
  ByteReader in(value);
  if (suffix.id >= kSignBit) {
    history.withdrawn.push_back({.start = suffix.time(),
                                 .surrogate_key = static_cast<SurrogateKey>(~suffix.id),
                                 .commit_number = in.ReadVarint(),
                                 .row = in.remaining()});
    return in.ok();
  }
  if (suffix.id < kFirstStatementId) {
    history.corrections.push_back({.start = {DecodeZigZag(in.ReadVarint())},
                                   .end = suffix.time(),
                                   .load = LoadNumber{(kFirstStatementId - 1) - suffix.id},
                                   .sent_slots = in.ReadLengthPrefixed(),
                                   .row = in.remaining()});
    return in.ok() && history.corrections.back().start < suffix.time();
  }
  history.statements.push_back({.time = suffix.time(),
                                .load = LoadNumber{(kSignBit - 1) - suffix.id},
                                .kind = static_cast<Statement::Kind>(in.ReadByte()),
                                .rank = in.ReadLengthPrefixed(),
                                .row = in.remaining()});
  Statement& statement = history.statements.back();
  return in.ok() && statement.kind <= Statement::Kind::kEnd && UnpackAnnotation(statement);
}

}  // namespace zipper::storage
