// Tests of `zipper alter` with a type, a policy or a default, against a real server.
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "model/error.h"
#include "tests/cli/cli_fixture.h"

namespace zipper::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class AlterTest : public CliTest {
 protected:
  void TearDown() override { RunCliOk("verify t"); }

  // Applies `csv` on day `day`, from 1 to 9, of January 2021. Returns the receipt.
  std::string Apply(int day, const std::string& csv, const std::string& flags = "") const {
    return RunCliOk(absl::StrCat("apply t - --no-header --date 2021-01-0", day, " ", flags), csv);
  }
  std::string Alter(const std::string& flags) const {
    return RunCliWithoutHeader("alter t " + flags);
  }
  // Returns each version's `columns`, start and surrogate key, with the start as its day of month.
  std::string Export(const std::string& columns, const std::string& flags = "") const {
    return absl::StrReplaceAll(
        RunCliWithoutHeader(absl::StrCat("export t --surrogate-key-column sk --columns ", columns,
                                         ",start_date ", flags)),
        {{"2021-01-0", "@"}, {"\n", " "}});
  }
  // Returns the error of a command that must fail and leave the table as it is.
  std::string ExpectRejected(const std::string& command_line, const std::string& input = "") const {
    const uint64_t commit = server().Connect()->Describe("t").value().commit;
    const ProcessResult result = RunCli(command_line, input);
    EXPECT_EQ(result.exit_code, 2) << command_line << "\n" << result.err;
    EXPECT_EQ(server().Connect()->Describe("t").value().commit, commit);
    return result.err;
  }
};

TEST_F(AlterTest, TypeChangeConvertsAllStatementsAndMergesEqualNeighbors) {
  RunCliOk("create t --key id --columns id,price");
  Apply(1, "id,price\na,1.5\nb,\n", "--snapshot");
  Apply(2, "id,price\na,1.50\nb,\n", "--snapshot");
  Apply(3, "id,price\na,2.00\n");
  Apply(4, "id,price\nb,7.0\n");
  RunCliOk("undo t 4");
  const std::string before = Export("id,price");
  EXPECT_EQ(Alter("--type price:decimal(5,2) --dry-run"), "4,3\n");
  EXPECT_EQ(Export("id,price"), before);

  EXPECT_EQ(Alter("--type price:decimal(5,2)"), "4,3\n");
  EXPECT_EQ(Export("id,price"), "a,1.5,@1,1 a,2,@3,4 b,,@1,2 ");
  EXPECT_THAT(RunCliOk("get t --surrogate-key 3"), HasSubstr("a,1.5,2021-01-01,2021-01-02"));
  EXPECT_THAT(RunCliOk("describe t"), HasSubstr("price:decimal(5,2)"));
  RunCliOk("redo t 4");
  RunCliOk("undo t 1");
  EXPECT_EQ(Export("id,price"), "a,1.5,@2,1 a,2,@3,4 b,,@2,2 b,7,@4,5 ");
  EXPECT_THAT(RunCliOk("loads t"), HasSubstr("type price:decimal(5,2)"));
}

TEST_F(AlterTest, LossyConversionIsRejectedNamingKeys) {
  RunCliOk("create t --key id --columns id,zip");
  Apply(1, "id,zip\na,02134\nb,n/a\nc,10001\n");
  Apply(1, "id,zip\nb,5\n");
  for (const char* flags : {"", " --dry-run"}) {
    EXPECT_THAT(ExpectRejected(absl::StrCat("alter t --add x --type zip:int", flags)),
                AllOf(HasSubstr(R"(key a: load 1: column zip: "02134" would lose its leading)"),
                      HasSubstr(R"(key b: load 1: column zip: "n/a" is not an int)"),
                      Not(HasSubstr("key c")), HasSubstr("2 keys")));
  }
  EXPECT_EQ(ReasonOf(server().Connect()->Alter("t", {.types = {{"zip", Type::kInt}}}).status()),
            "NOT_CONVERTIBLE");
}

TEST_F(AlterTest, InvalidFlagsAreRejected) {
  RunCliOk("create t --key id --columns id,v");
  for (const auto& [flags, message] : std::vector<std::pair<std::string, std::string>>{
           {"--type v", "--type takes NAME:TYPE"},
           {"--type w:int", R"(there is no column "w")"},
           {"--type v:int,v:bool", "more than one type"},
           {"--type v:decimal(2,3)", "a scale S from 0 to P"},
           {"--type id:json", "cannot have type json"},
           {"--overwrite id", "is in the key"},
           {"--overwrite w", R"(there is no column "w")"},
           {"--track v --fixed v", "is also named by --track"},
           {"--default v=1", "does not add it"},
           {"--add n:int --default n=x", R"(default of column n: "x" is not an int)"},
           {"--add n:decimal(3,1) --default n=1.25", "more than 1 digit after the point"}}) {
    EXPECT_THAT(ExpectRejected("alter t " + flags), HasSubstr(message));
  }
}

TEST_F(AlterTest, UndoneValueThatDoesNotConvertBlocksOnlyItsRedo) {
  RunCliOk("create t --key id --columns id,n");
  Apply(1, "id,n\na,1\nb,2\n");
  Apply(2, "id,n\na,oops\nb,3\n");
  RunCliOk("undo t 2");
  Alter("--type n:int");
  EXPECT_THAT(ExpectRejected("redo t 2"), HasSubstr(R"(key a: load 2: column n: "oops" is not)"));
  EXPECT_THAT(ExpectRejected("get t a --as-of-load 2"), HasSubstr("oops"));
  EXPECT_THAT(RunCliOk("get t b --as-of-load 2"), HasSubstr("b,3,"));
  EXPECT_THAT(RunCliOk("get t a --as-of-load 1"), HasSubstr("a,1,"));
  Alter("--type n:string");
  RunCliOk("redo t 2");
  EXPECT_EQ(Export("id,n"), "a,1,@1,1 a,oops,@2,3 b,2,@1,2 b,3,@2,4 ");
}

TEST_F(AlterTest, PolicyChangeMergesAndSplitsVersions) {
  RunCliOk("create t --key id --columns id,city,seen");
  Apply(1, "id,city,seen\na,gz,1\n");
  Apply(2, "id,city,seen\na,gz,2\n");
  Apply(3, "id,city,seen\na,sh,3\n");
  EXPECT_EQ(Alter("--overwrite seen"), "3,2\n");
  EXPECT_EQ(Export("city,seen"), "gz,2,@1,1 sh,3,@3,3 ");
  EXPECT_THAT(RunCliOk("get t --surrogate-key 2"), HasSubstr("a,gz,2,2021-01-01"));
  Apply(4, "id,city,seen\na,sh,4\n");
  EXPECT_EQ(Alter("--track seen"), "2,4\n");
  EXPECT_EQ(Export("city,seen"), "gz,1,@1,4 gz,2,@2,1 sh,3,@3,5 sh,4,@4,3 ");
  // As in release 0.1.0, "all" means the new columns.
  EXPECT_THAT(ExpectRejected("alter t --overwrite all"), HasSubstr("name them"));
  EXPECT_EQ(Alter("--mass-delete-share 0.5 --overwrite all"), "");
  EXPECT_EQ(Alter("--overwrite city,seen"), "4,1\n");
  Alter("--add born --fixed all");
  EXPECT_THAT(RunCliOk("describe t"),
              AllOf(HasSubstr("overwrite,\"city,seen\"\n"), HasSubstr("fixed,born\n")));
}

TEST_F(AlterTest, ColumnBecomesFixedOnlyIfItNeverChanges) {
  RunCliOk("create t --key id --columns id,born,city");
  Apply(1, "id,born,city\na,1990,gz\nb,1991,gz\n");
  Apply(2, "id,born,city\na,1990,sh\n");
  EXPECT_THAT(ExpectRejected("alter t --fixed city"),
              HasSubstr("key a: column city cannot be fixed"));
  RunCliOk("correct t b --set born=1992 --from 2021-01-03 --to 2021-01-04");
  EXPECT_THAT(ExpectRejected("alter t --fixed born"), HasSubstr("key b: column born"));
  RunCliOk("undo t 3");
  Alter("--fixed born");
  ExpectRejected("redo t 3");
  ExpectRejected("apply t - --date 2021-01-03", "id,born,city\na,1999,sh\n");
}

TEST_F(AlterTest, DefaultIsInAllEarlierStatements) {
  RunCliOk("create t --key id --columns id,city");
  Apply(1, "id,city\na,gz\nb,\n", "--snapshot");
  Apply(2, "id,city\na,sh\n");
  RunCliOk("undo t 2");
  EXPECT_EQ(Alter("--add tier,score:int,note --default tier=x,y --default score=0"), "2,2\n");
  EXPECT_EQ(Apply(3, "id,city,tier,score,note\na,gz,\"x,y\",0,\nb,,\"x,y\",0,\n", "--snapshot"),
            "3,2,0,0,0,2\n");
  RunCliOk("redo t 2");
  EXPECT_EQ(Export("id,city,tier,score,note"),
            R"(a,gz,"x,y",0,,@1,1 a,sh,"x,y",0,,@2,3 a,gz,"x,y",0,,@3,4 b,,"x,y",0,,@1,2 )");
}

TEST_F(AlterTest, PatchesAndCorrectionsAreConverted) {
  RunCliOk("create t --key id --columns id,n,note");
  Apply(1, "id,n,note\na,1.0,x\n");
  Apply(5, "id,n\na,2.0\n", "--patch");
  RunCliOk("correct t a --set n=3.0 --from 2021-01-02 --to 2021-01-02");
  Alter("--type n:int --add tier --default tier=basic");
  EXPECT_EQ(Export("n,note,tier"), "1,x,basic,@1,1 3,x,basic,@2,3 1,x,basic,@3,4 2,x,basic,@5,2 ");
  // A late row still flows through the patch, which has the default like any earlier statement.
  Apply(4, "id,n,note,tier\na,1,y,gold\n");
  EXPECT_EQ(RunCliWithoutHeader("get t a --columns n,note,tier"), "2,y,basic\n");
}

TEST_F(AlterTest, ReplayedEventIsStillRecognized) {
  RunCliOk("create t --key id --columns id,n:int");
  const std::string event =
      R"({"op":"u","after":{"id":"a","n":1},"source":{"table":"t","ts_ms":1609588800000,)"
      R"("server_id":1,"file":"binlog.1","pos":4,"row":0}})"
      "\n";
  RunCliOk("apply t - --format debezium", event);
  Apply(2, "id,n\na,9\n");
  Alter("--type n:decimal");
  RunCliOk("apply t - --format debezium", event);
  EXPECT_EQ(Export("n"), "9,@2,2 ");
  // The default is not part of the event, whichever type its column has later.
  Alter("--add tier --default tier=1.0");
  Alter("--type n:int,tier:int");
  RunCliOk("apply t - --format debezium --missing tier", event);
  EXPECT_EQ(Export("n,tier"), "9,1,@2,2 ");
}

TEST_F(AlterTest, PrunedDefaultIsNotReadAsNull) {
  RunCliOk("create t --key id --columns id,v");
  Apply(1, "id,v\na,1\nb,1\n", "--snapshot");
  Apply(2, "id,v\nb,2\n", "--snapshot");
  RunCliOk("prune t --before 2021-01-04 --yes");
  Alter("--add tier --default tier=basic");
  Apply(5, "id,v,tier\na,1,gold\n");
  EXPECT_THAT(ExpectRejected("get t a --previous tier"), HasSubstr("prune cutoff"));
  EXPECT_EQ(RunCliWithoutHeader("get t b --columns tier --previous tier"), "basic,\n");
}

TEST_F(AlterTest, RetryOfEarlierLoadIsNotAppliedAgain) {
  RunCliOk("create t --key id --columns id,n");
  Apply(1, "id,n\n1,5\n", "--load-id good");
  Apply(2, "id,n\n1,6\n", "--load-id bad");
  RunCliOk("undo t 2");
  Alter("--type id:int,n:int");
  EXPECT_EQ(Apply(1, "id,n\n1,5\n", "--load-id good"), "1,1,1,0,0,0\n");
  EXPECT_THAT(ExpectRejected("apply t - --date 2021-01-01 --load-id good", "id,n\n1,7\n"),
              HasSubstr("belongs to load 1"));
  EXPECT_THAT(ExpectRejected("apply t - --date 2021-01-02 --load-id bad", "id,n\n1,6\n"),
              HasSubstr("undone"));
  EXPECT_EQ(Export("id,n"), "1,5,@1,1 ");
}

TEST_F(AlterTest, KeyTypeChangeKeepsScopesUndoAndSurrogateKeys) {
  RunCliOk("create t --key shop,id --columns shop,id,v");
  Apply(1, "id,v\n10,a\n9,b\n", "--snapshot --scope shop=7");
  Apply(3, "id,v\n10,c\n9,b\n", "--snapshot --scope shop=7");
  Apply(3, "shop,id,v\n7,id,v\n");
  RunCliOk("undo t 3");
  Alter("--type shop:int,id:int");
  EXPECT_EQ(Export("shop,id,v"), "7,9,b,@1,2 7,10,a,@1,1 7,10,c,@3,3 ");
  EXPECT_THAT(RunCliOk("get t --surrogate-key 3"), HasSubstr("7,10,c"));
  EXPECT_THAT(RunCliOk("loads t"), HasSubstr("shop=7"));
  EXPECT_THAT(ExpectRejected("redo t 3"), HasSubstr("load 3 has keys that did not convert"));
  // The snapshot of day 3 still closes a late key in its scope.
  Apply(2, "shop,id,v\n7,1,d\n8,1,e\n");
  EXPECT_EQ(RunCliWithoutHeader("export t --as-of 2021-01-03 --columns v"), "b\nc\ne\n");
  RunCliOk("undo t 2");
  EXPECT_EQ(RunCliWithoutHeader("export t --as-of 2021-01-03 --columns v"), "d\nb\na\ne\n");
}

TEST_F(AlterTest, KeysThatWouldCollideAreRejected) {
  RunCliOk("create t --key id --columns id,v");
  Apply(1, "id,v\n8,a\n08,b\n1.5,c\n1.50,d\n");
  EXPECT_THAT(ExpectRejected("alter t --type id:decimal"),
              AllOf(HasSubstr("key 08: "), HasSubstr("key 1.50: "), HasSubstr("collide"),
                    HasSubstr("2 keys")));
}

TEST_F(AlterTest, ErasuresHoldAcrossKeyTypeChanges) {
  RunCliOk("create t --key id --columns id,v");
  const std::string dump = "id,v\n1,a\n2,b\n003,c\nx,d\n";
  Apply(1, dump);
  for (const char* key : {"2", "003", "x"}) RunCliOk(absl::StrCat("erase t --yes ", key));
  Alter("--type id:int");
  Apply(2, "id,v\n1,a\n2,b\n003,c\n");
  EXPECT_EQ(Export("id"), "1,@1,2 ");
  RunCliOk("erase t 1 --yes");
  Alter("--type id:string");
  Apply(3, dump + "001,a\n");
  EXPECT_EQ(Export("id"), "");
}

TEST_F(AlterTest, ErasedStringMatchesEveryReadingAsAnotherType) {
  RunCliOk("create t --key id,at --columns id,at,v");
  const std::string header = "id,at,v\n";
  const std::string erased_rows =
      "+8,2021-01-01T00:00:00Z,a\n1.50,2021-01-01,b\n1e3,2021-01-01T08:00:00+08:00,c\n"
      "09,2021-01-01T00:00:00Z,d\n009,2021-01-01T00:00:00Z,e\n";
  Apply(1, header + erased_rows + "1,2021-01-01T00:00:00Z,kept\n");
  RunCliOk("erase t --keys-from - --yes", header + erased_rows);
  RunCliOk("erase t 09 2021-01-01T00:00:00Z --lift --yes");
  // While `at` is a string, another spelling of it is another key.
  Alter("--type id:decimal");
  Apply(2, header + erased_rows + "8,2021-01-01,other\n");
  EXPECT_EQ(Export("v"), "kept,@1,4 other,@2,7 ");
  RunCliOk("undo t 2");
  Alter("--type at:timestamp");
  Apply(3, header + erased_rows);
  EXPECT_EQ(Export("v"), "kept,@1,4 ");
  RunCliOk("erase t 1.5 2021-01-01 --lift --yes");
  Apply(4, header + erased_rows);
  EXPECT_EQ(Export("v"), "kept,@1,4 b,@4,8 ");
}

TEST_F(AlterTest, ErasedNumberMatchesEverySpellingAsString) {
  RunCliOk("create t --key id --columns id:decimal,v");
  const std::string dump = "id,v\n+8,a\n1.50,b\n-007,c\n";
  Apply(1, dump);
  RunCliOk("erase t --keys-from - --yes", dump);
  Alter("--type id:string");
  // A repeated erase keeps the other spellings. The erase of a string has none.
  RunCliOk("erase t --keys-from - --yes --allow-missing", "id\n8\n9\n");
  Apply(2, dump + "+9,d\n");
  EXPECT_EQ(Export("id"), "+9,@2,4 ");
}

TEST_F(AlterTest, ErasedKeyDoesNotMatchItsRoundedValueAsInt) {
  RunCliOk("create t --key id --columns id,v");
  Apply(1, "id,v\n9007199254740992,a\n9007199254740993,b\n");
  RunCliOk("erase t 9007199254740993 --yes");
  Alter("--type id:int");
  Apply(2, "id,v\n9007199254740992,c\n9007199254740993,d\n");
  EXPECT_EQ(Export("v"), "a,@1,1 c,@2,3 ");
}

TEST_F(AlterTest, KeyThatWouldCollideWithErasedKeyIsRejected) {
  RunCliOk("create t --key id --columns id,v");
  Apply(1, "id,v\n8,a\n8.0,b\n");
  RunCliOk("erase t 8.0 --yes");
  EXPECT_THAT(ExpectRejected("alter t --type id:int"), HasSubstr("collide with an erased key"));
  RunCliOk("erase t 8.0 --lift --yes");
  Alter("--type id:int");
}

TEST_F(AlterTest, ErasedScopeStillMatchesAfterKeyTypeChange) {
  RunCliOk("create t --key shop,id --columns shop,id,v");
  Apply(3, "id,v\n1,a\n", "--snapshot --scope shop=7");
  RunCliOk("erase t 7 1 --yes");
  Alter("--type shop:int");
  Apply(1, "shop,id,v\n7,2,b\n8,2,c\n");
  EXPECT_EQ(RunCliWithoutHeader("export t --as-of 2021-01-03 --columns v"), "c\n");
}

TEST_F(AlterTest, EraseAfterKeyTypeChangeCoversOlderBackup) {
  RunCliOk("create t --key id --columns id,v");
  Apply(1, "id,v\n1,a\n2,b\n");
  RunCliOk("backup");
  Alter("--type id:int");
  RunCliOk("erase t 2 --yes");
  const std::string data_dir = dir() / "restored";
  const ProcessResult restore = RunProgram(
      {GetZipperdPath(), "restore", "--backup-dir", server().backup_dir(), "--data-dir", data_dir});
  ASSERT_EQ(restore.exit_code, 0) << restore.err;
  const TestServer restored({"--data-dir", data_dir});
  EXPECT_EQ(RunCliWithoutHeader("export t --columns id,v --server " + restored.address()), "1,a\n");
}

TEST_F(AlterTest, ArchivesConvertWhenRestored) {
  RunCliOk("create t --key id --columns id,n,seen");
  Apply(1, "id,n,seen\n10,1.0,a\n9,5,a\n8,secret,a\n");
  Apply(2, "id,n,seen\n10,1,b\n9,bad,a\n8,1,a\n");
  Apply(3, "id,n,seen\n10,2,b\n9,6,a\n8,2,a\n");
  RunCliOk("prune t --before 2021-01-05 --archive");
  Alter("--type id:int,n:int --overwrite seen --add tier --default tier=basic");
  RunCliOk("erase t 8 --yes");
  EXPECT_THAT(ExpectRejected("unarchive t"), HasSubstr(R"(key 9: load 2: column n: "bad")"));
  Alter("--type n:string");
  RunCliOk("unarchive t");
  EXPECT_EQ(Export("id,n,seen,tier"),
            "9,5,a,basic,@1,3 9,bad,a,basic,@2,6 9,6,a,basic,@3,9 10,1,b,basic,@1,1 "
            "10,2,b,basic,@3,7 ");
  RunCliOk("undo t 3");
  EXPECT_EQ(RunCliWithoutHeader("get t 10 --columns n"), "1\n");
}

TEST_F(AlterTest, ArchivedKeyThatDoesNotConvertIsRejected) {
  RunCliOk("create t --key id --columns id,v");
  Apply(1, "id,v\n1,a\nx,b\n", "--snapshot");
  Apply(2, "id,v\n1,a\n", "--snapshot");
  RunCliOk("prune t --before 2021-01-05 --archive");
  EXPECT_THAT(ExpectRejected("alter t --type id:int"), HasSubstr("archived key x: "));
}

TEST_F(AlterTest, RetainedMonthEndsAreConvertedAndMerged) {
  RunCliOk("create t --key id --columns id,n:int,seen");
  RunCliOk("apply t - --time-column day",
           "id,n,seen,day\na,1,x,2021-01-01\na,1,y,2021-02-01\na,1,z,2021-03-01\n");
  RunCliOk("prune t --before 2021-04-01 --keep month-end --yes");
  EXPECT_EQ(Alter("--type n:string"), "3,3\n");
  EXPECT_EQ(RunCliWithoutHeader("get t a --as-of 2021-01-31 --columns n,seen"), "1,x\n");
  EXPECT_EQ(Alter("--overwrite seen"), "3,1\n");
  EXPECT_EQ(Export("n,seen"), "1,z,@1,1 ");
}

TEST_F(AlterTest, DecimalWithScaleRejectsInsteadOfRounding) {
  RunCliOk("create t --key id --columns id:decimal(2),price:decimal(4,2)");
  EXPECT_THAT(
      ExpectRejected("apply t - --date 2021-01-01", "id,price\n1,1.234\n2,100\n300,1\n4,-99.990\n"),
      AllOf(HasSubstr(R"(:2: key 1: column price: "1.234" is not a decimal(4,2))"),
            HasSubstr(R"(:3: key 2: column price: "100" is not a decimal(4,2))"),
            HasSubstr(R"(:4: key column id: "300" is not a decimal(2,0))"), Not(HasSubstr(":5:"))));
  Apply(1, "id,price\n4,-99.990\n");
  EXPECT_THAT(RunCliOk("describe t --ddl duckdb"), HasSubstr("(4,2)"));
  EXPECT_THAT(ExpectRejected("alter t --type price:decimal(4,1)"), HasSubstr("-99.99"));
  Alter("--type price:decimal(6,3)");
  Apply(2, "id,price\n4,1.234\n");
  EXPECT_EQ(Export("id,price"), "4,-99.99,@1,1 4,1.234,@2,2 ");
}

}  // namespace
}  // namespace zipper::test
