// Randomized scenarios. ZIPPER_SCALE multiplies their count, and ZIPPER_SEED sets the first seed.
#include <gtest/gtest.h>

#include <cstdlib>
#include <print>

#include "tests/oracle/scenario_generator.h"
#include "tests/oracle/scenario_runner.h"

namespace zipper::oracle {
namespace {

uint64_t GetEnvironmentInt(const char* name, uint64_t default_value) {
  const char* text = std::getenv(name);
  return text == nullptr ? default_value : std::stoull(text);
}

// The seeds are sharded across several tests, which can run in parallel.
constexpr uint64_t kShardCount = 4;

void CompareSeeds(uint64_t seed_count, uint64_t shard_index, const SystemFactory& make_system,
                  Coverage& coverage) {
  const uint64_t first_seed = GetEnvironmentInt("ZIPPER_SEED", 1);
  for (uint64_t i = shard_index; i < seed_count * GetEnvironmentInt("ZIPPER_SCALE", 1);
       i += kShardCount) {
    const std::string difference =
        CompareWithReference(GenerateScenario(first_seed + i), make_system, coverage);
    ASSERT_TRUE(difference.empty()) << "ZIPPER_SEED=" << first_seed + i << "\n" << difference;
  }
}

using Oracle = testing::TestWithParam<uint64_t>;

TEST_P(Oracle, StoreMatchesReferenceModel) {
  Coverage coverage;
  ASSERT_NO_FATAL_FAILURE(CompareSeeds(200, GetParam(), MakeStoreSystem, coverage));
  for (size_t index = 0; index < kCaseDescriptions.size(); ++index) {
    const int count = coverage.GetCount(static_cast<Case>(index));
    std::println("{:6} {}", count, kCaseDescriptions.at(index));
    // Other seeds may miss a rare case.
    if (std::getenv("ZIPPER_SEED") == nullptr) {
      EXPECT_GT(count, 0) << kCaseDescriptions.at(index);
    }
  }
}

TEST_P(Oracle, ServerMatchesReferenceModel) {
  Coverage coverage;
  CompareSeeds(12, GetParam(), MakeServerSystem, coverage);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Oracle, testing::Range(uint64_t{0}, kShardCount));

}  // namespace
}  // namespace zipper::oracle
