#pragma once

#include <string_view>

#include "model/query.h"
#include "storage/read/page_projector.h"
#include "storage/read/page_scanner.h"
#include "storage/read/previous_value_reader.h"
#include "storage/read/projector.h"

namespace zipper::storage {

// Accumulates versions and misses into blocks for a sink. Not thread-safe.
class VersionBlockBuilder {
 public:
  // `access` is the pattern in which keys will be added; it tunes the reads for `previous` columns.
  // `with_misses` fills VersionBlock::misses.
  VersionBlockBuilder(const TableSnapshot& snapshot, Projector projector, AccessPattern access,
                      bool with_misses, const Sink<VersionBlock>& sink);
  VersionBlockBuilder(const VersionBlockBuilder&) = delete;
  VersionBlockBuilder& operator=(const VersionBlockBuilder&) = delete;

  absl::Status Add(std::string_view key, const Version& version);
  // Adds the rows of `batch`, decoded by `page_projector`, which must project the same columns.
  // REQUIRES: there are no `previous` columns, and `with_misses` is false.
  absl::Status AddBatch(const PageBatch& batch, PageProjector& page_projector);
  absl::Status AddMiss(Miss miss);
  // Like AddMiss(Miss::kUnknownKey), but fills the key columns.
  // REQUIRES: there are no `previous` columns.
  absl::Status AddKeyWithoutChain(std::string_view key);
  // Sends the current block, unless it is empty.
  absl::Status Flush();

 private:
  absl::Status FinishRow(const Version& version, Miss miss, size_t row_bytes);
  // An upper bound on the size of a row in a message, excluding its text.
  size_t GetRowOverheadBytes() const;
  absl::Status SendBlockIfFull();
  absl::Status SendBlock(VersionBlock next_block);

  const TableSnapshot& snapshot_;
  Projector projector_;
  const bool with_misses_;
  const size_t full_block_bytes_;  // The size at which a block is sent.
  const Sink<VersionBlock>& sink_;
  VersionBlock block_;
  size_t max_block_bytes_ = 0;  // An upper bound on the size of `block_` in a message.
  PreviousValueReader previous_values_;
};

}  // namespace zipper::storage
