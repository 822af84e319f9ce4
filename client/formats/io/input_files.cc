#include "client/formats/io/input_files.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "model/error.h"
#include "model/utf8.h"
#include "model/value.h"

namespace zipper::formats {
namespace {

namespace fs = std::filesystem;

absl::Status MakeOpenError(const std::string& path, std::error_code error) {
  return MakeError(Reason::kBadRequest, FormatPath(path),
                   ": cannot open the path:  ", error.message());
}

absl::StatusOr<std::vector<fs::path>> ListVisibleEntries(const std::string& directory) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator it(directory, error), end; !error && it != end; it.increment(error)) {
    const std::string name = it->path().filename();
    if (name == "_delta_log" || name == ".hoodie") {
      return MakeError(Reason::kBadRequest, FormatPath(directory),
                       ": the directory is a Delta Lake or Hudi table, whose files also hold "
                       "deleted rows; export it to plain Parquet first");
    }
    if (name[0] != '_' && name[0] != '.') entries.push_back(it->path());
  }
  if (error) return MakeOpenError(directory, error);
  std::ranges::sort(entries);
  return entries;
}

// Decodes the %XX escapes of a partition directory's name.
std::string DecodePartitionText(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_escape = text[i] == '%' && i + 2 < text.size() &&
                           absl::ascii_isxdigit(text[i + 1]) && absl::ascii_isxdigit(text[i + 2]);
    if (is_escape) {
      decoded += absl::HexStringToBytes(ToAbsl(text.substr(i + 1, 2)));
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

absl::StatusOr<NamedValue> ParsePartitionName(const fs::path& directory) {
  const std::string name = directory.filename();
  const size_t equals_offset = name.find('=');
  if (equals_offset == std::string::npos || !IsUtf8(DecodePartitionText(name))) {
    return MakeError(Reason::kBadRequest, FormatPath(directory),
                     ": nested directories are not read; pass each directory that contains files");
  }
  NamedValue result{DecodePartitionText(name.substr(0, equals_offset)),
                    DecodePartitionText(name.substr(equals_offset + 1))};
  if (result.value == "__HIVE_DEFAULT_PARTITION__") result.value.reset();
  return result;
}

// Appends `path` to `files`, or the files under it if it is a directory.
absl::Status AddPath(const std::string& path, const std::vector<NamedValue>& partition_values,
                     std::vector<InputFile>& files) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) return MakeOpenError(path, error);
  if (!fs::is_directory(status)) {
    files.push_back({path, std::nullopt, partition_values});
    if (const uint64_t bytes = fs::file_size(path, error); !error) files.back().size_bytes = bytes;
    return absl::OkStatus();
  }
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<fs::path> entries, ListVisibleEntries(path));
  for (const fs::path& entry : entries) {
    std::vector<NamedValue> entry_values = partition_values;
    if (fs::is_directory(entry, error)) {
      ZIPPER_ASSIGN_OR_RETURN(entry_values.emplace_back(), ParsePartitionName(entry));
    }
    ZIPPER_RETURN_IF_ERROR(AddPath(entry, entry_values, files));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<InputFile>> ListInputFiles(const std::vector<std::string>& paths) {
  std::vector<InputFile> files;
  for (const std::string& path : paths) {
    if (path == "-") {
      files.push_back({path});
    } else {
      ZIPPER_RETURN_IF_ERROR(AddPath(path, {}, files));
    }
  }
  return files;
}

uint64_t GetTotalBytes(const std::vector<InputFile>& files) {
  uint64_t total = 0;
  for (const InputFile& file : files) {
    if (!file.size_bytes) return 0;
    total += *file.size_bytes;
  }
  return total;
}

absl::StatusOr<std::vector<HivePartition>> ListPartitions(const std::string& directory,
                                                          const std::string& column_name) {
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<fs::path> entries, ListVisibleEntries(directory));
  std::vector<HivePartition> partitions;
  for (const fs::path& entry : entries) {
    const std::string entry_name = entry.filename();
    if (!entry_name.starts_with(column_name + "=")) {
      return MakeError(Reason::kBadRequest, FormatPath(entry), ": not a partition directory named ",
                       ToPrintable(column_name), "=...; remove it, or correct --partition");
    }
    partitions.push_back({entry, DecodePartitionText(entry_name.substr(column_name.size() + 1))});
  }
  if (partitions.empty()) {
    return MakeError(Reason::kBadRequest, FormatPath(directory),
                     ": the directory contains no partitions");
  }
  return partitions;
}

std::string FormatPath(const std::string& path) {
  if (path == "-") return "stdin";
  const bool is_printable = IsUtf8(path) && std::ranges::none_of(path, absl::ascii_iscntrl);
  return is_printable ? path : absl::CHexEscape(path);
}

}  // namespace zipper::formats
