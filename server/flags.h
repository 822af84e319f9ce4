// Command-line parsing for zipperd.
#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "server/options.h"

namespace zipper::server {

struct CommandLine {
  ServerOptions options;
  bool restore = false;
  uint64_t backup_number = 0;  // The backup to restore; 0 means the newest.
  std::string table;           // The table to restore; empty for all.
};

// Parses flags, environment variables and the config file, in that order of precedence. Returns an
// exit code instead after printing the help or a usage error.
std::variant<CommandLine, int> ParseFlags(int argc, const char* const* argv);

}  // namespace zipper::server
