#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "storage/engine/table_snapshot.h"

namespace zipper::storage {

// A set of ReaderEpochs in which no more reads start. Not thread-safe, but a copy refers to the
// same epochs, so a thread can wait on a copy without holding a lock.
class RetiredEpochs {
 public:
  // The reads of `epoch` are aborted once `grace_period` has passed.
  void Add(const std::shared_ptr<ReaderEpoch>& epoch, std::chrono::seconds grace_period);
  // Aborts the reads of every epoch once `grace_period` has passed, unless that is due earlier.
  void LimitGracePeriod(std::chrono::seconds grace_period);
  // Revokes the epochs whose grace period has passed. Returns whether all readers have finished.
  bool PollReaders();
  // Returns early if the current call is cancelled.
  // REQUIRES: the caller holds no snapshot of these epochs.
  void WaitForReaders();

 private:
  struct Entry {
    std::weak_ptr<ReaderEpoch> epoch;
    std::chrono::steady_clock::time_point deadline;
  };

  std::vector<Entry> entries_;
};

}  // namespace zipper::storage
