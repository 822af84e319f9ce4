#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <iostream>

#include "absl/synchronization/mutex.h"
#include "model/error.h"
#include "server/flags.h"
#include "server/monitoring/log.h"
#include "server/server.h"
#include "storage/store.h"

// Makes jemalloc return freed memory promptly, so that resident memory stays near --memory.
extern "C" {
const char* malloc_conf =
    "background_thread:true,dirty_decay_ms:5000,muzzy_decay_ms:0,narenas:2,thp:always";
}

namespace zipper::server {
namespace {

// Partly used huge pages waste about 35 MiB, which is too much for a smaller --memory.
constexpr uint64_t kMinMemoryForHugePages = uint64_t{512} << 20;

// Raises the soft limit on file descriptors to the hard limit. The usual soft limit of 1,024 exists
// for programs that call select(), which this one does not.
void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

int RestoreBackup(const CommandLine& command_line) {
  const storage::StoreOptions& options = command_line.options.store;
  const absl::StatusOr<BackupResult> result =
      command_line.table.empty()
          ? storage::Store::RestoreBackup(options, command_line.backup_number)
          : storage::Store::RestoreTable(options, command_line.table, command_line.backup_number);
  if (!result.ok()) {
    std::cerr << "zipperd restore: " << AddFlagNames(result.status()).message() << "\n";
    return 2;
  }
  std::cout << "restored backup " << result->backup << " (" << result->tables
            << (result->tables == 1 ? " table" : " tables") << ") into " << options.data_dir
            << "\n";
  for (const BackupResult::MissingTable& missing : result->missing_tables) {
    std::cout << "table " << missing.table << " is from backup " << missing.backup
              << ", the last that contains it\n";
  }
  for (const BackupResult::Failure& failure : result->failures) {
    std::cerr << "zipperd restore: table " << failure.table << ": " << failure.message << "\n";
  }
  return result->failures.empty() ? 0 : 1;
}

int RunCommand(const CommandLine& command_line) {
  // Only this user may access data, backups and archives.
  umask(S_IRWXG | S_IRWXO);
  if (command_line.options.store.memory_bytes < kMinMemoryForHugePages) {
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  }
  RaiseDescriptorLimit();
  InitLogging(command_line.options.log_format, command_line.options.log_level);
  if (command_line.restore) return RestoreBackup(command_line);
  if (const absl::Status status = RunServer(command_line.options); !status.ok()) {
    Log(LogLevel::kError, "cannot_start",
        {{"reason", ReasonOf(status)}, {"message", ToStd(AddFlagNames(status).message())}});
    return 2;
  }
  Log(LogLevel::kInfo, "stopped");
  return 0;
}

}  // namespace
}  // namespace zipper::server

int main(int argc, char** argv) {
  // Debian's Abseil build would otherwise track the order of every lock that gRPC acquires.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const auto parsed = zipper::server::ParseFlags(argc, argv);
  const int* exit_code = std::get_if<int>(&parsed);
  return exit_code != nullptr ? *exit_code : zipper::server::RunCommand(std::get<0>(parsed));
}
