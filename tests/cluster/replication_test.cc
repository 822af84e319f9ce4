// Tests the encoding and replay of log records, on real stores and without Kafka.
#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include "model/error.h"
#include "server/cluster/replication/replica.h"
#include "server/cluster/replication/state_files.h"
#include "tests/support/temp_dir.h"

namespace zipper::cluster {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Records = std::vector<Record>;

std::function<absl::Status(Record&)> MakeRecordSink(Records& records) {
  return [&records](Record& record) {
    records.push_back(record);
    return absl::OkStatus();
  };
}

std::string MakeRandomBytes(size_t size) {
  std::mt19937 random(size);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

TEST(ChunkCodecTest, RoundTripsMutationsInRecordsUnder512KiB) {
  using KeyValue = std::pair<std::string, std::optional<std::string>>;
  const std::vector<KeyValue> sent = {{"deleted", std::nullopt},
                                      {"empty", ""},
                                      {"huge", MakeRandomBytes(3 * kMaxChunkBytes)},
                                      {"last", "v"}};
  Records records;
  ChunkWriter writer(1, Header(), MakeRecordSink(records));
  for (const auto& [key, value] : sent) ASSERT_TRUE(writer.Add({.key = key, .value = value}).ok());
  ASSERT_TRUE(writer.Finish(nullptr).ok());
  ASSERT_EQ(records.size(), 5);

  std::vector<KeyValue> received;
  const auto collect = [&](const storage::Mutation& mutation) {
    received.emplace_back(mutation.key, mutation.value);
    return absl::OkStatus();
  };
  ChunkReader reader;
  for (size_t i = 0; i < 4; ++i) {
    EXPECT_FALSE(reader.Finish(records[4].commit_end()).ok());
    EXPECT_LT(records[i].ByteSizeLong(), size_t{511} << 10);
    ASSERT_TRUE(reader.Add(records[i].chunk(), collect).ok());
  }
  EXPECT_TRUE(reader.Finish(records[4].commit_end()).ok());
  EXPECT_TRUE(received == sent);
  EXPECT_TRUE(absl::IsDataLoss(ChunkReader().Add(records[1].chunk(), collect)));
}

TEST(ParseRecordTest, RejectsNewerFormatAndOtherLog) {
  Record record;
  record.mutable_marker();
  record.set_format(kRecordFormat);
  record.set_log_id(7);
  record.set_partition_count(3);
  EXPECT_TRUE(ParseRecord(record.SerializeAsString(), 7, 3).ok());
  EXPECT_FALSE(ParseRecord(record.SerializeAsString(), 8, 3).ok());
  EXPECT_FALSE(ParseRecord(record.SerializeAsString(), 7, 4).ok());
  EXPECT_TRUE(absl::IsDataLoss(ParseRecord("hello", 7, 3).status()));
  record.set_format(kRecordFormat + 1);
  EXPECT_EQ(ReasonOf(ParseRecord(record.SerializeAsString(), 7, 3).status()), "NEWER_FORMAT");
}

TEST(StateFilesTest, RejectsCorruptFile) {
  const test::TempDir dir;
  const StateFiles files(dir / "");
  PartitionState state;
  state.set_next_offset(5);
  ASSERT_TRUE(files.WritePartitionState(0, state).ok());
  EXPECT_EQ(files.ReadPartitionState(0)->next_offset(), 5);
  std::fstream(dir / "cluster/partition-0").seekp(-1, std::ios::end).put(6);
  EXPECT_TRUE(absl::IsDataLoss(files.ReadPartitionState(0).status()));
}

// A leader's store, whose commits are captured as records, and a follower's store.
class ReplicaTest : public testing::Test, public storage::CommitLog {
 protected:
  absl::Status Append(storage::Commit& commit, absl::FunctionRef<absl::Status()> apply) override {
    last_commit_.clear();
    ChunkWriter writer(GenerateRandomId(), ToLogHeader(commit.header()),
                       MakeRecordSink(last_commit_));
    ZIPPER_RETURN_IF_ERROR(
        commit.ForEach([&](const auto& mutation) { return writer.Add(mutation); }));
    ZIPPER_RETURN_IF_ERROR(writer.Finish(nullptr));
    return apply();
  }

  Records CreateTable(const std::string& table) {
    Schema schema;
    schema.columns = {{.name = "id"}};
    schema.key = {"id"};
    EXPECT_TRUE(leader_store_->CreateTable(table, schema).ok());
    return last_commit_;
  }
  Records AddColumn(const std::string& table) {
    EXPECT_TRUE(
        leader_store_
            ->AlterTable(table, {.add = {{.name = absl::StrCat("c", ++added_column_count_)}}})
            .ok());
    return last_commit_;
  }
  Records DropTable(const std::string& table) {
    EXPECT_TRUE(leader_store_->DropTable(table).ok());
    return last_commit_;
  }
  static Records MakeNewTermMarker() {
    Record record;
    record.mutable_marker();
    record.set_term_id(GenerateRandomId());
    return {record};
  }

  absl::Status ConsumeLog() {
    for (; offset_ < std::ssize(log_); ++offset_) {
      ZIPPER_RETURN_IF_ERROR(
          replica_->Consume(log_[offset_], offset_, [&] { return ListFollowerTables(); }));
    }
    return absl::OkStatus();
  }
  absl::Status AppendAndConsume(const Records& records) {
    log_.insert(log_.end(), records.begin(), records.end());
    return ConsumeLog();
  }
  void RestartFrom(PartitionState state) {
    replica_.emplace(std::move(state), follower_store_.get(), local_commits_);
    offset_ = replica_->Restart(0);
  }

  std::vector<std::string> ListFollowerTables() const { return follower_store_->ListTables(); }
  size_t GetColumnCount(const std::string& table) const {
    return follower_store_->GetView(table)->schema().columns.size();
  }

  test::TempDir dir_;
  std::unique_ptr<storage::Store> leader_store_ =
      *storage::Store::Open({.data_dir = dir_ / "leader", .commit_log = this});
  std::unique_ptr<storage::Store> follower_store_ =
      *storage::Store::Open({.data_dir = dir_ / "follower"});
  LocalCommitTracker local_commits_;
  std::optional<Replica> replica_{std::in_place, PartitionState(), follower_store_.get(),
                                  local_commits_};
  Records last_commit_;
  Records log_;
  int64_t offset_ = 0;
  int added_column_count_ = 0;
};

TEST_F(ReplicaTest, AppliesCommitOnlyAfterCommitEnd) {
  const Records create = CreateTable("a");
  ASSERT_TRUE(AppendAndConsume({create[0]}).ok());
  EXPECT_THAT(ListFollowerTables(), IsEmpty());
  ASSERT_TRUE(AppendAndConsume({create[1]}).ok());
  EXPECT_THAT(ListFollowerTables(), ElementsAre("a"));
}

TEST_F(ReplicaTest, NewTermDiscardsPendingCommits) {
  ASSERT_TRUE(AppendAndConsume({CreateTable("a")[0]}).ok());
  EXPECT_EQ(replica_->state().resume_offset(), 0);
  ASSERT_TRUE(AppendAndConsume(MakeNewTermMarker()).ok());
  EXPECT_EQ(replica_->state().resume_offset(), 2);
  EXPECT_THAT(ListFollowerTables(), IsEmpty());
}

TEST_F(ReplicaTest, RejectsCommitGapAndChecksumMismatch) {
  ASSERT_TRUE(AppendAndConsume(CreateTable("a")).ok());
  const PartitionState saved_state = replica_->state();
  Records first_change = AddColumn("a");
  EXPECT_TRUE(absl::IsDataLoss(AppendAndConsume(AddColumn("a"))));
  log_.resize(2);
  RestartFrom(saved_state);
  first_change[1].mutable_commit_end()->set_checksum(1);
  EXPECT_TRUE(absl::IsDataLoss(AppendAndConsume(first_change)));
  EXPECT_EQ(GetColumnCount("a"), 1);
}

TEST_F(ReplicaTest, AppliesAbandonedLocalCommitFromLog) {
  const Records create = CreateTable("a");
  local_commits_.Begin(create[0].chunk().stream_id());
  ASSERT_TRUE(AppendAndConsume({create[0]}).ok());
  local_commits_.Complete(create[0].chunk().stream_id(), /*applied=*/false);
  EXPECT_TRUE(absl::IsAborted(AppendAndConsume({create[1]})));
  RestartFrom(replica_->state());
  ASSERT_TRUE(ConsumeLog().ok());
  EXPECT_THAT(ListFollowerTables(), ElementsAre("a"));
}

TEST_F(ReplicaTest, CountsPeriodsWithRecordsSinceLastImage) {
  for (const int64_t period : {7, 7, 8, 500}) {
    Records marker = MakeNewTermMarker();
    marker[0].set_segment_period(period);
    ASSERT_TRUE(AppendAndConsume(marker).ok());
  }
  EXPECT_EQ(replica_->state().period_count(), 3);
  Record image;
  image.mutable_image_end();
  ASSERT_TRUE(AppendAndConsume({image}).ok());
  EXPECT_EQ(replica_->state().period_count(), 0);
}

TEST_F(ReplicaTest, ReplayFromAnyEarlierStateIsIdempotent) {
  const Records slow = CreateTable("slow");
  Records all_records = {slow[0]};
  for (const Records& commit : {CreateTable("a"), AddColumn("a"), Records{slow[1]}, AddColumn("a"),
                                DropTable("a"), CreateTable("a"), AddColumn("a")}) {
    all_records.insert(all_records.end(), commit.begin(), commit.end());
  }
  std::vector<PartitionState> states;
  for (const Record& record : all_records) {
    states.push_back(replica_->state());
    ASSERT_TRUE(AppendAndConsume({record}).ok());
  }
  for (const PartitionState& state : states) {
    RestartFrom(state);
    ASSERT_TRUE(ConsumeLog().ok());
    EXPECT_TRUE(replica_->VerifyLastCommits(ListFollowerTables()).ok());
    EXPECT_THAT(ListFollowerTables(), ElementsAre("a", "slow"));
    EXPECT_EQ(GetColumnCount("a"), 2);
  }
}

}  // namespace
}  // namespace zipper::cluster
