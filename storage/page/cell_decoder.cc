#include "storage/page/cell_decoder.h"

#include <algorithm>
#include <span>

#include "model/row.h"

namespace zipper::storage {
namespace {

// Appends `count` elements to `elements`, and returns them.
template <typename Element>
std::span<Element> ExtendVector(std::vector<Element>& elements, size_t count) {
  elements.resize(elements.size() + count);
  return std::span(elements).last(count);
}

}  // namespace

void CellDecoder::AppendNullFlags(const CellColumn& column, Column& out) {
  const auto is_null = [&](uint64_t integer) { return column.IsNull(integer); };
  if (!column.has_nulls() || std::ranges::none_of(integers_, is_null)) return;
  out.nulls.resize(out.size());
  std::ranges::transform(integers_, ExtendVector(out.nulls, integers_.size()).begin(), is_null);
}

void CellDecoder::AppendNumbers(const CellColumn& column, SymbolTables tables, PageRows rows,
                                Column& out) {
  const std::span<int64_t> numbers = ExtendVector(out.numbers, rows.size());
  if (column.encoding() == CellColumn::Encoding::kInteger && out.type != Type::kDouble) {
    for (size_t i = 0; i < numbers.size(); ++i) {
      numbers[i] = column.IsNull(integers_[i]) ? 0 : static_cast<int64_t>(integers_[i]);
    }
    return;
  }
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (column.IsNull(integers_[i])) continue;
    text_.Clear();
    column.AppendCell(rows[i], integers_[i], tables, text_);
    numbers[i] = DecodeCell(out.type, text_.view()).number;
  }
}

[[gnu::flatten]] void CellDecoder::AppendIntegersAsText(const CellColumn& column, Column& out) {
  text_.Clear();
  char* const text = text_.Extend(integers_.size() * kUnpackedDigitsCapacity);
  char* next = text;
  const size_t base = out.text.size();
  uint32_t* ends = ExtendVector(out.ends, integers_.size()).data();
  for (const uint64_t integer : integers_) {
    if (!column.IsNull(integer)) next = column.DecodeInteger(integer, next);
    *ends++ = base + (next - text);
  }
  out.text.append(text, next - text);
}

void CellDecoder::AppendStrings(const CellColumn& column, SymbolTables tables, PageRows rows,
                                Column& out) {
  const StringArray strings = column.strings();
  const size_t count = rows.size();
  begin_offsets_.resize(count);
  end_offsets_.resize(count);
  PageRows string_indexes = rows;
  if (column.encoding() != CellColumn::Encoding::kPlain) {
    string_indexes_.resize(count);
    for (size_t i = 0; i < count; ++i) {
      string_indexes_[i] = column.GetStringIndex(rows[i], integers_[i]);
    }
    string_indexes = string_indexes_;
  }
  strings.offsets().GatherPairs(string_indexes, begin_offsets_.data(), end_offsets_.data());

  // Concatenating the stored strings first lets one loop decode them all, so that no branch depends
  // on the length of a string.
  const std::span<uint32_t> ends = ExtendVector(out.ends, count);
  const uint64_t* const begin_offsets = begin_offsets_.data();
  uint64_t* const end_offsets = end_offsets_.data();
  size_t stored_size = 0;
  for (size_t i = 0; i < count; ++i) {
    if (column.IsNull(integers_[i])) end_offsets[i] = 0;
    stored_size += strings.GetStoredRange(begin_offsets[i], end_offsets[i]).size();
    ends[i] = stored_size;
  }
  stored_.Clear();
  char* const stored = stored_.Extend(stored_size + kPagePaddingBytes);
  char* next = stored;
  for (size_t i = 0; i < count; ++i) {
    const std::string_view piece = strings.GetStoredRange(begin_offsets[i], end_offsets[i]);
    CopyPadded(piece.data(), piece.size(), next);
    next += piece.size();
  }

  const uint32_t base = out.text.size();
  const SymbolTable* table = strings.GetTable(tables);
  if (table == nullptr) {
    for (uint32_t& end : ends) end += base;
    out.text.append(stored, stored_size);
    return;
  }
  if (text_offsets_.size() <= stored_size) text_offsets_.resize(stored_size + 1);
  uint32_t* const text_offsets = text_offsets_.data();
  text_.Clear();
  char* const text = text_.Extend(stored_size * SymbolTable::kMaxSymbolBytes);
  const char* text_end = table->Decode(
      {stored, stored_size}, text,
      [=](size_t index, const char* position) { text_offsets[index] = position - text; });
  text_offsets[stored_size] = text_end - text;
  for (uint32_t& end : ends) end = base + text_offsets[end];
  out.text.append(text, text_end - text);
}

void CellDecoder::AppendValues(const CellColumn& column, SymbolTables tables, PageRows rows,
                               Column& out) {
  integers_.resize(rows.size());
  column.integers().Gather(rows, integers_.data());
  AppendNullFlags(column, out);
  if (!IsText(out.type)) {
    AppendNumbers(column, tables, rows, out);
  } else if (column.encoding() < CellColumn::Encoding::kDictionary) {
    AppendIntegersAsText(column, out);
  } else {
    AppendStrings(column, tables, rows, out);
  }
}

}  // namespace zipper::storage
