#include "client/publish/publish_run.h"

#include <algorithm>
#include <memory>
#include <optional>

#include "client/publish/row_converter.h"
#include "model/cancellation.h"
#include "model/error.h"

namespace zipper::publish {
namespace {

TablePosition GetTablePosition(const TableInfo& info) {
  return {.commit = info.commit, .table_id = info.table_id, .restore_id = info.restore_id};
}

class PublishRun {
 public:
  PublishRun(Client& client, const PublishSpec& spec, const TargetAddress& address, Target& target,
             const std::function<void(uint64_t)>& on_progress)
      : client_(client),
        spec_(spec),
        address_(address),
        target_(target),
        on_progress_(on_progress) {}

  absl::StatusOr<PublishResult> Run() {
    ZIPPER_ASSIGN_OR_RETURN(stored_, target_.LockAndReadPublication());
    ZIPPER_ASSIGN_OR_RETURN(const TableInfo info, DescribeSourceTable());
    result_.table = info.name;
    result_.position = GetTablePosition(info);
    ZIPPER_ASSIGN_OR_RETURN(layout_, MakeLayout(info));
    ZIPPER_ASSIGN_OR_RETURN(result_.mode, ChooseMode());
    if (result_.mode == PublishMode::kCreate || result_.mode == PublishMode::kRebuild) {
      ZIPPER_RETURN_IF_ERROR(ReplaceRows());
    } else if (result_.mode != PublishMode::kNone) {
      ZIPPER_RETURN_IF_ERROR(MergeRows());
    }
    if (spec_.dry_run) return result_;
    std::optional<Publication> publication;
    if (result_.mode != PublishMode::kNone) {
      publication = {
          .source_table = spec_.table, .position = result_.position, .columns = layout_.columns};
    }
    ZIPPER_RETURN_IF_ERROR(target_.Commit(layout_, publication));
    return result_;
  }

 private:
  absl::StatusOr<TableLayout> MakeLayout(const TableInfo& info) const {
    return MakeTableLayout(target_.dialect(), info.schema, spec_.surrogate_key_column);
  }

  // If no table has the requested name, finds the published table under its new name.
  absl::StatusOr<TableInfo> DescribeSourceTable() {
    absl::StatusOr<TableInfo> info = client_.Describe(spec_.table);
    if (!HasReason(info.status(), Reason::kUnknownTable) || !stored_ ||
        stored_->source_table != spec_.table) {
      return info;
    }
    ZIPPER_ASSIGN_OR_RETURN(const std::vector<TableInfo> tables, client_.Tables());
    const auto renamed =
        std::ranges::find(tables, stored_->position.table_id, &TableInfo::table_id);
    if (renamed == tables.end()) return info;
    result_.notes.push_back(absl::StrCat("table ", spec_.table, " is now named ", renamed->name));
    return *renamed;
  }

  bool IsSameTable() const { return stored_->position.table_id == result_.position.table_id; }

  absl::StatusOr<PublishMode> ChooseMode() {
    if (!stored_) return PublishMode::kCreate;
    if (!spec_.resync) ZIPPER_RETURN_IF_ERROR(CheckMayOverwrite());
    if (stored_->columns != layout_.columns) return PublishMode::kRebuild;
    if (spec_.resync) return PublishMode::kResync;
    if (stored_->is_modified) {
      result_.notes.emplace_back("another client has changed the target's rows");
      return PublishMode::kResync;
    }
    return stored_->position == result_.position ? PublishMode::kNone : PublishMode::kIncremental;
  }

  absl::Status CheckMayOverwrite() const {
    const std::string target_name = ToPrintable(address_.FormatTableName());
    if (!IsSameTable() && stored_->source_table != spec_.table) {
      return MakeError(Reason::kTableExists, "the target table ", target_name,
                       " is published from table ", ToPrintable(stored_->source_table),
                       "; choose another --target-table, or pass --resync to overwrite it");
    }
    // In MySQL a table is identified by its comment, which CREATE TABLE LIKE copies.
    if (stored_->is_modified && target_.dialect() != Dialect::kPostgres) {
      return MakeError(Reason::kTableExists, "another client has recreated the target table ",
                       target_name,
                       " or changed its rows; drop it, or pass --resync to overwrite it");
    }
    if (IsSameTable() && stored_->position.restore_id == result_.position.restore_id &&
        stored_->position.commit > result_.position.commit) {
      return MakeError(Reason::kUnavailable, "the target table ", target_name, " has commit ",
                       stored_->position.commit, ", but the server has only reached commit ",
                       result_.position.commit,
                       "; retry when it has caught up, or pass --resync to publish its state");
    }
    return absl::OkStatus();
  }

  // The target's DDL runs before the scan starts, because it may wait for readers for longer than
  // the server waits for a stalled client.
  absl::Status ReplaceRows() {
    if (spec_.dry_run) return CopyRows({});
    std::optional<ColumnMapping> mapping;
    if (stored_) mapping = MapColumns(stored_->columns, layout_.columns, IsSameTable());
    ZIPPER_RETURN_IF_ERROR(target_.BeginReplace(layout_, mapping));
    ZIPPER_RETURN_IF_ERROR(CopyRows({}));
    return target_.FinishReplace(layout_);
  }

  absl::Status MergeRows() {
    if (result_.mode == PublishMode::kIncremental) {
      const absl::Status status = CopyRows(stored_->position);
      if (HasReason(status, Reason::kResyncRequired)) {
        result_.mode = PublishMode::kResync;
      } else {
        ZIPPER_RETURN_IF_ERROR(status);
      }
    }
    if (result_.mode == PublishMode::kResync) ZIPPER_RETURN_IF_ERROR(CopyRows({}));
    ZIPPER_ASSIGN_OR_RETURN(result_.counts, target_.FinishMerge(layout_));
    return absl::OkStatus();
  }

  // Checks that the scan reads the table that ChooseMode saw, at the same commit or a later one. A
  // lagging node could otherwise revert the target, and with it an erase.
  absl::Status CheckScannedTable(const TableInfo& info) const {
    ZIPPER_ASSIGN_OR_RETURN(const TableLayout layout, MakeLayout(info));
    const TablePosition& expected = result_.position;
    if (layout.columns == layout_.columns && info.table_id == expected.table_id &&
        info.restore_id == expected.restore_id && info.commit >= expected.commit) {
      return absl::OkStatus();
    }
    return MakeError(Reason::kConcurrentChange, "table ", result_.table,
                     " was altered, replaced or read from a lagging node during the run; retry it");
  }

  // Checks the chains that changed after `since`, and sends them to the target. The dry run of a
  // merge sends them too, to count the rows that differ.
  absl::Status CopyRows(const TablePosition& since) {
    const RowConverter converter(layout_);
    const bool has_all_keys = result_.mode == PublishMode::kResync;
    const bool is_merge = has_all_keys || result_.mode == PublishMode::kIncremental;
    const bool write_rows = is_merge || !spec_.dry_run;
    const auto on_start = [&](TableInfo& info) -> absl::Status {
      ZIPPER_RETURN_IF_ERROR(CheckScannedTable(info));
      result_.position = GetTablePosition(info);
      return is_merge ? target_.BeginMerge(layout_, has_all_keys) : absl::OkStatus();
    };
    return client_.ScanSince(result_.table, since, on_start, [&](VersionBlock& block) {
      ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
      ZIPPER_RETURN_IF_ERROR(converter.ConvertBlock(block));
      result_.counts.inserted += block.size();
      if (on_progress_) on_progress_(result_.counts.inserted);
      return write_rows ? target_.WriteRows(layout_, block.values) : absl::OkStatus();
    });
  }

  Client& client_;
  const PublishSpec& spec_;
  const TargetAddress& address_;
  Target& target_;
  const std::function<void(uint64_t)>& on_progress_;
  std::optional<Publication> stored_;
  TableLayout layout_;
  PublishResult result_;
};

}  // namespace

absl::StatusOr<TargetAddress> ResolveTargetAddress(const PublishSpec& spec) {
  TargetAddress address;
  address.password = spec.password;
  address.table = spec.table;
  ZIPPER_ASSIGN_OR_RETURN(
      address.url,
      sources::ParseSourceUrl(spec.url, {.name = "--to", .password_variable = kPasswordVariable}));
  const auto check_name = [&](const std::string& name, size_t suffix_length) {
    return CheckIdentifier(address.url.engine, name, suffix_length);
  };
  if (const size_t dot = spec.target_table.find('.'); dot != std::string::npos) {
    address.schema = spec.target_table.substr(0, dot);
    address.table = spec.target_table.substr(dot + 1);
    ZIPPER_RETURN_IF_ERROR(AddErrorContext("--target-table", check_name(address.schema, 0)));
  } else if (!spec.target_table.empty()) {
    address.table = spec.target_table;
  }
  absl::Status status = check_name(address.table, kViewSuffix.size());
  if (address.table.starts_with(kReservedPrefix)) {
    status = MakeError(Reason::kBadRequest, "names that start with ", ToAbsl(kReservedPrefix),
                       " are reserved");
  }
  if (!status.ok()) {
    return MakeError(Reason::kBadRequest, "the target table: ", status.message(),
                     "; choose another name with --target-table");
  }
  return address;
}

absl::StatusOr<PublishResult> RunPublish(Client& client, const PublishSpec& spec,
                                         const TargetAddress& address,
                                         const std::function<void(uint64_t)>& on_progress) {
  const auto open_target =
      address.url.engine == sources::Engine::kPostgres ? OpenPostgresTarget : OpenMySqlTarget;
  const absl::StatusOr<std::unique_ptr<Target>> target = open_target(address);
  if (!target.ok()) return AddErrorContext(address.url.FormatLocation(), target.status());
  return PublishRun(client, spec, address, **target, on_progress).Run();
}

}  // namespace zipper::publish
