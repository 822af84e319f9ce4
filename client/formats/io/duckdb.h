// Runs the `duckdb` program as a child process, to decode and encode Parquet.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/formats/io/byte_source.h"

namespace zipper::formats {

// Starts the program on demand, and reuses it for consecutive queries. It uses one thread, reads no
// init file, and neither loads extensions nor spills to disk. Must be owned by a shared_ptr. Not
// thread-safe. REQUIRES: SIGPIPE is ignored.
class DuckDb : public std::enable_shared_from_this<DuckDb> {
 public:
  DuckDb();
  // Waits for the child process to exit.
  ~DuckDb();

  // Ensures that an idle process exists. If the program is missing, the error says what to install.
  absl::Status Start();

  // Runs `COPY (query) TO ... (options)`, and returns the bytes that it
  // writes. The source ends only after the statement has succeeded, and fails otherwise. Destroying
  // it earlier kills the process. Queries that overlap run in separate processes.
  // Fails if `query` or `options` has an ASCII control character.
  absl::StatusOr<std::unique_ptr<ByteSource>> Copy(const std::string& query,
                                                   const std::string& options);

 private:
  class Process;
  class CopySource;

  std::unique_ptr<Process> idle_process_;
};

// Returns the SQL literal of a path through which the child opens this process's `descriptor`. The
// file's own name, which DuckDB could read as a glob, a URL or a Hive partition, never reaches it.
std::string FormatDescriptorLiteral(int descriptor);

}  // namespace zipper::formats
