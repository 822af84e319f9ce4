#include "storage/backup/checksummed_file.h"

#include <rocksdb/env.h>
#include <xxhash.h>

#include "absl/strings/str_split.h"
#include "storage/format/format_version.h"
#include "storage/util/file_util.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

std::string MakeChecksumLine(absl::string_view text) {
  return absl::StrCat(absl::Hex(XXH3_64bits(text.data(), text.size()), absl::kZeroPad16), "\n");
}

}  // namespace

absl::Status WriteChecksummedLines(rocksdb::Env& env, const std::string& path,
                                   const std::vector<std::string>& lines) {
  std::string text = MakeFormatLine();
  for (const std::string& line : lines) absl::StrAppend(&text, line, "\n");
  return WriteFileAtomically(env, path, text + MakeChecksumLine(text));
}

absl::StatusOr<std::vector<std::string>> ReadChecksummedLines(rocksdb::Env& env,
                                                              const std::string& path) {
  std::string text;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(rocksdb::ReadFileToString(&env, path, &text)));
  const std::vector<absl::string_view> lines = absl::StrSplit(text, '\n', absl::SkipEmpty());
  if (lines.size() < 2) return MakeChecksumError(path);
  const std::string body(text.c_str(), lines.back().data());
  const bool matches_checksum = text == body + MakeChecksumLine(body);
  // A newer format may have another checksum, so its error takes precedence.
  ZIPPER_RETURN_IF_ERROR(CheckFormatLine(ToStd(lines[0]), path));
  if (!matches_checksum) return MakeChecksumError(path);
  return std::vector<std::string>(lines.begin() + 1, lines.end() - 1);
}

absl::Status MakeChecksumError(const std::string& path) {
  return MakeError(Reason::kDamaged, path, " fails its checksum");
}

}  // namespace zipper::storage
