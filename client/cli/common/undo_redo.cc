#include "client/cli/common/undo_redo.h"

#include "client/cli/common/report.h"
#include "client/cli/common/write_results.h"
#include "model/error.h"

namespace zipper::cli {

void UndoRedoRunner::AddFlags(CLI::App& parser) {
  AddTableArgument(parser, table_name_);
  AddListOption(parser, "LOAD", &load_numbers_, "Load numbers, as listed by `zipper loads`")
      ->required();
  AddOption(parser, "--dry-run", &dry_run_, "Print the receipt and write nothing");
}

absl::Status UndoRedoRunner::Run(Context& context, Operation operation) const {
  const bool is_undo = operation == Operation::kUndo;
  RepairSpec spec = {.dry_run = dry_run_};
  for (const uint64_t load_number : load_numbers_) spec.loads.push_back(LoadNumber{load_number});
  Client& client = context.client();
  ZIPPER_ASSIGN_OR_RETURN(const Receipt receipt, is_undo ? client.Undo(table_name_, spec)
                                                         : client.Redo(table_name_, spec));
  Report report(MakeIntColumns({"inserted", "changed", "deleted", "withdrawn"}));
  report.AddRow({ToIntValue(receipt.inserted), ToIntValue(receipt.changed),
                 ToIntValue(receipt.deleted), ToIntValue(receipt.withdrawn)});
  ZIPPER_RETURN_IF_ERROR(report.Print(context));
  if (receipt.undone.empty() && receipt.redone.empty()) {
    PrintMessage(absl::StrCat("Nothing to do: already ", is_undo ? "undone." : "active."));
  }
  PrintReceiptNotes({receipt});
  return absl::OkStatus();
}

}  // namespace zipper::cli
