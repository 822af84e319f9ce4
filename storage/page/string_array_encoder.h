#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "model/bytes.h"
#include "storage/page/integer_array_encoder.h"
#include "storage/page/symbol_encoder.h"

namespace zipper::storage {

// Writes the format that StringArray reads.
class StringArrayEncoder {
 public:
  // `tables` must outlive the encoder.
  explicit StringArrayEncoder(SymbolTables tables) : tables_(tables), encoders_(tables.size()) {}

  // Compresses `strings` with the table at `table_index`, if there is one and that pays.
  // REQUIRES: there are 1 to kMaxPageRecords `strings`, each followed by padding.
  void Encode(std::span<const std::string_view> strings, uint8_t table_index, ByteWriter& out);

 private:
  // Fills `codes_` and `offsets_`. Returns false if the codes would exceed `max_bytes`.
  bool Compress(std::span<const std::string_view> strings, uint8_t table_index, size_t max_bytes);

  SymbolTables tables_;
  std::vector<std::unique_ptr<SymbolEncoder>> encoders_;  // Built on first use.
  IntegerArrayEncoder integer_encoder_;
  ByteWriter codes_;
  std::vector<uint64_t> offsets_;
};

}  // namespace zipper::storage
