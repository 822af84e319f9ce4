#include "client/formats/io/descriptor.h"

#include <fcntl.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>

#include "model/error.h"

namespace zipper::formats {

absl::StatusOr<Descriptor> CreateTemporaryFile() {
  const char* variable = std::getenv("TMPDIR");
  const std::string directory = variable == nullptr || *variable == '\0' ? "/tmp" : variable;
  std::string path = directory + "/zipper-XXXXXX";
  Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (file.get() >= 0 && unlink(path.c_str()) == 0) return file;
  return MakeError(Reason::kStorageFailure, "cannot create a temporary file in ", directory, ": ",
                   std::strerror(errno), "; set TMPDIR to a writable directory");
}

}  // namespace zipper::formats
