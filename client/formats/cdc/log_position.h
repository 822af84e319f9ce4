// Encodes log identities and positions. Tables store them, so the encodings must not change.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace zipper::formats {

uint32_t HashTexts(std::initializer_list<std::string_view> texts);

// Sets `log` to a short identity: a prefix that identifies `producer` and ends with a slash, then
// a hash of `names`, which identify one of the producer's logs.
void SetLogIdentity(std::string_view producer, std::initializer_list<std::string_view> names,
                    std::string& log);
// Truncates `log` to its prefix, with which a snapshot row matches every log of the producer.
void TruncateToLogPrefix(std::string& log);

// Appends `number` to `position` in an order-preserving encoding. It is decimal, or hexadecimal
// with a fixed width; an empty one sorts first.
void AppendPosition(std::string_view number, std::string& position);

// Sets `log` and `position` for `offset` in the binlog `file`, such as "binlog.000007".
// `server_name` and `server_id` may be empty.
void SetBinlogPosition(std::string_view server_name, std::string_view server_id,
                       std::string_view file, std::string_view offset, std::string& log,
                       std::string& position);

}  // namespace zipper::formats
