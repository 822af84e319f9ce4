#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/page/symbol_encoder.h"
#include "storage/page/symbol_table.h"

namespace zipper::storage {

// Builds symbol tables. Each round compresses a sample with the current table, and builds the next
// one from the symbols, and concatenations of adjacent symbols, that cover the most bytes.
class SymbolTrainer {
 public:
  // Trains on about `sample_bytes` of `strings`. Returns nullopt if compression would not pay.
  std::optional<SymbolTable> Train(std::span<const std::string_view> strings, size_t sample_bytes);

 private:
  // A token is a code, or 256 plus an escaped byte.
  static constexpr size_t kTokenCount = 512;

  void TakeSample(std::span<const std::string_view> strings, size_t sample_bytes);
  // Counts the tokens and token pairs of every `stride`th string. Returns their compressed size.
  size_t CountTokens(const SymbolEncoder& encoder, size_t stride);
  SymbolTable SelectSymbols(const SymbolTable& previous_table, bool with_pairs,
                            SymbolEncoder& encoder);

  std::string sample_bytes_;
  std::vector<std::string_view> sample_;
  std::vector<uint32_t> token_counts_;
  std::vector<uint16_t> pair_counts_;  // Indexed by first * kTokenCount + second.
  std::vector<uint32_t> pairs_;        // The indexes of the nonzero `pair_counts_`.
};

}  // namespace zipper::storage
