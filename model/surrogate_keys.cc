#include "model/surrogate_keys.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "model/assert.h"

namespace zipper {
namespace {

// Returns the most recently withdrawn surrogate key with the start and tracked values of `version`,
// and zeroes it in `withdrawn`. Returns 0 if there is none.
SurrogateKey ReclaimSurrogateKey(const RowRules& rules, const Version& version,
                                 std::vector<WithdrawnSurrogateKey>& withdrawn) {
  WithdrawnSurrogateKey* latest = nullptr;
  for (WithdrawnSurrogateKey& candidate :
       std::ranges::equal_range(withdrawn, version.start, {}, &WithdrawnSurrogateKey::start)) {
    if (rules.HaveSameTrackedValues(candidate.row, version.row) &&
        (latest == nullptr || candidate.commit_number > latest->commit_number)) {
      latest = &candidate;
    }
  }
  return latest == nullptr ? SurrogateKey{} : std::exchange(latest->surrogate_key, SurrogateKey{});
}

}  // namespace

uint64_t InheritSurrogateKeys(const RowRules& rules, const History& before, uint64_t commit_number,
                              History& after) {
  const std::vector<Version>& old_versions = before.versions;
  absl::InlinedVector<bool, 16> claimed(old_versions.size());
  ZIPPER_ASSERT(std::ranges::is_sorted(before.withdrawn, {}, &WithdrawnSurrogateKey::start));
  after.withdrawn = before.withdrawn;
  size_t first_overlap = 0;
  for (Version& version : after.versions) {
    while (first_overlap < old_versions.size() && old_versions[first_overlap].end <= version.start)
      ++first_overlap;
    version.surrogate_key = {};
    before.RecordRead(version.row);
    for (size_t i = first_overlap; i < old_versions.size() && old_versions[i].start < version.end;
         ++i) {
      before.RecordRead(old_versions[i].row);
      if (claimed[i] || !rules.HaveSameTrackedValues(old_versions[i].row, version.row)) continue;
      claimed[i] = true;
      version.surrogate_key = old_versions[i].surrogate_key;
      break;
    }
    if (version.surrogate_key == SurrogateKey{})
      version.surrogate_key = ReclaimSurrogateKey(rules, version, after.withdrawn);
  }
  std::erase_if(after.withdrawn, [](const WithdrawnSurrogateKey& entry) {
    return entry.surrogate_key == SurrogateKey{};
  });

  uint64_t withdrawn_count = 0;
  for (size_t i = 0; i < old_versions.size(); ++i) {
    if (claimed[i]) continue;
    after.withdrawn.push_back(
        {old_versions[i].start, old_versions[i].surrogate_key, commit_number, old_versions[i].row});
    ++withdrawn_count;
  }
  if (withdrawn_count > 0) SortWithdrawn(after);
  return withdrawn_count;
}

void SortWithdrawn(History& history) {
  std::ranges::sort(history.withdrawn, {}, [](const WithdrawnSurrogateKey& entry) {
    return std::pair(entry.start, entry.surrogate_key);
  });
}

}  // namespace zipper
