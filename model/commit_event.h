// A table's commits, and a reader's position among them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "model/load.h"

namespace zipper {

// The members of the TableInfo that a reader last read.
struct TablePosition {
  uint64_t commit = 0;
  uint64_t table_id = 0;  // 0 if unknown; `restore_id` is then not checked either.
  uint64_t restore_id = 0;
  friend bool operator==(const TablePosition&, const TablePosition&) = default;
};

// The operation that made a commit. The values are stored, and are those of the API.
enum class CommitKind : uint8_t {
  kUnknown = 0,  // Release 0.1.0 recorded only loads, undos and redos.
  kCreate = 1,
  kLoad = 2,
  kUndo = 3,
  kRedo = 4,
  kAlter = 5,
  kPrune = 6,
  kUnarchive = 7,
  kErase = 8,
  kLift = 9,
  kRename = 10,
  kClone = 11,
  kRestore = 12,
};

struct CommitEvent {
  uint64_t commit = 0;
  CommitKind kind = CommitKind::kUnknown;
  std::string author;
  std::optional<absl::Time> at;
  std::optional<Receipt> receipt;  // Of a load, an undo or a redo.
  std::string description;         // Of any other operation. Names no key.
};

// One message of a watch. The first has no event.
struct WatchUpdate {
  TablePosition position;  // From which to resume after this message.
  std::optional<CommitEvent> event;
};

}  // namespace zipper
