#include "tests/support/process.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <stdexcept>
#include <thread>

#include "tests/support/temp_dir.h"

namespace zipper::test {
namespace {

std::vector<char*> ToCStringArray(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> BuildEnvironment(const std::vector<std::string>& overrides) {
  std::vector<std::string> environment = overrides;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    bool keep = !text.starts_with("ZIPPER_") && !text.starts_with("ZIPPERD_");
    for (const std::string& override_entry : overrides) {
      keep = keep && !override_entry.starts_with(text.substr(0, text.find('=') + 1));
    }
    if (keep) environment.emplace_back(text);
  }
  return environment;
}

pid_t SpawnChild(std::vector<std::string> command, const RunOptions& options,
                 const TempDir& stream_directory) {
  std::vector<std::string> environment = BuildEnvironment(options.environment);
  const std::vector<char*> argv = ToCStringArray(command);
  const std::vector<char*> envp = ToCStringArray(environment);
  const std::vector<std::string> stream_paths = {stream_directory / "in", stream_directory / "out",
                                                 stream_directory / "err"};
  const pid_t pid = fork();
  if (pid != 0) return pid;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int fd = 0; fd < 3; ++fd)
    dup2(open(stream_paths[fd].c_str(), fd == 0 ? O_RDONLY : O_WRONLY), fd);
  closefrom(3);
  std::signal(SIGPIPE, SIG_DFL);
  if (options.working_directory.empty() || chdir(options.working_directory.c_str()) == 0) {
    execvpe(argv[0], argv.data(), envp.data());
  }
  _exit(127);
}

}  // namespace

std::string GetZipperPath() { return ZIPPER_BIN_DIR "/zipper"; }
std::string GetZipperdPath() { return ZIPPER_BIN_DIR "/zipperd"; }
std::string GetSourcePath(std::string_view relative_path) {
  return ZIPPER_SOURCE_DIR "/" + std::string(relative_path);
}

struct Process::State {
  TempDir stream_directory;
  std::atomic<pid_t> pid = 0;
  std::atomic<int> exit_code = -1;
  // PR_SET_PDEATHSIG kills the child when the forking thread exits, so that thread must outlive the
  // child.
  std::thread parent_thread;
};

Process::Process(const std::vector<std::string>& command, const RunOptions& options)
    : state_(std::make_unique<State>()) {
  state_->stream_directory.WriteFile("in", options.input);
  state_->stream_directory.WriteFile("out", "");
  state_->stream_directory.WriteFile("err", "");
  state_->parent_thread = std::thread([&command, &options, &state = *state_] {
    const pid_t child = SpawnChild(command, options, state.stream_directory);
    state.pid = child;
    state.pid.notify_all();
    int status = W_EXITCODE(127, 0);
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    state.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  });
  state_->pid.wait(0);
}

Process::~Process() {
  SendSignal(SIGKILL);
  if (state_->parent_thread.joinable()) state_->parent_thread.join();
}

pid_t Process::pid() const { return state_->pid; }
bool Process::running() const { return state_->exit_code < 0; }
std::string Process::out() const { return ReadFile(state_->stream_directory / "out"); }
std::string Process::err() const { return ReadFile(state_->stream_directory / "err"); }

void Process::SendSignal(int signal) const {
  if (pid() > 0 && running()) kill(pid(), signal);
}

ProcessResult Process::Wait() {
  if (state_->parent_thread.joinable()) state_->parent_thread.join();
  return {state_->exit_code, out(), err()};
}

uint64_t Process::GetPeakMemoryBytes() const {
  const std::string status = ReadFile("/proc/" + std::to_string(pid()) + "/status");
  constexpr std::string_view kLabel = "VmHWM:";
  return std::stoull(status.substr(status.find(kLabel) + kLabel.size())) * 1024;
}

ProcessResult RunProgram(const std::vector<std::string>& command, const RunOptions& options) {
  return Process(command, options).Wait();
}

bool WaitUntil(const std::function<bool()>& condition, int timeout_seconds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(timeout_seconds);
  for (int delay_ms = 2; !condition(); delay_ms = std::min(delay_ms + 2, 100)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(delay_ms));
  }
  return true;
}

int FindFreePort() {
  const int socket_fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic_address = reinterpret_cast<sockaddr*>(&address);
  const bool bound = bind(socket_fd, generic_address, size) == 0 &&
                     getsockname(socket_fd, generic_address, &size) == 0;
  close(socket_fd);
  if (!bound) throw std::runtime_error("cannot bind a loopback port");
  return ntohs(address.sin_port);
}

}  // namespace zipper::test
