// Validates UTF-8, and truncates text without splitting a character.
#pragma once

#include <cstddef>
#include <string_view>

namespace zipper {

bool IsUtf8(std::string_view text);

constexpr bool IsUtf8Continuation(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0) == 0x80;
}

// Returns the longest prefix of `text` that has at most `max_bytes` and splits no character.
constexpr std::string_view GetUtf8Prefix(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return text;
  size_t size = max_bytes;
  while (size > 0 && IsUtf8Continuation(text[size])) --size;
  return text.substr(0, size);
}

// Returns the longest suffix of `text` that has at most `max_bytes` and splits no character.
constexpr std::string_view GetUtf8Suffix(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return text;
  text.remove_prefix(text.size() - max_bytes);
  while (!text.empty() && IsUtf8Continuation(text.front())) text.remove_prefix(1);
  return text;
}

}  // namespace zipper
