#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "storage/engine/cursor.h"

namespace zipper::storage {

// Maps a surrogate key to the business key that it was assigned to. Not thread-safe.
class SurrogateKeyIndex {
 public:
  explicit SurrogateKeyIndex(const TableSnapshot& snapshot);

  // Returns "" if the business key was erased, and nullopt if `surrogate_key` was never assigned.
  absl::StatusOr<std::optional<std::string>> FindBusinessKey(SurrogateKey surrogate_key);

 private:
  std::unique_ptr<rocksdb::Iterator> list_iterator_;
};

}  // namespace zipper::storage
