// Decodes the values of a change feed's row images.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "client/formats/cdc/feed_decoder.h"
#include "client/formats/cdc/scalar_decoder.h"

namespace zipper::formats {

class ImageDecoder {
 public:
  explicit ImageDecoder(InputFormat format) : format_(format), scalar_decoder_(format) {}

  // Overrides what the events say about `column`. `type` is a TYPE of --source-type.
  absl::Status SetSourceType(const std::string& column, std::string_view type);

  // Decodes both images of `row`, and marks the values that the event lacks as kUnchanged or
  // kUnavailable. They are valid until the next call.
  void Decode(FeedRow& row);

 private:
  void DecodeImage(const FeedRow& row, std::span<const JsonMember>& image,
                   std::vector<JsonMember>& decoded);
  Cell DecodeCell(const FeedRow& row, std::string_view column, const Cell& cell);
  Cell DecodeArray(const ValueEncoding& encoding, const Cell& cell);
  std::string& AllocateText();

  const InputFormat format_;
  ColumnEncodings user_encodings_;
  // By column, the cell for a NULL in a Debezium update.
  absl::flat_hash_map<std::string, Cell> null_meanings_;
  ScalarDecoder scalar_decoder_;
  JsonNode array_;
  std::vector<JsonMember> values_;
  std::vector<JsonMember> before_image_;
  std::deque<std::string> text_pool_;
  size_t used_text_count_ = 0;
};

}  // namespace zipper::formats
