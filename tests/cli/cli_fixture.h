// Runs the `zipper` binary against a real server, in a temporary working directory.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "tests/support/test_server.h"

namespace zipper::test {

class CliTest : public testing::Test {
 protected:
  RunOptions MakeRunOptions(const std::string& input = "") const {
    return {input, {"ZIPPER_SERVER=" + server().address()}, dir().path()};
  }

  // `command_line` is split at spaces.
  ProcessResult RunCli(const std::string& command_line, const std::string& input = "") const {
    std::vector<std::string> command = absl::StrSplit(command_line, ' ', absl::SkipEmpty());
    command.insert(command.begin(), GetZipperPath());
    return RunProgram(command, MakeRunOptions(input));
  }

  // Expects exit code 0, and returns stdout.
  std::string RunCliOk(const std::string& command_line, const std::string& input = "") const {
    const ProcessResult result = RunCli(command_line, input);
    EXPECT_EQ(result.exit_code, 0) << command_line << "\n" << result.err;
    return result.out;
  }
  std::string RunCliWithoutHeader(const std::string& command_line) const {
    return RunCliOk(command_line + " --no-header");
  }

  // Expects `expected_exit_code` and an empty stdout, and returns stderr.
  std::string RunCliExpectingError(const std::string& command_line,
                                   int expected_exit_code = 2) const {
    return RunCliExpectingError(command_line, "", expected_exit_code);
  }
  std::string RunCliExpectingError(const std::string& command_line, const std::string& input,
                                   int expected_exit_code = 2) const {
    const ProcessResult result = RunCli(command_line, input);
    EXPECT_EQ(result.exit_code, expected_exit_code) << command_line << "\n" << result.err;
    EXPECT_EQ(result.out, "") << command_line;
    return result.err;
  }

  // Runs a shell script in which "$0" is the program.
  ProcessResult RunShell(const std::string& script) const {
    return RunProgram({"bash", "-o", "pipefail", "-c", script, GetZipperPath()}, MakeRunOptions());
  }

  // Key 2 (Zhou) changes `dept` twice. Key 10 (Li) is inserted by load 3 and deleted by load 4.
  void LoadStaff() const {
    RunCliOk("create staff --key id --columns id:int,name,dept");
    RunCliOk("apply staff - --date 2018-05-01", "id,name,dept\n2,Zhou,dept2\n");
    RunCliOk("apply staff - --date 2018-06-10", "id,name,dept\n2,Zhou,dept3\n");
    RunCliOk("apply staff - --date 2018-06-15", "id,name,dept\n2,Zhou,dept1\n10,Li,\n");
    RunCliOk("apply staff - --date 2018-07-01 --snapshot", "id,name,dept\n2,Zhou,dept1\n");
  }

  const TestServer& server() const { return server_; }
  const TempDir& dir() const { return dir_; }

 private:
  TestServer server_;
  TempDir dir_;
};

}  // namespace zipper::test
