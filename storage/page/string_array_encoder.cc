#include "storage/page/string_array_encoder.h"

namespace zipper::storage {

bool StringArrayEncoder::Compress(std::span<const std::string_view> strings, uint8_t table_index,
                                  size_t max_bytes) {
  std::unique_ptr<SymbolEncoder>& encoder = encoders_[table_index];
  if (!encoder) encoder = std::make_unique<SymbolEncoder>(tables_[table_index]);
  encoder->Encode(strings, codes_, &offsets_[1]);
  return codes_.size() <= max_bytes;
}

void StringArrayEncoder::Encode(std::span<const std::string_view> strings, uint8_t table_index,
                                ByteWriter& out) {
  size_t raw_bytes = 0;
  for (const std::string_view text : strings) raw_bytes += text.size();
  offsets_.resize(strings.size() + 1);
  if (table_index != kNoSymbolTable && raw_bytes > 0 &&
      Compress(strings, table_index, raw_bytes * 7 / 8)) {
    out.WriteByte(table_index);
    out.WriteLengthPrefixed(codes_.view());
  } else {
    out.WriteByte(kNoSymbolTable);
    out.WriteVarint(raw_bytes);
    char* data = out.Extend(raw_bytes + kPagePaddingBytes);
    out.Truncate(out.size() - kPagePaddingBytes);
    for (size_t i = 0; i < strings.size(); ++i) {
      if (!strings[i].empty()) CopyPadded(strings[i].data(), strings[i].size(), data + offsets_[i]);
      offsets_[i + 1] = offsets_[i] + strings[i].size();
    }
  }
  integer_encoder_.Encode(offsets_, out);
}

}  // namespace zipper::storage
