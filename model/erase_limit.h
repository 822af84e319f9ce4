// The limit on the size of one erase or lift. docs/limits.md documents it.
#pragma once

#include <cstddef>

#include "model/error.h"

namespace zipper {

inline constexpr size_t kMaxErasedKeys = 100'000;

inline absl::Status CheckErasedKeyCount(size_t key_count) {
  if (key_count <= kMaxErasedKeys) return absl::OkStatus();
  return MakeError(Reason::kTooLarge, "one erase or lift takes at most ", kMaxErasedKeys,
                   " keys; split them into several requests");
}

}  // namespace zipper
