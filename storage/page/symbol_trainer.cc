#include "storage/page/symbol_trainer.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace zipper::storage {
namespace {

constexpr size_t kMaxSampledStringBytes = 512;
// Keeps every pair count below 2^16.
constexpr size_t kMaxSampleBytes = 60'000;

struct SymbolCandidate {
  friend auto operator<=>(const SymbolCandidate&, const SymbolCandidate&) = default;

  size_t gain = 0;
  size_t length = 0;
  uint64_t symbol = 0;
};

}  // namespace

void SymbolTrainer::TakeSample(std::span<const std::string_view> strings, size_t sample_bytes) {
  size_t total_bytes = 0;
  for (const std::string_view text : strings) total_bytes += text.size();
  sample_bytes = std::min({sample_bytes, total_bytes, kMaxSampleBytes});
  sample_bytes_.assign(sample_bytes + kMaxSampledStringBytes + kPagePaddingBytes, 0);
  sample_.clear();
  // Takes a piece whenever the sample falls behind its share of the bytes seen.
  size_t seen_bytes = 0;
  size_t taken_bytes = 0;
  for (std::string_view text : strings) {
    while (!text.empty()) {
      const std::string_view piece = text.substr(0, kMaxSampledStringBytes);
      text.remove_prefix(piece.size());
      seen_bytes += piece.size();
      if (taken_bytes * total_bytes >= seen_bytes * sample_bytes) continue;
      piece.copy(&sample_bytes_[taken_bytes], piece.size());
      sample_.emplace_back(&sample_bytes_[taken_bytes], piece.size());
      taken_bytes += piece.size();
    }
  }
}

size_t SymbolTrainer::CountTokens(const SymbolEncoder& encoder, size_t stride) {
  token_counts_.assign(kTokenCount, 0);
  pair_counts_.resize(kTokenCount * kTokenCount);
  for (const uint32_t pair : pairs_) pair_counts_[pair] = 0;
  pairs_.clear();
  size_t compressed_bytes = 0;
  for (size_t i = 0; i < sample_.size(); i += stride) {
    size_t previous_token = kTokenCount;
    for (std::string_view text = sample_[i]; !text.empty();) {
      const uint32_t match = encoder.Match(LoadWord(text.data()), text.size());
      const bool is_escaped = (match & 0xFF) == SymbolTable::kEscapeCode;
      const size_t token = is_escaped ? 256 + static_cast<uint8_t>(text[0]) : match & 0xFF;
      ++token_counts_[token];
      if (previous_token != kTokenCount) {
        const size_t pair = (previous_token * kTokenCount) + token;
        if (pair_counts_[pair]++ == 0) pairs_.push_back(pair);
      }
      previous_token = token;
      compressed_bytes += is_escaped ? 2 : 1;
      text.remove_prefix(match >> 8);
    }
  }
  return compressed_bytes;
}

SymbolTable SymbolTrainer::SelectSymbols(const SymbolTable& previous_table, bool with_pairs,
                                         SymbolEncoder& encoder) {
  const auto get_symbol = [&](size_t token) -> SymbolCandidate {
    if (token >= 256) return {.length = 1, .symbol = token - 256};
    return {.length = previous_table.GetLength(token), .symbol = previous_table.GetSymbol(token)};
  };
  std::vector<SymbolCandidate> candidates;
  const auto add_candidate = [&](SymbolCandidate candidate, size_t count) {
    // A missing single byte costs an escape wherever no longer symbol matches.
    candidate.gain = count * (candidate.length == 1 ? 8 : candidate.length);
    candidates.push_back(candidate);
  };
  for (size_t token = 0; token < kTokenCount; ++token) {
    if (token_counts_[token] > 0) add_candidate(get_symbol(token), token_counts_[token]);
  }
  for (const uint32_t pair : pairs_) {
    if (!with_pairs || pair_counts_[pair] < 2) continue;
    const SymbolCandidate first = get_symbol(pair / kTokenCount);
    const SymbolCandidate second = get_symbol(pair % kTokenCount);
    if (first.length == SymbolTable::kMaxSymbolBytes) continue;
    add_candidate({.length = std::min(first.length + second.length, SymbolTable::kMaxSymbolBytes),
                   .symbol = first.symbol | (second.symbol << (8 * first.length))},
                  pair_counts_[pair]);
  }
  std::ranges::sort(candidates, std::greater());
  SymbolTable table;
  encoder = SymbolEncoder();
  for (const SymbolCandidate& candidate : candidates) {
    if (table.size() == SymbolTable::kEscapeCode) break;
    if (encoder.TryAddSymbol(table.size(), candidate.symbol, candidate.length)) {
      table.AddSymbol(candidate.symbol, candidate.length);
    }
  }
  return table;
}

std::optional<SymbolTable> SymbolTrainer::Train(std::span<const std::string_view> strings,
                                                size_t sample_bytes) {
  TakeSample(strings, sample_bytes);
  SymbolTable table;
  SymbolEncoder encoder;
  // The early rounds only find the frequent short symbols, for which a part of the sample suffices.
  for (const size_t stride : {8, 4, 2, 2, 1, 1}) {
    CountTokens(encoder, stride);
    table = SelectSymbols(table, true, encoder);
  }
  const size_t compressed_bytes = CountTokens(encoder, 1);
  size_t raw_bytes = 0;
  for (const std::string_view text : sample_) raw_bytes += text.size();
  if (compressed_bytes * 8 >= raw_bytes * 7) return std::nullopt;
  return SelectSymbols(table, false, encoder);
}

}  // namespace zipper::storage
