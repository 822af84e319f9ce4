#include "client/formats/io/byte_source.h"

#define ZLIB_CONST

#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "client/formats/io/input_limits.h"
#include "model/error.h"

namespace zipper::formats {
namespace {

using namespace std::string_view_literals;

class FileSource final : public ByteSource {
 public:
  explicit FileSource(int descriptor) : descriptor_(descriptor) {}
  ~FileSource() override {
    if (descriptor_ != STDIN_FILENO) close(descriptor_);
  }

  absl::StatusOr<size_t> Read(char* out, size_t size) override {
    const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor_, out, size));
    if (count < 0) {
      return MakeError(Reason::kBadRequest, "cannot read the file: ", std::strerror(errno));
    }
    position_ += count;
    return count;
  }
  uint64_t position() const override { return position_; }
  std::optional<int> GetRegularFileDescriptor() const override {
    // Standard input may start at an offset.
    struct stat status{};
    const bool is_regular =
        descriptor_ != STDIN_FILENO && fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode);
    return is_regular ? std::optional(descriptor_) : std::nullopt;
  }

 private:
  const int descriptor_;
  uint64_t position_ = 0;
};

class StringSource final : public ByteSource {
 public:
  explicit StringSource(std::string text) : text_(std::move(text)) {}

  absl::StatusOr<size_t> Read(char* out, size_t size) override {
    const size_t count = text_.copy(out, size, position_);
    position_ += count;
    return count;
  }
  uint64_t position() const override { return position_; }

 private:
  const std::string text_;
  size_t position_ = 0;
};

// Buffers the next bytes of another source. Unless a subclass overrides Read, it passes them
// through unchanged.
class BufferedSource : public ByteSource {
 public:
  explicit BufferedSource(std::unique_ptr<ByteSource> source) : source_(std::move(source)) {}

  absl::StatusOr<size_t> Read(char* out, size_t size) override {
    if (pending().empty()) return source_->Read(out, size);
    const size_t count = pending().copy(out, size);
    Consume(count);
    return count;
  }
  uint64_t position() const override { return source_->position(); }

  std::string_view pending() const { return std::string_view(buffer_).substr(begin_); }
  void Consume(size_t count) { begin_ += count; }
  // Appends up to kChunkBytes from the source to pending(). Returns false at end of file.
  absl::StatusOr<bool> FillBuffer() {
    constexpr size_t kChunkBytes = 64 << 10;
    buffer_.erase(0, std::exchange(begin_, 0));
    const size_t pending_size = buffer_.size();
    buffer_.resize(pending_size + kChunkBytes);
    const absl::StatusOr<size_t> count = source_->Read(&buffer_[pending_size], kChunkBytes);
    buffer_.resize(pending_size + count.value_or(0));
    if (!count.ok()) return count.status();
    return *count > 0;
  }

 protected:
  const ByteSource& source() const { return *source_; }

 private:
  std::unique_ptr<ByteSource> source_;
  std::string buffer_;
  size_t begin_ = 0;
};

class PeekedSource final : public BufferedSource {
 public:
  using BufferedSource::BufferedSource;

  std::optional<int> GetRegularFileDescriptor() const override {
    return source().GetRegularFileDescriptor();
  }
};

class Decompressor : public BufferedSource {
 public:
  using BufferedSource::BufferedSource;

  absl::StatusOr<size_t> Read(char* out, size_t size) final {
    while (true) {
      bool has_more = true;
      if (pending().empty()) {
        ZIPPER_ASSIGN_OR_RETURN(has_more, FillBuffer());
        if (!has_more && at_frame_end_) return 0;
      }
      ZIPPER_ASSIGN_OR_RETURN(const StepResult step, DecompressStep(pending(), out, size));
      Consume(step.consumed_bytes);
      at_frame_end_ = step.at_frame_end;
      consumed_bytes_ += step.consumed_bytes;
      produced_bytes_ += step.produced_bytes;
      if (produced_bytes_ > kExpansionAllowanceBytes + (consumed_bytes_ * kMaxCompressionRatio)) {
        return MakeError(Reason::kTooLarge, "the file decompresses to over ", kMaxCompressionRatio,
                         " times its size; if it is trusted, decompress it into a pipe");
      }
      if (step.produced_bytes > 0) return step.produced_bytes;
      if (!has_more && !at_frame_end_) {
        return MakeError(Reason::kBadRow, "the compressed data is truncated");
      }
    }
  }

 protected:
  struct StepResult {
    size_t consumed_bytes = 0;
    size_t produced_bytes = 0;
    bool at_frame_end = false;  // The step ended exactly at the end of a compressed frame.
  };
  virtual absl::StatusOr<StepResult> DecompressStep(std::string_view in, char* out,
                                                    size_t size) = 0;

 private:
  uint64_t consumed_bytes_ = 0;
  uint64_t produced_bytes_ = 0;
  bool at_frame_end_ = false;
};

class GzipDecompressor final : public Decompressor {
 public:
  explicit GzipDecompressor(std::unique_ptr<ByteSource> source) : Decompressor(std::move(source)) {
    inflateInit2(&stream_, MAX_WBITS + 16);
  }
  ~GzipDecompressor() override { inflateEnd(&stream_); }

 private:
  absl::StatusOr<StepResult> DecompressStep(std::string_view in, char* out, size_t size) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(in.data());
    stream_.avail_in = in.size();
    stream_.next_out = reinterpret_cast<Bytef*>(out);
    stream_.avail_out = size;
    const int code = inflate(&stream_, Z_NO_FLUSH);
    if (code != Z_OK && code != Z_STREAM_END && code != Z_BUF_ERROR) {
      return MakeError(Reason::kBadRow, "the gzip data is corrupt: ",
                       stream_.msg != nullptr ? stream_.msg : zError(code));
    }
    if (code == Z_STREAM_END) inflateReset(&stream_);
    return StepResult{in.size() - stream_.avail_in, size - stream_.avail_out, code == Z_STREAM_END};
  }

  z_stream stream_{};
};

class ZstdDecompressor final : public Decompressor {
 public:
  using Decompressor::Decompressor;
  ~ZstdDecompressor() override { ZSTD_freeDCtx(context_); }

 private:
  absl::StatusOr<StepResult> DecompressStep(std::string_view in, char* out, size_t size) override {
    ZSTD_inBuffer input_buffer{in.data(), in.size(), 0};
    ZSTD_outBuffer output_buffer{out, size, 0};
    const size_t code = ZSTD_decompressStream(context_, &output_buffer, &input_buffer);
    if (ZSTD_isError(code) != 0) {
      return MakeError(Reason::kBadRow,
                       "cannot decompress the zstd data:  ", ZSTD_getErrorName(code));
    }
    return StepResult{input_buffer.pos, output_buffer.pos, code == 0};
  }

  ZSTD_DCtx* context_ = ZSTD_createDCtx();
};

class Transcoder final : public BufferedSource {
 public:
  Transcoder(std::unique_ptr<ByteSource> source, iconv_t converter, std::string encoding)
      : BufferedSource(std::move(source)), converter_(converter), encoding_(std::move(encoding)) {}
  ~Transcoder() override { iconv_close(converter_); }

  absl::StatusOr<size_t> Read(char* out, size_t size) override {
    for (bool has_more = true;;) {
      char* in = const_cast<char*>(pending().data());
      size_t input_left = pending().size();
      size_t output_left = size;
      // With a null input, iconv flushes a character that it buffered in case a combining mark
      // followed.
      const bool flush = !has_more && input_left == 0;
      const bool failed =
          iconv(converter_, flush ? nullptr : &in, &input_left, &out, &output_left) == SIZE_MAX;
      const bool invalid_sequence = failed && errno == EILSEQ;
      Consume(pending().size() - input_left);
      if (output_left < size || flush) return size - output_left;
      if (invalid_sequence || !has_more) {
        return MakeError(Reason::kBadRow, "the text is not valid ", ToPrintable(encoding_),
                         "; specify its encoding with --encoding");
      }
      ZIPPER_ASSIGN_OR_RETURN(has_more, FillBuffer());
    }
  }

 private:
  iconv_t converter_;
  const std::string encoding_;
};

struct UnsupportedFormat {
  std::string_view magic;
  const char* description;
};

constexpr auto kUnsupportedFormats = std::to_array<UnsupportedFormat>({
    {"PAR1\x15", "Parquet; omit --format, or pass --format parquet"},
    {"PK\x03\x04", "a workbook or a zip archive; save it as CSV, or extract it"},
    {"\xD0\xCF\x11\xE0", "a workbook; save it as CSV"},
    {"\xFD"
     "7zXZ\0"sv,
     "compressed with xz; decompress it into a pipe"},
    {"BZh91AY&SY", "compressed with bzip2; decompress it into a pipe"},
    {"Obj\x01\x04", "Avro; convert it to JSON or CSV"},
});

}  // namespace

absl::StatusOr<std::unique_ptr<ByteSource>> OpenFileSource(const std::string& path) {
  const int descriptor = path == "-" ? STDIN_FILENO : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    return MakeError(Reason::kBadRequest, "cannot open the file: ", std::strerror(errno));
  }
  return std::make_unique<FileSource>(descriptor);
}

std::unique_ptr<ByteSource> MakeStringSource(std::string text) {
  return std::make_unique<StringSource>(std::move(text));
}

absl::StatusOr<std::string> PeekPrefix(std::unique_ptr<ByteSource>& source) {
  constexpr size_t kPrefixBytes = 16;
  auto peeked = std::make_unique<PeekedSource>(std::move(source));
  for (bool has_more = true; has_more && peeked->pending().size() < kPrefixBytes;) {
    ZIPPER_ASSIGN_OR_RETURN(has_more, peeked->FillBuffer());
  }
  std::string prefix(peeked->pending().substr(0, kPrefixBytes));
  source = std::move(peeked);
  return prefix;
}

absl::StatusOr<std::unique_ptr<ByteSource>> Decompress(std::unique_ptr<ByteSource> source) {
  ZIPPER_ASSIGN_OR_RETURN(const std::string prefix, PeekPrefix(source));
  if (prefix.starts_with("\x1F\x8B")) {
    return std::make_unique<GzipDecompressor>(std::move(source));
  }
  // The second magic number is that of a skippable frame, which pzstd writes first.
  if (prefix.starts_with("\x28\xB5\x2F\xFD") || prefix.starts_with("\x50\x2A\x4D\x18")) {
    return std::make_unique<ZstdDecompressor>(std::move(source));
  }
  for (const UnsupportedFormat& format : kUnsupportedFormats) {
    if (prefix.starts_with(format.magic)) {
      return MakeError(Reason::kBadRow, "unsupported format: the file is ", format.description);
    }
  }
  return source;
}

absl::StatusOr<std::unique_ptr<ByteSource>> TranscodeToUtf8(std::unique_ptr<ByteSource> source,
                                                            const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    return MakeError(Reason::kBadRequest, "unknown --encoding \"", ToPrintable(encoding),
                     "\"; `iconv -l` lists the names, such as gbk, big5, utf-16 and windows-1252");
  }
  return std::make_unique<Transcoder>(std::move(source), converter, encoding);
}

}  // namespace zipper::formats
