// The arguments and the execution that undo and redo share.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/cli/common/context.h"
#include "client/cli/flags/options.h"

namespace zipper::cli {

class UndoRedoRunner {
 public:
  enum class Operation { kUndo, kRedo };

  void AddFlags(CLI::App& parser);
  // Calls the server and prints the receipt.
  absl::Status Run(Context& context, Operation operation) const;

 private:
  std::string table_name_;
  std::vector<uint64_t> load_numbers_;
  bool dry_run_ = false;
};

}  // namespace zipper::cli
