// Decodes one encoded value of a change feed into the text that `sync` reads from the same source.
#pragma once

#include <string>

#include "client/formats/cdc/value_encoding.h"
#include "client/formats/json/json_parser.h"

namespace zipper::formats {

class ScalarDecoder {
 public:
  explicit ScalarDecoder(InputFormat format) : format_(format) {}

  // Returns `cell` itself if it does not have `encoding`, and a kUnavailable cell if it is corrupt
  // or out of range. The result may point into `text`.
  // REQUIRES: `text` is empty.
  Cell Decode(const ValueEncoding& encoding, const Cell& cell, std::string& text);

 private:
  Cell DecodeDecimal(int scale, const Cell& cell, std::string& text);
  Cell DecodeBinary(size_t length, const Cell& cell, std::string& text);
  Cell DecodeBits(const ValueEncoding& encoding, const Cell& cell, std::string& text);

  const InputFormat format_;
  JsonNode decimal_;
  std::string bytes_;
};

}  // namespace zipper::formats
