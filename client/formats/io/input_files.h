// Expands input paths into lists of files and Hive partitions.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "model/load.h"

namespace zipper::formats {

struct InputFile {
  std::string path;
  std::optional<uint64_t> size_bytes;  // Absent for a pipe.
  // The Hive partition directories between the listed directory and the file, outermost first.
  std::vector<NamedValue> partition_values;
};

// Expands each directory in `paths` to its files, sorted by name, skipping names that start with
// "_" or ".". Descends into Hive partition directories, named COLUMN=VALUE, and rejects others.
absl::StatusOr<std::vector<InputFile>> ListInputFiles(const std::vector<std::string>& paths);
// Returns the sum of the file sizes, or 0 if any size is unknown.
uint64_t GetTotalBytes(const std::vector<InputFile>& files);

struct HivePartition {
  std::string path;
  std::string value;
};

// Lists the subdirectories `directory`/`column_name`=VALUE. Rejects any other entry that is not
// hidden.
absl::StatusOr<std::vector<HivePartition>> ListPartitions(const std::string& directory,
                                                          const std::string& column_name);

// Formats `path` for error messages and the ledger: "stdin" for "-", and escaped if it is not
// printable UTF-8.
std::string FormatPath(const std::string& path);

}  // namespace zipper::formats
