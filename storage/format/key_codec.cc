#include "storage/format/key_codec.h"

#include <algorithm>

#include "model/assert.h"
#include "model/decimal.h"

namespace zipper::storage {
namespace {

// A string is terminated by 0x00. Inside it, 0x00 and 0x01 are escaped as 0x01 0x01 and 0x01 0x02.
constexpr uint8_t kEscape = 1;

// A decimal is encoded as its sign, then its exponent, digits and a 0x00 terminator. If it is
// negative, the bytes after the sign are inverted.
enum DecimalSign : uint8_t { kNegative = 1, kZero, kPositive };
constexpr int kExponentBias = 128;

void AppendString(std::string_view text, ByteWriter& out) {
  const auto needs_escape = [](char c) { return static_cast<uint8_t>(c) <= kEscape; };
  if (std::ranges::none_of(text, needs_escape)) {
    out.WriteBytes(text);
  } else {
    for (const char c : text) {
      if (needs_escape(c)) out.WriteByte(kEscape);
      out.WriteByte(needs_escape(c) ? c + 1 : c);
    }
  }
  out.WriteByte(0);
}

std::string_view ReadString(ByteReader& in, std::string& scratch) {
  const std::string_view text = in.ReadBytes(in.remaining().find('\0'));
  in.ReadByte();
  if (!text.contains(kEscape)) return text;
  scratch.clear();
  for (ByteReader escaped(text); !escaped.done();) {
    const uint8_t byte = escaped.ReadByte();
    scratch += static_cast<char>(byte == kEscape ? escaped.ReadByte() - 1 : byte);
  }
  return scratch;
}

void AppendDecimalKey(std::string_view text, ByteWriter& out) {
  const Decimal decimal = ParseDecimal(text).value_or(Decimal{});
  if (decimal.digits.empty()) {
    out.WriteByte(kZero);
    return;
  }
  const uint8_t xor_mask = decimal.negative ? 0xFF : 0;
  out.WriteByte(decimal.negative ? kNegative : kPositive);
  out.WriteByte((decimal.exponent + kExponentBias) ^ xor_mask);
  for (const char digit : decimal.digits) out.WriteByte(digit ^ xor_mask);
  out.WriteByte(xor_mask);
}

std::string_view ReadDecimalKey(ByteReader& in, std::string& scratch) {
  Decimal decimal;
  if (const uint8_t sign = in.ReadByte(); sign != kZero) {
    decimal.negative = sign == kNegative;
    const uint8_t xor_mask = decimal.negative ? 0xFF : 0;
    decimal.exponent = (in.ReadByte() ^ xor_mask) - kExponentBias;
    for (uint8_t byte = in.ReadByte(); in.ok() && byte != xor_mask; byte = in.ReadByte()) {
      decimal.digits += static_cast<char>(byte ^ xor_mask);
    }
  }
  scratch.clear();
  AppendDecimal(decimal, scratch);
  return scratch;
}

}  // namespace

void AppendKeyValue(Type type, Value value, ByteWriter& out) {
  ZIPPER_ASSERT(!value.null);
  const auto bits = static_cast<uint64_t>(value.number);
  if (type == Type::kString || type == Type::kJson) {
    AppendString(value.text, out);
  } else if (type == Type::kDecimal) {
    AppendDecimalKey(value.text, out);
  } else {
    out.WriteBigEndian(type == Type::kDouble && value.number < 0 ? ~bits : bits ^ kSignBit);
  }
}

Value ReadKeyValue(Type type, ByteReader& in, std::string& scratch) {
  if (type == Type::kString || type == Type::kJson) return Value::Text(ReadString(in, scratch));
  if (type == Type::kDecimal) return Value::Text(ReadDecimalKey(in, scratch));
  const uint64_t bits = in.ReadBigEndian();
  return Value::Int(
      static_cast<int64_t>(type == Type::kDouble && bits < kSignBit ? ~bits : bits ^ kSignBit));
}

KeyRange KeyRange::WithPrefix(std::string_view prefix) {
  KeyRange range{std::string(prefix), std::string(prefix)};
  while (range.to.ends_with('\xFF')) range.to.pop_back();
  if (!range.to.empty()) range.to.back() = static_cast<char>(range.to.back() + 1);
  return range;
}

KeyRange KeyRange::Intersect(const KeyRange& other) const {
  return {std::max(from, other.from), to.empty() || other.EndsAtOrBefore(to) ? other.to : to};
}

KeyRange KeyRange::Union(const KeyRange& other) const {
  return {std::min(from, other.from), to.empty() || other.to.empty() ? "" : std::max(to, other.to)};
}

}  // namespace zipper::storage
