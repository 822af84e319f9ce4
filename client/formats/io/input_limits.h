// Limits on input files, in addition to those in model/limits.h. docs/limits.md lists them.
#pragma once

#include <cstddef>

namespace zipper::formats {

// The maximum size of one row or CDC event as text. It exceeds kMaxRowBytes because of escapes and
// an event's before and after images.
inline constexpr size_t kMaxRecordBytes = size_t{16} << 20;
inline constexpr size_t kMaxFields = 4096;
// A file may decompress to at most kExpansionAllowanceBytes + kMaxCompressionRatio * its compressed
// size.
inline constexpr size_t kMaxCompressionRatio = 500;
inline constexpr size_t kExpansionAllowanceBytes = size_t{32} << 20;

}  // namespace zipper::formats
