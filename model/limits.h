// Limits on user data. docs/limits.md documents them.
#pragma once

#include <cstddef>

namespace zipper {

inline constexpr size_t kMaxColumns = 1000;
inline constexpr size_t kMaxNameBytes = 128;   // Table and column names.
inline constexpr size_t kMaxLabelBytes = 256;  // Load ids, order values, comments.
inline constexpr size_t kMaxKeyBytes = 4096;
inline constexpr size_t kMaxRowBytes = size_t{3} << 19;  // Two rows fit in one response.
inline constexpr size_t kMaxDecimalDigits = 100;         // On each side of the decimal point.
inline constexpr size_t kMaxCheckpointBytes = size_t{64} << 10;
// A block is flushed once it exceeds this size, so that its last row still fits in the message.
inline constexpr size_t kBlockBytes = size_t{512} << 10;
inline constexpr size_t kMaxReplyBytes = size_t{4} << 20;
inline constexpr size_t kMaxRequestBytes = size_t{16} << 20;
inline constexpr size_t kMaxRowsInError = 10;

}  // namespace zipper
