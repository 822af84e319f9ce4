// Server tests that run the real grpcurl and openssl, or load a large table.
#include <filesystem>
#include <future>
#include <iostream>
#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "model/limits.h"
#include "tests/server/helpers.h"

#include <gtest/gtest.h>

namespace zipper::test {
namespace {

std::string RunShell(const std::string& command, const RunOptions& options = {}) {
  const ProcessResult result = RunProgram({"bash", "-ec", command}, options);
  EXPECT_EQ(result.exit_code, 0) << command << "\n" << result.err;
  return result.out;
}

TEST(GrpcurlTest, DocumentedCallsSucceed) {
  const TestServer server;
  const auto client = server.Connect();
  const std::vector<std::string> column_names = {"userid", "phone", "nick", "gender", "addr"};
  ASSERT_TRUE(
      client
          ->Create("users",
                   {.columns = {{"userid"}, {"phone"}, {"nick"}, {"gender", Type::kInt}, {"addr"}},
                    .key = {"userid"}})
          .ok());
  RowBlock block{.values = Block(column_names.size())};
  const std::string file = ReadFile(GetSourcePath("examples/users/zipper.txt"));
  for (const absl::string_view line : absl::StrSplit(file, '\n', absl::SkipEmpty())) {
    const std::vector<std::string> cells = absl::StrSplit(line, '\t');
    for (size_t i = 0; i < column_names.size(); ++i) block.values[i].Append(Value::Text(cells[i]));
    ++block.rows;
  }
  const auto load =
      client->BeginLoad("users", {.columns = column_names, .date = "2021-01-01"}).value();
  ASSERT_TRUE(load->Add(std::move(block)).ok() && load->Finish().ok());

  const std::string port = server.address().substr(server.address().rfind(':') + 1);
  const auto run_command = [&](const char* command) {
    return GetJsonValue(RunShell(absl::StrReplaceAll(command, {{"50051", port}})));
  };
  const std::string first_version =
      R"({"row":{"userid":"008","phone":"186xxxx1241","nick":"laoba","gender":"1","addr":"gz"},
      "start":"2021-01-01","end":"2021-01-01","surrogateKey":"8"})";
  const std::string second_version =
      R"({"row":{"userid":"008","phone":"186xxxx1241","nick":"laoba","gender":"1","addr":"sh"},
      "start":"2021-01-02","end":"9999-12-31","surrogateKey":"11"})";
  EXPECT_EQ(
      run_command(
          R"(grpcurl -plaintext -d '{"table":"users","date":"2021-01-02","load_id":"users-0102",
      "upserts":[{"userid":"008","phone":"186xxxx1241","nick":"laoba","gender":1,"addr":"sh"}],
      "deletes":[{"userid":"003"}]}' localhost:50051 zipper.v1.ZipperService/ApplyDelta)"),
      GetJsonValue(R"({"receipt":{"load":"2","rows":"2","changed":"1","deleted":"1"}})"));
  EXPECT_EQ(
      run_command(
          R"(grpcurl -plaintext -d '{"table":"users","key":["008"],"as_of":"2021-01-01"}' localhost:50051 zipper.v1.ZipperService/GetAsOf)"),
      GetJsonValue(R"({"version":)" + first_version + "}"));
  EXPECT_EQ(
      run_command(
          R"(grpcurl -plaintext -d '{"table":"users","key":["008"]}' localhost:50051 zipper.v1.ZipperService/History)"),
      GetJsonValue(R"({"versions":[)" + first_version + "," + second_version + "]}"));
  EXPECT_EQ(run_command("grpcurl -plaintext localhost:50051 grpc.health.v1.Health/Check"),
            R"({"status":"SERVING"})");
}

TEST(GrpcurlTest, IdleReflectionStreamTimesOut) {
  const TestServer server({"--stall-timeout", "1s"});
  const TempDir dir;
  // grpcurl's input stays open until the server has ended the call.
  const std::string output = RunShell(
      "timeout 100 sh -c 'until grep -qs trailers out; do sleep 0.1; done' | grpcurl -v -plaintext "
      "-d @ " +
          server.address() +
          " grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo > out 2>&1 || cat out",
      {.working_directory = dir.path()});
  EXPECT_TRUE(absl::StrContains(output, "[IDLE]")) << output;
}

class TlsTest : public testing::Test {
 protected:
  // Creates the directory `name` with a CA and the certificates that it issues to "server" and
  // "alice".
  void IssueCertificates(const std::string& name) {
    RunShell("mkdir " + name + "; cd " + name + R"(
      new="openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
      $new -subj /CN=ca -keyout ca.key -out ca.crt
      for who in server alice; do
        $new -subj /CN=$who -keyout $who.key -out $who.crt -CA ca.crt -CAkey ca.key \
          -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false
      done)",
             {.working_directory = dir_.path()});
  }
  // Atomically points the symlink "now" at the directory `name`, as Kubernetes does for a Secret.
  void ActivateCertificates(const std::string& name) {
    std::filesystem::create_directory_symlink(name, dir_ / "next");
    std::filesystem::rename(dir_ / "next", dir_ / "now");
  }
  std::vector<std::string> SetUpTlsFlags(const std::string& flag, const std::string& value) {
    IssueCertificates("old");
    IssueCertificates("new");
    ActivateCertificates("old");
    return {"--tls-cert", dir_ / "now/server.crt", "--tls-key", dir_ / "now/server.key", flag,
            value};
  }
  ClientOptions MakeAliceOptions(const std::string& ca_directory,
                                 const std::string& cert_directory) const {
    return {.ca_file = dir_ / (ca_directory + "/ca.crt"),
            .cert_file = dir_ / (cert_directory + "/alice.crt"),
            .key_file = dir_ / (cert_directory + "/alice.key")};
  }

  TempDir dir_;
};

TEST_F(TlsTest, AcceptsTokensAndProbesButRejectsPlaintext) {
  const std::string token = "0123456789abcdef";
  const TestServer server(
      SetUpTlsFlags("--token-file", dir_.WriteFile("tokens", "ops admin " + token)));
  EXPECT_EQ(server.Connect({.ca_file = dir_ / "old/ca.crt", .token = token})->Tables().status(),
            absl::OkStatus());
  EXPECT_EQ(ReasonOf(server.Connect({.ca_file = dir_ / "old/ca.crt"})->Tables().status()),
            "UNAUTHENTICATED");
  EXPECT_EQ(
      ReasonOf(server.Connect({.ca_file = dir_ / "new/ca.crt", .token = token})->Tables().status()),
      "UNAVAILABLE");
  const absl::Status plaintext_status = server.Connect({.token = token})->Tables().status();
  EXPECT_TRUE(absl::StrContains(plaintext_status.message(), "TLS")) << plaintext_status;
  EXPECT_EQ(HttpGet(server.metrics_address(), "/livez").status, 200);
  EXPECT_EQ(HttpGet(server.metrics_address(), "/readyz").status, 200);
}

TEST_F(TlsTest, MutualTlsAcceptsOnlyConfiguredCaAcrossRotation) {
  const TestServer server(SetUpTlsFlags("--tls-client-ca", dir_ / "now/ca.crt"));
  const auto can_connect = [&](const ClientOptions& options) {
    return server.Connect(options)->Tables().ok();
  };
  EXPECT_FALSE(can_connect({.ca_file = dir_ / "old/ca.crt"}));
  EXPECT_FALSE(can_connect(MakeAliceOptions("old", "new")));
  const auto alice = server.Connect(MakeAliceOptions("old", "old"));
  ASSERT_EQ(CreateTable(*alice), absl::OkStatus());

  ActivateCertificates("new");
  EXPECT_TRUE(WaitUntil([&] { return can_connect(MakeAliceOptions("new", "new")); }));
  EXPECT_FALSE(can_connect(MakeAliceOptions("new", "old")));
  EXPECT_FALSE(can_connect(MakeAliceOptions("old", "new")));
  ASSERT_TRUE(LoadRandomRows(*alice, 1, 1).ok())
      << "existing connections must survive the rotation";
  EXPECT_EQ(alice->Loads("t").value().at(0).author, "alice");
}

TEST_F(TlsTest, InvalidFilesFailStartup) {
  const std::vector<std::string> valid_flags = SetUpTlsFlags("--listen", "127.0.0.1:0");
  for (const auto& [flag, file] : {std::pair("--tls-key", "new/server.key"),
                                   {"--tls-cert", "absent"},
                                   {"--tls-client-ca", "old/ca.key"}}) {
    std::vector<std::string> command = {GetZipperdPath(), "--data-dir", dir_ / "data",
                                        "--metrics-listen", "off"};
    command.insert(command.end(), valid_flags.begin(), valid_flags.end());
    command.insert(command.end(), {flag, dir_ / file});
    const ProcessResult result = RunProgram(command);
    EXPECT_EQ(result.exit_code, 2);
    EXPECT_TRUE(absl::StrContains(result.err, flag)) << result.err;
  }
}

class MemoryTest : public testing::Test {
 protected:
  static constexpr uint64_t kMemoryLimit = uint64_t{128} << 20;

  struct LoadShape {
    size_t load_count = 0;
    size_t table_count = 1;
    size_t row_count = 0;  // Of each load.
    size_t value_bytes = 0;
    size_t block_bytes = kBlockBytes;
  };

  MemoryTest() {
    std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): runs must repeat.
    for (char& c : random_text_) c = static_cast<char>('0' + (random() % 64));
  }

  void ExpectPeakWithinLimit(std::string_view operation) const {
    const uint64_t peak_mib = server_.process().GetPeakMemoryBytes() >> 20;
    std::cout << "peak after " << operation << ": " << peak_mib << " MiB\n";
    // A sanitizer's overhead would count toward peak memory.
    if (std::string_view(ZIPPER_SANITIZE).empty()) {
      EXPECT_LE(peak_mib, (kMemoryLimit + (kMemoryLimit / 4)) >> 20) << operation;
    }
  }

  // Returns poorly compressible text that depends on `index`.
  std::string_view GetValue(uint64_t index, size_t size) const {
    return std::string_view(random_text_)
        .substr(index * 2654435761 % (random_text_.size() - size), size);
  }

  // Sends unsorted keys that no other `load_index` has.
  absl::Status SendRows(LoadStream& load, const LoadShape& shape, size_t load_index) const {
    const uint64_t end = (load_index + 1) * shape.row_count;
    for (uint64_t row = load_index * shape.row_count; row < end;) {
      RowBlock block{.values = Block(2)};
      for (; row < end && block.rows * (shape.value_bytes + 30) < shape.block_bytes;
           ++row, ++block.rows) {
        block.values[0].Append(Value::Text(absl::StrCat(absl::Hex(row * 0x9E3779B97F4A7C15))));
        block.values[1].Append(Value::Text(GetValue(row, shape.value_bytes)));
      }
      ZIPPER_RETURN_IF_ERROR(load.Add(std::move(block)));
    }
    return absl::OkStatus();
  }

  void CheckConcurrentLoads(const LoadShape& shape) {
    for (size_t i = 0; i < shape.table_count; ++i) {
      ASSERT_EQ(CreateTable(*client_, absl::StrCat("t", i)), absl::OkStatus());
    }
    const auto run_load = [&](size_t index) {
      const auto client = server_.Connect();
      ZIPPER_ASSIGN_OR_RETURN(
          const auto load, client->BeginLoad(absl::StrCat("t", index % shape.table_count), spec_));
      ZIPPER_RETURN_IF_ERROR(SendRows(*load, shape, index));
      return load->Finish().status();
    };
    std::vector<std::future<absl::Status>> results(shape.load_count);
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = std::async(std::launch::async, run_load, i);
    }
    for (std::future<absl::Status>& result : results) EXPECT_EQ(result.get(), absl::OkStatus());
    ExpectPeakWithinLimit("loads");
    const VerifyReport report = client_->Verify("t0").value();
    EXPECT_EQ(report.fault_count, 0);
    EXPECT_EQ(report.keys, shape.load_count / shape.table_count * shape.row_count);
  }

  TestServer server_{{"--memory", absl::StrCat(kMemoryLimit)}};
  const std::unique_ptr<Client> client_ = server_.Connect();
  const LoadSpec spec_{.columns = {"k", "v"}, .date = "2021-01-01"};
  std::string random_text_ = std::string(size_t{4} << 20, ' ');
};

TEST_F(MemoryTest, LargeLoadStaysWithinMemoryLimit) {
  constexpr size_t kValueBytes = 184;  // Plus a 16-byte key.
  constexpr uint64_t kRowCount = 10 * kMemoryLimit / 200;
  ASSERT_TRUE(CreateTable(*client_).ok());
  ASSERT_EQ(LoadRandomRows(*client_, kRowCount, kValueBytes).status(), absl::OkStatus());
  uint64_t row_count = 0;
  const auto count_rows = [&](VersionBlock& block) {
    row_count += block.size();
    return absl::OkStatus();
  };
  EXPECT_EQ(client_->Scan("t", {}, count_rows), absl::OkStatus());
  EXPECT_EQ(row_count, kRowCount);
  ExpectPeakWithinLimit("load and scan");
}

TEST_F(MemoryTest, ConcurrentLoadsOfOneTableStayWithinMemoryLimit) {
  CheckConcurrentLoads({.load_count = 24, .row_count = 10'000, .value_bytes = 1000});
}

TEST_F(MemoryTest, ConcurrentLoadsOfManyTablesStayWithinMemoryLimit) {
  CheckConcurrentLoads(
      {.load_count = 64, .table_count = 64, .row_count = 5000, .value_bytes = 1000});
}

TEST_F(MemoryTest, ConcurrentLoadsOfLargeRowsStayWithinMemoryLimit) {
  CheckConcurrentLoads({.load_count = 24,
                        .table_count = 4,
                        .row_count = 16,
                        .value_bytes = size_t{1} << 20,
                        .block_bytes = size_t{2} << 20});
}

TEST_F(MemoryTest, ConcurrentLookupStreamsStayWithinMemoryLimit) {
  const LoadShape shape{.load_count = 1, .row_count = 40'000, .value_bytes = 100};
  CheckConcurrentLoads(shape);
  KeyBlock keys{.rows = shape.row_count, .keys = Block(1)};
  for (uint64_t row = 0; row < keys.rows; ++row) {
    keys.keys[0].Append(Value::Text(absl::StrCat(absl::Hex(row * 0x9E3779B97F4A7C15))));
  }
  constexpr size_t kBlockCount = 3;
  const auto count_results = [&] {
    size_t sent_block_count = 0;
    size_t result_count = 0;
    const auto get_next_block = [&](KeyBlock& block) {
      block = keys;
      return sent_block_count++ < kBlockCount;
    };
    const auto count_block = [&](VersionBlock& block) {
      result_count += block.size();
      return absl::OkStatus();
    };
    EXPECT_EQ(server_.Connect()->AsOf("t0", {}, get_next_block, count_block), absl::OkStatus());
    return result_count;
  };
  std::vector<std::future<size_t>> results(64);
  for (std::future<size_t>& result : results)
    result = std::async(std::launch::async, count_results);
  for (std::future<size_t>& result : results) EXPECT_EQ(result.get(), kBlockCount * keys.rows);
  ExpectPeakWithinLimit("lookups");
}

TEST_F(MemoryTest, IdleLoadsDoNotBlockOtherLoads) {
  ASSERT_TRUE(CreateTable(*client_).ok());
  const LoadShape shape{.row_count = 4000, .value_bytes = 1000};
  std::vector<std::unique_ptr<LoadStream>> idle_loads;
  for (size_t i = 0; i < 16; ++i) {
    idle_loads.push_back(client_->BeginLoad("t", spec_).value());
    // Half of them never send a block.
    if (i % 2 == 1) continue;
    ASSERT_EQ(SendRows(*idle_loads.back(), shape, i), absl::OkStatus());
  }
  EXPECT_EQ(LoadRandomRows(*client_, 20'000, 1000, "2021-01-02").status(), absl::OkStatus());
  EXPECT_EQ(idle_loads[14]->Finish().value().inserted, shape.row_count);
  idle_loads.clear();
  EXPECT_TRUE(WaitUntil([&] { return GetMetric(server_, "zipper_staging_bytes") == "0"; }));
  ExpectPeakWithinLimit("loads");
}

// Key "a" has a version of 1 MiB for each of 300 days. They differ only in their last bytes, so
// every comparison reads them completely.
class LargeHistoryTest : public MemoryTest {
 protected:
  static constexpr size_t kVersionCount = 300;
  static constexpr size_t kVersionsPerLoad = 5;

  std::string MakeValue(size_t index) const {
    return absl::StrCat(std::string(GetValue(0, size_t{1} << 20)), 1000 + index);
  }

  void SetUp() override {
    ASSERT_TRUE(CreateTable(*client_).ok());
    for (size_t index = 0; index < kVersionCount;) {
      RowBlock block{.values = Block(2)};
      for (; block.rows < kVersionsPerLoad; ++block.rows, ++index) {
        block.values[0].Append(Value::Text("a"));
        block.values[1].Append(Value::Text(MakeValue(index)));
        block.times.Append(Value::Text(
            absl::FormatCivilTime(absl::CivilDay(2020, 1, 1) + static_cast<int64_t>(index))));
      }
      const auto load = client_->BeginLoad("t", {.columns = {"k", "v"}}).value();
      ASSERT_EQ(load->Add(std::move(block)), absl::OkStatus());
      ASSERT_EQ(load->Finish().status(), absl::OkStatus());
    }
    ExpectPeakWithinLimit("loads");
  }

  void ExpectAllVersions(const ScanSpec& spec) const {
    size_t index = 0;
    const auto check_block = [&](VersionBlock& block) {
      for (size_t row = 0; row < block.size(); ++row, ++index) {
        EXPECT_TRUE(block.values[1][row].text == MakeValue(index)) << index;
        if (spec.projection.previous.empty() || index == 0) continue;
        EXPECT_TRUE(block.values[2][row].text == MakeValue(index - 1)) << index;
      }
      return absl::OkStatus();
    };
    EXPECT_EQ(client_->Scan("t", spec, check_block), absl::OkStatus());
    EXPECT_EQ(index, kVersionCount);
  }

  size_t CountChanges(const ChangesSpec& spec) const {
    size_t change_count = 0;
    const auto count_changes = [&](ChangeBlock& block) {
      change_count += block.size();
      return absl::OkStatus();
    };
    EXPECT_EQ(client_->Changes("t", spec, count_changes), absl::OkStatus());
    return change_count;
  }
};

TEST_F(LargeHistoryTest, ReadsStayWithinMemoryLimit) {
  EXPECT_EQ(client_->Verify("t").value().fault_count, 0);
  ExpectPeakWithinLimit("verify");
  ExpectAllVersions({.selection = {.key_prefix = {"a"}}});
  ExpectPeakWithinLimit("history");
  ExpectAllVersions({.projection = {.previous = {"v"}}});
  ExpectPeakWithinLimit("export --previous");
  EXPECT_EQ(CountChanges({.load = LoadNumber{1}}), kVersionsPerLoad);
  EXPECT_EQ(CountChanges({.from = "2020-01-01"}), kVersionCount);
  ExpectPeakWithinLimit("changes");
}

TEST_F(LargeHistoryTest, WritesStayWithinMemoryLimit) {
  RepairSpec repair;
  for (size_t i = 1; i < kVersionCount / kVersionsPerLoad; ++i)
    repair.loads.push_back(LoadNumber{i});
  EXPECT_EQ(client_->Undo("t", repair).value().withdrawn, kVersionCount - kVersionsPerLoad);
  ExpectPeakWithinLimit("undo");
  ASSERT_EQ(client_->Redo("t", repair).status(), absl::OkStatus());
  ExpectPeakWithinLimit("redo");
  const PruneSpec prune{.before = "2021-01-01", .archive = true};
  EXPECT_EQ(client_->Prune("t", prune).value().versions, kVersionCount - 1);
  ExpectPeakWithinLimit("prune --archive");
  EXPECT_EQ(client_->Verify("t").value().fault_count, 0);
  ExpectPeakWithinLimit("verify of the archive");
  EXPECT_EQ(client_->Unarchive("t").value().versions, kVersionCount - 1);
  ExpectPeakWithinLimit("unarchive");
  ExpectAllVersions({});
  ASSERT_EQ(client_->Prune("t", {.before = "2020-06-01", .archive = true}).status(),
            absl::OkStatus());
  EXPECT_EQ(client_->Erase("t", {"a"}).value().keys, 1);
  ExpectPeakWithinLimit("erase");
}

}  // namespace
}  // namespace zipper::test
