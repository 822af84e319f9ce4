// Writes and deletes the records that storage/engine/pruned_key_reader.h describes.
#pragma once

#include <string_view>
#include <vector>

#include "model/row_timeline.h"
#include "storage/engine/pruned_key_reader.h"
#include "storage/write/commit_builder.h"

namespace zipper::storage {

// Adds the records of one prune to `builder`. Not thread-safe.
class PrunedKeyWriter {
 public:
  explicit PrunedKeyWriter(CommitBuilder& builder);

  // Records what a prune before `cutoff` removes from `key`. `folded` is the fold of its complete
  // history under `context`, with its rows in `arena`.
  absl::Status Add(const FoldContext& context, std::string_view key, const FoldResult& folded,
                   Time cutoff, Arena& arena);

 private:
  CommitBuilder& builder_;
  PrunedKeyReader reader_;
  std::vector<TimedRow> rows_;
};

// Deletes the records that the prune with `commit_number` wrote, for an unarchive.
absl::Status DeletePrunedKeyRecordsOfCommit(uint64_t commit_number, CommitBuilder& builder);

// Deletes the records of `key`, for an erase.
absl::Status DeletePrunedKeyRecords(std::string_view key, CommitBuilder& builder);

}  // namespace zipper::storage
