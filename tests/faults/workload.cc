#include "tests/faults/workload.h"

#include <gtest/gtest.h>

#include <cstdlib>

#include "absl/time/clock.h"
#include "model/error.h"

namespace zipper::test {
namespace {

constexpr int kKeyCount = 40;

}  // namespace

int GetEnvInt(const char* name, int default_value) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return text != nullptr ? std::stoi(text) : default_value;
}

Schema MakeIdValueSchema() { return {.columns = {{"id"}, {"value"}}, .key = {"id"}}; }

RowBlock MakeIdValueRows(int first_key, int key_count, const std::string& value) {
  RowBlock block{.rows = static_cast<size_t>(key_count), .values = Block(2)};
  for (int key = first_key; key < first_key + key_count; ++key) {
    block.values[0].Append(Value::Text(absl::StrCat("key", key)));
    block.values[1].Append(Value::Text(value));
  }
  return block;
}

LoadSpec MakeDeltaSpec(int day) {
  return {.columns = {"id", "value"},
          .date = absl::FormatCivilTime(absl::CivilDay(2000, 1, day)),
          .load_id = std::to_string(day),
          .allow_mass_delete = true,
          .allow_future = true};
}

void Workload::Start(const TableClient& client) {
  stop_ = may_fail_ = false;
  StartLoopThread([this, client] { return LoadDay(client, ++last_day_); });
  StartLoopThread([this, client] { return LoadDay(client, ++last_day_); });
  StartLoopThread([this, client] { return UndoLoads(client); });
  StartLoopThread([this, client] { return ReadValues(client).status(); });
}

void Workload::StartLoopThread(const std::function<absl::Status()>& call) {
  threads_.emplace_back([this, call] {
    absl::Status status;
    while (!stop_ && status.ok()) status = call();
    EXPECT_TRUE(status.ok() || may_fail_) << status;
  });
}

void Workload::Stop() {
  stop_ = true;
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

void Workload::WaitForLoads(size_t load_count) {
  const size_t target_count = GetAcknowledgedWrites().loads.size() + load_count;
  while (GetAcknowledgedWrites().loads.size() < target_count && !testing::Test::HasFailure()) {
    absl::SleepFor(absl::Milliseconds(1));
  }
}

Workload::AcknowledgedWrites Workload::GetAcknowledgedWrites() {
  const std::scoped_lock lock(mutex_);
  return acknowledged_;
}

absl::Status Workload::LoadDay(const TableClient& client, int day) {
  const LoadSpec spec = MakeDeltaSpec(day);
  const absl::StatusOr<Receipt> receipt =
      client.load(spec, MakeIdValueRows(0, kKeyCount, spec.load_id));
  const std::scoped_lock lock(mutex_);
  if (!receipt.ok()) {
    unacknowledged_days_.insert(day);
    return receipt.status();
  }
  EXPECT_TRUE(acknowledged_.loads.emplace(Number(receipt->load), spec.load_id).second)
      << "two loads have load number " << Number(receipt->load);
  return absl::OkStatus();
}

// Undoes every third load.
absl::Status Workload::UndoLoads(const TableClient& client) {
  const AcknowledgedWrites acknowledged = GetAcknowledgedWrites();
  for (const auto& [load_number, id] : acknowledged.loads) {
    if (load_number % 3 != 0 || acknowledged.undos.contains(load_number)) continue;
    ZIPPER_RETURN_IF_ERROR(client.undo({.loads = {LoadNumber{load_number}}}).status());
    const std::scoped_lock lock(mutex_);
    acknowledged_.undos.insert(load_number);
  }
  absl::SleepFor(absl::Milliseconds(1));
  return absl::OkStatus();
}

absl::StatusOr<std::set<std::string>> Workload::ReadValues(const TableClient& client) {
  std::map<std::string, int> version_counts;  // By value.
  ZIPPER_RETURN_IF_ERROR(client.scan([&](VersionBlock& block) {
    const std::scoped_lock lock(mutex_);
    for (size_t i = 0; i < block.size(); ++i) {
      const std::string value(block.values[1][i].text);
      const std::string row = std::string(block.values[0][i].text) + "=" + value;
      ++version_counts[value];
      EXPECT_EQ(rows_by_surrogate_key_.emplace(Number(block.surrogate_keys[i]), row).first->second,
                row)
          << "a surrogate key was assigned twice";
    }
    return absl::OkStatus();
  }));
  std::set<std::string> values;
  for (const auto& [value, count] : version_counts) {
    EXPECT_EQ(count, kKeyCount) << "a read saw only part of the load with ID " << value;
    values.insert(value);
  }
  return values;
}

void Workload::CheckTable(const TableClient& client, const AcknowledgedWrites& required) {
  EXPECT_EQ(client.verify().value().fault_count, 0);
  const std::vector<LedgerEntry> ledger = client.list_loads().value();
  const AcknowledgedWrites acknowledged = GetAcknowledgedWrites();
  std::set<std::string> load_ids;
  std::set<std::string> active_load_ids;
  for (const LedgerEntry& entry : ledger) {
    const uint64_t load_number = Number(entry.receipt.load);
    EXPECT_TRUE(load_ids.insert(entry.load_id).second) << entry.load_id << " was applied twice";
    if (!entry.undone()) active_load_ids.insert(entry.load_id);
    EXPECT_TRUE(!acknowledged.loads.contains(load_number) ||
                acknowledged.loads.at(load_number) == entry.load_id)
        << load_number;
    EXPECT_TRUE(entry.undone() || !required.undos.contains(load_number))
        << "lost the undo of load  " << load_number;
  }
  for (const auto& [load_number, id] : required.loads) {
    EXPECT_TRUE(load_ids.contains(id)) << "lost load " << load_number;
  }
  EXPECT_EQ(ReadValues(client).value(), active_load_ids);
}

void Workload::RetryUnacknowledgedLoads(const TableClient& client) {
  for (const int day : std::exchange(unacknowledged_days_, {})) {
    EXPECT_EQ(LoadDay(client, day), absl::OkStatus());
  }
}

}  // namespace zipper::test
