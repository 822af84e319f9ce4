#pragma once

#include "absl/status/status.h"
#include "model/bytes.h"
#include "storage/commit.h"
#include "storage/engine/resources.h"
#include "storage/sort/external_sorter.h"

namespace zipper::storage {

// Sorts mutations into the order that a Commit requires, in bounded memory. Not thread-safe.
class MutationSorter {
 public:
  explicit MutationSorter(Resources& resources) : sorter_(resources.MakeSorter()) {}

  // A key may be both put and deleted, in either order; the put wins.
  // REQUIRES: each key is put at most once, and deleted at most once.
  absl::Status Add(const Mutation& mutation);
  // Add must not be called afterwards.
  absl::Status Drain(MutationVisitor visit);

 private:
  ExternalSorter sorter_;
  ByteWriter scratch_;
};

}  // namespace zipper::storage
