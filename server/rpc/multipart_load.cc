#include "server/rpc/multipart_load.h"

#include <functional>
#include <numeric>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "model/cancellation.h"
#include "model/error.h"
#include "proto/block_conversion.h"

namespace zipper::server {
namespace {

// Error messages show no more of an origin than this.
constexpr size_t kMaxPartOriginBytes = 72;

size_t HashPartIds(const std::vector<MultipartLoad::PartId>& part_ids) {
  std::string text;
  for (const MultipartLoad::PartId id : part_ids) absl::StrAppend(&text, id, ",");
  return std::hash<std::string>()(text);
}

}  // namespace

absl::Status MakeUnknownHandleError(const std::string& table) {
  return MakeError(Reason::kUnknownLoad, "table ", table,
                   " has no multipart load with this handle: it was aborted or has expired, the "
                   "server has restarted, or the table has a new owner; unless an earlier commit "
                   "of it took effect, nothing was loaded");
}

MultipartLoad::MultipartLoad(const storage::StoreReader& store, std::string table,
                             TablePosition position, LoadSpec spec)
    : store_(store),
      table_(std::move(table)),
      spec_(std::make_unique<const LoadSpec>(std::move(spec))),
      position_(position) {}

absl::StatusOr<MultipartLoad::PartId> MultipartLoad::BeginPart(
    const v1::PartHeader& header, std::unique_ptr<storage::SpoolFile> file) {
  if (header.origin().size() > kMaxPartOriginBytes) {
    return MakeError(Reason::kTooLarge, "the part's `origin` is longer than ", kMaxPartOriginBytes,
                     " bytes");
  }
  const MutexLock lock(mutex_);
  ZIPPER_RETURN_IF_ERROR(CheckTableLocked());
  const PartId id = ++last_part_id_;
  parts_[id] = {.file = std::move(file),
                .origin = header.origin().empty() ? absl::StrCat("part ", id) : header.origin(),
                .row_offset = header.row_offset()};
  ++part_count_;
  last_use_time_ = Clock::now();
  return id;
}

absl::Status MultipartLoad::AppendBlock(PartId id, const v1::RowBlock& block) {
  const std::string record = block.SerializeAsString();
  const MutexLock lock(mutex_);
  ZIPPER_RETURN_IF_ERROR(status_);
  last_use_time_ = Clock::now();
  Part& part = parts_.at(id);
  ++part.block_count;
  part.row_count += block.rows();
  return part.file->Append(record);
}

absl::Status MultipartLoad::FinishPart(PartId id, uint64_t row_count) {
  const MutexLock lock(mutex_);
  ZIPPER_RETURN_IF_ERROR(status_);
  Part& part = parts_.at(id);
  if (row_count != part.row_count) {
    return MakeError(Reason::kRowCountMismatch, ToPrintable(part.origin), " declares ", row_count,
                     " rows, but has ", part.row_count);
  }
  part.file->Close();
  part.is_complete = true;
  last_use_time_ = Clock::now();
  return absl::OkStatus();
}

void MultipartLoad::RemovePart(PartId id) {
  const MutexLock lock(mutex_);
  part_count_ -= parts_.erase(id);
}

absl::StatusOr<Receipt> MultipartLoad::Commit(const std::vector<PartId>& part_ids,
                                              const std::string& author,
                                              storage::StoreWriter& writer, MessagePermit& permit) {
  if (!LockUnlessCancelled(commit_mutex_)) return MakeCancelledError();
  const MutexLock lock(commit_mutex_, std::adopt_lock);
  const absl::Cleanup record_use = [&] { last_use_time_ = Clock::now(); };
  const size_t parts_hash = HashPartIds(part_ids);
  if (receipt_) {
    if (parts_hash != committed_parts_hash_) {
      return MakeError(Reason::kBadRequest,
                       "the multipart load was already committed with other `parts`");
    }
    Receipt receipt = *receipt_;
    receipt.repeated = true;
    return receipt;
  }
  ZIPPER_ASSIGN_OR_RETURN(Receipt receipt, LoadParts(part_ids, author, writer, permit));
  receipt_ = receipt;
  committed_parts_hash_ = parts_hash;
  Close(MakeError(Reason::kBadRequest, "the multipart load is already committed"));
  return receipt;
}

absl::StatusOr<std::vector<const MultipartLoad::Part*>> MultipartLoad::FindCompleteParts(
    const std::vector<PartId>& part_ids) {
  const MutexLock lock(mutex_);
  ZIPPER_RETURN_IF_ERROR(CheckTableLocked());
  std::vector<const Part*> parts;
  std::set<PartId> seen_ids;
  for (const PartId id : part_ids) {
    const auto part = parts_.find(id);
    if (part == parts_.end() || !part->second.is_complete) {
      return MakeError(Reason::kBadRequest, "`parts` lists ", id,
                       ", which LoadPart has not returned for this multipart load");
    }
    if (!seen_ids.insert(id).second) {
      return MakeError(Reason::kBadRequest, "`parts` lists ", id, " more than once");
    }
    parts.push_back(&part->second);
  }
  return parts;
}

absl::StatusOr<Receipt> MultipartLoad::LoadParts(const std::vector<PartId>& part_ids,
                                                 const std::string& author,
                                                 storage::StoreWriter& writer,
                                                 MessagePermit& permit) {
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<const Part*> parts, FindCompleteParts(part_ids));
  LoadSpec spec = *spec_;
  spec.author = author;
  ZIPPER_ASSIGN_OR_RETURN(const auto load, writer.BeginLoad(table_, std::move(spec)));
  // From here on, `load` itself detects an alter or a drop.
  ZIPPER_RETURN_IF_ERROR(CheckTable());
  uint64_t row_count = 0;
  for (const Part* part : parts) {
    ZIPPER_RETURN_IF_ERROR(
        AddErrorContext(ToPrintable(part->origin), ReplayPart(*part, *load, permit)));
    row_count += part->row_count;
  }
  permit.Release();
  return load->Finish(row_count);
}

absl::Status MultipartLoad::ReplayPart(const Part& part, storage::Load& load,
                                       MessagePermit& permit) {
  const absl::Cleanup close_file = [&] { part.file->Close(); };
  uint64_t file_offset = 0;
  uint64_t next_line = part.row_offset + 1;
  for (uint64_t index = 0; index < part.block_count; ++index) {
    ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
    v1::RowBlock message;
    ZIPPER_RETURN_IF_ERROR(permit.Receive(message, [&] {
      permit.DisableExpiry();
      ZIPPER_ASSIGN_OR_RETURN(const std::string record, part.file->Read(file_offset));
      if (message.ParseFromString(record)) return absl::OkStatus();
      return MakeError(Reason::kStorageFailure, "its staging file is corrupt");
    }));
    ZIPPER_ASSIGN_OR_RETURN(RowBlock block, proto::FromProto(message));
    message = v1::RowBlock();
    if (block.origin.empty()) block.origin = part.origin;
    // `block.rows` is not validated yet, so it must not decide an allocation alone.
    if (block.lines.empty() && !block.values.empty() && block.values[0].size() == block.rows) {
      block.lines.resize(block.rows);
      std::ranges::iota(block.lines, next_line);
    }
    next_line += block.rows;
    ZIPPER_RETURN_IF_ERROR(load.Add(std::move(block)));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Receipt>> MultipartLoad::Abort() {
  if (!LockUnlessCancelled(commit_mutex_)) return MakeCancelledError();
  const MutexLock lock(commit_mutex_, std::adopt_lock);
  if (is_open_) Close(MakeUnknownHandleError(table_));
  return receipt_;
}

absl::Status MultipartLoad::CheckTable() {
  const MutexLock lock(mutex_);
  return CheckTableLocked();
}

absl::Status MultipartLoad::CheckTableLocked() {
  ZIPPER_RETURN_IF_ERROR(status_);
  const absl::StatusOr<storage::TableView> view = store_.GetView(table_);
  absl::Status status = view.status();
  if (HasReason(status, Reason::kUnknownTable)) {
    status = MakeError(Reason::kConcurrentChange, "table ", table_, " was dropped or renamed");
  } else if (view.ok()) {
    std::vector invalidating_kinds = {CommitKind::kAlter};
    if (!parts_.empty()) invalidating_kinds.push_back(CommitKind::kErase);
    status = view->CheckUnchangedSince(position_, invalidating_kinds);
    if (status.ok()) position_ = view->position();
  }
  if (!HasReason(status, Reason::kConcurrentChange)) return status;
  return ReplaceErrorMessage(
      status, absl::StrCat(status.message(), ", so the multipart load must begin again"));
}

bool MultipartLoad::TryDiscard(absl::Status error) {
  if (!commit_mutex_.try_lock()) return false;
  const MutexLock lock(commit_mutex_, std::adopt_lock);
  if (!is_open_) return false;
  Close(std::move(error));
  return true;
}

void MultipartLoad::Close(absl::Status error) {
  spec_.reset();
  const MutexLock lock(mutex_);
  status_ = std::move(error);
  parts_.clear();
  part_count_ = 0;
  last_use_time_ = Clock::now();
  is_open_ = false;
}

}  // namespace zipper::server
