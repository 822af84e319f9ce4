#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/row_timeline.h"
#include "storage/engine/history_reader.h"
#include "storage/engine/pruned_key_reader.h"
#include "storage/read/projector.h"

namespace zipper::storage {

// Finds the value that a column had before its last change. Not thread-safe.
class PreviousValueReader {
 public:
  // `access` is the pattern in which keys will be read. `projector` must outlive the reader.
  PreviousValueReader(const TableSnapshot& snapshot, const Projector& projector,
                      AccessPattern access)
      : snapshot_(snapshot),
        projector_(projector),
        reader_(snapshot, access),
        pruned_keys_(snapshot) {}

  // Appends the previous values of `version` to the projector's `previous` columns of `block`, and
  // returns their size in bytes. Fails with PRUNED if a prune may have removed one of them, unless
  // the projector has `null_if_pruned`.
  absl::StatusOr<size_t> AppendValues(std::string_view key, const Version& version, Block& block);

 private:
  // Unset if the column has not changed within the retained statements.
  using PreviousCell = std::optional<EncodedCell>;

  absl::Status LoadRowHistory(std::string_view key);
  absl::Status CheckNotPruned(const Version& version, size_t slot) const;

  const TableSnapshot& snapshot_;
  const Projector& projector_;
  HistoryReader reader_;
  PrunedKeyReader pruned_keys_;
  // The row history of `key_`: its rows in time order, and for each row one cell for every
  // `previous` column.
  std::string key_;
  Arena arena_;
  StoredHistory stored_;
  FoldResult folded_;
  std::vector<TimedRow> rows_;
  std::vector<PreviousCell> previous_cells_;
  std::optional<SlotSet> pruned_slots_;
};

}  // namespace zipper::storage
