// Customizes CLI11's --help output.
#pragma once

#include <string>

#include "client/cli/flags/options.h"

namespace zipper::cli {

// Returns the help of `command`, which is a subcommand or the program itself.
std::string FormatHelp(const CLI::App& command);

}  // namespace zipper::cli
