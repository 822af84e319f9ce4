#pragma once

#include <algorithm>
#include <initializer_list>
#include <system_error>

#include "absl/status/status.h"
#include "absl/strings/match.h"

namespace zipper::storage {

// Whether `status` was caused by one of the errno values in `error_numbers`. RocksDB reports an
// errno only as text, sometimes in a corruption error.
inline bool HasErrorNumber(const absl::Status& status, std::initializer_list<int> error_numbers) {
  return std::ranges::any_of(error_numbers, [&](int error_number) {
    return absl::StrContains(status.message(), std::generic_category().message(error_number));
  });
}

}  // namespace zipper::storage
