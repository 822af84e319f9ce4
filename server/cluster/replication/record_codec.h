// Encodes a commit as log records, and decodes it again.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/cluster/replication/log.pb.h"
#include "storage/commit.h"

namespace zipper::cluster {

inline constexpr uint32_t kRecordFormat = 1;
// The maximum size of a chunk before compression. It keeps the record of an incompressible chunk
// under 512 KiB.
inline constexpr size_t kMaxChunkBytes = size_t{500} << 10;

// Never returns 0.
uint64_t GenerateRandomId();

// Rejects a record that has a newer format, a log id other than `log_id` (unless that is 0), or a
// partition count other than `partition_count`.
absl::StatusOr<Record> ParseRecord(std::string_view bytes, uint64_t log_id, int partition_count);

// Returns the id of the log that begins with `first_record`.
inline uint64_t GetLogId(const Record& first_record) {
  return first_record.log_id() != 0 ? first_record.log_id() : first_record.term_id();
}

Header ToLogHeader(const storage::CommitHeader& header);
storage::CommitHeader ToCommitHeader(const Header& header);
inline storage::CommitHeader::Kind GetCommitKind(const Header& header) {
  return static_cast<storage::CommitHeader::Kind>(header.kind());
}

// The last commit of each table, by table name.
using LastCommitMap = google::protobuf::Map<std::string, LastCommit>;

// Returns whether `header` is a valid next commit: an image of a table that is not in
// `last_commits`, a copy or a drop of one that is, or the change that follows the table's
// last_commit.
bool IsValidNextCommit(const LastCommitMap& last_commits, const Header& header);
void UpdateLastCommit(LastCommitMap& last_commits, const Header& header);

// Encodes one commit, passing `sink` one or more Chunk records and then a CommitEnd record.
// Compresses on background threads. Not thread-safe.
class ChunkWriter {
 public:
  ChunkWriter(uint64_t stream_id, Header header, std::function<absl::Status(Record&)> sink);

  absl::Status Add(const storage::Mutation& mutation);
  // `previous_last_commit` is the table's last commit before this commit, or null for a new table.
  absl::Status Finish(const LastCommit* previous_last_commit);

 private:
  void StartCompression(std::string bytes, std::launch policy);
  absl::Status EmitChunks(size_t max_in_flight);

  CommitEnd commit_end_;
  std::function<absl::Status(Record&)> sink_;
  std::deque<std::future<absl::StatusOr<std::string>>> chunks_in_flight_;
  std::string buffer_;
};

// Decodes the chunks of one commit, in order. Not thread-safe.
class ChunkReader {
 public:
  // Visits the mutations that `chunk` completes. They are valid only once Finish has succeeded.
  absl::Status Add(const Chunk& chunk, storage::MutationVisitor visit);
  absl::Status Finish(const CommitEnd& commit_end) const;

 private:
  uint64_t chunk_count_ = 0;
  uint64_t checksum_ = 0;
  std::string buffer_;
};

}  // namespace zipper::cluster
