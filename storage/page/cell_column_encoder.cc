#include "storage/page/cell_column_encoder.h"

#include <algorithm>
#include <bit>

#include "storage/page/digit_string.h"

namespace zipper::storage {
namespace {

// A column of integers is also tried as digits, and as strings, if a cell takes more bits.
constexpr size_t kMinBitsToTryDigits = 12;
constexpr size_t kMinBitsToTryStrings = 24;
// A dictionary is abandoned if it is far from paying after this many cells.
constexpr size_t kStringDictionaryProbeSize = 128;
// The assumed ratio of a symbol table.
constexpr size_t kTypicalCompressionRatio = 3;

std::optional<uint64_t> ConvertCellToInteger(std::string_view cell) {
  if (cell.size() > sizeof(uint64_t)) return std::nullopt;
  const uint64_t bits = LoadWord(cell.data()) & GetLowBitMask(8 * cell.size());
  if (CountSignificantBytes(bits) != cell.size()) return std::nullopt;
  return DecodeZigZag(bits);
}

uint64_t HashPaddedString(std::string_view text) {
  uint64_t hash = text.size();
  for (; text.size() > sizeof hash; text.remove_prefix(sizeof hash)) {
    hash = DistinctIndex::CombineHash(hash, LoadWord(text.data()));
  }
  return DistinctIndex::CombineHash(hash, LoadWord(text.data()) & GetLowBitMask(8 * text.size()));
}

}  // namespace

void CellColumnEncoder::WriteIntegers(CellColumn::Encoding encoding, uint64_t null_value,
                                      ByteWriter& out) {
  out.WriteByte(static_cast<uint8_t>(encoding) | (has_nulls_ ? CellColumn::kHasNullsFlag : 0));
  if (has_nulls_) out.WriteVarint(EncodeZigZag(static_cast<int64_t>(null_value)));
  integer_encoder_.Encode(integers_, out, encoding < CellColumn::Encoding::kDictionary);
}

template <typename Converter>
bool CellColumnEncoder::TryEncodeIntegers(Cells cells, CellColumn::Encoding encoding,
                                          Converter to_integer, ByteWriter& out) {
  uint64_t last_integer = 0;
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].data() == nullptr) continue;
    const std::optional<uint64_t> integer = to_integer(cells[i]);
    if (!integer) return false;
    integers_[i] = last_integer = *integer;
  }
  uint64_t null_value = 0;
  if (has_nulls_) {
    const auto replace_nulls = [&](uint64_t value) {
      for (size_t i = 0; i < cells.size(); ++i) {
        integers_[i] = cells[i].data() == nullptr ? value : integers_[i];
      }
    };
    // NULL becomes the next value above the range, in steps that keep the codes dense.
    replace_nulls(last_integer);
    const IntegerRange range = IntegerRange::Of(integers_);
    null_value = static_cast<uint64_t>(range.max) + GetCommonStep(integers_, range.min);
    if (range.Contains(null_value)) return false;
    replace_nulls(null_value);
  }
  WriteIntegers(encoding, null_value, out);
  return true;
}

bool CellColumnEncoder::TryBuildDictionary(Cells cells, bool is_compressed) {
  distinct_.Reset(cells.size());
  dictionary_.clear();
  dictionary_hashes_.clear();
  // Each duplicate saves its bytes and an offset, and each row costs a code.
  size_t saved_bits = 0;
  for (size_t i = 0; i < cells.size(); ++i) {
    if (i == kStringDictionaryProbeSize && saved_bits < 5 * i) return false;
    const std::string_view cell = cells[i];
    if (cell.data() == nullptr) {
      saved_bits += 8;
      continue;
    }
    const uint64_t hash = HashPaddedString(cell);
    integers_[i] = distinct_.FindOrInsert(
        hash, [&](size_t n) { return dictionary_hashes_[n] == hash && dictionary_[n] == cell; });
    if (integers_[i] < dictionary_.size()) {
      saved_bits += 6 + (8 * cell.size() / (is_compressed ? kTypicalCompressionRatio : 1));
    } else {
      dictionary_.push_back(cell);
      dictionary_hashes_.push_back(hash);
    }
  }
  return saved_bits > cells.size() * std::bit_width(dictionary_.size());
}

void CellColumnEncoder::EncodeStrings(Cells cells, uint8_t table_index, ByteWriter& out) {
  if (TryBuildDictionary(cells, table_index != kNoSymbolTable)) {
    for (size_t i = 0; has_nulls_ && i < cells.size(); ++i) {
      if (cells[i].data() == nullptr) integers_[i] = dictionary_.size();
    }
    WriteIntegers(CellColumn::Encoding::kDictionary, dictionary_.size(), out);
    out.WriteVarint(dictionary_.size());
    string_encoder_.Encode(dictionary_, table_index, out);
  } else {
    for (size_t i = 0; i < cells.size(); ++i) {
      integers_[i] = static_cast<uint64_t>(cells[i].data() == nullptr);
    }
    WriteIntegers(CellColumn::Encoding::kPlain, 1, out);
    string_encoder_.Encode(cells, table_index, out);
  }
}

bool CellColumnEncoder::Encode(Cells cells, uint8_t table_index, ByteWriter& out) {
  const size_t null_count = std::ranges::count(cells, nullptr, &std::string_view::data);
  if (null_count == cells.size()) {
    out.WriteByte(static_cast<uint8_t>(CellColumn::Encoding::kNull));
    return false;
  }
  has_nulls_ = null_count > 0;
  integers_.resize(cells.size());
  const auto try_encode_digits = [&](ByteWriter& target) {
    return TryEncodeIntegers(
        cells, CellColumn::Encoding::kDigits,
        [](std::string_view cell) { return PackDigits(cell); }, target);
  };
  const size_t begin = out.size();
  if (!TryEncodeIntegers(
          cells, CellColumn::Encoding::kInteger,
          [](std::string_view cell) { return ConvertCellToInteger(cell); }, out)) {
    if (!try_encode_digits(out)) EncodeStrings(cells, table_index, out);
    return true;
  }
  // The integers may be short strings.
  const size_t bits_per_cell = 8 * (out.size() - begin) / cells.size();
  alternative_.Clear();
  if (bits_per_cell > kMinBitsToTryDigits && !try_encode_digits(alternative_) &&
      bits_per_cell > kMinBitsToTryStrings && table_index != kNoSymbolTable) {
    EncodeStrings(cells, table_index, alternative_);
  }
  if (!alternative_.empty() && alternative_.size() < (out.size() - begin) * 7 / 8) {
    out.Truncate(begin);
    out.WriteBytes(alternative_.view());
  }
  return true;
}

}  // namespace zipper::storage
