#include "client/formats/cdc/log_position.h"

#include <zlib.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "model/error.h"

namespace zipper::formats {

uint32_t HashTexts(std::initializer_list<std::string_view> texts) {
  uLong crc = 0;
  for (const std::string_view text : texts) {
    // A null pointer would reset the CRC.
    if (!text.empty()) crc = crc32_z(crc, reinterpret_cast<const Bytef*>(text.data()), text.size());
    crc = crc32_z(crc, reinterpret_cast<const Bytef*>("/"), 1);
  }
  return static_cast<uint32_t>(crc);
}

void SetLogIdentity(std::string_view producer, std::initializer_list<std::string_view> names,
                    std::string& log) {
  log.clear();
  absl::StrAppend(&log, absl::Hex(HashTexts({producer})), "/", absl::Hex(HashTexts(names)));
}

void TruncateToLogPrefix(std::string& log) { log.resize(log.rfind('/') + 1); }

void AppendPosition(std::string_view number, std::string& position) {
  constexpr size_t kMaxDigits = 48;
  // Oracle pads rs_id with spaces.
  number = ToStd(absl::StripAsciiWhitespace(ToAbsl(number))).substr(0, kMaxDigits);
  position += static_cast<char>('0' + number.size());
  position += number;
}

void SetBinlogPosition(std::string_view server_name, std::string_view server_id,
                       std::string_view file, std::string_view offset, std::string& log,
                       std::string& position) {
  const size_t name_size = file.find_last_not_of("0123456789") + 1;
  SetLogIdentity(server_name, {server_id, file.substr(0, name_size)}, log);
  position.clear();
  if (file.empty()) return;
  AppendPosition(file.substr(std::min(file.find_first_not_of('0', name_size), file.size())),
                 position);
  AppendPosition(offset, position);
}

}  // namespace zipper::formats
