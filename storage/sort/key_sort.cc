#include "storage/sort/key_sort.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>

namespace zipper::storage {
namespace {

// Comparing entire keys dereferences a pointer per key. So keys are sorted by a slice of their
// bytes, packed with their index into one 128-bit integer, and only ties are sorted again by the
// next slice.
using Entry = hwy::uint128_t;
constexpr size_t kSliceBytes = 12;
constexpr size_t kMaxComparisonSortEntries = 16;

uint32_t GetKeyIndex(const Entry& entry) { return static_cast<uint32_t>(entry.lo); }
bool HaveSameSlice(const Entry& a, const Entry& b) {
  return a.hi == b.hi && a.lo >> 32 == b.lo >> 32;
}

Entry PackEntry(std::string_view key, size_t depth, uint32_t index) {
  std::array<uint64_t, 2> slice{};
  if (depth < key.size()) {
    std::memcpy(slice.data(), key.data() + depth, std::min(kSliceBytes, key.size() - depth));
  }
  return {.lo = std::byteswap(slice[1]) | index, .hi = std::byteswap(slice[0])};
}

// Entries whose first `depth` bytes are equal. A missing byte counts as 0.
struct TieGroup {
  std::span<Entry> entries;
  size_t depth = 0;
};

}  // namespace

std::vector<uint32_t> ArgSortKeys(std::span<const std::string_view> keys) {
  std::vector<Entry> entries(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) entries[i].lo = i;
  const auto get_key = [&](const Entry& entry) { return keys[GetKeyIndex(entry)]; };

  std::optional<hwy::Sorter> sorter;
  for (std::vector<TieGroup> ties = {{entries}}; !ties.empty();) {
    const auto [tied, depth] = ties.back();
    ties.pop_back();
    const auto has_more_bytes = [&, compared_bytes = depth](const Entry& entry) {
      return get_key(entry).size() > compared_bytes;
    };
    if (tied.size() <= kMaxComparisonSortEntries || std::ranges::none_of(tied, has_more_bytes)) {
      std::ranges::sort(tied, {}, get_key);
      continue;
    }
    for (Entry& entry : tied) entry = PackEntry(get_key(entry), depth, GetKeyIndex(entry));
    if (!sorter) sorter.emplace();
    (*sorter)(tied.data(), tied.size(), hwy::SortAscending());
    for (size_t begin = 0, end = 0; begin < tied.size(); begin = end) {
      while (end < tied.size() && HaveSameSlice(tied[begin], tied[end])) ++end;
      if (end - begin > 1) ties.push_back({tied.subspan(begin, end - begin), depth + kSliceBytes});
    }
  }
  std::vector<uint32_t> order(keys.size());
  std::ranges::transform(entries, order.begin(), GetKeyIndex);
  return order;
}

}  // namespace zipper::storage
