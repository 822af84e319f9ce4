#include "storage/read/version_block_builder.h"

#include <algorithm>
#include <utility>

#include "model/assert.h"
#include "model/limits.h"
#include "storage/engine/past_view.h"
#include "storage/engine/resources.h"

namespace zipper::storage {
namespace {

// Returns an empty block with the columns of `full_block`, and slightly more capacity than it uses.
VersionBlock MakePreallocatedBlock(const VersionBlock& full_block) {
  const auto reserve = [](auto& target, const auto& source) {
    target.reserve(source.size() + (source.size() / 16));
  };
  VersionBlock block;
  for (const Column& source : full_block.values) {
    Column& column = block.values.emplace_back(source.type);
    reserve(column.text, source.text);
    reserve(column.ends, source.ends);
    reserve(column.numbers, source.numbers);
  }
  reserve(block.starts, full_block.starts);
  reserve(block.ends, full_block.ends);
  reserve(block.surrogate_keys, full_block.surrogate_keys);
  return block;
}

// Each message has a fixed cost, which is high in an interpreted client. A row without `previous`
// columns still fits in a response after a block of this size.
size_t GetScanBlockBytes(const TableSnapshot& snapshot) {
  return std::clamp(snapshot.resources().memory_budget().chunk_bytes(), kBlockBytes,
                    2 * kBlockBytes);
}

size_t SumTextBytes(const Block& block) {
  size_t bytes = 0;
  for (const Column& column : block) bytes += column.text.size();
  return bytes;
}

// Appends the starts, ends and surrogate keys of `rows`, which are some of those of `batch`.
void AppendVersionFields(const PageBatch& batch, PageRows rows, VersionBlock& block) {
  size_t index = block.size();
  block.starts.resize(index + rows.size());
  block.ends.resize(index + rows.size());
  block.surrogate_keys.resize(index + rows.size());
  const IntegerArray surrogate_keys = batch.page.versions().surrogate_keys();
  for (const uint16_t row : rows) {
    const uint16_t entry = batch.times.entry_by_row[row];
    block.starts[index] = batch.times.starts[entry];
    block.ends[index] = batch.times.ends[entry];
    block.surrogate_keys[index++] = static_cast<SurrogateKey>(surrogate_keys.Get(row));
  }
}

}  // namespace

VersionBlockBuilder::VersionBlockBuilder(const TableSnapshot& snapshot, Projector projector,
                                         AccessPattern access, bool with_misses,
                                         const Sink<VersionBlock>& sink)
    : snapshot_(snapshot),
      projector_(std::move(projector)),
      with_misses_(with_misses),
      full_block_bytes_(with_misses || !projector_.previous_columns().empty()
                            ? kBlockBytes
                            : GetScanBlockBytes(snapshot)),
      sink_(sink),
      previous_values_(GetStoredSnapshot(snapshot), projector_, access) {}

absl::Status VersionBlockBuilder::Add(std::string_view key, const Version& version) {
  if (block_.values.empty()) block_.values = projector_.MakeBlock();
  projector_.AppendRow(key, version.row, block_.values);
  if (!projector_.previous_columns().empty()) {
    ZIPPER_ASSIGN_OR_RETURN(const size_t previous_bytes,
                            previous_values_.AppendValues(key, version, block_.values));
    max_block_bytes_ += previous_bytes;
  }
  return FinishRow(version, Miss::kNone, key.size() + version.row.size());
}

absl::Status VersionBlockBuilder::AddBatch(const PageBatch& batch, PageProjector& page_projector) {
  ZIPPER_ASSERT(projector_.previous_columns().empty() && !with_misses_);
  for (PageRows remaining = batch.rows; !remaining.empty();) {
    // The size of a row is unknown until it is decoded, so any rows may have all of the text.
    const size_t used_bytes = max_block_bytes_ + batch.max_text_bytes;
    const size_t capacity =
        (full_block_bytes_ - std::min(used_bytes, full_block_bytes_)) / GetRowOverheadBytes();
    if (capacity == 0 && max_block_bytes_ >= full_block_bytes_ / 2) {
      ZIPPER_RETURN_IF_ERROR(SendBlock(MakePreallocatedBlock(block_)));
      continue;
    }
    const PageRows rows = remaining.first(std::clamp<size_t>(capacity, 1, remaining.size()));
    remaining = remaining.subspan(rows.size());
    if (block_.values.empty()) block_.values = projector_.MakeBlock();
    const size_t previous_text_bytes = SumTextBytes(block_.values);
    page_projector.AppendRows(batch.page, rows, block_.values);
    AppendVersionFields(batch, rows, block_);
    max_block_bytes_ +=
        SumTextBytes(block_.values) - previous_text_bytes + (rows.size() * GetRowOverheadBytes());
    ZIPPER_RETURN_IF_ERROR(SendBlockIfFull());
  }
  return absl::OkStatus();
}

absl::Status VersionBlockBuilder::AddMiss(Miss miss) {
  if (block_.values.empty()) block_.values = projector_.MakeBlock();
  AppendNulls(block_.values);
  return FinishRow({}, miss, 0);
}

absl::Status VersionBlockBuilder::AddKeyWithoutChain(std::string_view key) {
  ZIPPER_ASSERT(projector_.previous_columns().empty() && with_misses_);
  if (block_.values.empty()) block_.values = projector_.MakeBlock();
  projector_.AppendRow(key, "", block_.values);
  return FinishRow({}, Miss::kUnknownKey, key.size());
}

absl::Status VersionBlockBuilder::FinishRow(const Version& version, Miss miss, size_t row_bytes) {
  block_.starts.push_back(version.start);
  block_.ends.push_back(version.end);
  block_.surrogate_keys.push_back(version.surrogate_key);
  if (with_misses_) block_.misses.push_back(miss);
  max_block_bytes_ += row_bytes + GetRowOverheadBytes();
  return SendBlockIfFull();
}

size_t VersionBlockBuilder::GetRowOverheadBytes() const {
  return (projector_.column_count() + projector_.previous_columns().size() + 4) *
         kMaxCellOverheadBytes;
}

absl::Status VersionBlockBuilder::SendBlockIfFull() {
  if (max_block_bytes_ < full_block_bytes_) return absl::OkStatus();
  // Another block is likely to follow, and growing it incrementally would copy its contents
  // repeatedly.
  return SendBlock(MakePreallocatedBlock(block_));
}

absl::Status VersionBlockBuilder::Flush() {
  return block_.size() == 0 ? absl::OkStatus() : SendBlock({});
}

absl::Status VersionBlockBuilder::SendBlock(VersionBlock next_block) {
  ZIPPER_RETURN_IF_ERROR(snapshot_.CheckNotAborted());
  max_block_bytes_ = 0;
  std::swap(block_, next_block);
  if (snapshot_.past != nullptr) {
    for (SurrogateKey& surrogate_key : next_block.surrogate_keys) {
      if (!snapshot_.past->IsExact(surrogate_key)) surrogate_key = {};
    }
  }
  return sink_(next_block);
}

}  // namespace zipper::storage
