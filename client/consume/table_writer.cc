#include "client/consume/table_writer.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "model/column_type.h"
#include "model/error.h"

namespace zipper::consume {
namespace {

Checkpoint FindCheckpoint(const TableInfo& info, const std::string& source) {
  const auto found = std::ranges::find(info.checkpoints, source, &Checkpoint::source);
  return found == info.checkpoints.end() ? Checkpoint{source} : *found;
}

std::string FormatColumnList(const std::vector<ColumnDef>& columns) {
  return absl::StrJoin(columns, ",", [](std::string* out, const ColumnDef& column) {
    absl::StrAppend(out, ToPrintable(column.name), ":", FormatColumnType(column));
  });
}

absl::Status MakeDryRunError(const std::string& change) {
  return MakeError(Reason::kCancelled, "the dry run ends here: a real run would ", change);
}

}  // namespace

absl::StatusOr<TopicPosition> TableWriter::Open(bool may_be_absent) {
  absl::StatusOr<TableInfo> info = client_.Describe(spec_.table);
  if (may_be_absent && HasReason(info.status(), Reason::kUnknownTable)) return TopicPosition{};
  ZIPPER_RETURN_IF_ERROR(info.status());
  checkpoint_ = FindCheckpoint(*info, checkpoint_.source);
  ZIPPER_RETURN_IF_ERROR(AdoptTable(*std::move(info)));
  return TopicPosition::Parse(checkpoint_.value);
}

absl::Status TableWriter::Refresh() {
  absl::StatusOr<TableInfo> info = client_.Describe(spec_.table);
  if (!exists() && HasReason(info.status(), Reason::kUnknownTable)) return absl::OkStatus();
  ZIPPER_RETURN_IF_ERROR(info.status());
  if (FindCheckpoint(*info, checkpoint_.source).load != checkpoint_.load ||
      (exists() && (info->table_id != info_->table_id || info->restore_id != info_->restore_id))) {
    return MakeError(Reason::kConcurrentChange, "the checkpoint of table ", spec_.table,
                     " has changed");
  }
  return AdoptTable(*std::move(info));
}

absl::Status TableWriter::AdoptTable(TableInfo info) {
  if (!exists() || info.schema != info_->schema) {
    ZIPPER_ASSIGN_OR_RETURN(converter_, MessageConverter::Create(spec_, info.schema));
  }
  info_ = std::move(info);
  return absl::OkStatus();
}

absl::Status TableWriter::Create(const Schema& schema) {
  const std::string description =
      absl::StrCat("table ", spec_.table, " with the key ", absl::StrJoin(schema.key, ","),
                   " and the columns ", FormatColumnList(schema.columns));
  if (spec_.dry_run) return MakeDryRunError("create " + description);
  absl::Status status = client_.Create(spec_.table, schema).status();
  if (status.ok()) {
    spec_.print_notice(absl::StrCat("Created ", description, "."));
  } else if (!HasReason(status, Reason::kTableExists)) {
    return status;
  }
  ZIPPER_RETURN_IF_ERROR(Refresh());
  if (exists()) return absl::OkStatus();
  return MakeError(Reason::kConcurrentChange, "table ", spec_.table, " is not visible yet");
}

absl::Status TableWriter::AddColumns(const std::vector<ColumnDef>& columns) {
  const std::string description =
      absl::StrCat(FormatColumnList(columns), " to table ", spec_.table);
  if (spec_.dry_run) return MakeDryRunError("add " + description);
  const Schema old_schema = info_->schema;
  const absl::Status status = client_.Alter(spec_.table, {.add = columns}).status();
  if (status.ok()) spec_.print_notice(absl::StrCat("Added ", description, "."));
  ZIPPER_RETURN_IF_ERROR(Refresh());
  return info_->schema == old_schema ? status : absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<LoadStream>> TableWriter::BeginLoad(const TopicPosition& position) {
  LoadSpec load = converter_->MakeLoadSpec();
  load.checkpoint = checkpoint_;
  load.checkpoint->value = pending_checkpoint_value_ = position.Format();
  return client_.BeginLoad(spec_.table, load);
}

absl::Status TableWriter::CommitLoad(LoadStream& stream) {
  ZIPPER_ASSIGN_OR_RETURN(const Receipt receipt, stream.Finish());
  checkpoint_.value = pending_checkpoint_value_;
  bool is_checkpoint_stored = !spec_.dry_run && !receipt.repeated;
  if (checkpoint_.load == LoadNumber{} && !spec_.columns.scope.empty() &&
      receipt.rows == receipt.dropped) {
    // The server stores no new checkpoint for a scope whose keys are all erased.
    ZIPPER_ASSIGN_OR_RETURN(const TableInfo info, client_.Describe(spec_.table));
    is_checkpoint_stored &= FindCheckpoint(info, checkpoint_.source).load != LoadNumber{};
  }
  if (is_checkpoint_stored) checkpoint_.load = receipt.load;
  ++totals_.load_count;
  for (const auto count : {&Receipt::rows, &Receipt::inserted, &Receipt::changed, &Receipt::deleted,
                           &Receipt::unchanged, &Receipt::dropped, &Receipt::readded}) {
    totals_.receipt.*count += receipt.*count;
  }
  return absl::OkStatus();
}

}  // namespace zipper::consume
