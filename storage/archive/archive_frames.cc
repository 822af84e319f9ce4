#include "storage/archive/archive_frames.h"

#include <rocksdb/env.h>

#include "model/assert.h"
#include "model/atomic_file.h"
#include "model/cancellation.h"
#include "model/zstd_frame.h"
#include "storage/util/file_util.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

constexpr std::string_view kMagic = "zipper archive 1\n";
constexpr size_t kFrameBytes = size_t{1} << 20;
// A frame header holds the compressed size, and the hash of the compressed bytes seeded with the
// previous frame's hash. A header with size 0 instead holds a value to XOR into the checksum.
constexpr size_t kFrameHeaderBytes = 16;
constexpr size_t kChunkBytes = size_t{128} << 10;

absl::Status MakeTruncatedFileError() {
  return MakeError(Reason::kDamaged, "the file is truncated");
}

}  // namespace

ArchiveFrameWriter::ArchiveFrameWriter(rocksdb::Env& env, std::string path)
    : env_(env), path_(std::move(path)) {}

ArchiveFrameWriter::~ArchiveFrameWriter() {
  file_.reset();
  if (!finished_) env_.DeleteFile(path_).PermitUncheckedError();
}

absl::Status ArchiveFrameWriter::EndRecord() {
  return buffer_.size() < 2 * kFrameBytes ? absl::OkStatus() : WriteFrame();
}

absl::Status ArchiveFrameWriter::EndKey() {
  return buffer_.size() < kFrameBytes ? absl::OkStatus() : WriteFrame();
}

absl::Status ArchiveFrameWriter::WriteFrame() {
  ZIPPER_ASSERT(!finished_);
  ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
  if (file_ == nullptr) {
    ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(env_.NewWritableFile(path_, &file_, {})));
    ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(file_->Append(ToSlice(kMagic))));
  }
  ZIPPER_ASSIGN_OR_RETURN(const std::string compressed,
                          CompressFrame(buffer_.view(), ZSTD_CLEVEL_DEFAULT));
  buffer_.Clear();
  checksum_ = ExtendChecksum(checksum_, compressed);
  ZIPPER_RETURN_IF_ERROR(WriteFrameHeader(compressed.size(), checksum_));
  return FromRocksDbStatus(file_->Append(compressed));
}

absl::Status ArchiveFrameWriter::WriteFrameHeader(uint64_t size, uint64_t checksum) {
  ByteWriter header;
  header.WriteBigEndian(size);
  header.WriteBigEndian(checksum);
  return FromRocksDbStatus(file_->Append(ToSlice(header.view())));
}

absl::StatusOr<uint64_t> ArchiveFrameWriter::Finish(std::optional<uint64_t> replaced_checksum) {
  ZIPPER_RETURN_IF_ERROR(WriteFrame());
  if (replaced_checksum) {
    ZIPPER_RETURN_IF_ERROR(WriteFrameHeader(0, checksum_ ^ *replaced_checksum));
  }
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(file_->Fsync()));
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(file_->Close()));
  ZIPPER_RETURN_IF_ERROR(SyncDirectory(env_, GetParentDirectory(path_)));
  finished_ = true;
  return replaced_checksum.value_or(checksum_);
}

ArchiveFrameReader::ArchiveFrameReader(rocksdb::Env& env, const std::string& path,
                                       uint64_t expected_checksum)
    : expected_checksum_(expected_checksum),
      decompressor_(ZSTD_createDCtx(), ZSTD_freeDCtx),
      chunk_buffer_(kChunkBytes, '\0') {
  status_.Update(Open(env, path));
}

ArchiveFrameReader::~ArchiveFrameReader() = default;

absl::Status ArchiveFrameReader::Open(rocksdb::Env& env, const std::string& path) {
  const rocksdb::Status status = env.NewRandomAccessFile(path, &file_, {});
  if (status.IsPathNotFound() || status.IsNotFound()) {
    return MakeError(Reason::kDamaged, "the file is not in the server's archive directory");
  }
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(status));
  ZIPPER_ASSIGN_OR_RETURN(const std::string_view magic, ReadChunk(0, kMagic.size()));
  if (magic != kMagic) return MakeError(Reason::kDamaged, "the file has no archive header");
  file_offset_ = frame_end_offset_ = kMagic.size();
  return absl::OkStatus();
}

uint64_t ArchiveFrameReader::ReadVarint() {
  FillBuffer(kMaxVarintBytes);  // The stream's last varint has fewer bytes after it.
  if (!status_.ok()) return 0;
  ByteReader reader(buffer_.GetSuffix(buffer_offset_));
  const uint64_t value = reader.ReadVarint();
  buffer_offset_ = buffer_.size() - reader.remaining().size();
  if (reader.ok()) return value;
  status_ = MakeTruncatedFileError();
  return 0;
}

std::string_view ArchiveFrameReader::ReadBytes(size_t size) {
  if (!FillBuffer(size)) {
    status_.Update(MakeTruncatedFileError());
    return {};
  }
  buffer_offset_ += size;
  return buffer_.view().substr(buffer_offset_ - size, size);
}

bool ArchiveFrameReader::FillBuffer(size_t size) {
  while (status_.ok() && buffer_.size() - buffer_offset_ < size) {
    if (is_at_end_of_file_) return false;
    status_ = is_in_frame_ ? DecompressChunk() : BeginFrame();
  }
  return status_.ok();
}

absl::Status ArchiveFrameReader::DecompressChunk() {
  ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
  if (compressed_.empty() && file_offset_ < frame_end_offset_) {
    ZIPPER_ASSIGN_OR_RETURN(compressed_, ReadChunk(file_offset_, frame_end_offset_));
    file_offset_ += compressed_.size();
  }
  const size_t unread_size = buffer_.size() - buffer_offset_;
  if (buffer_offset_ > 0) {
    std::memmove(buffer_.data(), buffer_.data() + std::exchange(buffer_offset_, 0), unread_size);
    buffer_.Truncate(unread_size);
  }
  ZSTD_inBuffer input{compressed_.data(), compressed_.size(), 0};
  ZSTD_outBuffer output{buffer_.Extend(kChunkBytes), kChunkBytes, 0};
  const size_t result = ZSTD_decompressStream(decompressor_.get(), &output, &input);
  buffer_.Truncate(unread_size + output.pos);
  compressed_.remove_prefix(input.pos);
  is_in_frame_ = result != 0;
  const bool has_more_input = !compressed_.empty() || file_offset_ < frame_end_offset_;
  const bool is_malformed = is_in_frame_ ? !has_more_input && output.pos == 0 : has_more_input;
  if (ZSTD_isError(result) == 0 && !is_malformed) return absl::OkStatus();
  return MakeError(Reason::kDamaged, "a frame cannot be decompressed");
}

absl::Status ArchiveFrameReader::BeginFrame() {
  rocksdb::Slice header_bytes;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(
      file_->Read(file_offset_, kFrameHeaderBytes, &header_bytes, chunk_buffer_.data())));
  if (header_bytes.empty()) {
    is_at_end_of_file_ = true;
    if (checksum_ == expected_checksum_) return absl::OkStatus();
    return MakeError(Reason::kDamaged,
                     "the file is truncated, or is not the one that this prune wrote");
  }
  ByteReader header(ToStringView(header_bytes));
  const uint64_t size = header.ReadBigEndian();
  const uint64_t frame_checksum = header.ReadBigEndian();
  file_offset_ += kFrameHeaderBytes;
  frame_end_offset_ = file_offset_ + size;
  if (!header.ok() || frame_end_offset_ < size) return MakeTruncatedFileError();
  if (size == 0) {
    checksum_ ^= frame_checksum;
    return absl::OkStatus();
  }

  // The streaming form of ExtendChecksum.
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash(XXH3_createState(),
                                                                      XXH3_freeState);
  XXH3_64bits_reset_withSeed(hash.get(), checksum_);
  for (uint64_t offset = file_offset_; offset < frame_end_offset_; offset += kChunkBytes) {
    ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
    ZIPPER_ASSIGN_OR_RETURN(const std::string_view chunk, ReadChunk(offset, frame_end_offset_));
    XXH3_64bits_update(hash.get(), chunk.data(), chunk.size());
  }
  checksum_ = XXH3_64bits_digest(hash.get());
  if (checksum_ != frame_checksum) return MakeError(Reason::kDamaged, "a frame fails its checksum");
  is_in_frame_ = true;
  return absl::OkStatus();
}

absl::StatusOr<std::string_view> ArchiveFrameReader::ReadChunk(uint64_t begin, uint64_t end) {
  const size_t size = std::min<uint64_t>(end - begin, kChunkBytes);
  rocksdb::Slice chunk;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(file_->Read(begin, size, &chunk, chunk_buffer_.data())));
  if (chunk.size() != size) return MakeTruncatedFileError();
  return ToStringView(chunk);
}

}  // namespace zipper::storage
