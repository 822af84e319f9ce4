#pragma once

#include <string_view>
#include <vector>

#include "model/arena.h"
#include "model/fold.h"

namespace zipper {

struct TimedRow {
  Time time;
  std::string_view row;
};

// Sets `rows` to the successive rows of a key, with corrections applied. Unlike its chain, they
// show the changes of overwrite columns. Each version has rows with times that it covers, and the
// last is its own; only the versions that a prune retained have none. New rows are allocated in
// `arena`. REQUIRES: `folded` is the fold of the key's complete history under `context`.
void BuildRowTimeline(const FoldContext& context, const FoldResult& folded, Arena& arena,
                      std::vector<TimedRow>& rows);

}  // namespace zipper
