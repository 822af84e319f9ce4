// Byte streams that read a file, decompress it and transcode it to UTF-8.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace zipper::formats {

// A sequential stream of bytes. Errors carry no file name or line; the caller adds them. Not
// thread-safe.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // Reads up to `size` bytes into `out` and returns their count, which is 0 only at end of file.
  // REQUIRES: `size` >= 16.
  virtual absl::StatusOr<size_t> Read(char* out, size_t size) = 0;
  // The number of bytes read from the underlying file, before decompression and transcoding.
  virtual uint64_t position() const = 0;
  // Returns the descriptor of a regular file that has exactly this stream's bytes, if there is one.
  virtual std::optional<int> GetRegularFileDescriptor() const { return std::nullopt; }
};

// Opens the file at `path`, or standard input if `path` is "-".
absl::StatusOr<std::unique_ptr<ByteSource>> OpenFileSource(const std::string& path);
std::unique_ptr<ByteSource> MakeStringSource(std::string text);

// Returns the first 16 bytes of `source`, or all if it is shorter. On success, replaces `source`
// with one that still starts with them.
absl::StatusOr<std::string> PeekPrefix(std::unique_ptr<ByteSource>& source);

// Wraps `source` in a gzip or zstd decompressor if its magic number calls for one. Rejects other
// known binary formats with an error that names the format, and passes anything else through.
absl::StatusOr<std::unique_ptr<ByteSource>> Decompress(std::unique_ptr<ByteSource> source);

// Transcodes `source` from `encoding`, an iconv encoding name, to UTF-8.
absl::StatusOr<std::unique_ptr<ByteSource>> TranscodeToUtf8(std::unique_ptr<ByteSource> source,
                                                            const std::string& encoding);

}  // namespace zipper::formats
