// Tests of what a store does when memory is scarce.
#include <gtest/gtest.h>

#include <filesystem>
#include <format>

#include "model/error.h"
#include "storage/engine/resources.h"
#include "tests/support/temp_dir.h"

namespace zipper::storage {
namespace {

class ScarceMemoryTest : public testing::Test {
 protected:
  ScarceMemoryTest() { std::filesystem::create_directory(resources_.staging_area().directory()); }

  // Sorts 30 MB, and exhausts the buffer memory after `keys_before_exhaustion` keys.
  void CheckSort(int keys_before_exhaustion) {
    constexpr int kKeyCount = 30'000;
    const std::string value(1000, '.');
    Quota& buffer_memory = resources_.memory_budget().buffer_memory();
    Quota::Reservation other_sorters(buffer_memory);
    ExternalSorter sorter = resources_.MakeSorter();
    for (int i = 0; i < kKeyCount; ++i) {
      if (i == keys_before_exhaustion) {
        ASSERT_TRUE(other_sorters.TryReserve(buffer_memory.limit() - buffer_memory.used()));
      }
      ASSERT_EQ(sorter.Add(std::format("{:05}", i * 7919 % kKeyCount), value), absl::OkStatus());
    }
    EXPECT_LT(resources_.memory_budget().work_memory().used(), sorter.size_bytes() / 4);
    int next_key = 0;
    const auto check_record = [&](const ExternalSorter::Record& record) {
      EXPECT_EQ(record.key, std::format("{:05}", next_key++));
      EXPECT_EQ(record.value, value);
      return absl::OkStatus();
    };
    EXPECT_EQ(sorter.Drain(check_record), absl::OkStatus());
    EXPECT_EQ(next_key, kKeyCount);
    EXPECT_LE(resources_.staging_area().quota().used(), sorter.size_bytes());
  }

  test::TempDir dir_;
  Resources resources_{{.data_dir = dir_.path(),
                        .memory_bytes = uint64_t{128} << 20,
                        .staging_bytes = uint64_t{80} << 20,
                        .thread_count = 2}};
};

TEST_F(ScarceMemoryTest, SorterWithoutBufferMemorySortsInFinish) { CheckSort(0); }

TEST_F(ScarceMemoryTest, SorterThatCannotGrowItsBuffersSortsTheRestInFinish) { CheckSort(1500); }

TEST_F(ScarceMemoryTest, LargeCommitWaitsUntilCancelledAndSmallCommitDoesNotWait) {
  MemoryBudget& budget = resources_.memory_budget();
  const uint64_t idle_capacity = budget.cache_capacity();
  const auto cancel = [] { return absl::CancelledError(); };
  CommitMemory second(budget);
  {
    CommitMemory first(budget);
    ASSERT_EQ(first.Acquire(CommitMemory::kUnknownInputBytes, cancel), absl::OkStatus());
    EXPECT_LT(budget.cache_capacity(), idle_capacity);
    EXPECT_EQ(second.Acquire(CommitMemory::kUnknownInputBytes, cancel), absl::CancelledError());
    EXPECT_EQ(CommitMemory(budget).Acquire(1000, cancel), absl::OkStatus());
  }
  EXPECT_EQ(budget.cache_capacity(), idle_capacity);
  EXPECT_EQ(second.Acquire(CommitMemory::kUnknownInputBytes, cancel), absl::OkStatus());
}

TEST_F(ScarceMemoryTest, ArenaKeepsCopiesInStagingAreaAndReportsWhenItIsFull) {
  const auto make_row = [](size_t index) {
    return std::string(1'000'000, static_cast<char>(index));
  };
  Arena arena(&resources_.pager());
  std::vector<std::string_view> copies;
  while (arena.status().ok()) copies.push_back(arena.Copy(make_row(copies.size())));
  EXPECT_TRUE(HasReason(arena.status(), Reason::kNoSpace)) << arena.status();
  EXPECT_GT(copies.size(), 80);
  for (size_t i = 0; i < copies.size(); ++i) {
    arena.RecordRead(copies[i]);
    EXPECT_TRUE(copies[i] == make_row(i)) << i;
  }
  arena.Reset();
  EXPECT_EQ(arena.status(), absl::OkStatus());
  EXPECT_EQ(resources_.staging_area().quota().used(), 0);
  EXPECT_TRUE(std::filesystem::is_empty(resources_.staging_area().directory()));
}

}  // namespace
}  // namespace zipper::storage
