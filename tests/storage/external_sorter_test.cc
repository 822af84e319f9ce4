#include "storage/sort/external_sorter.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <format>

#include "storage/engine/resources.h"
#include "tests/support/temp_dir.h"

namespace zipper::storage {
namespace {

class ExternalSorterTest : public testing::Test {
 protected:
  ExternalSorterTest() { std::filesystem::create_directory(resources_.staging_area().directory()); }

  test::TempDir dir_;
  Resources resources_{{.data_dir = dir_.path(), .memory_bytes = StoreOptions::kMinMemoryBytes}};
  ExternalSorter sorter_ = resources_.MakeSorter();
  const std::string value_ = std::string(1000, '.');
};

TEST_F(ExternalSorterTest, SplitsRangeThatExceedsMemoryLimit) {
  constexpr int kKeyCount = 30'000;
  for (int i = 0; i < kKeyCount; ++i) {
    ASSERT_EQ(sorter_.Add(std::format("{:05}", i * 7919 % kKeyCount), value_), absl::OkStatus());
  }
  ASSERT_TRUE(sorter_.Finish().ok());
  ExternalSorter::Chunk chunk;
  std::string previous_range_end;
  int next_key = 0;
  const auto check_range = [&](const KeyRange& range) {
    EXPECT_EQ(range.from, std::exchange(previous_range_end, range.to));
    EXPECT_LE(chunk.records.size() * value_.size(), resources_.memory_budget().max_thread_bytes());
    for (const ExternalSorter::Record& record : chunk.records) {
      EXPECT_EQ(record.key, std::format("{:05}", next_key++));
    }
    return absl::OkStatus();
  };
  EXPECT_EQ(sorter_.ReadRange({}, chunk, check_range), absl::OkStatus());
  EXPECT_EQ(next_key, kKeyCount);
}

TEST_F(ExternalSorterTest, RejectsKeyThatExceedsMemoryLimit) {
  ASSERT_EQ(sorter_.Add("a", value_), absl::OkStatus());
  for (int i = 0; i < 5000; ++i) ASSERT_EQ(sorter_.Add("b", value_), absl::OkStatus());
  const absl::Status status =
      sorter_.Drain([](const ExternalSorter::Record&) { return absl::OkStatus(); });
  EXPECT_THAT(std::string(status.message()), testing::HasSubstr("one key has over 4 MiB"));
}

}  // namespace
}  // namespace zipper::storage
