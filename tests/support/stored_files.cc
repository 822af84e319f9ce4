#include "tests/support/stored_files.h"

#include <rocksdb/iterator.h>
#include <rocksdb/sst_file_reader.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "storage/segment/segment_file.h"
#include "storage/util/rocksdb_status.h"
#include "tests/support/temp_dir.h"

namespace zipper::test {
namespace {

namespace fs = std::filesystem;

// Calls `visit` with the path of each file under `directory`.
void ForEachFile(const std::string& directory, absl::FunctionRef<void(const std::string&)> visit) {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(directory)) {
    try {
      if (entry.is_regular_file()) visit(entry.path());
    } catch (const std::runtime_error&) {
      if (fs::exists(entry.path())) throw;
    }
  }
}

std::vector<std::string> ListSymbols(const storage::SegmentCodec& codec) {
  std::vector<std::string> symbols;
  for (const storage::SymbolTable& table : codec.tables()) {
    for (size_t code = 0; code < table.size(); ++code) {
      std::string& symbol = symbols.emplace_back(storage::SymbolTable::kMaxSymbolBytes, '\0');
      symbol.resize(table.Decode(std::string(1, static_cast<char>(code)), symbol.data()) -
                    symbol.data());
    }
  }
  return symbols;
}

// Returns nullopt unless `path` is an SST file whose last record is a segment descriptor.
std::optional<SegmentContents> ReadSegmentFile(const std::string& path) {
  const rocksdb::Options options;
  rocksdb::SstFileReader file(options);
  if (!file.Open(path).ok()) return std::nullopt;
  const std::unique_ptr<rocksdb::Iterator> iterator(file.NewIterator({}));
  iterator->SeekToLast();
  if (!iterator->Valid()) return std::nullopt;
  const std::string_view last_key = storage::ToStringView(iterator->key());
  if (last_key != storage::MakeSegmentRecordKey(storage::DecodeSegmentId(last_key),
                                                storage::kDescriptorIndex)) {
    return std::nullopt;
  }
  const storage::SegmentDescriptor descriptor =
      storage::SegmentDescriptor::Parse(storage::ToStringView(iterator->value())).value();
  SegmentContents contents{.symbols = ListSymbols(*descriptor.codec)};
  const absl::Status status = storage::ForEachRecordInSegmentFile(
      options, path, [&](std::string_view key, std::string_view value) {
        contents.records.append(key).append(value);
        return absl::OkStatus();
      });
  if (!status.ok()) throw std::runtime_error(status.ToString());
  return contents;
}

}  // namespace

std::vector<SegmentContents> ReadSegmentFiles(const std::string& directory) {
  std::vector<SegmentContents> segments;
  ForEachFile(directory, [&](const std::string& path) {
    if (auto contents = ReadSegmentFile(path)) segments.push_back(*std::move(contents));
  });
  return segments;
}

std::vector<std::string> FindFilesContaining(const std::string& directory,
                                             const std::string& text) {
  const std::string hex = absl::BytesToHexString(text);
  std::vector<std::string> paths;
  ForEachFile(directory, [&](const std::string& path) {
    const std::string bytes =
        ReadFile(path) + ReadSegmentFile(path).value_or(SegmentContents()).records;
    if (bytes.contains(text) || bytes.contains(hex) || bytes.contains(absl::AsciiStrToUpper(hex))) {
      paths.push_back(path);
    }
  });
  return paths;
}

}  // namespace zipper::test
