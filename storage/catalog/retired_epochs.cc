#include "storage/catalog/retired_epochs.h"

#include <algorithm>
#include <thread>

#include "model/cancellation.h"

namespace zipper::storage {

void RetiredEpochs::Add(const std::shared_ptr<ReaderEpoch>& epoch,
                        std::chrono::seconds grace_period) {
  entries_.push_back({epoch, std::chrono::steady_clock::now() + grace_period});
}

void RetiredEpochs::LimitGracePeriod(std::chrono::seconds grace_period) {
  const auto deadline = std::chrono::steady_clock::now() + grace_period;
  for (Entry& entry : entries_) entry.deadline = std::min(entry.deadline, deadline);
}

bool RetiredEpochs::PollReaders() {
  const auto now = std::chrono::steady_clock::now();
  std::erase_if(entries_, [&](const Entry& entry) {
    const std::shared_ptr<ReaderEpoch> epoch = entry.epoch.lock();
    if (epoch != nullptr && now >= entry.deadline) epoch->revoked = true;
    return epoch == nullptr;
  });
  return entries_.empty();
}

void RetiredEpochs::WaitForReaders() {
  while (!PollReaders() && !IsCancelled()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace zipper::storage
