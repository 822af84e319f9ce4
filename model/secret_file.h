// Reads a token or a password from a file.
#pragma once

#include <optional>
#include <string>

namespace zipper {

// Returns the first line of the file at `path`, without its LF or CRLF. Returns nullopt if the file
// is missing, unreadable or has no bytes. The caller formats the error, because `path` may be the
// secret itself, passed by mistake.
std::optional<std::string> ReadSecretFile(const std::string& path);

}  // namespace zipper
