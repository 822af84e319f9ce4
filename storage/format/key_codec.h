// An order-preserving encoding of business keys: byte order is logical order. No encoded value is a
// prefix of another, so keys share leading columns exactly if they share a byte prefix.
#pragma once

#include <string>
#include <string_view>

#include "model/bytes.h"
#include "model/value.h"

namespace zipper::storage {

// REQUIRES: `value` is canonical and not NULL.
void AppendKeyValue(Type type, Value value, ByteWriter& out);

// The result may point into the buffer of `in`, or into `scratch`.
Value ReadKeyValue(Type type, ByteReader& in, std::string& scratch);

// The keys in [`from`, `to`). If `to` is empty, there is no upper bound.
struct KeyRange {
  static KeyRange WithPrefix(std::string_view prefix);

  bool EndsAtOrBefore(std::string_view key) const { return !to.empty() && key >= to; }
  bool empty() const { return EndsAtOrBefore(from); }
  KeyRange Intersect(const KeyRange& other) const;
  // Returns the smallest range that contains both.
  KeyRange Union(const KeyRange& other) const;

  std::string from;
  std::string to;
};

}  // namespace zipper::storage
