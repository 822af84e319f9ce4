// The state shared by all commands: the client, the output settings and the exit code.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/flags/options.h"
#include "client/client.h"
#include "client/formats/output/block_writer.h"

namespace zipper::cli {

class Context {
 public:
  // Adds the flags that all commands accept.
  void AddFlags(CLI::App& parser);
  // Creates the client from those flags and the environment. Called before the command runs.
  absl::Status Connect();

  // Fails if stdout cannot take the output format. Called before a command that prints rows, so
  // that a write does not commit and then fail to print its receipt.
  absl::Status PrepareOutput();
  // Ends the child process of Parquet output, if there is one. Called after the command.
  void CloseOutput() { duckdb_.reset(); }

  // Sets the RPC timeout unless --timeout is given. Call it before Connect.
  void set_default_timeout(absl::Duration timeout) { client_options_.timeout = timeout; }

  Client& client() { return *client_; }

  // The format named by --output, else `table` on a terminal, else `csv`.
  formats::OutputFormat output_format() const;
  bool has_explicit_format() const { return !output_.empty(); }
  formats::WriterOptions GetWriterOptions(absl::TimeZone zone) const;
  // Whether the format is `table` and stdout is a terminal, so that bars and timelines can be
  // drawn.
  bool IsTerminalTable() const;
  // Returns a writer to stdout that formats timestamps in `zone`.
  std::unique_ptr<formats::BlockWriter> MakeOutputWriter(
      std::vector<ColumnDef> columns, absl::TimeZone zone = absl::UTCTimeZone()) const;

  // Returns OK if `already_confirmed`, or if the user confirms `prompt_text` on a terminal. Fails
  // without a terminal.
  static absl::Status Confirm(bool already_confirmed, std::string_view prompt_text);

  // Sets the exit code to 1: a lookup found nothing, or verify found a fault.
  void SetNegativeResult() { exit_code_ = 1; }
  int exit_code() const { return exit_code_; }

 private:
  ClientOptions client_options_;
  std::string token_file_;
  std::optional<double> timeout_seconds_;
  std::string output_;
  bool no_header_ = false;
  std::unique_ptr<Client> client_;
  std::shared_ptr<formats::DuckDb> duckdb_ = std::make_shared<formats::DuckDb>();
  int exit_code_ = 0;
};

formats::TextSink MakeStdoutSink();

// Prints `message` to stderr, with control characters escaped.
void PrintMessage(std::string_view message);

}  // namespace zipper::cli
