// Zstandard frames and the chained checksum that protects a sequence of them. Archives and the
// cluster's log store both, so changing either breaks their formats.
//
// Header-only, so that the client library does not depend on zstd and xxHash.
#pragma once

#include <xxhash.h>
#include <zstd.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "model/error.h"

namespace zipper {

// Returns the hash of `bytes`, seeded with the `checksum` of all preceding frames (0 for the
// first). The last checksum therefore also detects a missing or reordered frame.
inline uint64_t ExtendChecksum(uint64_t checksum, std::string_view bytes) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), checksum);
}

inline absl::StatusOr<std::string> CompressFrame(std::string_view bytes, int compression_level) {
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size =
      ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), compression_level);
  if (ZSTD_isError(size) != 0) return MakeError(Reason::kInternal, ZSTD_getErrorName(size));
  frame.resize(size);
  return frame;
}

// Appends the contents of `frame` to `out`. Returns false if `frame` is corrupt or its contents
// exceed `max_bytes`; `out` may then end with invalid bytes.
[[nodiscard]] inline bool DecompressFrame(std::string_view frame, std::string& out,
                                          size_t max_bytes = SIZE_MAX) {
  const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size >= ZSTD_CONTENTSIZE_ERROR || size > max_bytes) return false;
  const size_t offset = out.size();
  out.resize(offset + size);
  return ZSTD_decompress(out.data() + offset, size, frame.data(), frame.size()) == size;
}

}  // namespace zipper
