// The life cycle of archive files: which operations keep, rewrite and delete them.
#include <gmock/gmock.h>

#include <format>
#include <fstream>
#include <random>
#include <thread>

#include "model/bytes.h"
#include "model/error.h"
#include "model/zstd_frame.h"
#include "tests/storage/users_table.h"
#include "tests/support/process.h"

namespace zipper::storage {
namespace {

// Returns the decompressed frames of the archive at `path`.
std::vector<std::string> DecompressArchive(const std::filesystem::path& path) {
  const std::string bytes = test::ReadFile(path);
  ByteReader reader(std::string_view(bytes).substr(bytes.find('\n') + 1));
  std::vector<std::string> frames;
  while (!reader.done()) {
    const uint64_t size = reader.ReadBigEndian();
    reader.ReadBigEndian();
    if (size > 0) {
      EXPECT_TRUE(DecompressFrame(reader.ReadBytes(size), frames.emplace_back()));
    }
  }
  return frames;
}

class ArchiveTest : public UsersTableTest {
 protected:
  void SetUp() override {
    options_.backup_dir = dir_ / "backup";
    UsersTableTest::SetUp();
    for (const std::string month : {"01", "02", "03", "04"}) {
      ApplyLoad("2021-" + month + "-01",
                {{"erased-key", "secret-" + month}, {"retained-key", "public-" + month}});
    }
    all_versions_ = ExportVersions();
    for (const char* cutoff : {"2021-02-15", "2021-03-15"}) {
      ASSERT_EQ(store_->Prune(kUsers, {.before = cutoff, .archive = true}).status(),
                absl::OkStatus());
    }
  }

  std::vector<std::filesystem::path> ListArchives() const {
    return ListFiles(options_.archive_dir);
  }

  std::string ReadAllArchives() const {
    std::string contents;
    for (const std::filesystem::path& path : ListArchives()) {
      for (const std::string& frame : DecompressArchive(path)) contents += frame;
    }
    return contents;
  }

  static std::vector<std::string> ListFaults(const Store& store, std::string_view table = kUsers) {
    std::vector<std::string> faults;
    for (const auto& [kind, message] : store.GetView(table)->Verify().value().faults) {
      faults.push_back(absl::StrCat(kind, " ", message));
    }
    return faults;
  }

  void ExpectUnarchiveRestoresAllVersions() {
    ASSERT_EQ(store_->Unarchive(kUsers).status(), absl::OkStatus());
    EXPECT_EQ(ExportVersions(), all_versions_);
  }

  // Returns the options of another store with the same archive directory.
  StoreOptions MakeOtherOptions() const {
    StoreOptions options = options_;
    options.data_dir = dir_ / "other";
    return options;
  }

  std::unique_ptr<Store> RestoreIntoOtherStore() const {
    EXPECT_EQ(Store::RestoreBackup(MakeOtherOptions(), 0).status(), absl::OkStatus());
    return Store::Open(MakeOtherOptions()).value();
  }

  // Copies the data directory to that of MakeOtherOptions.
  void CopyDataDirectory() {
    store_.reset();
    std::filesystem::copy(options_.data_dir, MakeOtherOptions().data_dir,
                          std::filesystem::copy_options::recursive);
    ReopenStore();
  }

  std::string GetErasureLogPath() const {
    return std::format("{}/erasures/{:016x}", options_.backup_dir, GetView().table_id());
  }

  std::vector<std::string> all_versions_;
};

TEST_F(ArchiveTest, PruneWithoutArchiveIsRejected) {
  const absl::Status status = store_->Prune(kUsers, {.before = "2021-04-15"}).status();
  EXPECT_EQ(ReasonOf(status), "PRUNED");
  EXPECT_EQ(GetDetail(status, kFieldDetail), "archive,discard_archives");
  // A prune that removes nothing loses nothing.
  EXPECT_EQ(store_->Prune(kUsers, {.before = "2021-03-15"}).status(), absl::OkStatus());
  ExpectUnarchiveRestoresAllVersions();
}

TEST_F(ArchiveTest, DiscardDeletesFiles) {
  EXPECT_EQ(store_->Prune(kUsers, {.before = "2021-04-15", .discard_archives = true})->versions, 2);
  EXPECT_EQ(GetView().GetInfo().archives, 0);
  EXPECT_THAT(ListArchives(), testing::IsEmpty());
  EXPECT_THAT(ListFaults(*store_), testing::IsEmpty());
}

TEST_F(ArchiveTest, DiscardNeedsNoLaterCutoff) {
  const std::vector<std::string> versions = ExportVersions();
  const std::optional<Time> cutoff = GetView().GetInfo().pruned_before;
  std::filesystem::remove(ListArchives().at(0));
  EXPECT_EQ(store_->Prune(kUsers, {.before = "2021-01-15", .discard_archives = true})->versions, 0);
  EXPECT_EQ(ExportVersions(), versions);
  EXPECT_EQ(GetView().GetInfo().pruned_before, cutoff);
  EXPECT_THAT(ListArchives(), testing::IsEmpty());
  EXPECT_THAT(ListFaults(*store_), testing::IsEmpty());
}

TEST_F(ArchiveTest, DiscardWithArchiveKeepsOnlyNewArchive) {
  all_versions_ = ExportVersions();
  ASSERT_TRUE(
      store_->Prune(kUsers, {.before = "2021-04-15", .archive = true, .discard_archives = true})
          .ok());
  EXPECT_THAT(ListArchives(), testing::SizeIs(1));
  ExpectUnarchiveRestoresAllVersions();
  EXPECT_THAT(ListFaults(*store_), testing::IsEmpty());
}

TEST_F(ArchiveTest, UnarchiveDeletesFiles) {
  ExpectUnarchiveRestoresAllVersions();
  EXPECT_THAT(ListArchives(), testing::IsEmpty());
}

TEST_F(ArchiveTest, DropDeletesOnlyFilesOfTable) {
  const std::string foreign_file = options_.archive_dir + "/users-6-0123456789abcdef.archive";
  std::ofstream(foreign_file) << "written by release 0.1.0 for another server";
  ASSERT_EQ(store_->DropTable(kUsers), absl::OkStatus());
  EXPECT_THAT(ListArchives(), testing::ElementsAre(foreign_file));
}

TEST_F(ArchiveTest, VerifyReportsMissingAndCorruptFiles) {
  EXPECT_THAT(ListFaults(*store_), testing::IsEmpty());
  const std::vector<std::filesystem::path> files = ListArchives();
  std::filesystem::remove(files.at(0));
  FlipByte(files.at(1), std::filesystem::file_size(files.at(1)) - 1);
  EXPECT_THAT(ListFaults(*store_),
              testing::ElementsAre("ARCHIVE archive " + files[0].filename().string() +
                                       ": the file is not in the server's archive directory",
                                   "ARCHIVE archive " + files[1].filename().string() +
                                       ": a frame fails its checksum"));
  options_.archive_dir.clear();
  ReopenStore();
  EXPECT_THAT(ListFaults(*store_), testing::SizeIs(2));
}

TEST_F(ArchiveTest, VerifyIgnoresFileThatLaterCommitDeleted) {
  const TableView view = GetView();
  ExpectUnarchiveRestoresAllVersions();
  EXPECT_EQ(view.Verify().value().fault_count, 0);
}

TEST_F(ArchiveTest, OtherServerDeletesNoFile) {
  const std::unique_ptr<Store> other = Store::Open(MakeOtherOptions()).value();
  ASSERT_TRUE(other->CreateTable(kUsers, GetView().schema()).ok());
  for (const char* cutoff : {"2021-01-01", "2021-01-02"}) {
    ASSERT_TRUE(other->Prune(kUsers, {.before = cutoff, .archive = true}).ok());
  }
  other->RunMaintenance({});
  ASSERT_EQ(other->DropTable(kUsers), absl::OkStatus());
  EXPECT_THAT(ListArchives(), testing::SizeIs(2));
  ExpectUnarchiveRestoresAllVersions();
}

TEST_F(ArchiveTest, MissingOrQuarantinedTableKeepsFiles) {
  store_.reset();
  const std::string table_directory = options_.data_dir + "/tables/users";
  std::filesystem::rename(table_directory, dir_ / "moved");
  ReopenStore();
  store_->RunMaintenance({});
  store_.reset();
  std::filesystem::rename(dir_ / "moved", table_directory);
  FlipByte(table_directory + "/CURRENT", 0);
  ReopenStore();
  ASSERT_EQ(ReasonOf(store_->GetView(kUsers).status()), "DAMAGED");
  store_->RunMaintenance({});
  EXPECT_THAT(ListArchives(), testing::SizeIs(2));
}

TEST_F(ArchiveTest, RestoredCopyDeletesNoFileOfOriginal) {
  ASSERT_EQ(store_->CreateBackup().status(), absl::OkStatus());
  const std::unique_ptr<Store> copy = RestoreIntoOtherStore();
  ASSERT_EQ(copy->Erase(kUsers, {"erased-key"}).status(), absl::OkStatus());
  ASSERT_EQ(copy->DropTable(kUsers), absl::OkStatus());
  EXPECT_THAT(ListArchives(), testing::SizeIs(2));
  ExpectUnarchiveRestoresAllVersions();
}

TEST_F(ArchiveTest, OriginalDeletesNoFileOfRestoredCopy) {
  ASSERT_EQ(store_->CreateBackup().status(), absl::OkStatus());
  std::unique_ptr<Store> copy = RestoreIntoOtherStore();
  ASSERT_EQ(store_->DropTable(kUsers), absl::OkStatus());
  store_ = std::move(copy);
  ExpectUnarchiveRestoresAllVersions();
  EXPECT_THAT(ListArchives(), testing::IsEmpty());
}

TEST_F(ArchiveTest, RestoreOfCorruptTableInCopyDeletesNoFileOfOriginal) {
  ASSERT_EQ(store_->CreateBackup().status(), absl::OkStatus());
  RestoreIntoOtherStore();
  FlipByte(MakeOtherOptions().data_dir + "/tables/users/CURRENT", 0);
  ASSERT_EQ(Store::RestoreTable(MakeOtherOptions(), kUsers, 0).status(), absl::OkStatus());
  EXPECT_THAT(ListFaults(*Store::Open(MakeOtherOptions()).value()), testing::IsEmpty());
  ExpectUnarchiveRestoresAllVersions();
}

TEST_F(ArchiveTest, CopyOfDataDirectoryHasItsOwnFiles) {
  CopyDataDirectory();
  ASSERT_TRUE(store_->Prune(kUsers, {.before = "2021-04-15", .archive = true}).ok());
  std::unique_ptr<Store> copy = Store::Open(MakeOtherOptions()).value();
  ExpectUnarchiveRestoresAllVersions();
  store_ = std::move(copy);
  ExpectUnarchiveRestoresAllVersions();
  EXPECT_THAT(ListArchives(), testing::IsEmpty());
}

TEST_F(ArchiveTest, CopyDuringFirstPruneDeletesNoFileOfOriginal) {
  ExpectUnarchiveRestoresAllVersions();
  ASSERT_EQ(store_->DropTable(kUsers), absl::OkStatus());
  UsersTableTest::SetUp();  // NOLINT(bugprone-parent-virtual-call): the table must be empty.
  for (const std::string month : {"01", "02"}) ApplyLoad("2021-" + month + "-01", {{"key", month}});
  all_versions_ = ExportVersions();
  CopyDataDirectory();
  ASSERT_TRUE(store_->Prune(kUsers, {.before = "2021-02-15", .archive = true}).ok());
  // Recreates the marker that the prune wrote before its commit.
  const std::string file_stem = ListArchives().at(0).stem();
  const std::string marker_directory = MakeOtherOptions().data_dir + "/archive-sets";
  std::filesystem::create_directories(marker_directory);
  ASSERT_TRUE(std::ofstream(std::format("{}/create-{}-{:016x}-{}-users", marker_directory,
                                        file_stem.substr(file_stem.size() - 16),
                                        GetView().table_id(), GetView().commit_number())));
  ASSERT_EQ(Store::Open(MakeOtherOptions()).status(), absl::OkStatus());
  EXPECT_TRUE(std::filesystem::is_empty(marker_directory));
  ExpectUnarchiveRestoresAllVersions();
}

TEST_F(ArchiveTest, CopyWithCorruptArchiveReappliesErasures) {
  CopyDataDirectory();
  StoreOptions options = MakeOtherOptions();
  options.archive_dir = dir_ / "other-archives";
  std::filesystem::copy(options_.archive_dir, options.archive_dir);
  FlipByte(ListFiles(options.archive_dir).at(0), 40);
  ASSERT_EQ(store_->Erase(kUsers, {"erased-key"}).status(), absl::OkStatus());
  const std::vector<std::string> expected_versions = ExportVersions();
  store_ = Store::Open(options).value();
  EXPECT_EQ(ExportVersions(), expected_versions);
  EXPECT_THAT(ListFaults(*store_), testing::SizeIs(1));
}

TEST_F(ArchiveTest, CopyWithCorruptErasureLogIsQuarantinedUntilLogIsReadable) {
  CopyDataDirectory();
  ASSERT_EQ(store_->Erase(kUsers, {"erased-key"}).status(), absl::OkStatus());
  const std::vector<std::string> expected_versions = ExportVersions();
  const std::string log_bytes = test::ReadFile(GetErasureLogPath());
  FlipByte(GetErasureLogPath(), 5);
  EXPECT_THAT(Store::Open(MakeOtherOptions()).value()->GetView(kUsers).status().ToString(),
              testing::HasSubstr(GetErasureLogPath()));
  std::ofstream(GetErasureLogPath()) << log_bytes;
  store_ = Store::Open(MakeOtherOptions()).value();
  EXPECT_EQ(ExportVersions(), expected_versions);
}

TEST_F(ArchiveTest, CorruptErasureLogIsRenamedAndReported) {
  ASSERT_EQ(store_->Erase(kUsers, {"erased-key"}).status(), absl::OkStatus());
  FlipByte(GetErasureLogPath(), 5);
  const std::string corrupt_bytes = test::ReadFile(GetErasureLogPath());
  ReopenStore();
  const std::string renamed_path = GetErasureLogPath() + ".corrupt";
  EXPECT_EQ(test::ReadFile(renamed_path), corrupt_bytes);
  const auto names_renamed_path =
      testing::ElementsAre(testing::FieldsAre(kUsers, testing::HasSubstr(renamed_path)));
  EXPECT_THAT(store_->CreateBackup().value().failures, names_renamed_path);
  EXPECT_THAT(Store::RestoreBackup(MakeOtherOptions(), 0).value().failures, names_renamed_path);
  std::filesystem::remove(renamed_path);
  EXPECT_THAT(store_->CreateBackup().value().failures, testing::IsEmpty());
}

TEST_F(ArchiveTest, RestoreReportsCorruptArchiveAndReappliesErasures) {
  const std::filesystem::path path = ListArchives().at(0);
  const std::string intact_bytes = test::ReadFile(path);
  FlipByte(path, 40);
  const std::string corrupt_bytes = test::ReadFile(path);
  ASSERT_THAT(store_->CreateBackup().value().failures, testing::SizeIs(1));
  // An erase requires the intact file, and deletes it.
  std::ofstream(path) << intact_bytes;
  ASSERT_EQ(store_->Erase(kUsers, {"erased-key"}).status(), absl::OkStatus());
  ASSERT_EQ(store_->Unarchive(kUsers).status(), absl::OkStatus());
  all_versions_ = ExportVersions();
  std::ofstream(path) << corrupt_bytes;

  EXPECT_THAT(Store::RestoreBackup(MakeOtherOptions(), 0).value().failures,
              testing::ElementsAre(testing::FieldsAre(kUsers, testing::HasSubstr(path.string()))));
  store_ = Store::Open(MakeOtherOptions()).value();
  EXPECT_THAT(ListFaults(*store_), testing::SizeIs(1));
  std::ofstream(path) << intact_bytes;
  ExpectUnarchiveRestoresAllVersions();
  EXPECT_THAT(ListArchives(), testing::ElementsAre(path));
}

TEST_F(ArchiveTest, TableQuarantinedAtFirstStartOfCopyIsRepairedLater) {
  CopyDataDirectory();
  const std::string table_directory = MakeOtherOptions().data_dir + "/tables/users";
  std::filesystem::rename(table_directory + "/CURRENT", dir_ / "CURRENT");
  EXPECT_EQ(ReasonOf(Store::Open(MakeOtherOptions()).value()->GetView(kUsers).status()), "DAMAGED");
  std::filesystem::rename(dir_ / "CURRENT", table_directory + "/CURRENT");
  // The repair is one commit, which the second start does not repeat.
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(Store::Open(MakeOtherOptions()).value()->GetView(kUsers)->commit_number(),
              GetView().commit_number() + 1);
  }
  ASSERT_EQ(Store::Open(MakeOtherOptions()).value()->Unarchive(kUsers).status(), absl::OkStatus());
  ExpectUnarchiveRestoresAllVersions();
}

TEST_F(ArchiveTest, RestoreReplacesTableOnlyAfterDataLoss) {
  ASSERT_EQ(store_->CreateBackup().status(), absl::OkStatus());
  store_.reset();
  const std::string path = options_.data_dir + "/tables/users/CURRENT";
  // A symlink loop fails with ELOOP, whereas file permissions have no effect on root.
  std::filesystem::remove(path);
  std::filesystem::create_symlink(path, path);
  EXPECT_THAT(Store::RestoreTable(options_, kUsers, 0).status().ToString(),
              testing::HasSubstr("may be intact"));
  EXPECT_TRUE(std::filesystem::is_symlink(path));
  std::filesystem::remove(path);
  EXPECT_EQ(Store::RestoreTable(options_, kUsers, 0).status(), absl::OkStatus());
  std::filesystem::resize_file(path, 0);
  EXPECT_EQ(Store::RestoreTable(options_, kUsers, 0).status(), absl::OkStatus());
}

// Accepts each commit, but never applies it, like a leader that loses its connection.
class UnappliedCommitLog final : public CommitLog {
 public:
  absl::Status Append(Commit& /*commit*/, absl::FunctionRef<absl::Status()> /*apply*/) override {
    return MakeError(Reason::kUnavailable, "the commit may or may not have taken effect");
  }
};

TEST_F(ArchiveTest, ReplicaKeepsFilesOfUndecidedCommits) {
  UnappliedCommitLog log;
  options_.commit_log = &log;
  ReopenStore();
  EXPECT_FALSE(store_->Prune(kUsers, {.before = "2021-04-15", .archive = true}).ok());
  EXPECT_FALSE(store_->DropTable(kUsers).ok());
  ReopenStore();
  store_->RunMaintenance({});
  EXPECT_THAT(ListArchives(), testing::SizeIs(3));

  // A replica drops a table locally before it rebuilds it from an image.
  options_.commit_log = nullptr;
  ReopenStore();
  const TableInfo info = GetView().GetInfo();
  const CommitHeader header{CommitHeader::Kind::kDrop, kUsers, GetView().table_id(),
                            GetView().commit_number() + 1};
  ASSERT_EQ(store_->ApplyCommit(*store_->NewCommit(header).value()), absl::OkStatus());
  ReopenStore();
  EXPECT_THAT(ListArchives(), testing::SizeIs(info.archives));
}

TEST_F(ArchiveTest, DeletionWaitsForLaggingReplicas) {
  options_.archive_deletion_delay = std::chrono::milliseconds(100);
  ReopenStore();
  ASSERT_EQ(store_->DropTable(kUsers), absl::OkStatus());
  EXPECT_THAT(ListArchives(), testing::SizeIs(2));
  std::this_thread::sleep_for(options_.archive_deletion_delay);
  store_->RunMaintenance({});
  EXPECT_THAT(ListArchives(), testing::IsEmpty());
}

TEST_F(ArchiveTest, EraseRemovesKeyFromFiles) {
  ASSERT_TRUE(ReadAllArchives().contains("secret-"));
  EXPECT_EQ(store_->Erase(kUsers, {"erased-key"}).value().versions, 4);
  EXPECT_THAT(ListArchives(), testing::SizeIs(2));
  EXPECT_FALSE(ReadAllArchives().contains("secret-"));
  EXPECT_FALSE(ReadAllArchives().contains("erased-key"));
  EXPECT_THAT(ListFaults(*store_), testing::IsEmpty());
  std::erase_if(all_versions_, [](const std::string& line) { return line.contains("erased-key"); });
  ExpectUnarchiveRestoresAllVersions();
}

TEST_F(ArchiveTest, EraseOfAbsentKeyRewritesNoFile) {
  const std::vector<std::filesystem::path> files = ListArchives();
  ASSERT_EQ(store_->Erase(kUsers, {"absent-key"}).status(), absl::OkStatus());
  EXPECT_EQ(ListArchives(), files);
}

TEST_F(ArchiveTest, EraseIsRejectedWhileFileIsMissing) {
  const std::filesystem::path file = ListArchives().at(1);
  std::filesystem::rename(file, dir_ / "moved");
  EXPECT_EQ(ReasonOf(store_->Erase(kUsers, {"erased-key"}).status()), "DAMAGED");
  std::filesystem::rename(dir_ / "moved", file);
  ExpectUnarchiveRestoresAllVersions();
  EXPECT_THAT(ListArchives(), testing::IsEmpty());
}

TEST_F(ArchiveTest, FramesOfLargeKeyAreBounded) {
  constexpr size_t kMebibyte = size_t{1} << 20;
  ASSERT_EQ(store_->Unarchive(kUsers).status(), absl::OkStatus());
  for (int day = 1; day <= 9; ++day) {
    // Random, so that a compressed frame exceeds the reader's buffer too.
    std::minstd_rand random(day);
    std::string name(kMebibyte, 'a');
    for (char& letter : name) letter = static_cast<char>('a' + (random() % 26));
    ApplyLoad(absl::StrCat("2021-05-0", day), {{"large-key", name}});
  }
  all_versions_ = ExportVersions();
  ASSERT_TRUE(store_->Prune(kUsers, {.before = "2021-06-01", .archive = true}).ok());
  ASSERT_EQ(store_->Erase(kUsers, {"erased-key"}).status(), absl::OkStatus());
  for (const std::string& frame : DecompressArchive(ListArchives().at(0))) {
    EXPECT_LT(frame.size(), 4 * kMebibyte);
  }
  std::erase_if(all_versions_, [](const std::string& line) { return line.contains("erased-key"); });
  ASSERT_EQ(store_->Unarchive(kUsers).status(), absl::OkStatus());
  EXPECT_TRUE(ExportVersions() == all_versions_);
}

// The data directory, archive and backup of release 0.1.0. The backup refers to the archive's file.
class LegacyArchiveTest : public ArchiveTest {
 protected:
  static constexpr const char* kPeople = "people";

  void SetUp() override {
    const std::string fixture = test::GetSourcePath("tests/storage/format1/files.tar.gz");
    ASSERT_EQ(test::RunProgram({"tar", "-xzf", fixture, "-C", dir_.path()}).exit_code, 0);
    options_.backup_dir = dir_ / "backup";
    ReopenStore();
    files_ = ListArchives();
    ASSERT_TRUE(ReadAllArchives().contains("周"));
  }

  void ExpectBackupHasArchive() const {
    const std::unique_ptr<Store> copy = RestoreIntoOtherStore();
    EXPECT_THAT(ListFaults(*copy, kPeople), testing::IsEmpty());
    EXPECT_EQ(copy->Unarchive(kPeople).status(), absl::OkStatus());
  }

  std::vector<std::filesystem::path> files_;
};

TEST_F(LegacyArchiveTest, FileOutlivesUnarchiveAndDrop) {
  ASSERT_EQ(store_->Unarchive(kPeople).status(), absl::OkStatus());
  ASSERT_EQ(store_->DropTable(kPeople), absl::OkStatus());
  ReopenStore();
  EXPECT_EQ(ListArchives(), files_);
  ExpectBackupHasArchive();
}

TEST_F(LegacyArchiveTest, EraseReplacesFileUnderSameName) {
  ASSERT_EQ(store_->Erase(kPeople, {"a", "2"}).status(), absl::OkStatus());
  EXPECT_FALSE(ReadAllArchives().contains("周"));
  // Release 0.1.0 erased this key, and left it in the file.
  EXPECT_TRUE(ReadAllArchives().contains("Gone"));
  ASSERT_EQ(store_->Unarchive(kPeople).status(), absl::OkStatus());
  ASSERT_EQ(store_->Erase(kPeople, {"a", "4"}).status(), absl::OkStatus());
  EXPECT_FALSE(ReadAllArchives().contains("Gone"));
  EXPECT_EQ(ListArchives(), files_);
  ExpectBackupHasArchive();
}

TEST_F(LegacyArchiveTest, EraseInRestoredCopyKeepsFileOfOriginal) {
  StoreOptions options = MakeOtherOptions();
  options.archive_dir.clear();
  ASSERT_EQ(Store::RestoreBackup(options, 0).status(), absl::OkStatus());
  const std::string bytes = test::ReadFile(files_.at(0));
  const std::unique_ptr<Store> copy = Store::Open(MakeOtherOptions()).value();
  ASSERT_EQ(copy->Erase(kPeople, {"a", "2"}).status(), absl::OkStatus());
  EXPECT_THAT(ListFaults(*copy, kPeople), testing::IsEmpty());
  EXPECT_EQ(test::ReadFile(files_.at(0)), bytes);
}

}  // namespace
}  // namespace zipper::storage
