#include "storage/segment/segment_writer.h"

#include <utility>

#include "model/assert.h"
#include "model/async_task.h"
#include "model/bytes.h"
#include "model/error.h"

namespace zipper::storage {
namespace {

// A point lookup that misses the cache reads a whole page, so wide rows get pages of fewer
// versions.
constexpr size_t kPageRecordBytes = size_t{128} << 10;
// A page may exceed its limits by this factor to end between two keys.
constexpr size_t kPageOverflowFactor = 2;

}  // namespace

// Consecutive pages of one segment, which one task encodes.
struct SegmentWriter::Batch {
  struct Record {
    size_t offset;  // In `bytes`, where the value follows the key.
    uint32_t key_size;
    uint32_t value_size;
    Time start;
  };

  size_t GetOffset(size_t index) const {
    return index < records.size() ? records[index].offset : bytes.size();
  }
  size_t page_begin_index() const { return page_end_indexes.empty() ? 0 : page_end_indexes.back(); }
  bool IsPageFull(size_t max_versions, size_t max_bytes) const {
    return records.size() - page_begin_index() >= max_versions ||
           bytes.size() - GetOffset(page_begin_index()) >= max_bytes;
  }

  std::vector<PageRecord> GetRecords(size_t begin_index, size_t end_index) const {
    std::vector<PageRecord> views;
    views.reserve(end_index - begin_index);
    for (const Record& record : std::span(records).subspan(begin_index, end_index - begin_index)) {
      const char* key = bytes.view().data() + record.offset;
      views.push_back(
          {{key, record.key_size}, record.start, {key + record.key_size, record.value_size}});
    }
    return views;
  }

  absl::Status Encode() {
    PageBuilder builder(*codec);
    for (size_t begin_index = 0; const size_t end_index : page_end_indexes) {
      const std::vector<PageRecord> views = GetRecords(begin_index, end_index);
      ZIPPER_RETURN_IF_ERROR(builder.Build(views, pages.emplace_back()));
      infos.push_back({.first_key = std::string(views.front().key),
                       .first_start = views.front().start,
                       .version_count = static_cast<uint32_t>(views.size()),
                       .record_bytes = GetOffset(end_index) - GetOffset(begin_index) +
                                       (views.size() * sizeof(Time))});
      begin_index = end_index;
    }
    return absl::OkStatus();
  }

  ByteWriter bytes;
  std::vector<Record> records;
  std::vector<size_t> page_end_indexes;
  std::shared_ptr<const SegmentCodec> codec;
  bool starts_segment = false;
  std::string segment_last_key;  // Empty unless the batch ends its segment.
  std::vector<EncodedPage> pages;
  std::vector<PageInfo> infos;
  AsyncTask task;
};

SegmentWriter::SegmentWriter(SegmentWriterOptions options)
    : options_(std::move(options)), memory_(*options_.memory), batch_(std::make_unique<Batch>()) {
  // A batch holds its records, their offsets and their pages.
  memory_.TryReserve((options_.thread_count + 1) * 2 * options_.batch_bytes);
}

SegmentWriter::~SegmentWriter() = default;

absl::Status SegmentWriter::Add(std::string_view key, Time start, std::string_view value) {
  if (key == last_key_) {
    ZIPPER_RETURN_IF_ERROR(SplitChainIfPageIsFull());
  } else {
    if (std::exchange(is_chain_split_, false) || is_segment_full() ||
        batch_->IsPageFull(options_.page_versions, kPageRecordBytes)) {
      ZIPPER_RETURN_IF_ERROR(EndPageBeforeKey());
    }
    last_key_ = key;
    key_begin_index_ = batch_->records.size();
  }
  batch_->records.push_back({batch_->bytes.size(), static_cast<uint32_t>(key.size()),
                             static_cast<uint32_t>(value.size()), start});
  batch_->bytes.WriteBytes(key);
  batch_->bytes.WriteBytes(value);
  segment_bytes_ += key.size() + sizeof start + value.size();
  return absl::OkStatus();
}

absl::Status SegmentWriter::EndPageBeforeKey() {
  EndPage(batch_->records.size());
  if (is_segment_full()) return SubmitBatch(/*ends_segment=*/true);
  return batch_->bytes.size() < options_.batch_bytes ? absl::OkStatus()
                                                     : SubmitBatch(/*ends_segment=*/false);
}

absl::Status SegmentWriter::SplitChainIfPageIsFull() {
  const auto is_page_full = [&] {
    return batch_->IsPageFull(kPageOverflowFactor * options_.page_versions,
                              kPageOverflowFactor * kPageRecordBytes);
  };
  if (!is_page_full()) return absl::OkStatus();
  is_chain_split_ = true;
  if (key_begin_index_ > batch_->page_begin_index()) EndPage(key_begin_index_);
  if (!is_page_full()) return absl::OkStatus();
  EndPage(batch_->records.size());
  key_begin_index_ = 0;
  return batch_->bytes.size() < options_.batch_bytes ? absl::OkStatus()
                                                     : SubmitBatch(/*ends_segment=*/false);
}

void SegmentWriter::EndPage(size_t end_index) {
  ZIPPER_ASSERT(end_index > batch_->page_begin_index());
  batch_->page_end_indexes.push_back(end_index);
}

absl::Status SegmentWriter::SubmitBatch(bool ends_segment) {
  if (submitted_batches_.size() == options_.thread_count) {
    ZIPPER_RETURN_IF_ERROR(WriteOldestBatch());
  }
  Batch& batch = *submitted_batches_.emplace_back(std::exchange(batch_, std::make_unique<Batch>()));
  batch.starts_segment = codec_ == nullptr;
  if (batch.starts_segment) {
    codec_ = std::make_shared<SegmentCodec>(
        SegmentCodec::Train(batch.GetRecords(0, batch.records.size())));
  }
  batch.codec = codec_;
  if (ends_segment) {
    batch.segment_last_key = last_key_;
    codec_ = nullptr;
    segment_bytes_ = 0;
  } else {
    batch_->bytes.Reserve(options_.batch_bytes + (kPageOverflowFactor * kPageRecordBytes));
    batch_->records.reserve(batch.records.size() + options_.page_versions);
  }
  batch.task.Start([&batch] { return batch.Encode(); });
  return absl::OkStatus();
}

absl::Status SegmentWriter::WriteOldestBatch() {
  const std::unique_ptr<Batch> batch = std::move(submitted_batches_.front());
  submitted_batches_.pop_front();
  ZIPPER_RETURN_IF_ERROR(batch->task.Wait());
  if (batch->starts_segment) {
    files_.push_back(std::make_unique<SegmentFile>(
        *options_.staging_area, options_.uses_staging_quota, options_.file_options, batch->codec));
  }
  SegmentFile& file = *files_.back();
  for (size_t i = 0; i < batch->pages.size(); ++i) {
    ZIPPER_RETURN_IF_ERROR(file.AddPage(std::move(batch->infos[i]), batch->pages[i]));
  }
  return batch->segment_last_key.empty() ? absl::OkStatus() : file.Finish(batch->segment_last_key);
}

absl::StatusOr<SegmentFiles> SegmentWriter::Finish() {
  if (!batch_->records.empty()) {
    EndPage(batch_->records.size());
    ZIPPER_RETURN_IF_ERROR(SubmitBatch(/*ends_segment=*/true));
  }
  while (!submitted_batches_.empty()) ZIPPER_RETURN_IF_ERROR(WriteOldestBatch());
  memory_.Release();
  return std::move(files_);
}

}  // namespace zipper::storage
