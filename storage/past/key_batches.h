#pragma once

#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "storage/engine/cursor.h"
#include "storage/sort/external_sorter.h"
#include "storage/util/ordered_tasks.h"

namespace zipper::storage {

// Business keys for one thread to read.
struct KeyBatch {
  // Sorted and distinct. A value is empty only if all of that key's were.
  std::span<const ExternalSorter::Record> records;
  KeyRange range;
  AccessPattern access_pattern;
};

// Sorts `keys`, and passes them to `process` in batches, on several threads. The tasks are ordered
// by key.
absl::Status ForEachKeyBatch(
    const TableSnapshot& snapshot, ExternalSorter& keys,
    absl::FunctionRef<absl::Status(const OrderedTask&, const KeyBatch&)> process);

}  // namespace zipper::storage
