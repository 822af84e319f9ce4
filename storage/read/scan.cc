// Scans: threads read key ranges of the table in parallel, and send the blocks in key order.
#include <algorithm>
#include <deque>
#include <memory>
#include <utility>

#include "storage/engine/resources.h"
#include "storage/read/page_scanner.h"
#include "storage/read/version_block_builder.h"
#include "storage/read/version_scanner.h"
#include "storage/table_view.h"
#include "storage/util/ordered_tasks.h"

namespace zipper::storage {
namespace {

// Blocks are sent one at a time, so additional readers would only wait.
constexpr size_t kMaxReaders = 6;

absl::StatusOr<TimeSpan> ParseScanSpan(const TableSnapshot& snapshot, const ScanSpec& spec) {
  const bool has_span = !spec.from.empty() || !spec.to.empty();
  if (static_cast<int>(has_span) + static_cast<int>(spec.open_only) + !spec.as_of.empty() > 1) {
    return MakeError(
        Reason::kBadRequest,
        "a scan selects one time, a time span or the open versions; these cannot be combined");
  }
  if (spec.open_only) return TimeSpan{Time::Latest(), Time::Latest()};
  const Calendar& calendar = snapshot.layout->calendar;
  ZIPPER_ASSIGN_OR_RETURN(TimeSpan span, TimeSpan::Parse(calendar, spec.from, spec.to));
  if (!spec.as_of.empty()) {
    ZIPPER_ASSIGN_OR_RETURN(span.from, calendar.Parse(spec.as_of));
    span.to = span.from;
  }
  // A scan without a time selects whichever versions the table retains.
  if (has_span || !spec.as_of.empty()) ZIPPER_RETURN_IF_ERROR(CheckReadable(snapshot, span));
  span.from = std::clamp(spec.resume_at, span.from, span.to);
  return span;
}

// Scans key ranges into blocks for a sink, on one thread.
class BlockScanner final : private VersionConsumer {
 public:
  // Stops after `limit` versions in all, unless it is 0.
  BlockScanner(const TableSnapshot& snapshot, VersionScanner scanner, TimeSpan span,
               Projector projector, uint64_t limit, const Sink<VersionBlock>& sink)
      : scanner_(std::move(scanner)),
        span_(span),
        remaining_count_(limit == 0 ? UINT64_MAX : limit),
        // A previous value is read from the history of each version's key.
        page_scanner_(projector.previous_columns().empty() && !scanner_.is_single_key()
                          ? std::make_unique<PageScanner>(snapshot, scanner_, span,
                                                          static_cast<VersionConsumer&>(*this))
                          : nullptr),
        page_projector_(*snapshot.layout, projector.GetLocations()),
        block_builder_(
            snapshot, std::move(projector),
            scanner_.is_single_key() ? AccessPattern::kRandomCached : AccessPattern::kSequential,
            false, sink) {}

  absl::Status ScanRange(const KeyRange& range) {
    const auto add_version = [&](std::string_view key, const Version& version) {
      return AddVersion(key, version);
    };
    const absl::Status status = page_scanner_ != nullptr ? page_scanner_->Scan(range)
                                                         : scanner_.Scan(range, span_, add_version);
    return status.ok() || remaining_count_ == 0 ? block_builder_.Flush() : status;
  }

 private:
  bool RequiresKeyOrder() const override { return true; }
  bool ReadsWidePart(const SegmentCodec& codec) const override {
    return page_projector_.ReadsWidePart(codec);
  }

  absl::Status AddBatch(const PageBatch& batch) override {
    PageBatch limited = batch;
    limited.rows = batch.rows.first(std::min<uint64_t>(batch.rows.size(), remaining_count_));
    ZIPPER_RETURN_IF_ERROR(block_builder_.AddBatch(limited, page_projector_));
    return ConsumeLimit(limited.rows.size());
  }

  absl::Status AddVersion(std::string_view key, const Version& version) override {
    ZIPPER_RETURN_IF_ERROR(block_builder_.Add(key, version));
    return ConsumeLimit(1);
  }

  absl::Status ConsumeLimit(uint64_t version_count) {
    remaining_count_ -= version_count;
    return remaining_count_ == 0 ? absl::CancelledError() : absl::OkStatus();
  }

  VersionScanner scanner_;
  const TimeSpan span_;
  uint64_t remaining_count_;
  const std::unique_ptr<PageScanner> page_scanner_;  // Null if versions are read one at a time.
  PageProjector page_projector_;
  VersionBlockBuilder block_builder_;
};

// Scans key ranges on one thread. Buffers up to `buffer_limit` bytes of blocks, then waits until
// all earlier ranges have been sent.
class RangeReader {
 public:
  RangeReader(const TableSnapshot& snapshot, const VersionScanner& scanner, TimeSpan span,
              const Projector& projector, size_t buffer_limit, const Sink<VersionBlock>& sink)
      : buffer_limit_(buffer_limit),
        sink_(sink),
        block_scanner_(snapshot, scanner, span, projector, 0, buffering_sink_) {}

  absl::Status ReadRange(const OrderedTask& task, const KeyRange& range) {
    task_ = &task;
    buffered_bytes_ = 0;
    ZIPPER_RETURN_IF_ERROR(block_scanner_.ScanRange(range));
    return SendBufferedBlocks();
  }

 private:
  absl::Status BufferBlock(VersionBlock& block) {
    buffered_bytes_ += GetBlockBytes(block.values) + (block.size() * 3 * sizeof(Time));
    buffered_blocks_.push_back(std::exchange(block, {}));
    return buffered_bytes_ < buffer_limit_ ? absl::OkStatus() : SendBufferedBlocks();
  }

  absl::Status SendBufferedBlocks() {
    ZIPPER_RETURN_IF_ERROR(task_->wait_for_predecessors());
    for (; !buffered_blocks_.empty(); buffered_blocks_.pop_front()) {
      ZIPPER_RETURN_IF_ERROR(sink_(buffered_blocks_.front()));
    }
    return absl::OkStatus();
  }

  const size_t buffer_limit_;
  const Sink<VersionBlock>& sink_;
  const Sink<VersionBlock> buffering_sink_ = [this](VersionBlock& block) {
    return BufferBlock(block);
  };
  BlockScanner block_scanner_;
  const OrderedTask* task_ = nullptr;
  std::deque<VersionBlock> buffered_blocks_;
  size_t buffered_bytes_ = 0;
};

absl::Status ScanInParallel(const TableSnapshot& snapshot, const VersionScanner& scanner,
                            TimeSpan span, const Projector& projector,
                            const Sink<VersionBlock>& sink) {
  Resources& resources = snapshot.resources();
  RangeSplitter splitter = scanner.MakeRangeSplitter();
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<KeyRange> second_range, splitter.GetSubrange(1));
  // One reader more than `thread_count` keeps the cores busy while a reader waits to send.
  const size_t max_reader_count =
      std::min<size_t>(resources.options().thread_count + 1, kMaxReaders);
  const size_t buffer_limit = 2 * resources.memory_budget().chunk_bytes();
  Quota::Reservation reservation(resources.memory_budget().work_memory());
  const size_t reader_count =
      second_range && reservation.TryReserve(max_reader_count * buffer_limit) ? max_reader_count
                                                                              : 1;
  std::deque<RangeReader> readers;
  while (readers.size() < reader_count) {
    readers.emplace_back(snapshot, scanner, span, projector, reader_count > 1 ? buffer_limit : 0,
                         sink);
  }
  bool reached_end = false;
  const absl::Status status = RunOrderedTasks(SIZE_MAX, reader_count, [&](const OrderedTask& task) {
    ZIPPER_ASSIGN_OR_RETURN(const std::optional<KeyRange> range, splitter.GetSubrange(task.index));
    if (range) return readers[task.worker_index].ReadRange(task, *range);
    ZIPPER_RETURN_IF_ERROR(task.wait_for_predecessors());
    reached_end = true;
    return absl::CancelledError();
  });
  return reached_end ? absl::OkStatus() : status;
}

absl::Status ScanVersions(const TableSnapshot& snapshot, const ScanSpec& spec,
                          const Sink<VersionBlock>& sink) {
  ZIPPER_ASSIGN_OR_RETURN(const TimeSpan span, ParseScanSpan(snapshot, spec));
  ZIPPER_ASSIGN_OR_RETURN(Projector projector, Projector::Make(*snapshot.layout, spec.projection));
  ZIPPER_ASSIGN_OR_RETURN(VersionScanner scanner, VersionScanner::Make(snapshot, spec.selection));
  if (!scanner.is_single_key() && spec.limit == 0) {
    return ScanInParallel(snapshot, scanner, span, projector, sink);
  }
  return BlockScanner(snapshot, std::move(scanner), span, std::move(projector), spec.limit, sink)
      .ScanRange({});
}

}  // namespace

absl::Status TableView::Scan(const ScanSpec& spec, const Sink<VersionBlock>& sink) const {
  return AnnotateWithTable(snapshot_->table_name, ScanVersions(*snapshot_, spec, sink));
}

}  // namespace zipper::storage
