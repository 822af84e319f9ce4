// Prints the results of commands that write: receipts, and the counts of retention commands.
#pragma once

#include <string_view>
#include <vector>

#include "client/cli/common/context.h"

namespace zipper::cli {

// Prints one row per receipt to stdout, then calls PrintReceiptNotes.
absl::Status PrintReceipts(const Context& context, const std::vector<Receipt>& receipts);
// Reports to stderr dry runs, repeated loads, undone and redone loads, and withdrawn surrogate
// keys.
void PrintReceiptNotes(const std::vector<Receipt>& receipts);
// Reports to stderr the effect of a load of corrections into `table`.
void PrintCorrectionNote(std::string_view table, const Receipt& receipt);

// Prints the counts in `result`, or returns its error.
absl::Status PrintRetentionResult(const Context& context,
                                  const absl::StatusOr<RetentionResult>& result);

}  // namespace zipper::cli
