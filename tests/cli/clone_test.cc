// The rules of docs/clone.md, through the CLI. tests/faults covers crashes, archives and backups.
#include <fstream>

#include "model/error.h"
#include "tests/cli/cli_fixture.h"

namespace zipper::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class CloneCliTest : public CliTest {
 protected:
  std::string ExportWithSurrogateKeys(const std::string& table) const {
    return RunCliOk("export " + table + " --surrogate-key-column sk");
  }
};

TEST_F(CloneCliTest, RenameKeepsHistoryAndId) {
  LoadStaff();
  const std::string history = ExportWithSurrogateKeys("staff");
  const std::unique_ptr<Client> client = server().Connect();
  const TableInfo original = client->Describe("staff").value();
  EXPECT_EQ(RunCli("rename staff people").err, "Renamed staff to people.\n");
  EXPECT_EQ(ExportWithSurrogateKeys("people"), history);
  EXPECT_EQ(client->Describe("people")->table_id, original.table_id);
  EXPECT_THAT(RunCliExpectingError("export staff"), HasSubstr("no table"));
  RunCliOk("rename staff people");
  EXPECT_EQ(client->Describe("people")->commit, original.commit + 1);
  EXPECT_THAT(HttpGet(server().metrics_address(), "/metrics").body,
              testing::AllOf(HasSubstr("table=\"people\""), Not(HasSubstr("table=\"staff\""))));

  RunCliOk("undo people 4");
  RunCliOk("rename people staff");
  RunCliOk("redo staff 4");
  EXPECT_EQ(ExportWithSurrogateKeys("staff"), history);
  RunCliOk("verify staff");
}

TEST_F(CloneCliTest, CloneIsIndependentOfOriginal) {
  LoadStaff();
  const std::string history = ExportWithSurrogateKeys("staff");
  EXPECT_EQ(RunCli("clone staff copy").err, "Cloned staff to copy, with 4 versions and 4 loads.\n");
  EXPECT_EQ(ExportWithSurrogateKeys("copy"), history);
  RunCliOk("undo copy 3 4");
  RunCliOk("compact copy");
  EXPECT_EQ(ExportWithSurrogateKeys("staff"), history);
  RunCliOk("drop staff --yes");
  EXPECT_EQ(RunCliWithoutHeader("export copy"),
            "2,Zhou,dept2,2018-05-01,2018-06-09\n2,Zhou,dept3,2018-06-10,9999-12-31\n");
  RunCliOk("verify copy");
}

TEST_F(CloneCliTest, DryRunAndInvalidRequestChangeNothing) {
  LoadStaff();
  RunCliOk("create other --key id --columns id");
  for (const std::string command : {"rename", "clone"}) {
    EXPECT_THAT(RunCli(command + " staff copy --dry-run").err, HasSubstr("would " + command));
    for (const char* arguments : {" staff other", " staff other --dry-run", " staff staff"}) {
      EXPECT_THAT(RunCliExpectingError(command + arguments), HasSubstr("already exists"));
    }
    EXPECT_THAT(RunCliExpectingError(command + " missing other"), HasSubstr("no table"));
    EXPECT_THAT(RunCliExpectingError(command + " staff ../copy"), HasSubstr("../copy"));
  }
  EXPECT_EQ(server().Connect()->Tables()->size(), 2);
  EXPECT_EQ(server().Connect()->Describe("staff")->commit, 5);
}

TEST_F(CloneCliTest, BothNamesRequireAdminAndCommitsRecordAuthor) {
  std::ofstream(dir() / "tokens") << "root admin root-0123456789abcdef\n"
                                     "team admin team-0123456789abcdef a,b,c\n"
                                     "etl write etl-0123456789abcdef\n";
  const TestServer secured_server({"--token-file", dir() / "tokens"});
  const auto root = secured_server.Connect({.token = "root-0123456789abcdef"});
  const auto team = secured_server.Connect({.token = "team-0123456789abcdef"});
  const auto etl = secured_server.Connect({.token = "etl-0123456789abcdef"});
  ASSERT_EQ(root->Create("a", {.columns = {{"id"}}, .key = {"id"}}).status(), absl::OkStatus());
  const auto load = etl->BeginLoad("a", {.columns = {"id"}, .date = "2021-01-01"}).value();
  RowBlock rows{.rows = 1, .values = Block(1)};
  rows.values[0].Append(Value::Text("k"));
  ASSERT_EQ(load->Add(rows), absl::OkStatus());
  ASSERT_EQ(load->Finish().status(), absl::OkStatus());
  ASSERT_EQ(root->Clone("a", {"secret"}).status(), absl::OkStatus());

  for (const auto method : {&Client::Rename, &Client::Clone}) {
    EXPECT_EQ(ReasonOf(std::invoke(method, team, "a", NewNameSpec{"z"}).status()), "FORBIDDEN");
    EXPECT_EQ(ReasonOf(std::invoke(method, team, "secret", NewNameSpec{"b"}).status()),
              "FORBIDDEN");
    EXPECT_EQ(ReasonOf(std::invoke(method, etl, "a", NewNameSpec{"b"}).status()), "FORBIDDEN");
  }
  ASSERT_EQ(team->Clone("a", {"b"}).status(), absl::OkStatus());
  ASSERT_EQ(team->Rename("b", {"c"}).status(), absl::OkStatus());
  ASSERT_EQ(root->Prune("c", {.before = "2021-01-02", .archive = true}).status(), absl::OkStatus());
  ASSERT_EQ(team->Unarchive("c").status(), absl::OkStatus());
  EXPECT_THAT(team->Erase("c", {"k"})->clones, ElementsAre("a"));
  EXPECT_EQ(root->EraseKeys("c", {{{"k"}}, ErasureKind::kLift})->keys, 1);

  std::vector<std::pair<CommitKind, std::string>> commits;
  for (const CommitEvent& event : root->ListCommits("c", 1).value()) {
    commits.emplace_back(event.kind, event.author);
  }
  using enum CommitKind;
  using testing::Pair;
  EXPECT_THAT(commits,
              ElementsAre(Pair(kCreate, "root"), Pair(kLoad, "etl"), Pair(kClone, "team"),
                          Pair(kRename, "team"), Pair(kPrune, "root"), Pair(kUnarchive, "team"),
                          Pair(kErase, "team"), Pair(kLift, "root")));
}

TEST_F(CloneCliTest, CopyOfDataDirectoryAndRestoreChangeRestoreId) {
  LoadStaff();
  RunCliOk("backup");
  const TableInfo original = server().Connect()->Describe("staff").value();
  ASSERT_EQ(RunProgram({GetZipperdPath(), "restore", "--backup-dir", server().backup_dir(),
                        "--data-dir", dir() / "restored"})
                .exit_code,
            0);
  TestServer restored_server({"--data-dir", dir() / "restored"});
  const TableInfo restored = restored_server.Connect()->Describe("staff").value();
  EXPECT_NE(restored.restore_id, original.restore_id);
  EXPECT_EQ(restored.table_id, original.table_id);
  restored_server.Restart();
  EXPECT_EQ(restored_server.Connect()->Describe("staff")->restore_id, restored.restore_id);
  restored_server.Stop();

  ASSERT_EQ(RunProgram({"cp", "-r", dir() / "restored", dir() / "copy"}).exit_code, 0);
  const TestServer copy_server({"--data-dir", dir() / "copy"});
  EXPECT_NE(copy_server.Connect()->Describe("staff")->restore_id, restored.restore_id);
  EXPECT_EQ(copy_server.Connect()->ListCommits("staff", 1)->back().kind, CommitKind::kRestore);
}

}  // namespace
}  // namespace zipper::test
