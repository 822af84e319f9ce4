#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "model/bytes.h"
#include "storage/page/cell_column.h"
#include "storage/page/distinct_index.h"
#include "storage/page/integer_array_encoder.h"
#include "storage/page/string_array_encoder.h"

namespace zipper::storage {

// Writes the format that CellColumn reads, and chooses the encoding from the data.
class CellColumnEncoder {
 public:
  // A cell whose data() is null is NULL. Any other is followed by padding.
  using Cells = std::span<const std::string_view>;

  // `string_encoder` must outlive the encoder.
  explicit CellColumnEncoder(StringArrayEncoder& string_encoder)
      : string_encoder_(string_encoder) {}

  // Returns false if all `cells` are NULL. REQUIRES: there are 1 to kMaxPageRecords `cells`.
  bool Encode(Cells cells, uint8_t table_index, ByteWriter& out);

 private:
  // Returns false, and writes nothing, if `to_integer` returns nullopt for a cell.
  template <typename Converter>
  bool TryEncodeIntegers(Cells cells, CellColumn::Encoding encoding, Converter to_integer,
                         ByteWriter& out);
  void EncodeStrings(Cells cells, uint8_t table_index, ByteWriter& out);
  // Fills `dictionary_` and `integers_`. Returns false if a dictionary would not pay.
  bool TryBuildDictionary(Cells cells, bool is_compressed);
  // Writes the encoding, the null value and `integers_`.
  void WriteIntegers(CellColumn::Encoding encoding, uint64_t null_value, ByteWriter& out);

  StringArrayEncoder& string_encoder_;
  IntegerArrayEncoder integer_encoder_;
  DistinctIndex distinct_;
  bool has_nulls_ = false;
  std::vector<uint64_t> integers_;
  std::vector<std::string_view> dictionary_;
  std::vector<uint64_t> dictionary_hashes_;
  ByteWriter alternative_;
};

}  // namespace zipper::storage
