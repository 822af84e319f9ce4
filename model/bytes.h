// Integer and byte string encodings shared by rows, keys and stored records.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace zipper {

static_assert(std::endian::native == std::endian::little);

inline constexpr uint64_t kSignBit = uint64_t{1} << 63;
inline constexpr size_t kMaxVarintBytes = 10;

constexpr uint64_t EncodeZigZag(int64_t n) {
  return (static_cast<uint64_t>(n) << 1) ^ static_cast<uint64_t>(n >> 63);
}
constexpr int64_t DecodeZigZag(uint64_t n) {
  return static_cast<int64_t>((n >> 1) ^ (0 - (n & 1)));
}

// An append-only byte buffer that keeps its capacity across Clear. Unlike those of std::string, its
// appends are inlined.
class ByteWriter {
 public:
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::string_view view() const { return {buffer_.data(), size_}; }
  std::string_view GetSuffix(size_t offset) const {
    return {buffer_.data() + offset, size_ - offset};
  }
  char* data() { return buffer_.data(); }
  void Truncate(size_t size) { size_ = size; }
  void Clear() { size_ = 0; }

  // Grows the buffer by `count` bytes and returns a pointer to them, for the caller to fill.
  char* Extend(size_t count) {
    Reserve(count);
    size_ += count;
    return buffer_.data() + size_ - count;
  }
  // Ensures capacity for `count` more bytes.
  void Reserve(size_t count) {
    if (buffer_.size() - size_ < count) [[unlikely]] {
      Grow(count);
    }
  }

  void WriteByte(uint8_t byte) { *Extend(1) = static_cast<char>(byte); }
  void WriteBytes(std::string_view bytes) {
    if (!bytes.empty()) std::memcpy(Extend(bytes.size()), bytes.data(), bytes.size());
  }
  void WriteVarint(uint64_t n) {
    Reserve(kMaxVarintBytes);
    char* out = buffer_.data() + size_;
    for (; n >= 0x80; n >>= 7) *out++ = static_cast<char>(n | 0x80);
    *out++ = static_cast<char>(n);
    size_ = out - buffer_.data();
  }
  void WriteLengthPrefixed(std::string_view bytes) {
    WriteVarint(bytes.size());
    WriteBytes(bytes);
  }
  void WriteBigEndian(uint64_t n) {
    n = std::byteswap(n);
    std::memcpy(Extend(sizeof n), &n, sizeof n);
  }

 private:
  [[gnu::noinline]] void Grow(size_t count) {
    buffer_.resize(std::max(size_ + count, size_ + (size_ / 2)));
  }

  std::string buffer_;
  size_t size_ = 0;
};

// Decodes the output of a ByteWriter. A read past the end returns 0 or an empty view, and makes
// ok() false.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : remaining_(bytes) {}

  bool ok() const { return ok_; }
  bool done() const { return remaining_.empty(); }
  std::string_view remaining() const { return remaining_; }

  std::string_view ReadBytes(size_t count) {
    if (count > remaining_.size()) {
      ok_ = false;
      remaining_ = {};
      return {};
    }
    const std::string_view bytes(remaining_.data(), count);
    remaining_.remove_prefix(count);
    return bytes;
  }
  uint8_t ReadByte() {
    const std::string_view byte = ReadBytes(1);
    return byte.empty() ? 0 : byte[0];
  }
  uint64_t ReadVarint() {
    if (!remaining_.empty() && static_cast<uint8_t>(remaining_.front()) < 0x80) return ReadByte();
    uint64_t n = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = ReadByte();
      n |= (byte & 0x7F) << shift;
      if (byte < 0x80) break;
    }
    return n;
  }
  std::string_view ReadLengthPrefixed() { return ReadBytes(ReadVarint()); }
  uint64_t ReadBigEndian() {
    uint64_t n = 0;
    if (const std::string_view bytes = ReadBytes(sizeof n); !bytes.empty()) {
      std::memcpy(&n, bytes.data(), sizeof n);
    }
    return std::byteswap(n);
  }

 private:
  std::string_view remaining_;
  bool ok_ = true;
};

}  // namespace zipper
