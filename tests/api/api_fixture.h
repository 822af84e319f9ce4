// The fixture of the API tests. It starts a server, unless ZIPPER_TEST_SERVERS lists the nodes of a
// running cluster. In that case writes go to the nodes round-robin, and each test reads from one
// node.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "model/error.h"
#include "tests/support/raw_client.h"
#include "tests/support/test_server.h"

#include <gtest/gtest.h>

namespace zipper::test {

enum class LoadMethod { kApplyDelta, kStream };
inline constexpr std::array kLoadMethods = {LoadMethod::kApplyDelta, LoadMethod::kStream};

inline std::string GetLoadMethodName(const testing::TestParamInfo<LoadMethod>& method) {
  return method.param == LoadMethod::kStream ? "Stream" : "ApplyDelta";
}

// A row is its cells joined by "|", with \N for NULL and ? for a cell that is not sent. A delete is
// only its key. Either may be followed by "@TIME" or "@START..END", and then by "#ORDER".
struct TestLoad {
  std::vector<std::string> upserts;
  std::vector<std::string> deletes;
  LoadSpec spec;  // `columns` is ignored.
};

// Day 1 is 2021-01-01.
std::string FormatDay(int day);

class ApiTest : public testing::Test {
 protected:
  ApiTest();
  ~ApiTest() override;

  // Creates `table_`, by default with the key k and the column v.
  void CreateTable(const Schema& schema = {.columns = {{"k"}, {"v"}}, .key = {"k"}});
  absl::StatusOr<Receipt> ApplyLoad(LoadMethod method, const TestLoad& load);
  // Calls `method` with a JSON request that consists of `members` and "table".
  RawReply CallMethod(const std::string& method, const std::string& members,
                      const Headers& headers = {});
  // Returns the scanned versions, such as "k|A[1,3) k|B[3,)", or the error's reason. Timestamps are
  // formatted in full.
  std::string ScanVersions(const ScanSpec& spec = {});
  std::vector<int64_t> ScanSurrogateKeys();
  const std::string& GetNextAddress();

  std::optional<TestServer> server_;
  std::vector<std::string> addresses_;
  std::string address_;  // The node that `client_` is connected to.
  std::unique_ptr<Client> client_;
  std::string table_;
  Schema schema_;

 private:
  absl::StatusOr<Receipt> LoadWithApplyDelta(const TestLoad& load);
  absl::StatusOr<Receipt> LoadWithStream(const TestLoad& load);
  std::vector<std::string> GetInputColumns(const LoadSpec& spec) const;

  size_t address_index_ = 0;
};

}  // namespace zipper::test
