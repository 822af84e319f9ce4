// The rules of docs/erasure.md, through the CLI. tests/oracle covers their combinations with other
// operations.
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "model/erase_limit.h"
#include "tests/cli/cli_fixture.h"

namespace zipper::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class ErasureTest : public CliTest {
 protected:
  // Returns the receipt's notes.
  std::string ApplyRows(const std::string& arguments, const std::string& input) const {
    const ProcessResult result = RunCli("apply " + arguments + " - --allow-future", input);
    EXPECT_EQ(result.exit_code, 0) << arguments << "\n" << result.err;
    return result.err;
  }

  void LoadUsersAndErase(const std::string& erase_flags = "") const {
    RunCliOk("create users --key id --columns id,city");
    ApplyRows("users --time-column at", kFeed);
    RunCliOk("erase users alice --yes " + erase_flags);
  }

  std::string ExportUsers() const { return RunCliWithoutHeader("export users"); }

  // Loads the keys (alice-scope, phone), (alice-scope, tablet) and (bob, phone).
  void LoadDevices() const {
    RunCliOk("create devices --key user,device --columns user,device,os");
    ApplyRows(
        "devices --snapshot --scope user=alice-scope --date 2021-01-05 --load-id alice-scope-1",
        "device,os\nphone,a\ntablet,b\n");
    ApplyRows("devices --snapshot --scope user=bob --date 2021-01-05", "device,os\nphone,c\n");
  }

  void EraseDevices() const {
    RunCliOk("erase devices alice-scope phone --yes");
    RunCliOk("erase devices alice-scope tablet --yes");
  }

  void LoadWithCheckpoint(const std::string& user, const Checkpoint& checkpoint) const {
    const std::unique_ptr<Client> client = server().Connect();
    const auto load = client->BeginLoad("devices", {.scope = {{"user", user}},
                                                    .date = "2021-01-06",
                                                    .checkpoint = checkpoint,
                                                    .comment = checkpoint.source});
    ASSERT_EQ((*load)->Finish().status(), absl::OkStatus());
  }

  // Returns "source=value" for each checkpoint of `devices`.
  std::vector<std::string> GetCheckpoints() const {
    const TableInfo info = server().Connect()->Describe("devices").value();
    std::vector<std::string> checkpoints;
    checkpoints.reserve(info.checkpoints.size());
    for (const Checkpoint& checkpoint : info.checkpoints) {
      checkpoints.push_back(checkpoint.source + "=" + checkpoint.value);
    }
    return checkpoints;
  }

  static constexpr const char* kFeed =
      "id,city,at\nalice,gz,2021-01-01\nbob,bj,2021-01-01\nalice,sh,2021-01-03\n";
  static constexpr const char* kBobVersion = "bob,bj,2021-01-01,9999-12-31\n";
};

TEST_F(ErasureTest, ReplayedFeedIsDroppedAndCounted) {
  LoadUsersAndErase();
  EXPECT_THAT(ApplyRows("users --time-column at", kFeed), HasSubstr("Dropped 2 rows of erased"));
  EXPECT_THAT(ApplyRows("users --time-column at --load-id replay", kFeed),
              HasSubstr("Dropped 2 rows of erased"));
  EXPECT_EQ(ExportUsers(), kBobVersion);
}

TEST_F(ErasureTest, OldDumpIsDropped) {
  LoadUsersAndErase();
  const std::string dump = "id,city\nalice,sh\nbob,bj\n";
  EXPECT_THAT(ApplyRows("users --snapshot --date 2021-02-01 --dry-run", dump),
              HasSubstr("Would drop 1 row"));
  EXPECT_THAT(ApplyRows("users --snapshot --date 2021-02-01", dump), HasSubstr("Dropped 1 row"));
  EXPECT_THAT(ApplyRows("users", "id,city,start_date,end_date\nalice,sh,2021-01-03,9999-12-31\n"),
              HasSubstr("Dropped 1 row"));
  EXPECT_EQ(ExportUsers(), kBobVersion);
}

TEST_F(ErasureTest, CutoffIsWallClockTimeOfErase) {
  RunCliOk("create users --key id --columns id,city --grain timestamp");
  const auto apply_at = [&](absl::Time time) {
    return ApplyRows(
        "users --date " + absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", time, absl::UTCTimeZone()),
        "id,city\nalice,gz\n");
  };
  const absl::Time before_erase = absl::Now();
  RunCliOk("erase users alice --yes");
  const absl::Time after_erase = absl::Now();
  EXPECT_THAT(apply_at(before_erase), HasSubstr("Dropped 1 row"));
  EXPECT_THAT(apply_at(after_erase), HasSubstr("Added 1 erased key again"));
}

TEST_F(ErasureTest, CutoffIsLatestActiveStatementIfLater) {
  RunCliOk("create users --key id --columns id,city");
  ApplyRows("users --date 2200-01-01", "id,city\nalice,gz\n");
  ApplyRows("users --date 2200-01-05 --snapshot", "id,city\nalice,gz\n");
  ApplyRows("users --date 2200-01-09", "id,city\nalice,undone\n");
  RunCliOk("undo users 3");
  RunCliOk("erase users alice --yes");
  ApplyRows("users --time-column at", "id,city,at\nalice,gz,2200-01-05\nalice,sh,2200-01-06\n");
  EXPECT_EQ(ExportUsers(), "alice,sh,2200-01-06,9999-12-31\n");
}

TEST_F(ErasureTest, LaterRowAddsKeyAndCutoffRemains) {
  LoadUsersAndErase();
  EXPECT_THAT(ApplyRows("users --date 2200-01-01", "id,city\nalice,sz\n"),
              HasSubstr("Added 1 erased key again"));
  EXPECT_THAT(ApplyRows("users --time-column at --load-id replay", kFeed),
              AllOf(HasSubstr("Dropped 2 rows"), Not(HasSubstr("Added"))));
  EXPECT_EQ(ExportUsers(), absl::StrCat("alice,sz,2200-01-01,9999-12-31\n", kBobVersion));
}

TEST_F(ErasureTest, PermanentEraseDropsLaterRows) {
  LoadUsersAndErase("--permanent");
  RunCliOk("erase users alice --yes");
  EXPECT_THAT(ApplyRows("users --date 2200-01-01", "id,city\nalice,sz\n"),
              HasSubstr("Dropped 1 row"));
  EXPECT_EQ(ExportUsers(), kBobVersion);
}

TEST_F(ErasureTest, LiftAdmitsKeyAndRestoresNothing) {
  LoadUsersAndErase("--permanent");
  EXPECT_THAT(RunCliExpectingError("erase users alice --lift --permanent"), HasSubstr("--lift"));
  EXPECT_EQ(RunCliWithoutHeader("erase users alice --lift"), "1,0,0\n");
  EXPECT_THAT(RunCli("erase users bob --lift").err, HasSubstr("is not erased"));
  EXPECT_EQ(ExportUsers(), kBobVersion);
  EXPECT_EQ(ApplyRows("users --date 2021-01-02", "id,city\nalice,sz\n"), "");
  EXPECT_EQ(ExportUsers(), absl::StrCat("alice,sz,2021-01-02,9999-12-31\n", kBobVersion));
}

TEST_F(ErasureTest, LedgerListsErasuresWithoutKeys) {
  LoadUsersAndErase();
  ApplyRows("users --date 2021-01-04", "id,city\nbob,sh\n");
  RunCliOk("erase users alice --permanent --yes");
  RunCliOk("erase users alice --lift");
  EXPECT_THAT(RunCliWithoutHeader("loads users"),
              AllOf(ContainsRegex("^1,delta,[^\n]*\n,erase,,,1,[^\n]*,2[0-9]{3}-[^\n]*\n2,delta,"
                                  "[^\n]*\n,permanent-erase,,,1,[^\n]*\n,lift,,,1,[^\n]*\n$"),
                    Not(HasSubstr("alice"))));
  EXPECT_THAT(RunCliWithoutHeader("loads users --last 1"), ContainsRegex("^2,delta,.*,lift,"));
}

TEST_F(ErasureTest, ScopeIsErasedWithItsLastKey) {
  LoadDevices();
  RunCliOk("erase devices alice-scope phone --yes");
  EXPECT_THAT(RunCliOk("loads devices"), HasSubstr("user=alice-scope"));
  RunCliOk("erase devices alice-scope tablet --yes");
  ApplyRows("devices --snapshot --scope user=alice-scope --date 2021-01-06",
            "device,os\nphone,a\n");
  ApplyRows("devices --snapshot --scope user=alice-scope --date 2021-01-07", "device,os\n");
  EXPECT_THAT(RunCliOk("loads devices"),
              AllOf(Not(HasSubstr("alice")), HasSubstr("(erased)"), HasSubstr("user=bob")));
  EXPECT_EQ(RunProgram({"grep", "-rl", "alice-scope", server().data_dir()}).out, "");
  RunCliOk("verify devices");
}

TEST_F(ErasureTest, ErasedScopeStillAppliesToLateRowsAndReplace) {
  LoadDevices();
  EraseDevices();
  ApplyRows("devices --date 2021-01-01", "user,device,os\nalice-scope,watch,d\ncarol,watch,e\n");
  EXPECT_EQ(RunCliWithoutHeader("export devices"),
            "alice-scope,watch,d,2021-01-01,2021-01-04\nbob,phone,c,2021-01-05,9999-12-31\n"
            "carol,watch,e,2021-01-01,9999-12-31\n");
  EXPECT_THAT(ApplyRows("devices --snapshot --scope user=alice-scope --date 2021-01-05 --replace",
                        "device,os\nwatch,d\n"),
              HasSubstr("Undid load 1."));
}

TEST_F(ErasureTest, CheckpointOfErasedScopeIsDeleted) {
  LoadDevices();
  LoadWithCheckpoint("alice-scope", {"feed alice-scope", "7"});
  LoadWithCheckpoint("bob", {"feed bob", "8"});
  EraseDevices();
  LoadWithCheckpoint("alice-scope", {"feed alice-scope", "9"});
  EXPECT_THAT(GetCheckpoints(), testing::ElementsAre("feed bob=8"));
  EXPECT_THAT(RunCliOk("loads devices"), Not(HasSubstr("alice")));
}

TEST_F(ErasureTest, CheckpointValueThatContainsKeyIsCleared) {
  LoadDevices();
  LoadWithCheckpoint("bob", {"cursor", "after=tablet"});
  LoadWithCheckpoint("bob", {"cursor", "after=tablets", LoadNumber{3}});
  RunCliOk("erase devices alice-scope tablet --yes");
  EXPECT_THAT(GetCheckpoints(), testing::ElementsAre("cursor=after=tablets"));
  RunCliOk("undo devices 4");
  EXPECT_THAT(GetCheckpoints(), testing::ElementsAre("cursor="));
}

TEST_F(ErasureTest, KeysFromErasesManyKeysInOneCommit) {
  RunCliOk("create users --key id --columns id:int,city");
  std::string rows = "id,city\n";
  std::string keys = "\xEF\xBB\xBFRequested by;ID\r\nnobody;9999\r\nagain;0\r\n";
  for (int id = 0; id < 2000; ++id) {
    absl::StrAppend(&rows, id, ",gz\n");
    if (id % 2 == 0) absl::StrAppend(&keys, "mail;", id, "\r\n");
  }
  ApplyRows("users --date 2021-01-01", rows);
  EXPECT_THAT(RunCli("erase users --keys-from - --yes", keys).err,
              HasSubstr("lacks 1 of the 1,001 keys (9999), so nothing was erased"));
  const std::string erase = "erase users --keys-from - --allow-missing --no-header";
  EXPECT_EQ(RunCliOk(erase + " --dry-run", keys), "1000,1000,1000\n");
  EXPECT_THAT(RunCli(erase, keys).err, HasSubstr("Erase 1,001 keys"));
  EXPECT_EQ(server().Connect()->Describe("users")->commit, 2);

  const ProcessResult erased = RunCli(erase + " --yes", keys);
  EXPECT_EQ(erased.out, "1000,1000,1000\n");
  EXPECT_THAT(erased.err, HasSubstr("users lacks 1 of the 1,001 keys"));
  EXPECT_EQ(server().Connect()->Describe("users")->commit, 3);
  EXPECT_THAT(ApplyRows("users --date 2021-01-02", rows), HasSubstr("Dropped 1,000 rows"));
  RunCliOk("verify users");

  const std::string lift = "erase users --keys-from - --lift --no-header";
  EXPECT_EQ(RunCliOk(lift + " --dry-run", "0\n1\n2\n"), "2,0,0\n");
  EXPECT_EQ(RunCliOk(lift, "0\n1\n2\n"), "2,0,0\n");
  EXPECT_THAT(ApplyRows("users --date 2021-01-03", rows), HasSubstr("Dropped 998 rows"));
}

TEST_F(ErasureTest, KeysFromReadsCompositeKeysAndRejectsBadLines) {
  LoadDevices();
  const auto dry_run = [&](const std::string& keys, const std::string& flags = "") {
    const ProcessResult result =
        RunCli("erase devices --keys-from - --dry-run --no-header " + flags, keys);
    return result.exit_code == 0 ? result.out : result.err;
  };
  EXPECT_EQ(dry_run("bob,phone\nalice-scope,tablet"), "2,2,2\n");
  EXPECT_EQ(dry_run("device\tuser\nphone\tbob\n"), "1,1,1\n");
  EXPECT_EQ(dry_run("{\"device\":\"phone\",\"user\":\"bob\"}\n"), "1,1,1\n");
  EXPECT_EQ(dry_run("device,login\nphone,bob\n", "--map login=user"), "1,1,1\n");
  EXPECT_EQ(dry_run("user,device\n"), "0,0,0\n");
  EXPECT_THAT(dry_run("device,login\nphone,bob\n"), HasSubstr("no column \"user\""));
  EXPECT_THAT(dry_run("user,device\nbob,phone\n,phone\n"), HasSubstr("stdin:3: column user"));
  EXPECT_THAT(dry_run("user,device\nbob ,phone\n"), HasSubstr("stdin:2: column user"));
  EXPECT_THAT(RunCliExpectingError("erase devices bob phone --keys-from -"), HasSubstr("either"));
  EXPECT_THAT(RunCliExpectingError("erase devices --yes"), HasSubstr("either"));
}

TEST_F(ErasureTest, KeysFromRejectsMisreadKeysAndStoresNoMarker) {
  RunCliOk("create users --key id --columns id,city");
  ApplyRows("users --date 2021-01-01", "id,city\n008,gz\n009,gz\na;b,gz\n");
  const auto erase = [&](const std::string& keys, const std::string& flags = "") {
    const ProcessResult result =
        RunCli("erase users --keys-from - --yes --no-header " + flags, keys);
    return result.exit_code == 0 ? result.out : result.err;
  };
  for (const std::string delimiter : {",", ";", "|", "\t"}) {
    EXPECT_THAT(erase(absl::StrCat("008", delimiter, "bob\n"), "--allow-missing"),
                testing::AllOf(HasSubstr("stdin:1: "), HasSubstr("--file-columns")));
  }
  EXPECT_THAT(erase("008\n9\nuserid\n"), HasSubstr("lacks 2 of the 3 keys (9; userid)"));
  EXPECT_EQ(server().Connect()->Describe("users")->commit, 2);
  EXPECT_EQ(erase("008;bob\n", "--file-columns id,name"), "1,1,1\n");
  EXPECT_EQ(erase("009\na;b\n", "--format csv"), "2,2,2\n");
}

TEST_F(ErasureTest, RequestWithTooManyKeysOrInvalidKeyChangesNothing) {
  RunCliOk("create users --key id --columns id:int,city");
  EraseSpec spec;
  std::string keys;
  for (size_t id = 0; id <= kMaxErasedKeys; ++id) {
    spec.keys.push_back({absl::StrCat(id)});
    absl::StrAppend(&keys, id, "\n");
  }
  EXPECT_THAT(RunCli("erase users --keys-from - --yes", keys).err,
              HasSubstr("stdin:100001: one erase or lift takes at most 100000 keys"));
  const std::unique_ptr<Client> client = server().Connect();
  EXPECT_EQ(ReasonOf(client->EraseKeys("users", spec).status()), "TOO_LARGE");
  EXPECT_THAT(client->EraseKeys("users", {.keys = {{"1"}, {"x"}}}).status().ToString(),
              HasSubstr("keys[1]"));
  EXPECT_EQ(client->Describe("users")->commit, 1);
}

TEST_F(ErasureTest, DryRunCountsArchivedHistoryAndWritesNoArchive) {
  RunCliOk("create users --key id --columns id,city");
  ApplyRows("users --time-column at", kFeed);
  RunCliOk("prune users --before 2021-01-05 --archive");
  const std::string archives = RunProgram({"ls", server().archive_dir()}).out;
  EXPECT_EQ(RunCliWithoutHeader("erase users alice --dry-run"), "1,2,2\n");
  EXPECT_EQ(RunProgram({"ls", server().archive_dir()}).out, archives);
  EXPECT_EQ(RunCliWithoutHeader("erase users alice --yes"), "1,2,2\n");
}

TEST_F(ErasureTest, ErasureHoldsAcrossRenameAndClone) {
  LoadUsersAndErase();
  RunCliOk("rename users customers");
  RunCliOk("clone customers copy");
  for (const std::string table : {"customers", "copy"}) {
    EXPECT_THAT(ApplyRows(table + " --time-column at --load-id replay", kFeed),
                HasSubstr("Dropped 2 rows"));
  }
}

TEST_F(ErasureTest, ErasePrintsCommandsThatEraseKeyFromClones) {
  RunCliOk("create users --key id --columns id,city");
  ApplyRows("users --date 2021-01-01", "id,city\n-o'neil $HOME,gz\n");
  RunCliOk("clone users copy");
  const std::string command =
      "zipper erase copy --permanent --server " + server().address() + R"( -- '-o'\''neil $HOME')";
  EXPECT_THAT(RunShell(R"("$0" erase users --permanent --yes -- "-o'neil \$HOME")").err,
              testing::EndsWith("  " + command + "\n"));
  EXPECT_EQ(RunShell(R"(zipper() { "$0" --yes "$@"; }; )" + command).exit_code, 0);
  EXPECT_EQ(RunCliWithoutHeader("export copy"), "");
}

// The fixture's table `people` has a marker for the key (a, 4) that holds only a commit number.
TEST_F(ErasureTest, MarkerOfFirstReleaseHasCutoff) {
  ASSERT_EQ(RunProgram({"tar", "-xzf", GetSourcePath("tests/storage/format1/files.tar.gz"), "-C",
                        dir().path()})
                .exit_code,
            0);
  const TestServer upgraded_server(
      {"--data-dir", dir() / "data", "--archive-dir", dir() / "archive"});
  const auto apply_at = [&](const std::string& date) {
    return ApplyRows("people --server " + upgraded_server.address() + " --date " + date,
                     "source,id,nick,born,tier\na,4,Gone,,\n");
  };
  EXPECT_THAT(apply_at("2025-01-01"), HasSubstr("Dropped 1 row"));
  EXPECT_THAT(apply_at("2200-01-01"), HasSubstr("Added 1 erased key again"));
  EXPECT_THAT(apply_at("2025-01-02"), HasSubstr("Dropped 1 row"));
}

}  // namespace
}  // namespace zipper::test
