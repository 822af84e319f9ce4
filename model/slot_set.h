// Sets of row slots. Their encoding is a bitmap without trailing zero bytes, so a slot that is
// added to the table later is in no stored set.
#pragma once

#include <climits>
#include <cstdint>
#include <string>
#include <string_view>

namespace zipper {

inline bool ContainsSlot(std::string_view bitmap, size_t slot) {
  return slot / CHAR_BIT < bitmap.size() &&
         (static_cast<uint8_t>(bitmap[slot / CHAR_BIT]) & (1U << (slot % CHAR_BIT))) != 0;
}

class SlotSet {
 public:
  void Add(size_t slot) { SetBits(slot / CHAR_BIT, 1U << (slot % CHAR_BIT)); }
  // Adds the slots of a stored bitmap.
  void AddAll(std::string_view bitmap) {
    for (size_t i = 0; i < bitmap.size(); ++i) SetBits(i, static_cast<uint8_t>(bitmap[i]));
  }
  bool Contains(size_t slot) const { return ContainsSlot(bitmap_, slot); }
  std::string_view bitmap() const { return bitmap_; }
  friend bool operator==(const SlotSet&, const SlotSet&) = default;

 private:
  void SetBits(size_t byte_index, unsigned bits) {
    if (bitmap_.size() <= byte_index) bitmap_.resize(byte_index + 1);
    bitmap_[byte_index] = static_cast<char>(static_cast<uint8_t>(bitmap_[byte_index]) | bits);
  }

  std::string bitmap_;
};

}  // namespace zipper
