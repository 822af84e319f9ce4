#include "client/cli/common/incremental_export.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "client/cli/common/table_position.h"
#include "model/atomic_file.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

// Prints the blocks of one ScanSince call.
class ChainPrinter {
 public:
  static absl::StatusOr<ChainPrinter> Make(const Context& context, TableInfo info,
                                           const VersionFlags& flags) {
    ZIPPER_ASSIGN_OR_RETURN(const TableHandle table, TableHandle::Make(std::move(info)));
    ZIPPER_ASSIGN_OR_RETURN(VersionLayout layout, VersionLayout::Make(table, flags));
    ChainPrinter printer(std::move(layout));
    ZIPPER_RETURN_IF_ERROR(printer.ResolveColumns(table.schema()));
    printer.writer_ = formats::MakeBlockWriter(
        printer.layout_.columns(), printer.layout_.GetWriterOptions(context), MakeStdoutSink());
    return printer;
  }

  absl::Status Print(VersionBlock& block) {
    ZIPPER_RETURN_IF_ERROR(CheckColumnTypes(block.values, live_columns_));
    Block values;
    for (const size_t index : live_indexes_) values.push_back(std::move(block.values[index]));
    block.values = std::move(values);
    ZIPPER_ASSIGN_OR_RETURN(const auto columns, layout_.ArrangeColumns(block));
    return writer_->Write(columns);
  }

  absl::Status Finish() { return writer_->Finish(); }

 private:
  explicit ChainPrinter(VersionLayout layout) : layout_(std::move(layout)) {}

  absl::Status ResolveColumns(const Schema& schema) {
    std::vector<std::string> required_names = schema.key;
    required_names.push_back(schema.start_column);
    for (const std::string& name : required_names) {
      if (std::ranges::contains(layout_.columns(), name, &ColumnDef::name)) continue;
      return MakeError(
          Reason::kBadRequest, "--columns must include ", name,
          " with --since-commit, since the key and the start identify what to replace");
    }
    ZIPPER_ASSIGN_OR_RETURN(live_columns_, GetProjectedColumns(schema, {}));
    ZIPPER_ASSIGN_OR_RETURN(const std::vector<ColumnDef> stored_columns,
                            GetProjectedColumns(schema, layout_.projection()));
    for (const ColumnDef& column : stored_columns) {
      const auto live_column = std::ranges::find(live_columns_, column.name, &ColumnDef::name);
      if (live_column == live_columns_.end()) {
        return MakeError(Reason::kBadRequest, "--since-commit cannot export the dropped column ",
                         column.name);
      }
      live_indexes_.push_back(live_column - live_columns_.begin());
    }
    return absl::OkStatus();
  }

  VersionLayout layout_;
  std::vector<ColumnDef> live_columns_;  // The columns of each block.
  std::vector<size_t> live_indexes_;     // For each column of the layout's projection.
  std::unique_ptr<formats::BlockWriter> writer_;
};

}  // namespace

absl::Status ExportIncrementally(Context& context, const IncrementalExportSpec& spec,
                                 const VersionFlags& flags) {
  ZIPPER_ASSIGN_OR_RETURN(const TablePosition since, ParseTablePosition(spec.since));
  std::optional<ChainPrinter> printer;
  std::string next_position;
  const auto start_output = [&](TableInfo& info) -> absl::Status {
    next_position = FormatTablePosition({info.commit, info.table_id, info.restore_id});
    ZIPPER_ASSIGN_OR_RETURN(printer, ChainPrinter::Make(context, std::move(info), flags));
    return absl::OkStatus();
  };
  const absl::Status missing_table_error =
      MakeError(Reason::kInternal, "the server's response does not start with the table");
  const absl::Status status = context.client().ScanSince(
      spec.table_name, since, start_output,
      [&](VersionBlock& block) { return printer ? printer->Print(block) : missing_table_error; });
  if (HasReason(status, Reason::kResyncRequired)) {
    return ReplaceErrorMessage(
        status,
        absl::StrCat(status.message(), "; replace the copy with the output of `zipper export ",
                     spec.table_name, " --since-commit 0`"));
  }
  ZIPPER_RETURN_IF_ERROR(status);
  ZIPPER_RETURN_IF_ERROR(printer ? printer->Finish() : missing_table_error);
  if (spec.position_file.empty()) {
    PrintMessage("Next: --since-commit " + next_position);
    return absl::OkStatus();
  }
  return AddErrorContext(
      "--position-file",
      WriteFileAtomically(PosixFileOperations(), spec.position_file, next_position + "\n"));
}

}  // namespace zipper::cli
