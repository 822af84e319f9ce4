// Adapts the remedies in an error to the command line. The server knows no flags: it names request
// fields, and attaches the details that model/error.h declares. Readers name flags, but know
// neither the command nor its other flags.
#pragma once

#include "absl/status/status.h"
#include "client/cli/flags/options.h"

namespace zipper::cli {

// Returns `status` with each field of its kFieldDetail named as a flag, so that "set `date`"
// becomes "pass --date", and without the remedies whose flag cannot help: one that `command` lacks,
// was already given, or conflicts with one that was. `command` is the command that failed.
//
// In each line, remedies follow the cause after "; ", and alternatives are joined by "or".
absl::Status ReplaceFieldsWithFlags(const absl::Status& status, const CLI::App& command);

}  // namespace zipper::cli
