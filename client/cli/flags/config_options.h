// Sets a parser's options from sections of a config file, so that an option is defined only once:
// the key `time-zone` is the flag --time-zone.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/flags/config_file.h"
#include "client/cli/flags/options.h"

namespace zipper::cli {

// Stores the keys of `sections` in the targets of `parser`'s options, and fails with the line of an
// unknown key, a wrong type or an invalid value. A key's first occurrence wins, so list the most
// specific section first; null sections are skipped. An option that is already set keeps its value.
//
// A flag takes a boolean. A repeatable option takes an array of literal elements, a string as on
// the command line, or a table, which stands for KEY=VALUE elements. "" or [] leaves an option
// unset. A relative FILE is relative to the config file. Keys in `other_keys` are left to the
// caller. Does not check required(), needs() or excludes(). REQUIRES: the options of `parser` were
// added by AddOption or AddListOption.
absl::Status ApplyConfigSections(const std::vector<const ConfigNode*>& sections, CLI::App& parser,
                                 const std::vector<std::string>& other_keys = {});

// Sets each option of `parser` that was given to `command`, a parsed command line. Call it before
// ApplyConfigSections, so that flags override the file.
absl::Status CopyGivenOptions(const CLI::App& command, CLI::App& parser);

}  // namespace zipper::cli
