// Each key is encoded as the key, the count of its version records, those records, the count of its
// journal records, and those records. A record is its key's suffix and its value.
#include "storage/archive/archive_file.h"

#include "model/error.h"
#include "storage/format/history_codec.h"

namespace zipper::storage {
namespace {

struct ArchiveRecord {
  ColumnFamily family = ColumnFamily::kVersions;
  RecordSuffix suffix;
  std::string_view value;
};

absl::Status WriteRecord(const ArchiveRecord& record, ArchiveFrameWriter& writer) {
  AppendRecordKey(record.family, "", record.suffix, writer.buffer());
  writer.buffer().WriteLengthPrefixed(record.value);
  return writer.EndRecord();
}

// Appends `record` to `history`, which then refers to the bytes of `record.value`.
absl::Status DecodeRecord(const ArchiveRecord& record, History& history) {
  if (record.family == ColumnFamily::kJournal) {
    if (DecodeJournalRecord(record.suffix, record.value, history)) return absl::OkStatus();
  } else if (StoredVersion stored; DecodeVersion(record.suffix.time(), record.value, stored)) {
    history.versions.push_back(stored.version);
    return absl::OkStatus();
  }
  return MakeError(Reason::kDamaged, "a record cannot be decoded");
}

// Calls `visit` for each key. It must consume the key's records with ForEachRecord.
absl::Status ForEachKey(ArchiveFrameReader& reader,
                        absl::FunctionRef<absl::Status(std::string_view key)> visit) {
  for (std::string key; !reader.IsAtEnd();) {
    key = reader.ReadLengthPrefixed();
    ZIPPER_RETURN_IF_ERROR(reader.status());
    ZIPPER_RETURN_IF_ERROR(visit(key));
  }
  return reader.status();
}

// Calls `visit` for each record of the current key. Also writes them to `copy`, unless it is null.
absl::Status ForEachRecord(ArchiveFrameReader& reader, ArchiveFrameWriter* copy,
                           absl::FunctionRef<absl::Status(ArchiveRecord)> visit) {
  for (const ColumnFamily family : {ColumnFamily::kVersions, ColumnFamily::kJournal}) {
    const uint64_t record_count = reader.ReadVarint();
    if (copy != nullptr) copy->buffer().WriteVarint(record_count);
    for (uint64_t i = 0; i < record_count; ++i) {
      ArchiveRecord record{.family = family, .suffix = {.encoded_time = reader.ReadBigEndian()}};
      if (family == ColumnFamily::kJournal) record.suffix.id = reader.ReadBigEndian();
      record.value = reader.ReadLengthPrefixed();
      ZIPPER_RETURN_IF_ERROR(reader.status());
      if (copy != nullptr) ZIPPER_RETURN_IF_ERROR(WriteRecord(record, *copy));
      ZIPPER_RETURN_IF_ERROR(visit(record));
    }
  }
  return reader.status();
}

}  // namespace

absl::Status ArchiveWriter::Add(std::string_view key, const History& removed) {
  frames_.buffer().WriteLengthPrefixed(key);
  frames_.buffer().WriteVarint(removed.versions.size());
  for (const Version& version : removed.versions) {
    value_.Clear();
    value_.WriteVarint(Number(version.surrogate_key));
    AppendVersionBody({version}, value_);
    removed.RecordRead(version.row);
    ZIPPER_RETURN_IF_ERROR(WriteRecord(
        {ColumnFamily::kVersions, {EncodeTime(version.start)}, value_.view()}, frames_));
  }
  const auto write_journal_records = [&](const auto& records) {
    for (const auto& record : records) {
      value_.Clear();
      AppendJournalValue(record, value_);
      removed.RecordRead(record.row);
      ZIPPER_RETURN_IF_ERROR(
          WriteRecord({ColumnFamily::kJournal, MakeRecordSuffix(record), value_.view()}, frames_));
    }
    return absl::OkStatus();
  };
  frames_.buffer().WriteVarint(removed.statements.size() + removed.corrections.size() +
                               removed.withdrawn.size());
  ZIPPER_RETURN_IF_ERROR(write_journal_records(removed.statements));
  ZIPPER_RETURN_IF_ERROR(write_journal_records(removed.corrections));
  ZIPPER_RETURN_IF_ERROR(write_journal_records(removed.withdrawn));
  return frames_.EndKey();
}

absl::Status ReadArchive(
    rocksdb::Env& env, const std::string& path, uint64_t expected_checksum, Arena& arena,
    absl::FunctionRef<absl::Status(std::string_view key, const History& removed)> visitor) {
  ArchiveFrameReader reader(env, path, expected_checksum);
  History history{.arena = &arena};
  return ForEachKey(reader, [&](std::string_view key) {
    history.Clear();
    arena.Reset();
    ZIPPER_RETURN_IF_ERROR(ForEachRecord(reader, nullptr, [&](ArchiveRecord record) {
      record.value = arena.Copy(record.value);
      ZIPPER_RETURN_IF_ERROR(arena.status());
      arena.RecordRead(record.value);
      return DecodeRecord(record, history);
    }));
    return visitor(key, history);
  });
}

absl::Status VerifyArchive(rocksdb::Env& env, const std::string& path, uint64_t expected_checksum) {
  return CountArchivedHistory(env, path, expected_checksum, [](std::string_view) { return false; })
      .status();
}

absl::StatusOr<RetentionResult> CountArchivedHistory(rocksdb::Env& env, const std::string& path,
                                                     uint64_t expected_checksum,
                                                     ArchiveKeyPredicate is_selected) {
  ArchiveFrameReader reader(env, path, expected_checksum);
  RetentionResult counts;
  History decoded;
  ZIPPER_RETURN_IF_ERROR(ForEachKey(reader, [&](std::string_view key) {
    ZIPPER_ASSIGN_OR_RETURN(const bool is_counted, is_selected(key));
    counts.keys += is_counted ? 1 : 0;
    return ForEachRecord(reader, nullptr, [&](const ArchiveRecord& record) {
      decoded.Clear();
      ZIPPER_RETURN_IF_ERROR(DecodeRecord(record, decoded));
      if (is_counted) {
        counts.versions += decoded.versions.size();
        counts.statements += decoded.statements.size();
      }
      return absl::OkStatus();
    });
  }));
  return counts;
}

absl::Status CopyArchiveWithoutKeys(rocksdb::Env& env, const std::string& path,
                                    uint64_t expected_checksum, ArchiveKeyPredicate is_omitted,
                                    const std::string& target_path) {
  ArchiveFrameReader reader(env, path, expected_checksum);
  ArchiveFrameWriter writer(env, target_path);
  ZIPPER_RETURN_IF_ERROR(ForEachKey(reader, [&](std::string_view key) {
    ZIPPER_ASSIGN_OR_RETURN(const bool is_skipped, is_omitted(key));
    if (!is_skipped) writer.buffer().WriteLengthPrefixed(key);
    ZIPPER_RETURN_IF_ERROR(ForEachRecord(reader, is_skipped ? nullptr : &writer,
                                         [](const ArchiveRecord&) { return absl::OkStatus(); }));
    return writer.EndKey();
  }));
  return writer.Finish(expected_checksum).status();
}

}  // namespace zipper::storage
