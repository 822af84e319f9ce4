#pragma once

#include "absl/status/status.h"
#include "server/options.h"

namespace zipper::server {

// Runs the server until SIGTERM or SIGINT. REQUIRES: no other thread has started.
absl::Status RunServer(ServerOptions options);

}  // namespace zipper::server
