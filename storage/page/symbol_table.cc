#include "storage/page/symbol_table.h"

namespace zipper::storage {

bool SymbolTable::Parse(ByteReader& in) {
  *this = {};
  for (size_t count = in.ReadByte(); count > 0; --count) {
    const std::string_view bytes = in.ReadLengthPrefixed();
    if (bytes.empty() || bytes.size() > kMaxSymbolBytes) return false;
    uint64_t symbol = 0;
    std::memcpy(&symbol, bytes.data(), bytes.size());
    AddSymbol(symbol, bytes.size());
  }
  return in.ok();
}

void SymbolTable::AppendTo(ByteWriter& out) const {
  out.WriteByte(size_);
  for (size_t code = 0; code < size_; ++code) {
    out.WriteLengthPrefixed({reinterpret_cast<const char*>(&symbols_[code]), lengths_[code]});
  }
}

}  // namespace zipper::storage
