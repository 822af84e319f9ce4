#include "server/cluster/replication/record_codec.h"

#include <bit>
#include <cstring>
#include <random>
#include <utility>

#include "absl/time/clock.h"
#include "model/error.h"
#include "model/zstd_frame.h"

namespace zipper::cluster {
namespace {

using Kind = storage::CommitHeader::Kind;

constexpr int kCompressionLevel = 1;
constexpr size_t kMaxChunksInFlight = 4;

// A mutation is encoded as this header, its key and its value. It may span chunks.
struct [[gnu::packed]] MutationHeader {
  uint8_t family;
  uint8_t has_value;
  uint32_t key_bytes;
  uint32_t value_bytes;
};
static_assert(std::endian::native == std::endian::little);

absl::Status MakeCorruptionError(const char* message) {
  return MakeError(Reason::kDamaged, message);
}

}  // namespace

uint64_t GenerateRandomId() {
  std::random_device random_device;
  return std::uniform_int_distribution<uint64_t>(1)(random_device);
}

absl::StatusOr<Record> ParseRecord(std::string_view bytes, uint64_t log_id, int partition_count) {
  Record record;
  const bool parsed = record.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  if (parsed && record.format() > kRecordFormat) {
    return MakeError(Reason::kNewerFormat, "a log record has format ", record.format(),
                     ", but this release supports up to ", kRecordFormat, "; upgrade this node");
  }
  if (!parsed || record.format() == 0 || record.body_case() == Record::BODY_NOT_SET) {
    return MakeCorruptionError("the topic contains a record that was not written by zipperd");
  }
  if (log_id != 0 && record.log_id() != 0 && record.log_id() != log_id) {
    return MakeError(Reason::kNotConfigured, "the data directory belongs to another cluster");
  }
  if (record.partition_count() != static_cast<uint32_t>(partition_count)) {
    return MakeError(Reason::kNotConfigured, "the log was written with ", record.partition_count(),
                     " partitions, but the topic now has ", partition_count,
                     "; the partition count must never change");
  }
  return record;
}

Header ToLogHeader(const storage::CommitHeader& header) {
  Header result;
  result.set_kind(std::to_underlying(header.kind));
  result.set_table(header.table);
  result.set_table_id(header.table_id);
  result.set_commit_number(header.commit_number);
  result.set_purge(header.purge);
  return result;
}

storage::CommitHeader ToCommitHeader(const Header& header) {
  return {.kind = GetCommitKind(header),
          .table = header.table(),
          .table_id = header.table_id(),
          .commit_number = header.commit_number(),
          .purge = header.purge()};
}

bool IsValidNextCommit(const LastCommitMap& last_commits, const Header& header) {
  const auto it = last_commits.find(header.table());
  if (it == last_commits.end()) return GetCommitKind(header) == Kind::kImage && !header.copy();
  const LastCommit& last_commit = it->second;
  if (last_commit.table_id() != header.table_id()) return false;
  switch (GetCommitKind(header)) {
    case Kind::kChange:
      return header.commit_number() == last_commit.commit_number() + 1;
    case Kind::kImage:
      return header.copy() && header.commit_number() == last_commit.commit_number();
    case Kind::kDrop:
      return true;
  }
  return false;
}

void UpdateLastCommit(LastCommitMap& last_commits, const Header& header) {
  if (GetCommitKind(header) == Kind::kDrop) {
    last_commits.erase(header.table());
    return;
  }
  LastCommit& last_commit = last_commits[header.table()];
  last_commit.set_table_id(header.table_id());
  last_commit.set_commit_number(header.commit_number());
}

ChunkWriter::ChunkWriter(uint64_t stream_id, Header header,
                         std::function<absl::Status(Record&)> sink)
    : sink_(std::move(sink)) {
  commit_end_.set_stream_id(stream_id);
  *commit_end_.mutable_header() = std::move(header);
}

absl::Status ChunkWriter::Add(const storage::Mutation& mutation) {
  const std::string_view value = mutation.value.value_or("");
  const MutationHeader mutation_header{.family = std::to_underlying(mutation.family),
                                       .has_value = mutation.value.has_value(),
                                       .key_bytes = static_cast<uint32_t>(mutation.key.size()),
                                       .value_bytes = static_cast<uint32_t>(value.size())};
  buffer_.append(reinterpret_cast<const char*>(&mutation_header), sizeof mutation_header)
      .append(mutation.key)
      .append(value);
  if (buffer_.size() <= kMaxChunkBytes) return absl::OkStatus();
  std::string_view remaining = buffer_;
  for (; remaining.size() > kMaxChunkBytes; remaining.remove_prefix(kMaxChunkBytes)) {
    ZIPPER_RETURN_IF_ERROR(EmitChunks(kMaxChunksInFlight - 1));
    StartCompression(std::string(remaining.substr(0, kMaxChunkBytes)), std::launch::async);
  }
  buffer_.erase(0, buffer_.size() - remaining.size());
  return absl::OkStatus();
}

void ChunkWriter::StartCompression(std::string bytes, std::launch policy) {
  commit_end_.set_checksum(ExtendChecksum(commit_end_.checksum(), bytes));
  chunks_in_flight_.push_back(
      std::async(policy, CompressFrame, std::move(bytes), kCompressionLevel));
}

absl::Status ChunkWriter::EmitChunks(size_t max_in_flight) {
  for (; chunks_in_flight_.size() > max_in_flight; chunks_in_flight_.pop_front()) {
    Record record;
    Chunk& chunk = *record.mutable_chunk();
    chunk.set_stream_id(commit_end_.stream_id());
    *chunk.mutable_header() = commit_end_.header();
    chunk.set_index(commit_end_.chunk_count());
    ZIPPER_ASSIGN_OR_RETURN(*chunk.mutable_data(), chunks_in_flight_.front().get());
    commit_end_.set_chunk_count(commit_end_.chunk_count() + 1);
    ZIPPER_RETURN_IF_ERROR(sink_(record));
  }
  return absl::OkStatus();
}

absl::Status ChunkWriter::Finish(const LastCommit* previous_last_commit) {
  StartCompression(std::move(buffer_), std::launch::deferred);
  ZIPPER_RETURN_IF_ERROR(EmitChunks(0));
  if (previous_last_commit != nullptr)
    commit_end_.set_previous_commit_number(previous_last_commit->commit_number());
  commit_end_.set_commit_time_micros(absl::ToUnixMicros(absl::Now()));
  Record record;
  *record.mutable_commit_end() = commit_end_;
  return sink_(record);
}

absl::Status ChunkReader::Add(const Chunk& chunk, storage::MutationVisitor visit) {
  if (chunk.index() != chunk_count_++)
    return MakeCorruptionError("a chunk of a commit in the log is missing");
  const size_t old_size = buffer_.size();
  if (!DecompressFrame(chunk.data(), buffer_, kMaxChunkBytes)) {
    return MakeCorruptionError("a chunk of a commit in the log is corrupt");
  }
  std::string_view remaining = buffer_;
  checksum_ = ExtendChecksum(checksum_, remaining.substr(old_size));
  while (remaining.size() >= sizeof(MutationHeader)) {
    MutationHeader mutation_header{};
    std::memcpy(&mutation_header, remaining.data(), sizeof mutation_header);
    if (mutation_header.family >= storage::kColumnFamilyCount)
      return MakeCorruptionError("a chunk of a commit in the log is corrupt");
    const size_t encoded_size =
        sizeof mutation_header + mutation_header.key_bytes + mutation_header.value_bytes;
    if (remaining.size() < encoded_size) break;
    storage::Mutation mutation{
        .family = static_cast<storage::ColumnFamily>(mutation_header.family),
        .key = remaining.substr(sizeof mutation_header, mutation_header.key_bytes)};
    if (mutation_header.has_value != 0) {
      mutation.value = remaining.substr(sizeof mutation_header + mutation_header.key_bytes,
                                        mutation_header.value_bytes);
    }
    ZIPPER_RETURN_IF_ERROR(visit(mutation));
    remaining.remove_prefix(encoded_size);
  }
  buffer_.erase(0, buffer_.size() - remaining.size());
  return absl::OkStatus();
}

absl::Status ChunkReader::Finish(const CommitEnd& commit_end) const {
  if (commit_end.chunk_count() != chunk_count_)
    return MakeCorruptionError("a chunk of a commit in the log is missing");
  if (commit_end.checksum() != checksum_ || !buffer_.empty()) {
    return MakeCorruptionError("a commit in the log has a checksum mismatch");
  }
  return absl::OkStatus();
}

}  // namespace zipper::cluster
