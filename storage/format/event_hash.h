#pragma once

#include <xxhash.h>

#include <cstdint>
#include <string_view>

namespace zipper::storage {

// Returns the part of `LogEvent::hash` that depends on `row`, in which the cells that the event did
// not send are NULL. It is combined by XOR, so that an alter that converts the row can replace it.
inline uint32_t HashEventRow(std::string_view row) {
  return static_cast<uint32_t>(XXH3_64bits(row.data(), row.size()));
}

}  // namespace zipper::storage
