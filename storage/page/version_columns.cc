#include "storage/page/version_columns.h"

#include <span>

namespace zipper::storage {

bool VersionColumns::Parse(ByteReader& in, uint32_t row_count) {
  const uint64_t entry_count = in.ReadVarint();
  if (entry_count == 0 || entry_count > row_count) return false;
  entry_count_ = entry_count;
  for (IntegerArray& field : fields_) {
    if (!field.Parse(in, entry_count)) return false;
  }
  return entries_.Parse(in, row_count) && surrogate_keys_.Parse(in, row_count);
}

void VersionColumns::DecodeEntries(uint32_t row_count, std::vector<uint16_t>& out) const {
  constexpr size_t kChunkSize = 16;
  out.resize((row_count + kChunkSize - 1) / kChunkSize * kChunkSize);
  if (!entries_.has_identity_codes() || entries_.code_width() > IntegerArray::kMaxBulkWidth) {
    for (uint32_t row = 0; row < row_count; ++row) out[row] = GetEntry(row);
    return;
  }
  entries_.UnpackCodes(row_count, out.data());
  // Only a corrupt page has larger codes. The fixed chunk size lets the compiler vectorize.
  const auto max_entry = static_cast<uint16_t>(entry_count_ - 1);
  for (size_t begin = 0; begin < out.size(); begin += kChunkSize) {
    for (uint16_t& entry : std::span(out).subspan(begin).first<kChunkSize>()) {
      entry = std::min(entry, max_entry);
    }
  }
}

void VersionColumns::Read(uint32_t row, StoredVersion& stored) const {
  const uint32_t entry = GetEntry(row);
  const uint64_t flags = fields_[kFlags].Get(entry);
  const Time start = GetStart(entry);
  stored.version = {.start = start,
                    .end = GetEnd(entry),
                    .surrogate_key = GetSurrogateKey(row),
                    .is_corrected = (flags & version_flag::kCorrected) != 0};
  stored.has_no_later_journal_entry = (flags & version_flag::kNoLaterJournalEntry) != 0;
  if ((flags & version_flag::kHasLastStatement) == 0) {
    stored.last_statement.reset();
    return;
  }
  const uint64_t ticks = static_cast<uint64_t>(start.ticks) + fields_[kStatementDelay].Get(entry);
  stored.last_statement = Statement{.time = {static_cast<int64_t>(ticks)},
                                    .load = LoadNumber{fields_[kLoad].Get(entry)}};
}

}  // namespace zipper::storage
