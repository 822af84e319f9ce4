#pragma once

#include <functional>
#include <vector>

#include "tests/oracle/random_generator.h"
#include "tests/oracle/scenario.h"

namespace zipper::oracle {

// Simulates a source's change feed, with lock waits, snapshots and failovers, and a consumer that
// delivers its events late or repeatedly.
class FeedGenerator {
 public:
  using RowGenerator = std::function<Row(int key, Tick time)>;

  // `random` must outlive the generator.
  explicit FeedGenerator(RandomGenerator& random);

  // Returns the events of the next load. `days` are the ones that the source's clock passes.
  std::vector<InputRow> GenerateBatch(const std::vector<int>& days, int key_count,
                                      const RowGenerator& generate_row);

 private:
  InputRow GenerateEvent(const std::vector<int>& days, int key_count,
                         const RowGenerator& generate_row);

  RandomGenerator* random_;
  // Probabilities in percent, as in FeatureRates.
  int clock_advances_ = 0;
  int lock_waits_ = 0;
  int snapshot_rows_ = 0;
  int failovers_ = 0;
  int equal_positions_ = 0;
  int missing_positions_ = 0;
  int late_deliveries_ = 0;
  int replays_ = 0;
  int lower_bounds_ = 0;

  int clock_ = 0;  // Counts the ticks of `days`.
  int log_ = 0;
  int position_ = 1;
  std::vector<InputRow> delivered_;
  std::vector<InputRow> delayed_;
};

}  // namespace zipper::oracle
