#include "tests/oracle/feed_generator.h"

#include <algorithm>

namespace zipper::oracle {

FeedGenerator::FeedGenerator(RandomGenerator& random) : random_(&random) {
  for (int* rate : {&lock_waits_, &snapshot_rows_, &failovers_, &equal_positions_,
                    &late_deliveries_, &replays_, &lower_bounds_}) {
    *rate = random.Choose<int>({0, 15, 40});
  }
  clock_advances_ = random.Choose<int>({5, 20, 50});
  missing_positions_ = random.Choose<int>({0, 0, 0, 25, 100});
  log_ = random.NextBelow(kMaxLogs);
}

InputRow FeedGenerator::GenerateEvent(const std::vector<int>& days, int key_count,
                                      const RowGenerator& generate_row) {
  if (random_->NextChance(clock_advances_)) clock_ += random_->NextInRange(1, 2);
  if (random_->NextChance(failovers_ / 5)) {
    log_ = (log_ + 1) % kMaxLogs;
    position_ = 1;
  }
  if (!random_->NextChance(equal_positions_)) ++position_;
  EventSource source{log_, position_, random_->NextChance(snapshot_rows_ / 2)};
  int stamp = clock_;
  if (source.is_snapshot_row) {
    stamp += random_->NextBelow(3);  // It is stamped after it was read.
    if (random_->NextChance(50)) source.log = random_->Choose<int>({0, kPrefixLog});
    if (random_->NextChance(40)) source.position.reset();
  } else if (random_->NextChance(lock_waits_)) {
    stamp -= random_->Choose<int>({1, 1, 2, 5});
  }
  if (random_->NextChance(missing_positions_)) source.position.reset();
  source.has_lower_bound =
      !source.is_snapshot_row && source.position && random_->NextChance(lower_bounds_);
  stamp = std::clamp(stamp, 0, (static_cast<int>(days.size()) * kTicksPerDay) - 1);
  const Tick time = StartOfDay(days[stamp / kTicksPerDay]) + (stamp % kTicksPerDay);
  InputRow input{
      .key = random_->NextBelow(key_count), .time = InputTime{time, true}, .source = source};
  if (source.is_snapshot_row || random_->NextChance(85)) input.row = generate_row(input.key, time);
  return input;
}

std::vector<InputRow> FeedGenerator::GenerateBatch(const std::vector<int>& days, int key_count,
                                                   const RowGenerator& generate_row) {
  std::vector<InputRow> batch;
  if (!delivered_.empty() && random_->NextChance(replays_)) {
    const auto first =
        delivered_.end() - 1 - random_->NextBelow(std::min<int64_t>(std::ssize(delivered_), 12));
    batch.assign(first, first + 1 + random_->NextBelow(delivered_.end() - first));
  }
  while (!delayed_.empty() && random_->NextChance(40)) {
    random_->Shuffle(delayed_);
    batch.push_back(delivered_.emplace_back(delayed_.back()));
    delayed_.pop_back();
  }
  while (batch.empty() || random_->NextChance(55)) {
    const InputRow input = GenerateEvent(days, key_count, generate_row);
    if (random_->NextChance(late_deliveries_)) {
      delayed_.push_back(input);
    } else {
      batch.push_back(delivered_.emplace_back(input));
    }
  }
  return batch;
}

}  // namespace zipper::oracle
