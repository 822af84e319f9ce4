// Injects each kind of corruption into a valid table, and expects Verify to report it.
#include <gmock/gmock.h>

#include <functional>
#include <set>

#include "storage/engine/metadata.h"
#include "storage/format/history_codec.h"
#include "storage/format/key_codec.h"
#include "storage/format/key_list.h"
#include "tests/storage/users_table.h"

namespace zipper::storage {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;

class VerifyTest : public UsersTableTest {
 protected:
  // ann is A[1,3) B[3,5) C[5,), with a repeated statement of A on day 2. bob is X[1,3).
  void SetUp() override {
    UsersTableTest::SetUp();
    ApplyLoad("1970-01-02", {{"ann", "A"}, {"bob", "X"}});
    ApplyLoad("1970-01-03", {{"ann", "A"}});
    ApplyLoad("1970-01-04", {{"ann", "B"}, {"bob", std::nullopt}});
    ApplyLoad("1970-01-06", {{"ann", "C"}});
    const auto save_header = [&](const CommitHeader& header) {
      header_ = header;
      return absl::OkStatus();
    };
    const auto save_record = [&](const Mutation& mutation) {
      records_[{mutation.family, std::string(mutation.key)}] = mutation.value.value();
      return absl::OkStatus();
    };
    ASSERT_EQ(store_->ExportImage(kUsers, save_header, save_record), absl::OkStatus());
  }

  using RecordId = std::pair<ColumnFamily, std::string>;

  static RecordId MakeRecordId(ColumnFamily family, std::string_view id, RecordSuffix suffix) {
    ByteWriter key;
    AppendKeyValue(Type::kString, Value::Text(id), key);
    ByteWriter record_key;
    AppendRecordKey(family, key.view(), suffix, record_key);
    return {family, std::string(record_key.view())};
  }

  static RecordId MakeVersionRecordId(std::string_view id, int start) {
    return MakeRecordId(ColumnFamily::kVersions, id, {EncodeTime({start})});
  }

  void EditVersion(std::string_view id, int start, const std::function<void(Version&)>& edit) {
    std::string& value = records_.at(MakeVersionRecordId(id, start));
    StoredVersion stored;
    ASSERT_TRUE(DecodeVersion({start}, value, stored));
    edit(stored.version);
    ByteWriter edited;
    edited.WriteVarint(Number(stored.version.surrogate_key));
    AppendVersionBody(stored, edited);
    value = edited.view();
  }

  void EditState(const std::function<void(TableState&)>& edit) {
    std::string& value =
        records_.at({ColumnFamily::kMeta, MakeMetadataKey(MetadataKind::kTableState)});
    TableState state;
    ASSERT_TRUE(state.ParseFromString(value));
    edit(state);
    value = state.SerializeAsString();
  }

  void RemoveFirstMetadataRecord(MetadataKind kind) {
    const auto record = records_.lower_bound({ColumnFamily::kMeta, MakeMetadataKey(kind)});
    ASSERT_TRUE(record->first.second.starts_with(MakeMetadataKey(kind)));
    records_.erase(record);
  }

  // Replaces the touched keys of load 1, which are ann and bob, with `lists`.
  void SetTouchedKeyLists(const std::vector<std::vector<std::string_view>>& lists) {
    std::erase_if(records_, [](const auto& record) {
      return record.first.first == ColumnFamily::kMeta &&
             record.first.second.starts_with(MakeMetadataKey(MetadataKind::kTouchedKeys, {1}));
    });
    for (size_t i = 0; i < lists.size(); ++i) {
      KeyListWriter list;
      for (const std::string_view id : lists[i]) {
        ByteWriter key;
        AppendKeyValue(Type::kString, Value::Text(id), key);
        list.Add(key.view());
      }
      records_[{ColumnFamily::kMeta, MakeMetadataKey(MetadataKind::kTouchedKeys, {1, 2, i})}] =
          list.encoded();
    }
  }

  // Replaces the table's contents with `records_`, with valid checksums, and returns the fault
  // kinds.
  std::set<std::string> ApplyRecordsAndVerify() {
    ++header_.commit_number;
    EditState([&](TableState& state) { state.set_commit(header_.commit_number); });
    const std::unique_ptr<Commit> commit = store_->NewCommit(header_).value();
    for (const auto& [record_id, value] : records_) {
      EXPECT_EQ(commit->Add({record_id.first, record_id.second, value}), absl::OkStatus());
    }
    EXPECT_EQ(store_->ApplyCommit(*commit), absl::OkStatus());
    return GetFaultKinds();
  }

  std::set<std::string> GetFaultKinds() const {
    const VerifyReport report = GetView().Verify().value();
    std::set<std::string> kinds;
    for (const Fault& fault : report.faults) kinds.insert(fault.kind);
    return kinds;
  }

  CommitHeader header_;
  std::map<RecordId, std::string> records_;
};

TEST_F(VerifyTest, FindsNoFaultInUnmodifiedCopy) {
  EXPECT_THAT(ApplyRecordsAndVerify(), IsEmpty());
  EXPECT_EQ(GetView().commit_number(), header_.commit_number);
  EXPECT_EQ(GetView().Verify().value().keys, 2);
  EXPECT_EQ(GetView().Verify().value().versions, 4);
}

TEST_F(VerifyTest, FindsOverlappingVersions) {
  EditVersion("ann", 1, [](Version& version) { version.end = {4}; });
  EXPECT_THAT(ApplyRecordsAndVerify(), Contains("OVERLAP"));
}

TEST_F(VerifyTest, FindsTwoOpenVersions) {
  EditVersion("ann", 3, [](Version& version) { version.end = Time::Open(); });
  EXPECT_THAT(ApplyRecordsAndVerify(), Contains("OVERLAP"));
}

TEST_F(VerifyTest, FindsUnmergedAdjacentVersions) {
  std::string row;
  EditVersion("ann", 1, [&](const Version& version) { row = version.row; });
  EditVersion("ann", 3, [&](Version& version) { version.row = row; });
  EXPECT_THAT(ApplyRecordsAndVerify(), Contains("UNMERGED"));
}

TEST_F(VerifyTest, FindsGapWithoutStatement) {
  EditVersion("ann", 3, [](Version& version) { version.end = {4}; });
  EXPECT_THAT(ApplyRecordsAndVerify(), ElementsAre("CHAIN"));
}

TEST_F(VerifyTest, FindsMissingDelete) {
  const Statement statement{.time = {3}, .load = LoadNumber{3}};
  ASSERT_EQ(
      records_.erase(MakeRecordId(ColumnFamily::kJournal, "bob", MakeRecordSuffix(statement))), 1);
  EXPECT_THAT(ApplyRecordsAndVerify(), Contains("CHAIN"));
}

TEST_F(VerifyTest, FindsMissingVersion) {
  ASSERT_EQ(records_.erase(MakeVersionRecordId("ann", 3)), 1);
  EXPECT_THAT(ApplyRecordsAndVerify(), Contains("CHAIN"));
}

TEST_F(VerifyTest, FindsVersionOfUndoneLoad) {
  records_[{ColumnFamily::kMeta, MakeMetadataKey(MetadataKind::kUndoneLoad, {4})}] = "";
  EditState([](TableState& state) { state.set_ledger_commit(state.commit() + 1); });
  EXPECT_THAT(ApplyRecordsAndVerify(), Contains("CHAIN"));
}

TEST_F(VerifyTest, FindsMalformedRow) {
  EditVersion("ann", 5, [](Version& version) { version.row = "\x7f truncated"; });
  EXPECT_THAT(ApplyRecordsAndVerify(), Contains("CHAIN"));
}

TEST_F(VerifyTest, FindsUndecodableVersion) {
  records_.at(MakeVersionRecordId("ann", 3)).resize(1);
  EXPECT_THAT(ApplyRecordsAndVerify(), Contains("CHECKSUM"));
}

TEST_F(VerifyTest, FindsMissingIndexEntry) {
  RemoveFirstMetadataRecord(MetadataKind::kSurrogateKeyIndex);
  EXPECT_THAT(ApplyRecordsAndVerify(), ElementsAre("INDEX"));
}

TEST_F(VerifyTest, FindsSwappedSurrogateKeys) {
  EditVersion("ann", 1, [](Version& version) { version.surrogate_key = SurrogateKey{2}; });
  EditVersion("bob", 1, [](Version& version) { version.surrogate_key = SurrogateKey{1}; });
  EXPECT_THAT(ApplyRecordsAndVerify(), ElementsAre("INDEX"));
}

TEST_F(VerifyTest, FindsDuplicateSurrogateKey) {
  EditVersion("ann", 3, [](Version& version) { version.surrogate_key = SurrogateKey{1}; });
  EXPECT_THAT(ApplyRecordsAndVerify(), Contains("INDEX"));
}

// Without the list, an undo would skip those keys.
TEST_F(VerifyTest, FindsMissingTouchedKeyList) {
  RemoveFirstMetadataRecord(MetadataKind::kTouchedKeys);
  EXPECT_THAT(ApplyRecordsAndVerify(), ElementsAre("INDEX"));
}

TEST_F(VerifyTest, AcceptsKeyRepeatedInNextTouchedKeyList) {
  SetTouchedKeyLists({{"ann"}, {"ann", "bob"}, {"bob"}});
  EXPECT_THAT(ApplyRecordsAndVerify(), IsEmpty());
}

TEST_F(VerifyTest, FindsWrongTouchedKeyNextToDuplicateKey) {
  SetTouchedKeyLists({{"ann"}, {"ann"}});
  EXPECT_THAT(ApplyRecordsAndVerify(), ElementsAre("INDEX"));
  SetTouchedKeyLists({{"ann"}, {"ann", "bob", "cat"}});
  EXPECT_THAT(ApplyRecordsAndVerify(), ElementsAre("INDEX"));
}

// Nothing records which keys such a prune removed versions from.
TEST_F(VerifyTest, PruneWithoutKeyRecordsRejectsUncertainReads) {
  EditState([](TableState& state) { state.mutable_pruned()->set_before(0); });
  EXPECT_THAT(ApplyRecordsAndVerify(), IsEmpty());
  ASSERT_TRUE(store_->Prune(kUsers, {.before = "1970-01-02"}).ok());
  ApplyLoad("1970-01-09", {{"cat", "A"}});
  KeyBlock key{.rows = 1, .keys = Block(1)};
  key.keys[0].Append(Value::Text("cat"));
  std::vector<Miss> misses;
  const auto look_up = [&](const LookupSpec& spec) {
    return GetView().LookUpAsOf(spec, key, [&](VersionBlock& block) {
      misses.push_back(block.misses.at(0));
      return absl::OkStatus();
    });
  };
  EXPECT_TRUE(look_up({.as_of = "1970-01-05", .extend_first = true}).ok());
  EXPECT_EQ(ReasonOf(look_up({.projection = {.previous = {"name"}}})), "PRUNED");
  EXPECT_TRUE(look_up({.projection = {.previous = {"name"}, .null_if_pruned = true}}).ok());
  EXPECT_THAT(misses, ElementsAre(Miss::kPruned, Miss::kNone));
}

TEST_F(VerifyTest, FindsWrongVersionCount) {
  EditState([](TableState& state) { state.set_versions(5); });
  EXPECT_THAT(ApplyRecordsAndVerify(), ElementsAre("COUNTER"));
}

TEST_F(VerifyTest, FindsWrongLiveKeyCount) {
  EditState([](TableState& state) { state.set_live_keys(2); });
  EXPECT_THAT(ApplyRecordsAndVerify(), ElementsAre("COUNTER"));
}

TEST_F(VerifyTest, FindsNextSurrogateKeyAlreadyInUse) {
  EditState([](TableState& state) { state.set_next_surrogate_key(4); });
  EXPECT_THAT(ApplyRecordsAndVerify(), ElementsAre("COUNTER"));
}

TEST_F(VerifyTest, FindsMissingLedgerEntry) {
  RemoveFirstMetadataRecord(MetadataKind::kLoad);
  EXPECT_THAT(ApplyRecordsAndVerify(), Contains("COUNTER"));
}

// The blocks are already cached, so a check that read from the block cache would miss the
// corruption.
TEST_F(VerifyTest, FindsFlippedByteInEachFile) {
  ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
  const std::vector<std::filesystem::path> files = ListFiles(options_.data_dir, ".sst");
  ASSERT_EQ(files.size(), kColumnFamilyCount);
  for (const std::filesystem::path& file : files) {
    SCOPED_TRACE(file);
    ASSERT_EQ(ExportVersions().size(), 4);
    ASSERT_THAT(GetFaultKinds(), IsEmpty());
    FlipByte(file, 10);
    EXPECT_THAT(GetFaultKinds(), Contains("CHECKSUM"));
    FlipByte(file, 10);
  }
}

}  // namespace
}  // namespace zipper::storage
