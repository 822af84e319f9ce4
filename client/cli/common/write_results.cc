#include "client/cli/common/write_results.h"

#include "absl/strings/str_join.h"
#include "client/cli/common/report.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

std::string FormatLoadList(const std::vector<LoadNumber>& loads) {
  const auto append_load_number = [](std::string* out, LoadNumber load) {
    absl::StrAppend(out, Number(load));
  };
  return absl::StrCat(loads.size() == 1 ? "load " : "loads ",
                      absl::StrJoin(loads, ", ", append_load_number));
}

void PrintErasureNotes(const Receipt& receipt) {
  if (receipt.dropped > 0) {
    PrintMessage(absl::StrCat(receipt.dry_run ? "Would drop " : "Dropped ",
                              FormatCount(receipt.dropped, "row"), " of erased keys."));
  }
  if (receipt.readded > 0 && !receipt.repeated) {
    PrintMessage(absl::StrCat(receipt.dry_run ? "Would add " : "Added ",
                              FormatCount(receipt.readded, "erased key"),
                              " again, with rows dated after the erase. `zipper erase --permanent` "
                              "drops such rows too."));
  }
}

void PrintImportNotes(const Receipt& receipt) {
  const char* verb = receipt.dry_run ? "Would skip " : "Skipped ";
  if (receipt.zero_length > 0) {
    PrintMessage(absl::StrCat(verb, FormatCount(receipt.zero_length, "zero-length version"), "."));
  }
  if (receipt.unknown_members > 0) {
    PrintMessage(
        absl::StrCat(verb, FormatCount(receipt.unknown_members, "unknown-member row"), "."));
  }
  if (receipt.gaps > 0) {
    PrintMessage(absl::StrCat("Found ", FormatCount(receipt.gaps, "gap"),
                              " between versions, in which the key is absent.",
                              receipt.gap_example.empty() ? "" : " First: ", receipt.gap_example));
  }
}

void PrintReceiptNote(const Receipt& receipt) {
  PrintErasureNotes(receipt);
  PrintImportNotes(receipt);
  if (receipt.repeated) {
    PrintMessage(absl::StrCat("This load was applied before, as load ", Number(receipt.load),
                              ". Nothing was written; this is the original receipt."));
    return;
  }
  if (receipt.copy_of != LoadNumber{}) {
    PrintMessage(absl::StrCat("Load ", Number(receipt.load), " repeats load ",
                              Number(receipt.copy_of),
                              ", which has the same rows. Undoing or replacing one undoes both."));
  }
  const bool dry_run = receipt.dry_run;
  if (!receipt.undone.empty()) {
    PrintMessage(
        absl::StrCat(dry_run ? "Would undo " : "Undid ", FormatLoadList(receipt.undone), "."));
  }
  if (!receipt.redone.empty()) {
    PrintMessage(
        absl::StrCat(dry_run ? "Would redo " : "Redid ", FormatLoadList(receipt.redone), "."));
  }
  if (receipt.withdrawn > 0) {
    PrintMessage(absl::StrCat(
        dry_run ? "Would withdraw " : "Withdrew ", FormatCount(receipt.withdrawn, "surrogate key"),
        ".",
        dry_run ? ""
                : " `zipper changes --load N --restamp` lists the affected keys and time ranges."));
  }
}

}  // namespace

absl::Status PrintReceipts(const Context& context, const std::vector<Receipt>& receipts) {
  Report report(MakeIntColumns({"load", "rows", "inserted", "changed", "deleted", "unchanged"}));
  for (const Receipt& receipt : receipts) {
    report.AddRow({ToIntValue(Number(receipt.load)), ToIntValue(receipt.rows),
                   ToIntValue(receipt.inserted), ToIntValue(receipt.changed),
                   ToIntValue(receipt.deleted), ToIntValue(receipt.unchanged)});
  }
  ZIPPER_RETURN_IF_ERROR(report.Print(context));
  PrintReceiptNotes(receipts);
  return absl::OkStatus();
}

void PrintReceiptNotes(const std::vector<Receipt>& receipts) {
  for (const Receipt& receipt : receipts) PrintReceiptNote(receipt);
  if (!receipts.empty() && receipts.front().dry_run) PrintMessage("Dry run: nothing was written.");
}

void PrintCorrectionNote(std::string_view table, const Receipt& receipt) {
  if (receipt.repeated) return;
  if (receipt.changed > 0) {
    PrintMessage(absl::StrCat(FormatCount(receipt.changed, "correction"),
                              receipt.dry_run ? " would change" : " changed", " the history.",
                              receipt.dry_run
                                  ? ""
                                  : absl::StrCat(" `zipper undo ", ToAbsl(table), " ",
                                                 Number(receipt.load), "` reverts that.")));
  }
  if (receipt.unchanged > 0) {
    PrintMessage(absl::StrCat(
        FormatCount(receipt.unchanged, "correction"),
        receipt.dry_run ? " would change" : " changed",
        " no version: in that time range the key is absent or has those values. A correction also "
        "applies to rows that arrive later."));
  }
}

absl::Status PrintRetentionResult(const Context& context,
                                  const absl::StatusOr<RetentionResult>& result) {
  if (!result.ok()) return result.status();
  Report report(MakeIntColumns({"keys", "versions", "statements"}));
  report.AddRow(
      {ToIntValue(result->keys), ToIntValue(result->versions), ToIntValue(result->statements)});
  return report.Print(context);
}

}  // namespace zipper::cli
