#include "client/cli/common/context.h"

#include <unistd.h>

#include <cstdlib>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "client/formats/text/terminal_text.h"
#include "model/error.h"
#include "model/secret_file.h"

namespace zipper::cli {
namespace {

std::string GetEnvironmentVariable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return value == nullptr ? "" : value;
}

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  std::string token = ReadSecretFile(path).value_or("");
  absl::StripAsciiWhitespace(&token);
  if (!token.empty()) return token;
  return MakeError(Reason::kBadRequest, "cannot read a token from the first line of ", path);
}

}  // namespace

void Context::AddFlags(CLI::App& parser) {
  AddOption(parser, "--output FORMAT", &output_,
            "The output format. Default: table on a terminal, else csv")
      ->check(MakeChoiceValidator(formats::GetOutputFormatNames()));
  AddOption(parser, "--no-header", &no_header_, "Omit the header line");
  AddOption(parser, "--server HOST:PORT", &client_options_.server,
            "The server's address. Default: 127.0.0.1:50051")
      ->envname("ZIPPER_SERVER");
  AddOption(parser, "--tls", &client_options_.tls, "Use TLS with the system's root certificates")
      ->envname("ZIPPER_TLS");
  AddOption(parser, "--tls-ca FILE", &client_options_.ca_file,
            "Use TLS with these root certificates")
      ->envname("ZIPPER_TLS_CA");
  AddOption(parser, "--tls-cert FILE", &client_options_.cert_file,
            "The client certificate for mutual TLS")
      ->envname("ZIPPER_TLS_CERT");
  AddOption(parser, "--tls-key FILE", &client_options_.key_file,
            "The client certificate's private key")
      ->envname("ZIPPER_TLS_KEY");
  AddOption(parser, "--token-file FILE", &token_file_,
            "Overrides $ZIPPER_TOKEN with the first line of this file")
      ->envname("ZIPPER_TOKEN_FILE");
  AddOption(parser, "--timeout SECONDS", &timeout_seconds_, "The timeout of each RPC");
}

absl::Status Context::Connect() {
  if (token_file_.empty()) {
    client_options_.token =
        std::string(absl::StripAsciiWhitespace(GetEnvironmentVariable("ZIPPER_TOKEN")));
  } else {
    ZIPPER_ASSIGN_OR_RETURN(client_options_.token, ReadToken(token_file_));
  }
  if (timeout_seconds_) {
    if (*timeout_seconds_ <= 0) {
      return MakeError(Reason::kBadRequest, "--timeout must be greater than 0");
    }
    client_options_.timeout = absl::Seconds(*timeout_seconds_);
  }
  ZIPPER_ASSIGN_OR_RETURN(client_, Client::Connect(client_options_));
  return absl::OkStatus();
}

absl::Status Context::PrepareOutput() {
  if (output_format() != formats::OutputFormat::kParquet) return absl::OkStatus();
  if (isatty(STDOUT_FILENO) == 0) return duckdb_->Start();
  return MakeError(Reason::kBadRequest,
                   "--output parquet is binary; redirect standard output to a file or a pipe");
}

formats::OutputFormat Context::output_format() const {
  return formats::FindOutputFormat(output_).value_or(
      isatty(STDOUT_FILENO) != 0 ? formats::OutputFormat::kTable : formats::OutputFormat::kCsv);
}

bool Context::IsTerminalTable() const {
  return output_format() == formats::OutputFormat::kTable && isatty(STDOUT_FILENO) != 0;
}

formats::WriterOptions Context::GetWriterOptions(absl::TimeZone zone) const {
  return {.format = output_format(),
          .header = !no_header_,
          .zone = zone,
          .color = IsTerminalTable() && GetEnvironmentVariable("NO_COLOR").empty() &&
                   GetEnvironmentVariable("TERM") != "dumb",
          .duckdb = duckdb_};
}

std::unique_ptr<formats::BlockWriter> Context::MakeOutputWriter(std::vector<ColumnDef> columns,
                                                                absl::TimeZone zone) const {
  return formats::MakeBlockWriter(std::move(columns), GetWriterOptions(zone), MakeStdoutSink());
}

absl::Status Context::Confirm(bool already_confirmed, std::string_view prompt_text) {
  if (already_confirmed) return absl::OkStatus();
  if (isatty(STDIN_FILENO) == 0 || isatty(STDERR_FILENO) == 0) {
    return MakeError(Reason::kBadRequest, ToAbsl(prompt_text), " Pass --yes to confirm.");
  }
  std::string prompt;
  formats::AppendForTerminal(prompt_text, prompt);
  std::cerr << prompt << " [y/N] ";
  std::string response;
  std::getline(std::cin, response);
  response = absl::AsciiStrToLower(absl::StripAsciiWhitespace(response));
  if (response == "y" || response == "yes") return absl::OkStatus();
  return MakeError(Reason::kCancelled, "nothing was changed");
}

formats::TextSink MakeStdoutSink() {
  return formats::MakeDescriptorSink(STDOUT_FILENO, "standard output");
}

void PrintMessage(std::string_view message) {
  std::string text;
  for (const absl::string_view line : absl::StrSplit(ToAbsl(message), '\n')) {
    formats::AppendForTerminal(ToStd(line), text);
    text += '\n';
  }
  std::cerr << text;
}

}  // namespace zipper::cli
