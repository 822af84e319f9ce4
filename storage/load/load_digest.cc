#include "storage/load/load_digest.h"

#include <xxhash.h>

#include <ranges>
#include <vector>

#include "storage/format/key_converter.h"
#include "storage/format/row_converter.h"

namespace zipper::storage {
namespace {

absl::uint128 HashDigestPart(std::string_view bytes, uint64_t seed) {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(bytes.data(), bytes.size(), seed);
  return absl::MakeUint128(hash.high64, hash.low64);
}

// Returns a state whose conversions revert the type changes of `state` after `commit_number`.
TableState InvertConversions(const TableState& state, uint64_t commit_number) {
  TableState inverse;
  for (const StoredConversion& conversion : std::views::reverse(state.conversions())) {
    if (conversion.commit() <= commit_number) break;
    StoredConversion& inverted = *inverse.add_conversions();
    inverted.set_commit(conversion.commit());
    *inverted.mutable_key_before() = conversion.key_after();
    *inverted.mutable_key_after() = conversion.key_before();
    for (StoredCellChange change : conversion.cells()) {
      if (!change.has_before()) continue;
      change.mutable_before()->Swap(change.mutable_after());
      *inverted.add_cells() = std::move(change);
    }
  }
  return inverse;
}

}  // namespace

// What does not convert back gives a digest that no earlier load has.
class LoadDigest::Reverter {
 public:
  Reverter(const TableState& inverse, absl::TimeZone zone)
      : key_types_(ListKeyTypes(inverse)), keys_(zone), rows_(inverse, 0, zone) {}

  std::string_view RevertKey(std::string_view key) {
    return keys_.Convert(key, key_types_).value_or("?");
  }
  std::string_view RevertContent(std::string_view content, size_t row_size) {
    const size_t header_size = content.size() - row_size;
    content_ = content.substr(0, header_size);
    return content_.append(rows_.Convert(content.substr(header_size), /*sets_defaults=*/false));
  }

 private:
  const std::vector<KeyTypes> key_types_;
  KeyConverter keys_;
  RowConverter rows_;
  std::string content_;
};

LoadDigest::LoadDigest() = default;
LoadDigest::LoadDigest(const TableState& state, uint64_t commit_number, absl::TimeZone zone)
    : reverter_(std::make_unique<Reverter>(InvertConversions(state, commit_number), zone)) {}
LoadDigest::~LoadDigest() = default;

void LoadDigest::AddRow(std::string_view key, std::string_view content, size_t row_size,
                        uint64_t row_number) {
  if (reverter_ != nullptr) {
    key = reverter_->RevertKey(key);
    content = reverter_->RevertContent(content, row_size);
  }
  row_hash_sum_ += HashDigestPart(content, XXH3_64bits(key.data(), key.size()) + row_number);
}

std::string LoadDigest::Compute(const LoadPlan& plan, uint64_t row_count) const {
  ByteWriter out;
  const LoadSpec& spec = plan.spec;
  out.WriteByte((spec.snapshot ? 1 : 0) | (spec.patch ? 2 : 0) | (spec.correct ? 4 : 0));
  out.WriteLengthPrefixed(reverter_ != nullptr ? reverter_->RevertKey(plan.scope) : plan.scope);
  out.WriteLengthPrefixed(plan.date_rank);
  if (plan.moment) out.WriteBigEndian(plan.date.ticks);
  const absl::uint128 digest = row_hash_sum_ + HashDigestPart(out.view(), row_count);
  out.Clear();
  out.WriteBigEndian(absl::Uint128High64(digest));
  out.WriteBigEndian(absl::Uint128Low64(digest));
  return std::string(out.view());
}

}  // namespace zipper::storage
