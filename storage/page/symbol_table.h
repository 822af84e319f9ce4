// String compression with a static symbol table, after Boncz, Neumann and Leis, "FSST: Fast Random
// Access String Compression". Each one-byte code stands for a symbol of 1 to 8 bytes, so every
// string decodes independently.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "model/bytes.h"

namespace zipper::storage {

inline constexpr uint8_t kNoSymbolTable = 0xFF;

class SymbolTable {
 public:
  static constexpr size_t kMaxSymbolBytes = 8;
  // This code is followed by one literal byte. All lower codes are available for symbols.
  static constexpr uint8_t kEscapeCode = 255;

  // Returns false if the table in `in` is malformed.
  bool Parse(ByteReader& in);
  void AppendTo(ByteWriter& out) const;

  size_t size() const { return size_; }
  // The symbol's bytes as a little-endian integer.
  uint64_t GetSymbol(uint8_t code) const { return symbols_[code]; }
  size_t GetLength(uint8_t code) const { return lengths_[code]; }
  // REQUIRES: size() < kEscapeCode.
  void AddSymbol(uint64_t symbol, size_t length) {
    symbols_[size_] = symbol;
    lengths_[size_++] = static_cast<uint8_t>(length);
  }

  // Decodes `codes` to `out`, and returns the end of the output. Calls `on_code(index, position)`
  // before it decodes `codes[index]` to `position`.
  // REQUIRES: `out` has kMaxSymbolBytes per code, and the byte after `codes` is readable.
  template <typename Callback>
  char* Decode(std::string_view codes, char* out, Callback on_code) const {
    for (size_t i = 0; i < codes.size(); ++i) {
      on_code(i, out);
      const auto code = static_cast<uint8_t>(codes[i]);
      if (code == kEscapeCode) [[unlikely]] {
        on_code(++i, out);
        *out++ = *(codes.data() + i);
        continue;
      }
      const size_t length = lengths_[code];
      std::memcpy(out, &symbols_[code], kMaxSymbolBytes);
      out += length;
    }
    return out;
  }
  char* Decode(std::string_view codes, char* out) const {
    return Decode(codes, out, [](size_t, const char*) {});
  }

 private:
  std::array<uint64_t, 256> symbols_{};
  std::array<uint8_t, 256> lengths_{};
  size_t size_ = 0;
};

using SymbolTables = std::span<const SymbolTable>;

}  // namespace zipper::storage
