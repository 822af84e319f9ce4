#include "storage/read/page_projector.h"

#include <algorithm>
#include <span>
#include <utility>

#include "storage/format/key_codec.h"

namespace zipper::storage {
namespace {

// In a key, a string without this byte is stored as itself and a terminator.
constexpr char kKeyStringEscape = 1;

// Appends each of `strings` without its last byte. They are followed by padding, and have at most
// `max_bytes` in all.
void AppendWithoutTerminators(std::span<const std::string_view> strings, size_t max_bytes,
                              Column& column) {
  column.ends.resize(column.ends.size() + strings.size());
  uint32_t* ends = std::span(column.ends).last(strings.size()).data();
  size_t size = column.text.size();
  column.text.resize_and_overwrite(size + max_bytes + kPagePaddingBytes, [&](char* text, size_t) {
    for (const std::string_view string : strings) {
      CopyPadded(string.data(), string.size(), text + size);
      size += std::max<size_t>(string.size(), 1) - 1;
      *ends++ = size;
    }
    return size;
  });
}

}  // namespace

PageProjector::PageProjector(const TableLayout& layout, std::vector<ColumnLocation> locations)
    : layout_(&layout), locations_(std::move(locations)) {
  for (const ColumnLocation& location : locations_) {
    if (location.in_key) key_column_count_ = std::max(key_column_count_, location.index + 1);
  }
}

Block PageProjector::MakeBlock() const {
  Block block;
  for (const ColumnLocation& location : locations_) block.emplace_back(location.type);
  return block;
}

bool PageProjector::ReadsWidePart(const SegmentCodec& codec) const {
  return std::ranges::any_of(locations_, [&](const ColumnLocation& location) {
    return !location.in_key && codec.IsWide(location.index);
  });
}

[[gnu::flatten]] void PageProjector::AppendKeyColumns(const PageReader& page, PageRows rows,
                                                      Block& block) {
  keys_.Clear();
  key_ends_.resize(rows.size());
  page.keys().AppendKeys(rows, page.tables(), keys_, key_ends_.data());
  keys_.Reserve(kPagePaddingBytes);
  key_suffixes_.resize(rows.size());
  for (size_t i = 0, begin = 0; i < rows.size(); begin = key_ends_[i++]) {
    key_suffixes_[i] = {keys_.data() + begin, key_ends_[i] - begin};
  }
  std::vector<Column*> outputs;
  for (size_t key_index = 0; key_index < key_column_count_; ++key_index) {
    outputs.clear();
    for (size_t i = 0; i < locations_.size(); ++i) {
      if (locations_[i].in_key && locations_[i].index == key_index) outputs.push_back(&block[i]);
    }
    const Type type = layout_->key_columns[key_index].type;
    if (type == Type::kString && key_index + 1 == layout_->key_columns.size() &&
        !keys_.view().contains(kKeyStringEscape)) {
      for (Column* output : outputs) AppendWithoutTerminators(key_suffixes_, keys_.size(), *output);
      return;
    }
    for (std::string_view& suffix : key_suffixes_) {
      ByteReader reader(suffix);
      const Value value = ReadKeyValue(type, reader, scratch_);
      for (Column* output : outputs) output->Append(value);
      suffix = reader.remaining();
    }
  }
}

void PageProjector::AppendRows(const PageReader& page, PageRows rows, Block& block) {
  if (key_column_count_ > 0) AppendKeyColumns(page, rows, block);
  for (size_t i = 0; i < locations_.size(); ++i) {
    if (locations_[i].in_key) continue;
    cell_decoder_.AppendValues(page.GetColumn(locations_[i].index), page.tables(), rows, block[i]);
  }
}

bool PageProjector::HaveEqualKeyColumns(const PageReader& page, PageRows rows) {
  keys_.Clear();
  page.AppendKey(rows.front(), keys_);
  const size_t first_key_size = keys_.size();
  page.AppendKey(rows.back(), keys_);
  ByteReader reader(keys_.view().substr(0, first_key_size));
  for (size_t i = 0; i < key_column_count_; ++i) {
    ReadKeyValue(layout_->key_columns[i].type, reader, scratch_);
  }
  return keys_.GetSuffix(first_key_size)
      .starts_with(keys_.view().substr(0, first_key_size - reader.remaining().size()));
}

const RowPartitioner& PageProjector::PartitionRows(const PageReader& page, PageRows rows) {
  partitioner_.Reset(rows, page.size());
  if (key_column_count_ > 0 && !HaveEqualKeyColumns(page, rows)) partitioner_.SplitAll();
  for (const ColumnLocation& location : locations_) {
    if (!location.in_key) partitioner_.Refine(page.GetColumn(location.index));
  }
  return partitioner_;
}

}  // namespace zipper::storage
