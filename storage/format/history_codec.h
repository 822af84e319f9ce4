// Encodes a key's history as RocksDB records. docs/storage.md describes the layout.
//
// The `versions` column family stores each version under business key + start, together with the
// statement whose row it shows. The `journal` column family stores the key's other statements, its
// corrections and its withdrawn surrogate keys, so it has no records for a key that only changed in
// time order.
#pragma once

#include <optional>
#include <string_view>

#include "model/bytes.h"
#include "model/history.h"
#include "storage/commit.h"

namespace zipper::storage {

constexpr size_t GetSuffixSize(ColumnFamily family) {
  return family == ColumnFamily::kVersions ? 8 : 16;
}

// REQUIRES: `record_key` is the key of a record of `family`.
constexpr std::string_view GetBusinessKey(ColumnFamily family, std::string_view record_key) {
  return record_key.substr(0, record_key.size() - GetSuffixSize(family));
}

// Times are stored inverted, so that one forward seek finds the version valid at a given time.
constexpr uint64_t EncodeTime(Time time) { return ~(static_cast<uint64_t>(time.ticks) ^ kSignBit); }

// The part of a record key that follows the business key. Versions have no `id`.
struct RecordSuffix {
  friend auto operator<=>(const RecordSuffix&, const RecordSuffix&) = default;
  Time time() const { return {static_cast<int64_t>(~encoded_time ^ kSignBit)}; }

  uint64_t encoded_time = 0;
  uint64_t id = 0;
};

inline void AppendRecordKey(ColumnFamily family, std::string_view key, RecordSuffix suffix,
                            ByteWriter& out) {
  out.WriteBytes(key);
  out.WriteBigEndian(suffix.encoded_time);
  if (family == ColumnFamily::kJournal) out.WriteBigEndian(suffix.id);
}

// The overlay stores a deleted version with an empty value, since a RocksDB delete would not hide
// its copy in a page.
constexpr bool IsTombstone(std::string_view version_value) { return version_value.empty(); }

struct StoredVersion {
  Version version;
  // The statement whose row the version shows, as PackAnnotation returns it.
  std::optional<Statement> last_statement;
  // The version is open and not corrected, `last_statement` is the key's last one and is not a
  // delayed event, and the journal has no record with a later time. A fold of later times then
  // needs no other record.
  bool has_no_later_journal_entry = false;
};

// The first byte of a stored rank that starts with an annotation. It is no RankKind.
inline constexpr char kPackedAnnotationMarker = 4;

// Records store a statement's annotation and rank as one field. Returns `statement` with that field
// as its rank, which may refer to `buffer`.
Statement PackAnnotation(const Statement& statement, ByteWriter& buffer);
// The inverse of PackAnnotation. Returns false if `statement.rank` is malformed.
inline bool UnpackAnnotation(Statement& statement) {
  if (!statement.rank.starts_with(kPackedAnnotationMarker)) return true;
  ByteReader in(statement.rank.substr(1));
  statement.annotation = in.ReadLengthPrefixed();
  statement.rank = in.remaining();
  return in.ok();
}

// The value of a version record is its surrogate key as a varint, followed by this body. They are
// encoded separately because new surrogate keys are assigned later.
void AppendVersionBody(const StoredVersion& stored, ByteWriter& out);

namespace version_flag {
inline constexpr uint8_t kClosed = 1;
inline constexpr uint8_t kHasLastStatement = 2;
// The time of the last statement differs from the version's start.
inline constexpr uint8_t kHasStatementTime = 4;
inline constexpr uint8_t kHasRank = 8;
inline constexpr uint8_t kNoLaterJournalEntry = 16;
inline constexpr uint8_t kCorrected = 32;
}  // namespace version_flag

// Returns false if `value` is malformed.
inline bool DecodeVersion(Time start, std::string_view value, StoredVersion& stored) {
  ByteReader in(value);
  const auto read_time_after_start = [&] {
    return Time{static_cast<int64_t>(static_cast<uint64_t>(start.ticks) + in.ReadVarint())};
  };
  Version& version = stored.version;
  version.start = start;
  version.surrogate_key = static_cast<SurrogateKey>(in.ReadVarint());
  const uint8_t flags = in.ReadByte();
  version.end = (flags & version_flag::kClosed) != 0 ? read_time_after_start() : Time::Open();
  stored.has_no_later_journal_entry = (flags & version_flag::kNoLaterJournalEntry) != 0;
  version.is_corrected = (flags & version_flag::kCorrected) != 0;
  stored.last_statement.reset();
  if ((flags & version_flag::kHasLastStatement) != 0) {
    Statement& last_statement = stored.last_statement.emplace();
    last_statement.time =
        (flags & version_flag::kHasStatementTime) != 0 ? read_time_after_start() : start;
    last_statement.load = LoadNumber{in.ReadVarint()};
    if ((flags & version_flag::kHasRank) != 0) last_statement.rank = in.ReadLengthPrefixed();
    last_statement.row = in.remaining();
  }
  version.row = in.remaining();
  return in.ok();
}

// A correction is stored at its end, so that a read back to any time finds all that end after it.
// Among the records of one time, corrections sort first and then statements, both by descending
// load number; then withdrawn surrogate keys, in descending order.
inline constexpr uint64_t kFirstStatementId = kSignBit / 2;
inline RecordSuffix MakeRecordSuffix(const Correction& correction) {
  return {EncodeTime(correction.end), (kFirstStatementId - 1) - Number(correction.load)};
}
inline RecordSuffix MakeRecordSuffix(const Statement& statement) {
  return {EncodeTime(statement.time), (kSignBit - 1) - Number(statement.load)};
}
inline RecordSuffix MakeRecordSuffix(const WithdrawnSurrogateKey& withdrawn) {
  return {EncodeTime(withdrawn.start), ~static_cast<uint64_t>(Number(withdrawn.surrogate_key))};
}

void AppendJournalValue(const Statement& statement, ByteWriter& out);
void AppendJournalValue(const WithdrawnSurrogateKey& withdrawn, ByteWriter& out);
void AppendJournalValue(const Correction& correction, ByteWriter& out);
// Decodes a journal record and appends it to the statements, the corrections or the withdrawn
// surrogate keys of `history`. Returns false if the record is malformed.
bool DecodeJournalRecord(RecordSuffix suffix, std::string_view value, History& history);

}  // namespace zipper::storage
