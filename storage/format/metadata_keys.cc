#include "storage/format/metadata_keys.h"

#include <algorithm>

#include "model/bytes.h"

namespace zipper::storage {

std::string MakeMetadataKey(MetadataKind kind, std::initializer_list<uint64_t> components) {
  ByteWriter key;
  key.WriteByte(static_cast<uint8_t>(kind));
  for (const uint64_t component : components) key.WriteBigEndian(component);
  return std::string(key.view());
}

std::string MakeLoadIdKey(std::string_view load_id, std::optional<LoadNumber> load) {
  ByteWriter key;
  key.WriteByte(static_cast<uint8_t>(MetadataKind::kLoadId));
  key.WriteLengthPrefixed(load_id);
  if (load) key.WriteBigEndian(Number(*load));
  return std::string(key.view());
}

uint64_t DecodeLastKeyComponent(std::string_view key) {
  return ByteReader(key.substr(key.size() - std::min(key.size(), sizeof(uint64_t))))
      .ReadBigEndian();
}

}  // namespace zipper::storage
