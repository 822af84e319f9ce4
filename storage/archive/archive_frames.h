// The container of an archive file: a byte stream, stored as checksummed zstd frames.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "model/bytes.h"

struct ZSTD_DCtx_s;

namespace rocksdb {
class Env;
class RandomAccessFile;
class WritableFile;
}  // namespace rocksdb

namespace zipper::storage {

// The destructor deletes the file unless Finish() has succeeded.
class ArchiveFrameWriter {
 public:
  ArchiveFrameWriter(rocksdb::Env& env, std::string path);
  ~ArchiveFrameWriter();

  // The stream's unwritten bytes. Call EndRecord or EndKey after appending to it.
  ByteWriter& buffer() { return buffer_; }
  // These two write a frame if the buffer is full. A frame ends within a key only if that key is
  // large, so that release 0.1.0 can read all other archives.
  absl::Status EndRecord();
  absl::Status EndKey();
  // Syncs the file, and returns its checksum. If `replaced_checksum` is set, the file gets that
  // checksum, so that it can replace the file that has it.
  absl::StatusOr<uint64_t> Finish(std::optional<uint64_t> replaced_checksum = std::nullopt);

 private:
  absl::Status WriteFrame();
  absl::Status WriteFrameHeader(uint64_t size, uint64_t checksum);

  rocksdb::Env& env_;
  std::string path_;
  std::unique_ptr<rocksdb::WritableFile> file_;
  ByteWriter buffer_;
  uint64_t checksum_ = 0;
  bool finished_ = false;
};

// Reads the stream in bounded memory, whatever the size of a frame. Each frame's checksum is
// verified before any of its bytes are returned. After an error, reads return 0 or an empty view.
class ArchiveFrameReader {
 public:
  ArchiveFrameReader(rocksdb::Env& env, const std::string& path, uint64_t expected_checksum);
  ~ArchiveFrameReader();

  // The first error. The file is known to be complete only if this is OK after IsAtEnd().
  const absl::Status& status() const { return status_; }
  // Also returns true after an error.
  bool IsAtEnd() { return !FillBuffer(1); }

  uint64_t ReadVarint();
  uint64_t ReadBigEndian() { return ByteReader(ReadBytes(sizeof(uint64_t))).ReadBigEndian(); }
  // The result is valid until the next read.
  std::string_view ReadLengthPrefixed() { return ReadBytes(ReadVarint()); }

 private:
  absl::Status Open(rocksdb::Env& env, const std::string& path);
  std::string_view ReadBytes(size_t size);
  // Returns whether `size` unread bytes are available.
  bool FillBuffer(size_t size);
  absl::Status DecompressChunk();
  absl::Status BeginFrame();
  // Reads up to one chunk of the file's range [`begin`, `end`), and fails if the file is shorter.
  absl::StatusOr<std::string_view> ReadChunk(uint64_t begin, uint64_t end);

  const uint64_t expected_checksum_;
  std::unique_ptr<rocksdb::RandomAccessFile> file_;
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> decompressor_;
  absl::Status status_;
  uint64_t checksum_ = 0;
  uint64_t file_offset_ = 0;
  uint64_t frame_end_offset_ = 0;
  bool is_in_frame_ = false;
  bool is_at_end_of_file_ = false;
  std::string chunk_buffer_;
  std::string_view compressed_;  // The part of the last chunk that is not yet decompressed.
  ByteWriter buffer_;
  size_t buffer_offset_ = 0;
};

}  // namespace zipper::storage
