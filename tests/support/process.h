// Runs child processes for tests.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace zipper::test {

// Return the paths of the built programs, and of a file in the repository.
std::string GetZipperPath();
std::string GetZipperdPath();
std::string GetSourcePath(std::string_view relative_path);

struct RunOptions {
  std::string input;
  // "NAME=value" entries. The child also inherits the test's environment, except ZIPPER_* and
  // ZIPPERD_*.
  std::vector<std::string> environment;
  std::string working_directory;
};

struct ProcessResult {
  int exit_code = 0;  // 128 + N if killed by signal N. 127 if the program could not start.
  std::string out;
  std::string err;
};

// A child process, looked up on PATH. It is killed on destruction, or when the test process dies.
class Process {
 public:
  explicit Process(const std::vector<std::string>& command, const RunOptions& options = {});
  ~Process();

  pid_t pid() const;
  bool running() const;
  void SendSignal(int signal) const;
  ProcessResult Wait();
  // The standard output and standard error written so far.
  std::string out() const;
  std::string err() const;
  // Returns the peak resident set size. REQUIRES: running().
  uint64_t GetPeakMemoryBytes() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

ProcessResult RunProgram(const std::vector<std::string>& command, const RunOptions& options = {});

// Polls until `condition` is true. Returns false after `timeout_seconds`.
bool WaitUntil(const std::function<bool()>& condition, int timeout_seconds = 120);

// Returns a loopback port that is currently free. It is not reserved.
int FindFreePort();

}  // namespace zipper::test
