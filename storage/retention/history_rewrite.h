// The steps that prune and unarchive share as they rewrite each key's history.
#pragma once

#include "model/history.h"
#include "model/load.h"
#include "storage/write/commit_builder.h"

namespace zipper::storage {

inline void AddHistoryCounts(const History& history, RetentionResult& result) {
  ++result.keys;
  result.versions += history.versions.size();
  result.statements += history.statements.size();
}

inline absl::Status DrainBufferIfFull(MutationBuffer& mutations, CommitBuilder& builder) {
  const bool is_full =
      mutations.size_bytes() > builder.base().resources().memory_budget().chunk_bytes();
  return is_full ? builder.DrainBuffer(mutations) : absl::OkStatus();
}

}  // namespace zipper::storage
