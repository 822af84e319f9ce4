// The text files of a backup directory: the format version, any number of lines, and the checksum
// of all preceding lines.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace rocksdb {
class Env;
}  // namespace rocksdb

namespace zipper::storage {

// Replaces the file at `path` atomically. REQUIRES: no line is empty or contains a newline.
absl::Status WriteChecksummedLines(rocksdb::Env& env, const std::string& path,
                                   const std::vector<std::string>& lines);
absl::StatusOr<std::vector<std::string>> ReadChecksummedLines(rocksdb::Env& env,
                                                              const std::string& path);
absl::Status MakeChecksumError(const std::string& path);

}  // namespace zipper::storage
