// An in-memory, vectorized sort of byte strings.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace zipper::storage {

// Returns the indexes of `keys`, sorted by the byte order of the keys. The sort is not stable.
std::vector<uint32_t> ArgSortKeys(std::span<const std::string_view> keys);

}  // namespace zipper::storage
