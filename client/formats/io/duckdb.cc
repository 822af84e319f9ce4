#include "client/formats/io/duckdb.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <utility>
#include <vector>

#include "client/formats/io/descriptor.h"
#include "model/error.h"

namespace zipper::formats {
namespace {

// Earlier versions silently truncate nanoseconds.
constexpr const char* kInstallAdvice =
    "Parquet needs the duckdb program, version 2.0 or later, on PATH; install it with `pip install "
    "duckdb-cli`, or from https://duckdb.org";

// Caches are off, because descriptor paths are reused for other files. Prefetching is off, because
// it holds whole row groups in memory. More threads would buffer rows to restore their order. One
// thread keeps it without preserve_insertion_order, which ROW_GROUP_SIZE_BYTES requires to be off.
constexpr const char* kSessionSettings =
    "SET autoinstall_known_extensions = false; SET autoload_known_extensions = false; "
    "SET temp_directory = ''; SET memory_limit = '2GiB'; SET enable_external_file_cache = false; "
    "SET read_ahead_depth = 0; SET disable_parquet_prefetching = true; "
    "SET threads = 1; SET preserve_insertion_order = false;";

// The line that the child prints after each script. With -bail, an error ends the child instead.
constexpr const char* kCompletionMarker = "zipper-script-completed";

absl::Status MakeSystemCallError(const char* operation, int error_number = errno) {
  return MakeError(Reason::kStorageFailure, "cannot ", operation,
                   " for duckdb: ", std::strerror(error_number));
}

struct Pipe {
  Descriptor read_end;
  Descriptor write_end;
};

absl::StatusOr<Pipe> CreatePipe() {
  std::array<int, 2> descriptors{};
  if (pipe2(descriptors.data(), O_CLOEXEC) != 0) return MakeSystemCallError("create a pipe");
  return Pipe{Descriptor(descriptors[0]), Descriptor(descriptors[1])};
}

// Returns the environment without Zipper's variables, which hold credentials. With TZ=UTC, the text
// of a nested timestamp is the same on every machine.
std::vector<const char*> MakeChildEnvironment() {
  std::vector<const char*> variables = {"TZ=UTC"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (!variable.starts_with("ZIPPER") && !variable.starts_with("TZ=")) {
      variables.push_back(*entry);
    }
  }
  variables.push_back(nullptr);
  return variables;
}

// Starts the program with `streams` as its descriptors 0 to 2. It gets its own session, so that one
// signal reaches both a launcher script and the program that it starts.
absl::StatusOr<pid_t> SpawnDuckDb(const std::array<int, 3>& streams) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < std::ssize(streams); ++i) {
    posix_spawn_file_actions_adddup2(&actions, streams.at(i), i);
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, streams.size());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t default_signals;
  sigfillset(&default_signals);
  posix_spawnattr_setsigdefault(&attributes, &default_signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
  const auto arguments =
      std::to_array<const char*>({"duckdb", "-no-init", "-no-agent", "-batch", "-bail", nullptr});
  pid_t pid = 0;
  const int error_number =
      posix_spawnp(&pid, arguments[0], &actions, &attributes, const_cast<char**>(arguments.data()),
                   const_cast<char**>(MakeChildEnvironment().data()));
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error_number == ENOENT) return MakeError(Reason::kNotConfigured, kInstallAdvice);
  if (error_number != 0) return MakeSystemCallError("start a process", error_number);
  return pid;
}

}  // namespace

// A child that runs one script at a time from its standard input.
class DuckDb::Process {
 public:
  static absl::StatusOr<std::unique_ptr<Process>> Spawn() {
    ZIPPER_ASSIGN_OR_RETURN(Pipe input, CreatePipe());
    ZIPPER_ASSIGN_OR_RETURN(Pipe output, CreatePipe());
    auto process = std::make_unique<Process>();
    process->error_log_ = Descriptor(memfd_create("duckdb-stderr", MFD_CLOEXEC));
    if (process->error_log_.get() < 0) return MakeSystemCallError("create a log");
    ZIPPER_ASSIGN_OR_RETURN(
        process->pid_,
        SpawnDuckDb({input.read_end.get(), output.write_end.get(), process->error_log_.get()}));
    process->input_ = std::move(input.write_end);
    process->output_ = std::move(output.read_end);
    return process;
  }

  ~Process() {
    if (pid_ != 0) WaitForExit();
  }

  // A failed write means that the child has exited, which ReadOutput reports.
  void Submit(const std::string& script) {
    is_running_script_ = true;
    output_text_.clear();
    dprintf(input_.get(), "%s\n.print %s\n", script.c_str(), kCompletionMarker);
  }

  // Blocks until the child prints or exits. Fails if it has exited.
  absl::Status ReadOutput() {
    std::array<char, 512> buffer{};
    const ssize_t size = TEMP_FAILURE_RETRY(read(output_.get(), buffer.data(), buffer.size()));
    if (size <= 0) return MakeExitError();
    output_text_.append(buffer.data(), size);
    is_running_script_ = !output_text_.ends_with(absl::StrCat(kCompletionMarker, "\n"));
    return absl::OkStatus();
  }

  bool is_running_script() const { return is_running_script_; }
  int output_descriptor() const { return output_.get(); }

 private:
  // Returns the status of waitpid. An idle child exits at the end of its input.
  int WaitForExit() {
    if (is_running_script_) kill(-pid_, SIGKILL);
    input_ = Descriptor();
    int wait_status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid_, &wait_status, 0));
    pid_ = 0;
    return wait_status;
  }

  absl::Status MakeExitError() {
    is_running_script_ = false;
    const int wait_status = pid_ == 0 ? 0 : WaitForExit();
    std::array<char, 400> log{};
    const ssize_t size = pread(error_log_.get(), log.data(), log.size(), 0);
    std::string message(log.data(), size < 0 ? 0 : size);
    message.resize(std::min(message.find('\n'), message.size()));
    if (!message.empty()) return MakeError(Reason::kBadRow, "duckdb: ", message);
    return WIFSIGNALED(wait_status)
               ? MakeError(Reason::kStorageFailure, "duckdb was killed by signal ",
                           WTERMSIG(wait_status))
               : MakeError(Reason::kStorageFailure, "duckdb exited early with code ",
                           WEXITSTATUS(wait_status));
  }

  pid_t pid_ = 0;
  Descriptor input_;
  Descriptor output_;
  Descriptor error_log_;
  std::string output_text_;
  bool is_running_script_ = false;
};

// Reads the pipe that a COPY writes. This process keeps the write end open for the child to reopen,
// so the data ends with the script's completion, and never with the pipe's.
class DuckDb::CopySource final : public ByteSource {
 public:
  CopySource(std::shared_ptr<DuckDb> owner, Pipe pipe)
      : owner_(std::move(owner)),
        process_(std::move(owner_->idle_process_)),
        pipe_(std::move(pipe)) {}

  absl::StatusOr<size_t> Read(char* out, size_t size) override {
    while (true) {
      const ssize_t count = read(pipe_.read_end.get(), out, size);
      if (count > 0) {
        position_ += count;
        return count;
      }
      if (errno != EAGAIN) return MakeSystemCallError("read a pipe");
      if (process_ == nullptr) return 0;
      auto requests =
          std::to_array<pollfd>({{.fd = process_->output_descriptor(), .events = POLLIN},
                                 {.fd = pipe_.read_end.get(), .events = POLLIN}});
      if (poll(requests.data(), requests.size(), -1) <= 0 || requests[0].revents == 0) continue;
      ZIPPER_RETURN_IF_ERROR(process_->ReadOutput());
      if (!process_->is_running_script()) owner_->idle_process_ = std::move(process_);
    }
  }
  uint64_t position() const override { return position_; }

 private:
  const std::shared_ptr<DuckDb> owner_;
  std::unique_ptr<Process> process_;  // Null once the statement has succeeded.
  const Pipe pipe_;
  uint64_t position_ = 0;
};

DuckDb::DuckDb() = default;
DuckDb::~DuckDb() = default;

absl::Status DuckDb::Start() {
  if (idle_process_ != nullptr) return absl::OkStatus();
  ZIPPER_ASSIGN_OR_RETURN(std::unique_ptr<Process> process, Process::Spawn());
  process->Submit(kSessionSettings);
  while (process->is_running_script()) {
    if (const absl::Status status = process->ReadOutput(); !status.ok()) {
      return MakeError(Reason::kNotConfigured, kInstallAdvice, " (", status.message(), ")");
    }
  }
  idle_process_ = std::move(process);
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<ByteSource>> DuckDb::Copy(const std::string& query,
                                                         const std::string& options) {
  // The child fills the pipe while this process parses the previous chunk.
  constexpr int kPipeBytes = 1 << 20;
  // The program's shell splits its input into lines and commands before it parses SQL's quotes.
  if (std::ranges::any_of(query + options, [](unsigned char byte) { return byte < ' '; })) {
    return MakeError(Reason::kBadRequest,
                     "the name or type of a Parquet column has a control character");
  }
  ZIPPER_RETURN_IF_ERROR(Start());
  ZIPPER_ASSIGN_OR_RETURN(Pipe pipe, CreatePipe());
  fcntl(pipe.read_end.get(), F_SETFL, O_NONBLOCK);
  fcntl(pipe.read_end.get(), F_SETPIPE_SZ, kPipeBytes);
  idle_process_->Submit(absl::StrCat("COPY (", query, ") TO ",
                                     FormatDescriptorLiteral(pipe.write_end.get()),
                                     " (USE_TMP_FILE false, ", options, ");"));
  return std::make_unique<CopySource>(shared_from_this(), std::move(pipe));
}

std::string FormatDescriptorLiteral(int descriptor) {
  // Inherited descriptors would not do: the launcher of PyPI's package closes them.
  return absl::StrCat("'/proc/", getpid(), "/fd/", descriptor, "'");
}

}  // namespace zipper::formats
