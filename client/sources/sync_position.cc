#include "client/sources/sync_position.h"

#include <sstream>

#include "absl/strings/numbers.h"
#include "model/error.h"

#include <xxhash.h>

namespace zipper::sources {
namespace {

constexpr int kFormatVersion = 1;

void AppendPosition(const SyncPosition& position, std::string& out) {
  const Watermark& watermark = position.watermark;
  absl::StrAppend(&out, " ", position.latest_date.ticks, " ", position.plan_fingerprint, " ",
                  watermark.high_mark ? 1 : 0, " ", watermark.high_mark.value_or(0), " ",
                  watermark.gaps.size());
  for (const IdGap& gap : watermark.gaps) {
    absl::StrAppend(&out, " ", gap.first, " ", gap.last, " ", gap.detected_at);
  }
}

SyncPosition ParsePosition(std::istream& in) {
  SyncPosition position;
  bool has_high_mark = false;
  int64_t high_mark = 0;
  size_t gap_count = 0;
  in >> position.latest_date.ticks >> position.plan_fingerprint >> has_high_mark >> high_mark >>
      gap_count;
  if (has_high_mark) position.watermark.high_mark = high_mark;
  for (IdGap gap; gap_count > 0 && in >> gap.first >> gap.last >> gap.detected_at; --gap_count) {
    position.watermark.gaps.push_back(gap);
  }
  return position;
}

}  // namespace

uint64_t HashName(std::string_view name) {
  return name.empty() ? 0 : XXH3_64bits(name.data(), name.size()) | 1;
}

std::string EncodePosition(const SyncPosition& start, const SyncPosition& end,
                           std::string_view load_id, std::optional<int64_t> run_time_micros) {
  std::string value = absl::StrCat(kFormatVersion, " ", HashName(load_id));
  AppendPosition(end, value);
  if (!load_id.empty()) AppendPosition(start, value);
  if (run_time_micros) absl::StrAppend(&value, " ", *run_time_micros);
  if (end.updated_column_hash != 0) absl::StrAppend(&value, " #", end.updated_column_hash);
  for (const uint64_t hash : end.ignored_column_hashes) absl::StrAppend(&value, " !", hash);
  return value;
}

absl::StatusOr<SyncPosition> DecodePosition(std::string_view value, std::string_view load_id) {
  std::istringstream in{std::string(value)};
  int format_version = 0;
  uint64_t saved_id_hash = 0;
  in >> format_version >> saved_id_hash;
  SyncPosition position = ParsePosition(in);
  if (!load_id.empty() && saved_id_hash == HashName(load_id)) position = ParsePosition(in);
  if (format_version != kFormatVersion || in.fail()) {
    return MakeError(Reason::kNewerFormat,
                     "the table's sync checkpoint has an unsupported format; upgrade zipper");
  }
  // Optional and last, so that earlier releases ignore them.
  for (std::string field; in >> field;) {
    uint64_t hash = 0;
    if (!absl::SimpleAtoi(field.substr(1), &hash)) continue;
    if (field.starts_with('#')) position.updated_column_hash = hash;
    if (field.starts_with('!')) position.ignored_column_hashes.push_back(hash);
  }
  return position;
}

}  // namespace zipper::sources
